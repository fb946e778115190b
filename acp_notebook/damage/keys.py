"""Finds a column, or an index, whose values were all different and no longer are."""

from __future__ import annotations

from collections.abc import Iterator

from acp_notebook.damage import reading
from acp_notebook.damage.allowance import Allowance
from acp_notebook.damage.columns import Column, PandasColumn
from acp_notebook.damage.findings import Finding
from acp_notebook.damage.matching import Match, may_be_a_key
from acp_notebook.shapes import counted
from acp_notebook.snapshots.variables.outlines import label


def in_the_keys(match: Match) -> Iterator[Finding]:
    """Where whole rows have been repeated, the first key stands for all."""
    old, new = match.old, match.new
    for column in match.changed:
        if repeats := _repeats_of_a_key(match, old[column], new[column]):
            name = label(column) if new.of(column) else "It"
            yield Finding(f"{name} was unique, and got {counted(repeats, 'repeat')}.")
            if not match.is_in_order:
                return
    if _may_repeat_labels(match):
        before, after = (PandasColumn(each.index.to_numpy()) for each in (old, new))
        if repeats := _repeats_of_a_key(match, before, after):
            yield Finding(f"The index was unique, and got {counted(repeats, 'repeat')}.")


def _may_repeat_labels(match: Match) -> bool:
    old, new = match.old.index, match.new.index
    if old is None or len(new) <= len(old) or reading.relabels(match.statement):
        return False
    return old.nlevels == 1 and old.names == new.names and type(new).__name__ != "RangeIndex"


def _repeats_of_a_key(match: Match, old: Column, new: Column) -> int:
    if new.sort not in ("integer", "text", "float") or not may_be_a_key(old):
        return 0
    if match.is_in_order and all(one.equals(other) for one, other in match.pairs(old, new)):
        return 0
    repeats = _repeats(new, match.allowance)
    return repeats if repeats and not _repeats(old, match.allowance) else 0


def _repeats(column: Column, allowance: Allowance) -> int:
    """Whole numbers in rising order, as ids mostly are, need no hash table."""
    if column.sort == "integer" and not column.may_have_missing():
        count = 0
        for rows in allowance.pieces(len(column), column.piece_size):
            values = column.values[rows.start : rows.stop + 1]
            if (values[1:] < values[:-1]).any():
                break
            count += int((values[1:] == values[:-1]).sum())
        else:
            return count
    return allowance.whole(len(column), lambda rows: column[rows].repeats())
