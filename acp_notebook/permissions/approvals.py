"""What has been allowed already, so that the same thing is not asked about twice."""

from __future__ import annotations

from dataclasses import dataclass, field

from acp_notebook.permissions import matching
from acp_notebook.transcript.entries import Action, ToolCall
from acp_notebook.transcript.states import Kind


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

    def spend_on(self, action: Action) -> None:
        self.spent_on.append(action.path)


@dataclass(frozen=True)
class StandingApproval:
    """An "always" of the user's that we keep: for all edits, or for one command in its folder."""

    kind: Kind
    command: str = ""
    folders: tuple[str, ...] = ()

    @classmethod
    def of(cls, call: ToolCall) -> StandingApproval | None:
        """Returns what an "always" for this call would cover, or None if that is not clear."""
        if call.kind == Kind.EDIT:
            return cls(Kind.EDIT)
        if call.kind == Kind.EXECUTE and matching.is_plain_command(call):
            return cls(Kind.EXECUTE, matching.command_text(call), matching.folders_of(call))
        return None

    def describe(self) -> str:
        """Returns what it covers, as a phrase for the user."""
        if self.kind is Kind.EDIT:
            return "the agent's edits"
        command = " in ".join([self.command, *self.folders])
        return f'the command "{command}"'
