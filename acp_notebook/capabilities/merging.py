"""Joins two sets of changes to one text, line by line."""

from __future__ import annotations

from difflib import SequenceMatcher

_Hunk = tuple[int, int, tuple[str, ...]]


def _hunks(base: list[str], text: str) -> set[_Hunk]:
    lines = text.splitlines(keepends=True)
    steps = SequenceMatcher(None, base, lines).get_opcodes()
    return {(a, b, tuple(lines[c:d])) for step, a, b, c, d in steps if step != "equal"}


def merge(base: str, ours: str, theirs: str) -> str | None:
    """`base` with the changes of both, or None where they differ about the same lines."""
    if ours in (base, theirs) or theirs == base:
        return ours if theirs == base else theirs
    lines = base.splitlines(keepends=True)
    merged: list[str] = []
    at, inserted_at = 0, -1
    for start, end, new in sorted(_hunks(lines, ours) | _hunks(lines, theirs)):
        if start < at or start == end == inserted_at:
            return None
        merged += [*lines[at:start], *new]
        at, inserted_at = end, start if start == end else -1
    merged += lines[at:]
    # One side took the last newline away, and the other added lines after it.
    runs_on = any(line.splitlines() == [line] for line in merged[:-1])
    return None if runs_on else "".join(merged)
