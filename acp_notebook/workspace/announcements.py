"""Joins a call of our tools to the tool call that the agent announces for it.

The two travel on different channels, so the call may have begun, or even ended, by the time that
its announcement comes.
"""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.permissions.gate import Match
from acp_notebook.transcript.tool_calls import Action, ToolCall


@dataclass(eq=False)
class Announcement:
    """What the agent says of one call of our tools."""

    is_exactly: Match
    """Says whether a tool call names this very tool, with these very arguments."""
    call: ToolCall | None = None
    """The agent's tool call, once it has come."""
    action: Action | None = None
    """What the tool does, once the turn shows that."""


class LateAnnouncements:
    """The announcements of one turn that had not come when their calls began."""

    def __init__(self) -> None:
        self._awaited: list[Announcement] = []

    def expect(self, announcement: Announcement) -> None:
        self._awaited.append(announcement)

    def observe(self, call: ToolCall) -> None:
        """Joins a tool call that has just changed to the oldest call of ours that it describes."""
        for announcement in self._awaited:
            is_another_actions = call.action is not None and call.action is not announcement.action
            if is_another_actions or call.questions or not announcement.is_exactly(call):
                continue
            announcement.call = call
            if announcement.action and not call.action:  # A stand-in shows it already.
                call.action = announcement.action
                call.merged = True
            self._awaited.remove(announcement)
            return

    def forget(self) -> None:
        """Call when the turn ends."""
        self._awaited.clear()
