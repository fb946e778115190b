"""Helpers for JSON whose shape cannot be trusted, and for cutting text to size.

Each `as_*` function returns its argument if that has the right type, and otherwise an empty value.

The functions that cut a text mask it first, because no exit could recognise half of a secret. Use
them, and not a slice, on any text that may be shown, sent or stored.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from acp_notebook.masking import secrets, withhold_spelled_out

Json = dict[str, Any]

CUT_MARGIN = 10_000
"""How far beyond a cut a text is searched, so that a secret across the cut is found whole."""


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dicts(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_joined(value: Any) -> str:
    """Returns a text of a notebook's file, which may hold it as a list of lines."""
    return as_text(value) or "".join(map(as_text, as_list(value)))


def as_number(value: Any) -> float | None:
    """Returns None also for NaN and for a huge number, so that the result is safe to format."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if abs(value) < 1e18 else None


def dig(value: Any, *path: str) -> Any:
    """Returns the value at `path` in nested objects, or None."""
    for key in path:
        value = as_dict(value).get(key)
    return value


def pretty(value: Any) -> str:
    """Returns a string as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def clip(text: str, limit: int, *, known_only: bool = False) -> str:
    """Cuts a text to about `limit` characters: both its ends, and a line that counts the rest.

    `known_only` skips the search for new secrets. Pass it for prose, where the search would hide
    examples, and for a long text that was searched before.
    """
    text = secrets.mask(text) if known_only else secrets.mask_source(text)
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 200, *, known_only: bool = False) -> str:
    """Returns the text on one line of at most `limit` characters. `clip` explains `known_only`."""
    text = secrets.mask(text)
    if not known_only:
        text = withhold_spelled_out(text[: limit * 4 + CUT_MARGIN])
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def split_at(text: str, position: int) -> tuple[str, str]:
    """Returns the text before and after a position, which counts from the end if negative."""
    text = secrets.mask(text)
    return text[:position], text[position:]


def end_of(text: str, limit: int) -> str:
    """Returns the last `limit` characters."""
    return split_at(text, -limit)[1]


def well_formed(text: str) -> str:
    """Joins surrogate pairs that came in separate chunks, and replaces lone ones."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def short_digest(text: str, length: int = 16) -> str:
    """Returns the start of the text's SHA-256. Notebooks and journals store these."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def first_items(items: Sequence[str], limit: int) -> list[str]:
    """Returns at most `limit` items, and then one that counts those that were left out."""
    kept = list(items[:limit])
    if len(items) > limit:
        kept.append(f"and {len(items) - limit:,} more")
    return kept


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """Returns, for example, `cell 3` or `cells 3, 5 and 8`. It counts those after the tenth."""
    *others, last = first_items([str(number) for number in numbers], 10)
    if not others:
        return f"{noun} {last}"
    return f"{noun}s {', '.join(others)} and {last.removeprefix('and ')}"


def counted(number: int, noun: str) -> str:
    """Returns, for example, `1 cell` or `1,200 cells`."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"
