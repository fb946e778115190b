"""What the engine asks of a journal, and tells it. The journal package lies above this one."""

from __future__ import annotations

from typing import Protocol, Self


class JournalRules(Protocol):
    """While an agent has a journal, it starts only when a prompt is not in that journal."""

    replay_only: bool

    def check_option(self, agent: str, key: str) -> None:
        """Raises for an option that the agent is known not to have."""


class ConversationObserver(Protocol):
    """Hears what becomes of one session's conversation."""

    def begin_with_unrecorded(self, session_id: str) -> None:
        """Notes that the session was opened with turns that took place elsewhere."""

    def start_over(self) -> None:
        """Notes that the agent has lost the conversation."""

    def copy(self) -> Self:
        """Returns the observer for a fork of the session."""
