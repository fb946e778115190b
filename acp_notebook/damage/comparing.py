"""Compares a table with the one that it was made from. A sentence states only what was counted."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from acp_notebook.damage import reading
from acp_notebook.damage.allowance import Allowance, CannotCheck
from acp_notebook.damage.columns import Column, PandasColumn
from acp_notebook.damage.findings import Fault, Finding
from acp_notebook.damage.joins.base import Joined, Joins
from acp_notebook.damage.tables import Table
from acp_notebook.shapes import counted, first_items
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.outlines import label

_SAMPLE = 1000
_NUMBERS = ("integer", "float", "boolean")
_FALSE = r"^\s*(?:[Ff]alse|FALSE|[Nn]o|NO|[FfNn0])\s*$"


def _can_have(column: Column, fault: Fault) -> bool:
    return column.may_have_missing() if fault == "missing" else column.sort == "float"


def _test(column: Column, fault: Fault) -> Any:
    return column.missing() if fault == "missing" else column.infinite()


def count_of(column: Column, fault: Fault, allowance: Allowance) -> int:
    if not _can_have(column, fault):
        return 0
    pieces = allowance.pieces(len(column), column.piece_size)
    return sum(int(_test(column[rows], fault).sum()) for rows in pieces)


def _is_altered(text: str, number: Any) -> bool | None:
    """None means that the number is not what the text says, so that this was no cast."""
    try:
        if float(text) != float(number):
            return None
    except ValueError:
        return None
    is_whole = text.strip().lstrip("+-").isdigit()
    return (text[0] == "0" and text[1:2].isdigit()) or (is_whole and int(text) != int(number))


class Comparison:
    """One statement's result against its source."""

    def __init__(
        self, old: Table, new: Table, statement: Statement, allowance: Allowance, joins: Joins
    ) -> None:
        self._old, self._new = old, new
        self._statement = statement
        self._allowance = allowance
        self._joins = joins
        self._joined = joins.outcome
        self._faults_sought: list[Fault] = ["missing", "infinite"]
        if reading.leaves_gaps(statement):
            self._faults_sought.remove("missing")
        self._shared = [each for each in new if each in old]
        self._untouched = {each for each in self._shared if new[each].is_view_of(old[each])}
        self._positions: Any = None
        """For each new row, its position in the source, if they are matched by their labels."""
        self._is_aligned = self._joined <= Joined.KEPT and self._has_the_same_rows()
        self._is_certain = self._is_aligned and (
            bool(self._untouched) or (old.identity == new.identity and old.index is new.index)
        )
        """The rows are known to be in the same order, and are not just as many."""

    def _has_the_same_rows(self) -> bool:
        old, new = self._old, self._new
        return old.rows == new.rows and (old.index is None or bool(old.index.equals(new.index)))

    def _match_by_label(self) -> None:
        """Matches rows that were picked or reordered, if pandas has carried their labels along."""
        old, new = self._old, self._new
        if old.index is None or self._joined or reading.relabels(self._statement):
            return
        is_numbered_anew = type(new.index).__name__ == "RangeIndex" and new.index.start == 0
        if is_numbered_anew or old.index.names != new.index.names or not new.rows:
            return
        if not self._allowance.whole(old.rows, lambda rows: old.index[rows].is_unique):
            return
        positions = self._allowance.whole(new.rows, lambda r: old.index.get_indexer(new.index[r]))
        sample = slice(None, None, new.rows // _SAMPLE + 1)
        others = [each for each in self._shared if each not in self._statement.words][:3]
        if positions.min() >= 0 and all(
            old[each][positions[sample]].equals(new[each][sample]) for each in others
        ):
            self._positions = positions
            self._is_aligned = self._is_certain = True

    def _pairs(self, old: Column, new: Column) -> Iterator[tuple[Column, Column]]:
        for rows in self._allowance.pieces(len(new), min(old.piece_size, new.piece_size)):
            yield old[rows if self._positions is None else self._positions[rows]], new[rows]

    def findings(self) -> Iterator[Finding]:
        """Yields the cheapest first, since it may raise CannotCheck at any point."""
        old, new = self._old, self._new
        if not self._is_aligned:
            if reading.reshapes(self._statement) or not self._shared:
                return
            self._match_by_label()
        words = self._statement.words
        changed = [each for each in self._shared if each not in self._untouched]
        changed.sort(key=lambda each: each not in words)
        if self._is_aligned or not (self._joined or new.rows > old.rows):
            for each in changed:
                yield from self._faults(each)
        for each in new:
            is_computed = not self._joined or (each in words and each not in self._joins.columns)
            if each not in old.labels and is_computed:
                yield from self._faults_of_a_new_column(each)
        for each in changed if self._is_aligned else ():
            yield from self._cast(each)
        if self._joined != Joined.MOVED:
            yield from self._keys(changed)

    def _of(self, column: Hashable) -> str:
        return "" if self._new.is_series and not column else f" of {label(column)}"

    def _faults(self, column: Hashable) -> Iterator[Finding]:
        old, new = self._old[column], self._new[column]
        for fault in self._faults_sought:
            if not (after := count_of(new, fault, self._allowance)):
                continue
            before = count_of(old, fault, self._allowance)
            became = after if not before and self._is_aligned else 0
            if before and self._is_aligned:
                pairs = ((_test(o, fault), _test(n, fault)) for o, n in self._pairs(old, new))
                became = sum(int((now & ~then).sum()) for then, now in pairs)
            # In rows that may have been reordered, only the difference of the totals is a fact.
            if became and (self._is_certain or became == after - before):
                sentence = f"{counted(became, 'value')}{self._of(column)} became {fault}."
                yield Finding(sentence, fault, column)
            elif after > before and not self._is_certain:
                sentence = (
                    f"The {fault} values{self._of(column)} went from {before:,} to {after:,}."
                )
                yield Finding(sentence, fault, column)

    def _faults_of_a_new_column(self, column: Hashable) -> Iterator[Finding]:
        old, new = self._old, self._new
        subject = "It" if new.is_series else f"The new column {label(column)}"
        if (new.is_series and not self._is_aligned) or (old.is_series and not new.is_series):
            return
        is_positional = self._is_aligned and self._positions is None
        named = [each for each in old if old.is_series or each in self._statement.words]
        sources = {each: new if each in new else old for each in named}
        for fault in self._faults_sought:
            count = count_of(new[column], fault, self._allowance)
            where = ""
            if count and sources and (is_positional or old not in sources.values()):
                given = [table[each] for each, table in sources.items()]
                count = self._count_apart(new[column], given, fault)
                names = " and ".join(first_items([label(each) for each in named if each], 3))
                verb = "has" if len(named) == 1 else "have"
                where = (
                    f" in rows where {names} {verb} none" if names and fault == "missing" else ""
                )
            is_blank = count == new.rows and reading.assigns_nothing(self._statement)
            if count and not is_blank:
                values = counted(count, f"{fault} value")
                yield Finding(f"{subject} has {values}{where}.", fault, column)

    def _count_apart(self, column: Column, sources: list[Column], fault: Fault) -> int:
        """Counts the faults of a new column that it has not taken over from its sources."""
        if fault == "infinite":
            return count_of(column, fault, self._allowance)
        count = 0
        size = min(each.piece_size for each in (column, *sources))
        for rows in self._allowance.pieces(len(column), size):
            found = column[rows].missing()
            for source in sources:
                found = found & ~source[rows].missing()
            count += int(found.sum())
        return count

    def _cast(self, column: Hashable) -> Iterator[Finding]:
        old, new = self._old[column], self._new[column]
        count_altered = self._counter_of_altered(old, new)
        if count_altered is None:
            return
        altered = 0
        start = f"The cast{self._of(column)} from {old.dtype} to {new.dtype} altered"
        try:
            for pair in self._pairs(old, new):
                if (count := count_altered(*pair)) is None:
                    return
                altered += count
        except CannotCheck:
            if altered:
                yield Finding(f"{start} at least {counted(altered, 'value')}.")
            raise
        if altered:
            yield Finding(f"{start} {counted(altered, 'value')}.")

    def _counter_of_altered(
        self, old: Column, new: Column
    ) -> Callable[[Column, Column], int | None] | None:
        words = {word.lower() for word in self._statement.words}
        is_named = not words.isdisjoint({"astype", "cast"})
        if new.sort == "text" and is_named and self._is_certain and "fillna" not in words:
            return _texts_for_missing if "str" in words and old.may_have_missing() else None
        if old.dtype == new.dtype:
            return None
        # `price > 0` gives what a cast would, and is none.
        if new.sort == "boolean" and not (is_named and not words.isdisjoint({"bool", "boolean"})):
            return None
        if old.sort == "text" and new.sort in _NUMBERS:
            return _texts_altered
        is_comparable = {old.sort, new.sort} <= {*_NUMBERS} or old.sort == new.sort == "time"
        return type(old).changed_by_cast if is_comparable else None

    def _keys(self, changed: list[Hashable]) -> Iterator[Finding]:
        """Where whole rows have been repeated, the first key stands for all."""
        old, new = self._old, self._new
        has_same_rows = self._is_aligned and self._positions is None
        for column in sorted(changed, key=new.labels.index):
            if repeats := self._repeats_of_a_key(old[column], new[column], has_same_rows):
                name = label(column) if column or not new.is_series else "It"
                yield Finding(f"{name} was unique, and now has {counted(repeats, 'repeat')}.")
                if not has_same_rows:
                    return
        if self._may_repeat_labels():
            before, after = (PandasColumn(each.index.to_numpy()) for each in (old, new))
            if repeats := self._repeats_of_a_key(before, after, has_same_rows=False):
                yield Finding(f"The index was unique, and now has {counted(repeats, 'repeat')}.")

    def _may_repeat_labels(self) -> bool:
        old, new = self._old.index, self._new.index
        if old is None or len(new) <= len(old) or reading.relabels(self._statement):
            return False
        return old.nlevels == 1 and old.names == new.names and type(new).__name__ != "RangeIndex"

    def _repeats_of_a_key(self, old: Column, new: Column, has_same_rows: bool) -> int:
        """Returns the repeats in `new` if `old` is a key: whole numbers or texts, all different."""
        if old.sort not in ("integer", "text") or new.sort not in ("integer", "text", "float"):
            return 0
        start = old[:_SAMPLE]
        has_other_objects = old.sort == "text" and len(start.texts_like("", start)) < len(start)
        if len(old) < 2 or has_other_objects or start.missing().any() or start.repeats():
            return 0
        if has_same_rows and all(one.equals(other) for one, other in self._pairs(old, new)):
            return 0
        repeats = self._repeats(new)
        return repeats if repeats and not self._repeats(old) else 0

    def _repeats(self, column: Column) -> int:
        """Whole numbers in rising order, as ids mostly are, need no hash table."""
        if column.sort == "integer" and not column.may_have_missing():
            count = 0
            for rows in self._allowance.pieces(len(column), column.piece_size):
                values = column.values[rows.start : rows.stop + 1]
                if (values[1:] < values[:-1]).any():
                    break
                count += int((values[1:] == values[:-1]).sum())
            else:
                return count
        return self._allowance.whole(len(column), lambda rows: column[rows].repeats())


def _texts_for_missing(old: Column, new: Column) -> int:
    """Before pandas 3, `astype(str)` makes the text "nan" of a missing value."""
    if not isinstance(old, PandasColumn):
        return 0
    in_their_place = new[old.missing()]
    return len(in_their_place.texts_like(r"^(?:nan|None|NaT|<NA>)$", in_their_place))


def _texts_altered(old: Column, new: Column) -> int | None:
    if new.sort == "boolean":
        return sum(bool(value) for _, value in old.texts_like(_FALSE, new))
    old, new = old.where_long_or_padded(new)
    verdicts = [_is_altered(*pair) for pair in old.texts_like(r"\d", new)]
    return None if None in verdicts else sum(map(bool, verdicts))
