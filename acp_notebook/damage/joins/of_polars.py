"""A join of two eager frames of polars."""

from __future__ import annotations

import sys
from typing import Any

from acp_notebook.damage.allowance import Allowance, CannotCheck
from acp_notebook.damage.joins.base import Side, key_text
from acp_notebook.snapshots.variables.outlines import label

_COUNT = "acp_notebook rows"


class PolarsJoin:
    def __init__(self, left: Any, other: Any, on: Any = None, how: str = "inner", **more: Any):
        self.tables = left, other
        self.how = how
        self._keys = [self._names(more.get(side), on) for side in ("left_on", "right_on")]
        self.key = key_text(*([label(name) for name in names] for names in self._keys))
        self._about_nulls = {k: more[k] for k in ("nulls_equal", "join_nulls") if k in more}

    @staticmethod
    def _names(own: Any, shared: Any) -> list[str]:
        """Raises CannotCheck for a computed key, since to compute it again may run any function."""
        keys = shared if own is None else own
        keys = keys if isinstance(keys, list | tuple) else [] if keys is None else [keys]
        if not all(isinstance(key, str) or key.meta.is_column() for key in keys):
            raise CannotCheck("its key is computed")
        return [key if isinstance(key, str) else key.meta.output_name() for key in keys]

    def row_bytes(self) -> float:
        columns = (column for table in self.tables for column in table.get_columns())
        return sum(min(16, each.estimated_size() / len(each)) for each in columns)

    def keys_at(self, side: int, positions: list[int]) -> list[Any]:
        return list(self.tables[side].select(self._keys[side])[positions].rows())

    def _counts(self, side: int, rows: slice) -> Any:
        """Returns each key with the number of its rows."""
        polars = sys.modules["polars"]
        names = [str(number) for number in range(len(self._keys[side]))]
        keys = self.tables[side][rows].select(**dict(zip(names, self._keys[side], strict=True)))
        return keys.group_by(names).agg(polars.len().cast(polars.Int64).alias(f"{_COUNT} {side}"))

    def _matches(self, rows: slice) -> tuple[Any, Any]:
        """Returns, for each key that both tables have, the number of its rows in each."""
        left, right = self._counts(0, rows), self._counts(1, rows)
        both = left.join(right, on=left.columns[:-1], **self._about_nulls)
        return both[f"{_COUNT} 0"], both[f"{_COUNT} 1"]

    def pairs(self) -> int:
        left, right = self._matches(slice(None))
        return int((left * right).sum())

    def sides(self, result: Any, allowance: Allowance) -> tuple[Side, Side]:
        left, right = allowance.whole(max(map(len, self.tables)), self._matches, 1)

        def side(table: Any, own: Any, other: Any) -> Side:
            multiplied = own.filter(other > 1)
            copies = multiplied * other.filter(other > 1)
            return Side(len(table) - own.sum(), multiplied.sum(), copies.sum())

        return side(self.tables[0], left, right), side(self.tables[1], right, left)
