"""A frame or a series as it is at one moment, held without copying its data.

It uses each library's own arrays, and not a common wrapper, because it must see which columns are
the same memory.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from acp_notebook.damage.allowance import Allowance
from acp_notebook.damage.columns import Column, PandasColumn, PolarsColumn
from acp_notebook.snapshots.variables.keepers import frames
from acp_notebook.snapshots.variables.outlines import label


def library_of(value: Any) -> str:
    """Returns `pandas` or `polars` for an eager frame or series, and "" for anything else."""
    for library in ("pandas", "polars"):
        module = sys.modules.get(library)
        kinds = tuple(filter(None, (getattr(module, n, None) for n in ("DataFrame", "Series"))))
        if issubclass(type(value), kinds):
            return library
    return ""


class Table:
    """A column that the code replaces stays as it was here. One that it writes to needs `copy`."""

    def __init__(self, value: Any) -> None:
        self.library = library_of(value)
        self.identity = id(value)
        self.rows = len(value)
        self.is_series = len(value.shape) == 1
        self.index: Any = value.index if self.library == "pandas" else None
        self.labels = list(_numbered([value.name] if self.is_series else list(value.columns)))
        if self.library == "pandas":
            arrays, places = frames.columns_of(value)
        else:
            arrays = [value.clone()] if self.is_series else value.get_columns()
            places = [None] * len(arrays)
        self._arrays = dict(zip(self.labels, arrays, strict=True))
        self._places = dict(zip(self.labels, places, strict=True))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.labels)

    def has_the_data_of(self, other: Table, column: Hashable) -> bool:
        """Says whether that column of both is known to be the same memory."""
        return self._places[column] is not None and self._places[column] == other._places[column]

    def of(self, column: Hashable) -> str:
        """Returns, for example, " of price". A series may have no name."""
        return "" if self.is_series and column in (None, "") else f" of {label(column)}"

    def __contains__(self, column: Hashable) -> bool:
        return column in self._arrays

    def __getitem__(self, column: Hashable) -> Column:
        return (PandasColumn if self.library == "pandas" else PolarsColumn)(self._arrays[column])

    def copy(self, labels: Iterable[Hashable], allowance: Allowance) -> None:
        """Keeps these columns safe from writes. polars never writes into data that is shared."""
        for each in labels if self.library == "pandas" else ():
            if each in self:
                self._arrays[each] = _copy_of(self._arrays[each], allowance)
                self._places[each] = None


def _numbered(labels: list[Hashable]) -> Iterator[Hashable]:
    """Tells apart the columns that share a label."""
    seen: dict[Hashable, int] = {}
    for each in labels:
        seen[each] = count = seen.get(each, 0) + 1
        yield each if count == 1 else f"{label(each)} ({count})"


def _copy_of(array: Any, allowance: Allowance) -> Any:
    return allowance.whole(len(array), lambda rows: array[rows].copy(), slowdown=1)
