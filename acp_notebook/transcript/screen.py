"""Printed text as a terminal is left showing it, with its repeats counted. It is for a model.

One progress bar would otherwise fill a result with its redraws, and push out what was printed.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from acp_notebook.transcript.tool_calls import Stream

_CONTROL = re.compile(r"(\r+|\x08+|\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNFINISHED = re.compile(r"\x1b(\[[0-?]{0,30}|\][^\x07\x1b\n]{0,300}\x1b?)?\Z")
_INTERRUPTED_BAR = re.compile(r"[^|]{0,200}%\|[^|]*\| *\S+/\S+ \[[^\]]*\] *(?=\S)")
"""A tqdm bar with a message printed straight after it. tqdm then draws it again, a line lower."""
_UP = re.compile(r"\x1b\[(\d{0,3})[AF]")
_OPEN_LINES = 100
"""How far up a program can still redraw."""
_WARNING = re.compile(
    # The place and the message, any further lines of the message, and the line of code.
    r"^(?=[^\n]{0,500}?:\d+: \w*Warning: ).*\n(?:(?:(?!.{0,500}?Warning: ).*\n){0,20}?  \S.*\n)?",
    re.MULTILINE,
)
_LONGEST_BLOCK = 30
_WORTH_COUNTING = 200
"""Repeats that take fewer characters than this stay as they are."""


@dataclass(eq=False)
class _Line:
    pieces: list[str] = field(default_factory=list)
    is_gone: bool = False
    """It has scrolled out of reach."""
    is_redrawn: bool = False

    @property
    def text(self) -> str:
        text = "".join(self.pieces)
        bar = _INTERRUPTED_BAR.match(text) if self.is_redrawn else None
        return text[bar.end() :] if bar else text


@dataclass
class _Cursor:
    """Each stream has its own, so that a bar on stderr never overwrites what stdout printed."""

    lines: list[_Line] = field(default_factory=list)
    row: int = 0
    is_at_start: bool = False
    has_returned: bool = False
    held: str = ""
    """The start of an escape sequence."""


class Screen:
    def __init__(self) -> None:
        self._past = Stream()
        self._lines: list[_Line] = []
        self._cursors: dict[bool, _Cursor] = defaultdict(_Cursor)

    def write(self, text: str, *, is_stderr: bool = False) -> None:
        cursor = self._cursors[is_stderr]
        text = cursor.held + text
        unfinished = _UNFINISHED.search(text, max(0, len(text) - 310))
        cursor.held = unfinished[0] if unfinished else ""
        for position, token in enumerate(_CONTROL.split(text.removesuffix(cursor.held))):
            if position % 2:
                self._control(cursor, token)
            elif token:
                self._print(cursor, token)

    def _line_at(self, cursor: _Cursor) -> _Line:
        if cursor.row == len(cursor.lines):
            cursor.lines.append(_Line(is_gone=True))
        if cursor.lines[cursor.row].is_gone:
            cursor.lines[cursor.row] = _Line()
            self._lines.append(cursor.lines[cursor.row])
        return cursor.lines[cursor.row]

    def _print(self, cursor: _Cursor, text: str) -> None:
        *ended, rest = text.split("\n")
        if len(ended) > 2 * _OPEN_LINES:  # Nothing can redraw these, so they are one piece.
            ended[_OPEN_LINES:-_OPEN_LINES] = ["\n".join(ended[_OPEN_LINES:-_OPEN_LINES])]
        for piece in ended:
            self._put(cursor, piece)
            if (line := cursor.lines[-1]).is_redrawn and cursor.row == len(cursor.lines) - 1:
                self._lines.remove(line)  # A bar ends after all that was printed while it ran.
                self._lines.append(line)
            cursor.row += 1
            cursor.is_at_start = True
        if rest:
            self._put(cursor, rest)
        if cursor.row > 2 * _OPEN_LINES:
            del cursor.lines[: cursor.row - _OPEN_LINES]
            cursor.row = _OPEN_LINES
        if len(self._lines) > 4 * _OPEN_LINES:
            self._scroll()

    def _put(self, cursor: _Cursor, text: str) -> None:
        line = self._line_at(cursor)
        if text and cursor.is_at_start:
            line.pieces.clear()
            line.is_redrawn = cursor.has_returned
        if text:
            line.pieces.append(text)
            cursor.is_at_start = False
        cursor.has_returned = False

    def _control(self, cursor: _Cursor, token: str) -> None:
        if token[0] == "\r" or token in ("\x1b[G", "\x1b[0G", "\x1b[1G"):
            cursor.is_at_start = cursor.has_returned = True
        elif token[0] == "\x08":
            pieces = self._line_at(cursor).pieces
            pieces[:] = ["".join(pieces)[: -len(token)]]
        elif up := _UP.fullmatch(token):
            cursor.row = max(0, cursor.row - int(up[1] or 1))
            cursor.is_at_start = True

    def _scroll(self) -> None:
        for line in self._lines[: -2 * _OPEN_LINES]:
            self._past.append(line.text + "\n")
            line.is_gone = True
        del self._lines[: -2 * _OPEN_LINES]

    @property
    def text(self) -> str:
        """It ends in a line break only if the last thing printed did."""
        text = self._past.text + "".join(line.text + "\n" for line in self._lines)
        is_open = any(c.lines[c.row :] == self._lines[-1:] != [] for c in self._cursors.values())
        return text.removesuffix("\n") if is_open else text


def _with_warnings_counted(text: str) -> str:
    if "Warning: " not in text:
        return text
    counts = Counter(_WARNING.findall(text))

    def once(match: re.Match[str]) -> str:
        count = counts.pop(match[0], 0)
        return (
            f"{match[0]}[That warning came {count:,} times.]\n" if count > 1 else match[0] * count
        )

    return _WARNING.sub(once, text)


def with_repeats_counted(text: str) -> str:
    """Keeps the first of equal warnings, and of equal lines or blocks that follow each other."""
    lines = _with_warnings_counted(text).split("\n")
    kept = []
    start = 0
    while start < len(lines):
        following = lines[start + 1 : start + 1 + _LONGEST_BLOCK]
        size = following.index(lines[start]) + 1 if lines[start] in following else 0
        block = lines[start : start + size]
        times = 1
        while size and lines[start + times * size : start + (times + 1) * size] == block:
            times += 1
        if (times - 1) * (size + sum(map(len, block))) < _WORTH_COUNTING:
            kept.append(lines[start])
            start += 1
            continue
        what = "That line" if size == 1 else f"Those {size} lines"
        kept += [*block, f"[{what} came {times:,} times in a row.]"]
        start += size * times
    return "\n".join(kept)


def as_shown(text: str) -> str:
    """Returns what a terminal shows of one stream."""
    text = text.replace("\r\n", "\n")
    if not _CONTROL.search(text):
        return text
    screen = Screen()
    screen.write(text)
    return screen.text
