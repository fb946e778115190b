"""Reads the rows that `map` is given, whatever holds them."""

from __future__ import annotations

import os
import random
from collections.abc import Iterable, Mapping
from heapq import nsmallest
from typing import Any

from acp_notebook.batches.answers import as_table, labels_of, library_of
from acp_notebook.batches.values import as_text, read_column
from acp_notebook.errors import UsageError, did_you_mean

VALUE = "value"
"""The name of the one column that plain values have."""
_KINDS = "a pandas, polars or Arrow table, a Series, or a list of dicts or values"
_SEED = 0


class Rows:
    """Rows by position. `index` is the index of a pandas object, and otherwise None."""

    def __init__(self, given: Any) -> None:
        is_lazy = hasattr(type(given), "collect") or hasattr(type(given), "compute")
        is_one_thing = isinstance(given, str | bytes | Mapping | os.PathLike)
        if is_lazy or is_one_thing or not (isinstance(given, Iterable) or library_of(given)):
            raise UsageError(f"The rows must be {_KINDS}, and not a {type(given).__name__}.")
        self.table = as_table(given)
        self.index = self.table.index if library_of(self.table) == "pandas" else None
        self._is_a_column = bool(library_of(given)) and not hasattr(type(given), "columns")

    def __len__(self) -> int:
        return len(self.table)

    def name_of(self, position: int) -> str:
        """Returns what the user calls a row: its label in the index, or else its position."""
        if self.index is None:
            return str(position)
        label = as_text(self.index[position])
        return label if self.index.is_unique else f"{label} (position {position})"

    def take(self, positions: list[int]) -> Any:
        """Returns a table of the same library with just these rows."""
        if isinstance(self.table, list):
            return [self.table[position] for position in positions]
        if library_of(self.table) == "polars":
            return self.table[positions] if positions else self.table.clear()
        return self.table.take(positions) if positions else self.table[:0]

    def sample(self, size: int) -> list[int]:
        """Returns positions that depend on nothing but the count. A larger sample has them too."""
        draw = random.Random(_SEED).random
        return sorted(nsmallest(size, range(len(self)), key=lambda _: draw()))

    def column(self, name: str) -> list[Any]:
        """Returns a column's values. Raises if any row lacks it."""
        if isinstance(self.table, list):
            return _of_items(self.table, name, [VALUE], takes_a_dict_whole=False)
        labels = labels_of(self.table)
        if self._is_a_column:
            items = read_column(self.table[labels[0]])
            own = list(dict.fromkeys([VALUE, str(labels[0])]))
            return _of_items(items, name, own, takes_a_dict_whole=True)
        found = [label for label in labels if str(label) == name]
        if len(found) > 1:
            raise UsageError(f'There are {len(found)} columns named "{name}". Rename one.')
        if not found:
            raise _unknown(name, labels, "")
        return read_column(self.table[found[0]])


def _of_items(
    items: list[Any], name: str, own_names: list[str], *, takes_a_dict_whole: bool
) -> list[Any]:
    """In a list of dicts, one that lacks "value" is a mistake, and must not go whole."""

    def field_of(position: int, item: Any) -> Any:
        is_dict = isinstance(item, Mapping)
        if is_dict and name in item:
            return item[name]
        if name in own_names and (takes_a_dict_whole or not is_dict):
            return item
        raise _unknown(name, list(item) if is_dict else own_names, f" in row {position}")

    return [field_of(position, item) for position, item in enumerate(items)]


def _unknown(name: str, labels: list[Any], where: str) -> UsageError:
    known = [str(label) for label in labels]
    listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
    return UsageError(
        f'There is no column "{name}"{where}.{did_you_mean(name, known)} '
        f"The columns are: {listed}. "
        "For a brace that is part of the text, write {{ or }}. Nothing was sent."
    )
