"""A frame or a series as it is at one moment, held without copying its data."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from acp_notebook.damage.allowance import Allowance
from acp_notebook.damage.columns import Column, PandasColumn, PolarsColumn
from acp_notebook.snapshots.variables.keepers import frames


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
        self.labels: list[Hashable] = [value.name] if self.is_series else list(value.columns)
        if self.library == "pandas":
            arrays = frames.columns_of(value)
        else:
            arrays = [value.clone()] if self.is_series else value.get_columns()
        counts = Counter(self.labels)
        self._arrays = {k: a for k, a in zip(self.labels, arrays, strict=True) if counts[k] == 1}

    def __iter__(self) -> Iterator[Hashable]:
        """Yields the labels, less any that two columns share."""
        return iter(self._arrays)

    def __contains__(self, label: Hashable) -> bool:
        return label in self._arrays

    def __getitem__(self, label: Hashable) -> Column:
        return (PandasColumn if self.library == "pandas" else PolarsColumn)(self._arrays[label])

    def copy(self, labels: Iterable[Hashable], allowance: Allowance) -> None:
        """Keeps these columns safe from writes. polars never writes into data that is shared."""
        for label in labels if self.library == "pandas" else ():
            if label in self:
                self._arrays[label] = _copy_of(self._arrays[label], allowance)


def _copy_of(array: Any, allowance: Allowance) -> Any:
    return allowance.whole(len(array), lambda rows: array[rows].copy(), slowdown=1)
