"""Writes a value out with nothing cut, if it is data and fits a limit."""

from __future__ import annotations

import datetime
import enum
import numbers
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

from acp_notebook.prompts.values import tables
from acp_notebook.prompts.values.hiding import literal, placeholder_of
from acp_notebook.prompts.values.kinds import (
    COLLECTIONS,
    as_frame,
    attributes_of,
    frame_library,
    is_from,
)
from acp_notebook.prompts.values.libraries import describer_of
from acp_notebook.prompts.values.previews import brackets

_DEPTH = 30
_SCALARS = (
    type(None),
    numbers.Number,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    enum.Enum,
    os.PathLike,
    range,
    uuid.UUID,
)


class TooLarge(Exception):
    """The value does not fit the limit."""


class NotData(Exception):
    """The value, or a part of it, is an object whose contents cannot be written out."""


def _is_scalar(value: object) -> bool:
    return (
        isinstance(value, _SCALARS)
        or is_from(value, "numpy", "generic")
        or is_from(value, "pandas", "NAType")
        or is_from(value, "pandas", "Period")
        or is_from(value, "pandas", "Interval")
    )


def _is_record(value: object) -> bool:
    """Says whether the value is a plain record, which its attributes describe completely."""
    kind = type(value)
    if isinstance(value, type):
        return False
    is_plain_class = kind.__module__ in ("__main__", "types", "argparse")
    return (
        is_dataclass(value)
        or hasattr(kind, "_asdict")
        or hasattr(kind, "model_fields")
        or (is_plain_class and bool(attributes_of(value)))
    )


class _Writer:
    """Gives up as soon as the limit is passed, so that a huge value costs no more than that."""

    def __init__(self, limit: int) -> None:
        self._room = limit

    def _require(self, characters: int) -> None:
        if characters > self._room:
            raise TooLarge

    def _spend(self, text: str) -> str:
        self._require(len(text))
        self._room -= len(text) + 1
        return text

    def lines(self, value: Any) -> Iterator[str]:
        if isinstance(value, str):
            self._require(len(value))
            yield value
        elif frame_library(value):
            yield from self._rows(as_frame(value))
        elif _is_record(value):
            for key, item in attributes_of(value).items():
                yield f"  .{key} = {self.inline(item, key)}"
        elif isinstance(value, Mapping):
            for key, item in value.items():
                yield f"  {self.inline(key)}: {self.inline(item, key)}"
        elif isinstance(value, COLLECTIONS):
            yield from (f"  {item}" for item in self._items(value, 0))
        else:
            yield self.inline(value)

    def _rows(self, frame: Any) -> Iterator[str]:
        rows, columns = frame.shape
        self._require(3 * rows * columns)
        yield f"all rows ({' | '.join(self._spend(str(name)) for name in frame.columns)}):"
        yield from tables.row_lines(frame, rows, columns, self.inline)

    def _items(self, collection: Iterable[Any], depth: int) -> list[str]:
        items = [self.inline(item, "", depth) for item in collection]
        # A set's own order differs from one process to the next.
        return sorted(items) if isinstance(collection, set | frozenset) else items

    def inline(self, value: Any, name: object = "", depth: int = 0) -> str:
        if hidden := placeholder_of(name, value):
            return self._spend(hidden)
        if isinstance(value, str | bytes | bytearray):
            self._require(len(value))
            return self._spend(literal(value))
        if _is_scalar(value):
            return self._spend(str(value))
        if depth >= _DEPTH:  # Also ends a value that holds itself.
            raise TooLarge
        self._spend("")
        return self._nested(value, depth + 1)

    def _nested(self, value: Any, depth: int) -> str:
        if frame_library(value):
            return "\n".join(self._rows(as_frame(value)))
        if is_from(value, "numpy", "ndarray"):
            self._require(2 * value.size)
            return self.inline(value.tolist(), "", depth)
        if describer_of(value):
            raise NotData
        if _is_record(value):
            pairs = attributes_of(value).items()
            parts = [f"{key}={self.inline(item, key, depth)}" for key, item in pairs]
            return f"{type(value).__name__}({', '.join(parts)})"
        if isinstance(value, Mapping):
            parts = [
                f"{self.inline(key, '', depth)}: {self.inline(item, key, depth)}"
                for key, item in value.items()
            ]
        elif isinstance(value, COLLECTIONS):
            parts = self._items(value, depth)
        elif type(value).__name__ == "Row" and type(value).__module__ == "sqlite3":
            return self._nested(dict(value), depth)
        else:
            raise NotData
        opening, closing = brackets(value)
        return opening + ", ".join(parts) + closing


def whole_text(value: Any, limit: int) -> str:
    """Returns all of the value. Raises NotData, or TooLarge past about `limit` characters."""
    return "\n".join(_Writer(limit).lines(value))
