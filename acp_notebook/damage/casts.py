"""Counts the values that a cast has altered. A column counts as cast only if the values show it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from acp_notebook.damage.allowance import CannotCheck
from acp_notebook.damage.columns import Column, PandasColumn
from acp_notebook.damage.findings import Finding
from acp_notebook.damage.matching import Match
from acp_notebook.shapes import counted

_NUMBERS = ("integer", "float", "decimal", "boolean")
_FALSE = r"^\s*(?:[Ff]alse|FALSE|[Nn]o|NO|[FfNn0])\s*$"


def in_a_cast(match: Match, source: Hashable, column: Hashable) -> Iterator[Finding]:
    old, new = match.old[source], match.new[column]
    count_altered = _counter(match, old, new)
    if count_altered is None:
        return
    altered = 0
    start = f"The cast{match.old.of(source)} from {old.dtype} to {new.dtype} altered"
    try:
        for pair in match.pairs(old, new):
            if (count := count_altered(*pair)) is None:
                return
            altered += count
    except CannotCheck:
        if altered:
            yield Finding(f"{start} at least {counted(altered, 'value')}.")
        raise
    if altered:
        yield Finding(f"{start} {counted(altered, 'value')}.")


def _counter(match: Match, old: Column, new: Column) -> Callable[[Any, Any], int | None] | None:
    statement = match.statement
    words = {word.lower() for word in statement.words}
    is_named = not words.isdisjoint({"astype", "cast"})
    if new.sort == "text":
        is_cast = "str" in statement.read or (is_named and "str" in words)
        is_sure = is_cast and match.is_certain and "fillna" not in words
        return _texts_for_missing if is_sure and isinstance(old, PandasColumn) else None
    # `price > 0` gives what a cast to booleans would, and is none.
    is_a_test = new.sort == "boolean" and (not is_named or words.isdisjoint({"bool", "boolean"}))
    if old.dtype == new.dtype or is_a_test:
        return None
    if old.sort == "text" and new.sort in _NUMBERS:
        return _texts_altered
    is_comparable = {old.sort, new.sort} <= {*_NUMBERS} or old.sort == new.sort == "time"
    return type(old).changed_by_cast if is_comparable else None


def _texts_for_missing(old: Column, new: Column) -> int:
    """`str` makes the text "nan" of a missing value, and so does `astype(str)` before pandas 3."""
    in_their_place = new[old.missing()]
    return len(in_their_place.texts_like(r"^(?:nan|None|NaT|<NA>)$", in_their_place))


def _texts_altered(old: Column, new: Column) -> int | None:
    if new.sort == "boolean":
        return sum(bool(value) for _, value in old.texts_like(_FALSE, new))
    old, new = old.where_long_or_padded(new)
    verdicts = [_is_altered(*pair) for pair in old.texts_like(r"\d", new)]
    return None if None in verdicts else sum(map(bool, verdicts))


def _is_altered(text: str, number: Any) -> bool | None:
    """None means that the number is not what the text says, so that this was no cast."""
    try:
        if float(text) != float(number):
            return None
    except ValueError:
        return None
    is_whole = text.strip().lstrip("+-").isdigit()
    return (text[0] == "0" and text[1:2].isdigit()) or (is_whole and int(text) != int(number))
