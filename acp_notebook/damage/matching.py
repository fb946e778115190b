"""Works out which rows and columns of a statement's result are which of its source."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from acp_notebook.damage import reading
from acp_notebook.damage.allowance import Allowance
from acp_notebook.damage.columns import Column
from acp_notebook.damage.joins.base import Joined, Joins
from acp_notebook.damage.tables import Table
from acp_notebook.snapshots.statement import Statement

SAMPLE = 1000


def may_be_a_key(column: Column) -> bool:
    """Says whether it has whole numbers or texts, and begins with no gap and no repeat."""
    if column.sort not in ("integer", "text") or len(column) < 2:
        return False
    start = column[:SAMPLE]
    has_other_objects = column.sort == "text" and len(start.texts_like("", start)) < len(start)
    return not (has_other_objects or start.missing().any() or start.repeats())


class Match:
    """A table and the one that a statement has made it from."""

    def __init__(
        self, old: Table, new: Table, statement: Statement, allowance: Allowance, joins: Joins
    ) -> None:
        self.old, self.new = old, new
        self.statement = statement
        self.allowance = allowance
        self.joins = joins
        shared = [each for each in new if each in old]
        self.changed = [each for each in shared if not new.has_the_data_of(old, each)]
        """The columns that both have, less those that are known to be the same."""
        has_untouched = len(self.changed) < len(shared)
        self.is_in_order = joins.outcome <= Joined.KEPT and self._has_as_many_rows()
        """The rows are taken to be the same, one for one."""
        self.is_certain = self.is_in_order and (
            has_untouched or (old.identity == new.identity and old.index is new.index)
        )
        """Otherwise they may have been reordered."""
        is_summary = reading.reshapes(statement) and not self.is_certain
        self.is_related = not is_summary and (self.is_in_order or bool(shared))
        self._positions: Any = None
        """For each new row, its position in the source, if rows are matched by label or key."""
        if self.is_related and not self.is_in_order and new.rows:
            self._positions = self._by_label()
            self._positions = self._by_key() if self._positions is None else self._positions
            self.is_certain = self._positions is not None

    @property
    def has_pairs(self) -> bool:
        return self.is_in_order or self._positions is not None

    def pairs(self, old: Column, new: Column) -> Iterator[tuple[Column, Column]]:
        """Yields pieces of two columns with the same rows. It needs `has_pairs`."""
        for rows in self.allowance.pieces(len(new), min(old.piece_size, new.piece_size)):
            yield old[rows if self.is_in_order else self._positions[rows]], new[rows]

    def _has_as_many_rows(self) -> bool:
        old, new = self.old, self.new
        return old.rows == new.rows and (old.index is None or bool(old.index.equals(new.index)))

    def _by_label(self) -> Any:
        """Matches rows that were picked or reordered, if pandas has carried their labels along."""
        old, new = self.old.index, self.new.index
        if old is None or self.joins.outcome or reading.relabels(self.statement):
            return None
        is_numbered_anew = type(new).__name__ == "RangeIndex" and new.start == 0
        if is_numbered_anew or old.names != new.names:
            return None
        if not self.allowance.whole(len(old), lambda rows: old[rows].is_unique):
            return None
        return self._verified(self.allowance.whole(len(new), lambda r: old.get_indexer(new[r])))

    def _by_key(self) -> Any:
        """Matches them by a column that the statement does not name, if it has cast another."""
        old, new = self.old, self.new
        if all(old[each].dtype == new[each].dtype for each in self.changed):
            return None
        keys = (each for each in self._unnamed() if old[each].dtype == new[each].dtype)
        key = next((each for each in keys if may_be_a_key(old[each])), None)
        if key is None or self.allowance.whole(old.rows, lambda rows: old[key][rows].repeats()):
            return None
        size = max(old.rows, new.rows)
        return self._verified(self.allowance.whole(size, lambda r: old[key][r].find(new[key][r])))

    def _unnamed(self) -> list[Hashable]:
        return [each for each in self.changed if each not in self.statement.words]

    def _verified(self, positions: Any) -> Any:
        """Returns the positions if all were found, and a sample of other columns bears them out."""
        old, new = self.old, self.new
        sample = slice(None, None, new.rows // SAMPLE + 1)
        others = [each for each in self._unnamed() if old[each].dtype == new[each].dtype][:3]
        is_right = positions.min() >= 0 and all(
            old[each][positions[sample]].equals(new[each][sample]) for each in others
        )
        return positions if is_right else None
