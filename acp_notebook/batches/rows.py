"""Reads the rows that `map` is given, whatever holds them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.prompts.values.kinds import frame_library, is_from

VALUE = "value"
"""The name of the one column that plain values have."""
_KINDS = "a pandas, polars or Arrow table, a Series, or a list of dicts or values"


def _as_list(column: Any) -> list[Any]:
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list())


class Rows:
    """Rows by position. `index` is the index of a pandas object, and otherwise None."""

    def __init__(self, given: Any) -> None:
        self.library = frame_library(given)
        self.index = given.index.copy() if self.library == "pandas" else None
        self._table: Any = None
        self._items: list[Any] = []
        self._labels: list[Any] = [VALUE]
        if is_from(given, "pyarrow", "Table") or is_from(given, "pyarrow", "RecordBatch"):
            self.library = "pyarrow"
            self._table = given
            self._labels = list(given.column_names)
        elif self.library and len(given.shape) == 2:
            self._table = given
            self._labels = list(given.columns)
        elif self.library or hasattr(given, "to_pylist"):
            self._items = _as_list(given)
            if getattr(given, "name", None) not in (None, "", VALUE):
                self._labels.append(given.name)
        else:
            self._take_iterable(given)

    def _take_iterable(self, given: Any) -> None:
        is_lazy = hasattr(given, "collect") or hasattr(given, "compute")
        is_one_thing = isinstance(given, str | bytes | Mapping | os.PathLike)
        if is_lazy or is_one_thing or not isinstance(given, Iterable):
            raise UsageError(f"The rows must be {_KINDS}, and not a {type(given).__name__}.")
        self._items = list(given)

    def __len__(self) -> int:
        return len(self._items if self._table is None else self._table)

    def column(self, name: str) -> list[Any]:
        """Returns a column's values. Raises if any row lacks it."""
        labels = [label for label in self._labels if str(label) == name]
        if len(labels) > 1:
            raise UsageError(f'There are {len(labels)} columns named "{name}". Rename one.')
        if self._table is not None:
            if not labels:
                raise _unknown(name, self._labels, "")
            return _as_list(self._table[labels[0]])
        return [self._of_item(position, name, bool(labels)) for position in range(len(self))]

    def _of_item(self, position: int, name: str, is_a_label: bool) -> Any:
        item = self._items[position]
        is_dict = isinstance(item, Mapping)
        if is_dict and name in item:
            return item[name]
        # Among dicts, one that lacks "value" is a mistake, and must not go whole.
        if is_a_label and not (is_dict and self.library == ""):
            return item
        raise _unknown(name, list(item) if is_dict else self._labels, f" in row {position}")


def _unknown(name: str, labels: list[Any], where: str) -> UsageError:
    known = [str(label) for label in labels]
    listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
    return UsageError(
        f'There is no column "{name}"{where}.{did_you_mean(name, known)} '
        f"The columns are: {listed}. "
        "For a brace that is part of the text, write {{ or }}. Nothing was sent."
    )
