"""Helpers for JSON whose shape cannot be trusted, and for cutting text to size.

Each `as_*` function returns its argument if that has the right type, and otherwise an empty value.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dicts(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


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


def clip(text: str, limit: int) -> str:
    """Cuts a text to about `limit` characters: both its ends, and a line that counts the rest."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    """Returns the text on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def well_formed(text: str) -> str:
    """Joins surrogate pairs that came in separate chunks, and replaces lone ones."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def first_items(items: Sequence[str], limit: int) -> list[str]:
    """Returns at most `limit` items, and then one that counts those that were left out."""
    kept = list(items[:limit])
    if len(items) > limit:
        kept.append(f"and {len(items) - limit:,} more")
    return kept


def counted(number: int, noun: str) -> str:
    """Returns, for example, `1 cell` or `1,200 cells`."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"
