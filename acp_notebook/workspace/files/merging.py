"""Joins two sets of changes to one text, line by line."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple


class _Hunk(NamedTuple):
    """The lines that take the place of the base's lines from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]


def _hunks(base: list[str], text: str) -> set[_Hunk]:
    lines = text.splitlines(keepends=True)
    steps = SequenceMatcher(None, base, lines).get_opcodes()
    return {
        _Hunk(start, end, tuple(lines[new_start:new_end]))
        for step, start, end, new_start, new_end in steps
        if step != "equal"
    }


def _lacks_a_line_break(line: str) -> bool:
    return line.splitlines() == [line]


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Returns `base` with the changes of both, or None if they differ about the same lines."""
    if theirs == base:
        return ours
    if ours in (base, theirs):
        return theirs
    lines = base.splitlines(keepends=True)
    merged: list[str] = []
    position = 0
    last_insertion = None
    for hunk in sorted(_hunks(lines, ours) | _hunks(lines, theirs)):
        is_insertion = hunk.start == hunk.end
        if hunk.start < position or (is_insertion and hunk.start == last_insertion):
            return None
        merged += lines[position : hunk.start]
        merged += hunk.lines
        position = hunk.end
        last_insertion = hunk.start if is_insertion else None
    merged += lines[position:]
    if any(map(_lacks_a_line_break, merged[:-1])):
        return None  # One side took the last newline away, and the other added lines after it.
    return "".join(merged)
