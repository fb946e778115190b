"""The part of a text that an edit changed."""

from __future__ import annotations

CONTEXT = 3


def _shared(a: list[str], b: list[str]) -> int:
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))


def trimmed(old: str, new: str) -> tuple[str, str, int]:
    """Both texts without the lines that are far from any change, and how many came before."""
    before, after = (text.splitlines(keepends=True) for text in (old, new))
    if old.splitlines() != new.splitlines():
        before, after = ([f"{line}\n" for line in text.splitlines()] for text in (old, new))
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    head, tail = max(0, head - CONTEXT), max(0, tail - CONTEXT)
    old, new = ("".join(lines[head : len(lines) - tail]) for lines in (before, after))
    return old, new, head
