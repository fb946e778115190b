"""A merge of pandas, read from its `_MergeOperation`, which every public way to join uses."""

from __future__ import annotations

import sys
from typing import Any

from acp_notebook.damage.allowance import Allowance
from acp_notebook.damage.joins.base import Side, key_text
from acp_notebook.snapshots.variables.keepers.frames import columns_of
from acp_notebook.snapshots.variables.outlines import label

_INDEXER_BYTES = 40
"""What pandas takes for each row of a join's result, besides the row itself."""


class PandasJoin:
    def __init__(self, merge: Any) -> None:
        self._merge = merge
        self.tables = merge.orig_left, merge.orig_right
        left, right = self._names(merge.left_on), self._names(merge.right_on)
        # Before pandas 3, a cross join is made on a constant column.
        is_cross = "Cross" in type(merge).__name__ or left[0].startswith("_cross_")
        self.how = "cross" if is_cross else "anti" if getattr(merge, "anti_join", 0) else merge.how
        self.key = key_text(left, right)

    @staticmethod
    def _names(keys: Any) -> list[str]:
        def name(key: Any) -> str:
            is_data = hasattr(key, "shape") and bool(key.shape)
            return "the index" if key is None else "an array" if is_data else label(key)

        return list(dict.fromkeys(map(name, [] if keys is None else keys))) or [name(None)]

    def row_bytes(self) -> float:
        columns = ((each, len(table)) for table in self.tables for each in columns_of(table)[0])
        return _INDEXER_BYTES + sum(float(each.nbytes) / rows for each, rows in columns)

    def _keys(self, side: int) -> list[Any]:
        keys = (self._merge.left_join_keys, self._merge.right_join_keys)[side]
        return list(keys) or [self.tables[side].index]

    def keys_at(self, side: int, positions: list[int]) -> list[Any]:
        return list(zip(*(key.take(positions).tolist() for key in self._keys(side)), strict=True))

    def pairs(self) -> int:
        pandas = sys.modules["pandas"]
        left, right = (
            pandas.DataFrame(dict(enumerate(self._keys(side)))).value_counts(dropna=False)
            for side in (0, 1)
        )
        return int(left.astype(float).mul(right).sum())

    def sides(self, result: Any, allowance: Allowance) -> tuple[Side, Side]:
        """pandas has worked out the source of each row: a position, or -1 for none."""
        _, left, right = result
        return self._side(0, left, right, allowance), self._side(1, right, left, allowance)

    def _side(self, side: int, own: Any, other: Any, allowance: Allowance) -> Side:
        numpy = sys.modules["numpy"]
        if self.how == ("right", "left")[side]:
            return Side()
        if own is None:  # Each row is there once.
            return Side(0 if other is None else int(numpy.count_nonzero(other < 0)))
        if self.how != "inner":  # Only the rows that are part of a pair count.
            own = own[own >= 0 if other is None else (own >= 0) & (other >= 0)]
        rows = len(self.tables[side])
        if side == (self.how == "right") and not (own[1:] < own[:-1]).any():
            repeats = own[1:] == own[:-1]  # In rising order, the copies of a row are neighbours.
            extra = int(numpy.count_nonzero(repeats))
            multiplied = extra - int(numpy.count_nonzero(repeats[1:] & repeats[:-1]))
            return Side(rows - len(own) + extra, multiplied, extra + multiplied)
        partners = allowance.whole(len(own), lambda part: numpy.bincount(own[part]), 1)
        many = partners[partners > 1]
        return Side(rows - int(numpy.count_nonzero(partners)), len(many), int(many.sum()))
