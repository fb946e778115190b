"""The fixed words of a turn: its states, kinds, outcomes and reasons to stop.

Each compares equal to its string, prints as that string, and is stored as that string.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Self


class Word(StrEnum):
    """An enum that looks like its string everywhere, in a `repr` too."""

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def read(cls, text: str) -> Self | str:
        """Returns the member for `text`, or `text` itself if an agent sent a word that we lack."""
        return cls._value2member_map_.get(text, text)  # type: ignore[return-value]


class TurnState(Word):
    """What a running turn is doing."""

    QUEUED = "queued"
    BEHIND_A_CELL = "waiting for your cell"
    STARTING = "starting"
    OPENING = "opening a session"
    SIGNING_IN = "signing in"
    CHECKPOINTING = "saving a checkpoint"
    WORKING = "working"
    REPLAYING = "replaying"
    STOPPING = "stopping"


class StopReason(Word):
    """Why a turn ended. The last two are ours, and the rest are the agent's."""

    END_TURN = "end_turn"
    CANCELLED = "cancelled"
    MAX_TOKENS = "max_tokens"
    MAX_TURN_REQUESTS = "max_turn_requests"
    REFUSAL = "refusal"
    ERROR = "error"
    UNKNOWN = "unknown"


class StopCause(Word):
    """What made us stop a turn."""

    CANCEL = "cancel"
    BUTTON = "button"
    INTERRUPT = "interrupt"
    TIMEOUT = "timeout"
    COST = "cost"


class Role(Word):
    """Whose message it is."""

    AGENT = "agent"
    THOUGHT = "thought"
    USER = "user"
    RELAY = "relay"
    """A message from one session to another."""


class Severity(Word):
    """How much a notice matters."""

    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Kind(Word):
    """The kind of a tool call or an action. All but `kernel` and `cells` are ACP's."""

    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    DELETE = "delete"
    MOVE = "move"
    EXECUTE = "execute"
    FETCH = "fetch"
    THINK = "think"
    SWITCH_MODE = "switch_mode"
    OTHER = "other"
    KERNEL = "kernel"
    CELLS = "cells"
    """A change to the notebook's cells. A rule for `edit` covers it too."""


ONLY_LOOK = (Kind.READ, Kind.SEARCH, Kind.THINK, Kind.FETCH)
"""The kinds that change nothing."""


class ToolStatus(Word):
    """How far a tool call has got."""

    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    """Its code was not run again in a replay."""
    LEFT_TO_CELL = "its cell runs it"
    """The same, because a cell of the notebook holds that code."""


class OptionKind(Word):
    """What choosing an option of a permission question means."""

    ALLOW_ONCE = "allow_once"
    ALLOW_FOR_SESSION = "allow_for_session"
    """Ours, which adds a rule."""
    ALLOW_AND_RUN = "allow_and_run"
    """Ours, which takes a proposed change and runs its cell. The rest are ACP's."""
    ALLOW_ALWAYS = "allow_always"
    REJECT_ONCE = "reject_once"
    REJECT_ALWAYS = "reject_always"


class Outcome(Word):
    """How a permission question ended."""

    ALLOWED = "allowed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class FormOutcome(Word):
    """How a form, or a request to visit a URL, ended."""

    ACCEPT = "accept"
    DECLINE = "decline"
    CANCEL = "cancel"
    COMPLETE = "complete"
