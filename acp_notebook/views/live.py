"""Turns the changes of a running turn into small patches for the browser.

The work and the bytes are linear in the text and the time: finished Markdown blocks are sent once,
and whatever has to be drawn again (an open block, a tool call) is drawn within a budget.

Patches are batched, since a message for each chunk would trip Jupyter's rate limit.
"""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections.abc import Callable
from functools import partial

from acp_notebook import limits
from acp_notebook.masking import MaskedStream
from acp_notebook.messages.canvas import Op, Patch
from acp_notebook.transcript.entries import Entry, Message
from acp_notebook.transcript.states import Role
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import markdown, out_of_date, turns
from acp_notebook.views.fragments import clean
from acp_notebook.views.toolcalls import button

FRAME_SECONDS = 0.016
TEXT_RATE = 25_000
"""Characters a second that may be parsed again, beyond the new ones."""
ENTRY_RATE = 100_000
"""Characters of HTML a second that one changing entry may cost."""

_STEERING_BOX = (
    '<form class="acp-field acp-steer"><input name="text" autocomplete="off" '
    f'aria-label="Add to this turn" placeholder="Add to this turn">{button("Send", "steer")}</form>'
)
_CLOSING_TAGS = re.compile(r"(?:</\w+>\s*){1,12}\Z")


def _units(text: str) -> int:
    """Returns the text's length as JavaScript counts it."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


class _Text:
    """One growing message."""

    def __init__(self, chunks: list[str]) -> None:
        self.chunks = chunks
        """The message has another list once the agent has replaced its text."""
        self._read = 0
        self._stream = MaskedStream()
        self._size = 0
        self._open: list[str] = []
        self._open_size = 0
        self._shown: list[str] = []
        """The open block's HTML as the browser has it, which a patch need not send again."""
        self._budget = float(TEXT_RATE)
        self._time = time.monotonic()
        self._is_rough = False
        """Part of the message is shown as raw text, since parsing it would exceed the budget."""

    @property
    def is_up_to_date(self) -> bool:
        return not (self._is_rough or self._stream.is_holding)

    def patch(self, number: int, message: Message, *, may_grow: bool = True) -> list[Op]:
        """While the message may grow, an end that could be the start of a secret is held back."""
        room = max(0, limits.SHOWN_MESSAGE_CHARACTERS - self._size)
        new = self._stream.feed("".join(message.chunks[self._read :]), last=not may_grow)[:room]
        self._read = len(message.chunks)
        self._size = self._size + len(new)
        self._open.append(new)
        self._open_size += len(new)
        now = time.monotonic()
        self._budget += len(new) + (now - self._time) * TEXT_RATE
        self._time = now
        if self._open_size > self._budget:
            self._is_rough = True
            self._shown.append(markdown.text_html(clean(new)))
            return [("more", number, clean(new))] if new else []
        done, tail, rest = markdown.split_open("".join(self._open))
        self._budget = min(self._budget - self._open_size, TEXT_RATE)
        self._open = [rest]
        self._open_size = len(rest)
        self._is_rough = False
        same = os.path.commonprefix(["".join(self._shown), done + tail])  # noqa: RUF071
        closing = _CLOSING_TAGS.search(tail, max(0, len(tail) - 200))
        self._shown = [tail[: closing.start()] if closing else tail]
        added = (done + tail)[len(same) :]
        return [("text", number, _units(same), added, _units(done), _units(self._shown[0]))]


class LiveTurn:
    """Call on the event loop. Sends nothing until a view asks for the whole picture."""

    def __init__(
        self,
        turn: Transcript,
        send: Callable[[Patch], None],
        on_failure: Callable[[Exception], None],
        head: Callable[[], str] | None = None,
    ) -> None:
        """`on_failure` gets the error if drawing fails. `head` replaces the usual first line."""
        self._head_html = head or partial(turns.head, turn, live=True)
        self.can_be_steered = False
        self._on_failure = on_failure
        self._turn = turn
        self._send = send
        self._numbers: dict[Entry, int] = {}
        self._texts: dict[Entry, _Text] = {}
        self._drawn: dict[Entry, tuple[float, int, object]] = {}
        self._dirty: dict[Entry, None] = {}
        self._head = ""
        self._entries = turn.entries
        self._reasons = ""
        """Why the turn is out of date, as the browser has it."""
        self._ops = list[Op]()
        self._timer: asyncio.TimerHandle | None = None
        self._last = 0.0
        self._changed_at = 0.0
        """When an entry last changed. Output and progress count, although no agent sent them."""
        self._soon = False
        self._watched = False

    def sync(self) -> None:
        """Sends the whole picture, and from now on each change."""
        self._start_over()
        self._watched = True
        self._flush()

    def _start_over(self) -> None:
        self._numbers = {}
        self._texts = {}
        self._drawn = {}
        self._head = ""
        self._reasons = out_of_date.reasons(self._turn)
        self._entries = self._turn.entries
        self._dirty = dict.fromkeys(self._turn.entries)
        box = _STEERING_BOX if self.can_be_steered else ""
        self._ops = [("reset",), ("foot", turns.marks(self._turn) + box)]

    def changed(self, entry: Entry | None) -> None:
        if self._watched:
            if entry is not None:
                self._dirty[entry] = None
                self._changed_at = time.monotonic()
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
        try:
            self._send_changes()
        except Exception as error:
            self._on_failure(error)

    def _send_changes(self) -> None:
        turn = self._turn
        # The words move into their fold, or entries have been taken out.
        if out_of_date.reasons(turn) != self._reasons or turn.entries is not self._entries:
            self._start_over()
        ops = self._ops
        self._ops = []
        self._soon = False
        if (head := self._head_html()) != self._head:
            self._head = head
            ops.append(("head", head))
        self._dirty = {entry: None for entry in self._dirty if not self._draw(entry, ops)}
        now = time.monotonic()
        self._last = now
        silent = now - max(turn.heard, self._changed_at)
        if ops and (ops[0][0] in ("reset", "head") or silent > 1):
            self._send({"ops": ops, "elapsed": now - turn.started, "silent": silent})
        elif ops:
            self._send({"ops": ops})
        if self._dirty:
            self._wake(0.2)

    def _draw(self, entry: Entry, ops: list[Op]) -> bool:
        """Returns whether the entry is now up to date."""
        if out_of_date.is_old_words(self._turn, entry):
            return True
        number = self._numbers.setdefault(entry, len(self._numbers))
        if isinstance(entry, Message) and entry.role != Role.RELAY:
            if entry not in self._texts or self._texts[entry].chunks is not entry.chunks:
                self._texts[entry] = _Text(entry.chunks)
                ops.append(("set", number, turns.message_frame(entry, "")))
            may_grow = entry is self._turn.entries[-1]
            ops += self._texts[entry].patch(number, entry, may_grow=may_grow)
            return self._texts[entry].is_up_to_date
        # A question, and the end of a call, are never kept waiting.
        state = (entry.active, entry.open_questions) if isinstance(entry, ToolCall) else None
        asking = bool(state and state[1])
        due, digest, drawn_state = self._drawn.get(entry, (0.0, 0, None))
        if time.monotonic() < due and state == drawn_state and not asking:
            return False
        html = turns.entry_html(entry, self._turn.cwd, live=True)
        if hash(html) != digest or entry not in self._drawn:
            ops.append(("set", number, html))
        self._drawn[entry] = time.monotonic() + len(html) / ENTRY_RATE, hash(html), state
        return True
