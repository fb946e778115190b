"""One prompt and all that came of it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry, Message, ToolCall

E = TypeVar("E", bound=Entry)
Listener = Callable[[Entry | None], None]
"""Called with the entry that changed, or with None when the turn's own state did."""


@dataclass
class Usage:
    """What the agent reported; the rest is None. `cost` is the session's total so far."""

    input_tokens: float | None = None
    output_tokens: float | None = None
    total_tokens: float | None = None
    context_used: float | None = None
    context_size: float | None = None
    cost: float | None = None
    currency: str | None = None


def answer_text(entries: list[Entry]) -> str:
    messages = (entry for entry in entries if isinstance(entry, Message))
    texts = [m.text for m in messages if m.role == "agent" and not m.source]
    return "\n\n".join([text.rstrip("\n") for text in texts[:-1]] + texts[-1:])


class Transcript:
    def __init__(self, prompt: str = "", agent: str = "") -> None:
        self.prompt, self.agent = prompt, agent
        self.session_id = ""
        self.cwd = ""
        """Paths under this folder are shown relative to it."""
        self.entries: list[Entry] = []
        self.attachments: list[str] = []
        self.stop_reason: str | None = None
        self.usage = Usage()
        self.value: Any = None
        self.title = ""
        """The session's title, if this turn changed it."""
        self.state = "working"
        """What a running turn is doing, in a word or two."""
        self.replayed: str | None = None
        """For a turn that came from a journal, the day on which it was recorded."""
        self.stale = False
        """It was replayed, though what is attached has changed."""
        self.done = False
        self.elapsed: float | None = None
        self.started = self.heard = time.monotonic()
        self.weight = 0
        self.listeners: list[Listener] = []
        self.index: dict[tuple[str, str, str], Entry] = {}
        self.sent: list[Json] = []
        """The content blocks of the prompt, while the turn runs."""

    @property
    def text(self) -> str:
        """The agent's answer, without its thoughts and tool calls."""
        return answer_text(self.entries)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [e for e in self.entries if isinstance(e, ToolCall) and not e.merged]

    def add(self, entry: E) -> E:
        self.entries.append(entry)
        self.changed(entry)
        return entry

    def changed(self, entry: Entry | None = None) -> None:
        for listener in self.listeners:
            listener(entry)

    def set_state(self, state: str) -> None:
        self.state = state
        self.changed()

    def finish(self, stop_reason: str) -> None:
        self.stop_reason, self.done, self.sent = stop_reason, True, []
        if self.elapsed is None:
            self.elapsed = time.monotonic() - self.started
        for entry in self.entries:
            if isinstance(entry, ToolCall) and entry.active and stop_reason != "end_turn":
                entry.status = "cancelled"
        self.changed()
        for entry in self.entries:  # After the views have read them: small strings are costly.
            if isinstance(entry, Message):
                entry.chunks = ["".join(entry.chunks)]

    def __str__(self) -> str:
        return self.text
