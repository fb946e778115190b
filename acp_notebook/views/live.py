"""Turns the changes of a running turn into small patches for the browser.

The work and the bytes are linear in the text and the time: finished Markdown blocks are sent once,
and whatever has to be drawn again (an open block, a tool call) is drawn within a budget.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import Any

from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry, Message, ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import markdown, turns
from acp_notebook.views.fragments import clean

FRAME_SECONDS = 0.025
TEXT_RATE = 8_000
"""Characters a second that may be parsed again, beyond the new ones."""
ENTRY_RATE = 100_000
"""Characters of HTML a second that one changing entry may cost."""

Op = list[Any]


class _Text:
    """One growing message."""

    def __init__(self) -> None:
        self._read = self._size = 0
        self._open: list[str] = []
        self._open_size = 0
        self._budget, self._time = float(TEXT_RATE), time.monotonic()
        self.rough = False
        """Some of it is showing as raw text."""

    def patch(self, number: int, message: Message) -> list[Op]:
        new = "".join(message.chunks[self._read :])[: max(0, turns.MESSAGE_LIMIT - self._size)]
        self._read, self._size = len(message.chunks), self._size + len(new)
        self._open.append(new)
        self._open_size += len(new)
        now = time.monotonic()
        self._budget += len(new) + (now - self._time) * TEXT_RATE
        self._time = now
        if self._open_size > self._budget:
            self.rough = True
            return [["more", number, clean(new)]] if new else []
        done, tail, rest = markdown.split_open("".join(self._open))
        self._budget = min(self._budget - self._open_size, TEXT_RATE)
        self._open, self._open_size, self.rough = [rest], len(rest), False
        return [["text", number, done, tail]]


class LiveTurn:
    """Call on the event loop. Sends nothing until a view asks for the whole picture."""

    def __init__(self, turn: Transcript, send: Callable[[Json], None]) -> None:
        self._turn, self._send = turn, send
        self._numbers: dict[Entry, int] = {}
        self._texts: dict[Entry, _Text] = {}
        self._drawn: dict[Entry, tuple[float, int, object]] = {}
        self._dirty: dict[Entry, None] = {}
        self._head, self._ops = "", list[Op]()
        self._timer: asyncio.TimerHandle | None = None
        self._last, self._soon, self._watched = 0.0, False, False

    def sync(self) -> None:
        self._numbers, self._texts, self._drawn, self._head = {}, {}, {}, ""
        self._dirty, self._ops = dict.fromkeys(self._turn.entries), [["reset"]]
        self._watched = True
        self._flush()

    def changed(self, entry: Entry | None) -> None:
        if self._watched:
            if entry is not None:
                self._dirty[entry] = None
            if not self._soon:
                self._soon = True
                self._wake(self._last + FRAME_SECONDS - time.monotonic())

    def close(self) -> None:
        self._watched = False
        if self._timer:
            self._timer.cancel()

    def _wake(self, delay: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(max(0, delay), self._flush)

    def _flush(self) -> None:
        turn, ops, self._ops, self._soon = self._turn, self._ops, [], False
        if (head := turns.head(turn, live=True)) != self._head:
            self._head = head
            ops.append(["head", head])
        self._dirty = {entry: None for entry in self._dirty if not self._draw(entry, ops)}
        self._last = now = time.monotonic()
        if ops:
            self._send({"ops": ops, "elapsed": now - turn.started, "silent": now - turn.heard})
        if self._dirty:
            self._wake(0.2)

    def _draw(self, entry: Entry, ops: list[Op]) -> bool:
        """Returns whether the entry is now up to date."""
        number = self._numbers.setdefault(entry, len(self._numbers))
        if isinstance(entry, Message) and entry.role != "relay":
            if entry not in self._texts:
                self._texts[entry] = _Text()
                ops.append(["set", number, turns.message_frame(entry, "")])
            ops += self._texts[entry].patch(number, entry)
            return not self._texts[entry].rough
        # A question, and the end of a call, are never kept waiting.
        state = (entry.active, entry.open_questions) if isinstance(entry, ToolCall) else None
        asking = bool(state and state[1])
        due, digest, drawn_state = self._drawn.get(entry, (0.0, 0, None))
        if time.monotonic() < due and state == drawn_state and not asking:
            return False
        html = turns.entry_html(entry, self._turn.cwd, live=True)
        if hash(html) != digest or entry not in self._drawn:
            ops.append(["set", number, html])
        self._drawn[entry] = time.monotonic() + len(html) / ENTRY_RATE, hash(html), state
        return True
