"""What has been allowed already, so that the same thing is not asked about twice."""

from __future__ import annotations

from dataclasses import dataclass, field

from acp_notebook.transcript.tool_calls import Action, ToolCall


@dataclass
class Approval:
    """A request of the agent's that was allowed. It covers the action that it showed."""

    call: ToolCall
    shown: ToolCall
    """A copy of the call as it stood when it was allowed."""
    only_for_kind: str | None
    """A policy sees only a kind, and so covers no other. None if the user saw the request."""
    spent_on: list[str] = field(default_factory=list)
    """The path of each action that it has covered. An action on no file has an empty one."""

    def can_cover(self, action: Action) -> bool:
        """Says whether it is not yet spent. It covers one action, or each file of an edit once."""
        if self.only_for_kind not in (None, action.kind):
            return False
        if not self.spent_on:
            return True
        are_all_on_files = all([*self.spent_on, action.path])
        return are_all_on_files and action.path not in self.spent_on
