"""Counts the values that a statement has made missing or infinite."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from acp_notebook.damage import reading
from acp_notebook.damage.allowance import Allowance
from acp_notebook.damage.columns import Column
from acp_notebook.damage.findings import Fault, Finding
from acp_notebook.damage.matching import Match
from acp_notebook.shapes import counted, first_items
from acp_notebook.snapshots.variables.outlines import label


def _test(column: Column, fault: Fault) -> Any:
    return column.missing() if fault == "missing" else column.infinite()


def _can_have(column: Column, fault: Fault) -> bool:
    return column.may_have_missing() if fault == "missing" else column.sort == "float"


def count_of(column: Column, fault: Fault, allowance: Allowance) -> int:
    if not _can_have(column, fault):
        return 0
    pieces = allowance.pieces(len(column), column.piece_size)
    return sum(int(_test(column[rows], fault).sum()) for rows in pieces)


def _faults(*, are_gaps_expected: bool) -> list[Fault]:
    return ["infinite"] if are_gaps_expected else ["missing", "infinite"]


def in_a_kept_column(match: Match, column: Hashable) -> Iterator[Finding]:
    old, new = match.old[column], match.new[column]
    of = match.new.of(column)
    is_expected = reading.has_windows(match.statement) and not reading.coerces(match.statement)
    for fault in _faults(are_gaps_expected=is_expected):
        if not (after := count_of(new, fault, match.allowance)):
            continue
        before = count_of(old, fault, match.allowance)
        became = after if not before and match.has_pairs else 0
        if before and match.has_pairs:
            pairs = ((_test(o, fault), _test(n, fault)) for o, n in match.pairs(old, new))
            became = sum(int((now & ~then).sum()) for then, now in pairs)
        # In rows that may have been reordered, only the difference of the totals is a fact.
        if became and (match.is_certain or became == after - before):
            yield Finding(f"{counted(became, 'value')}{of} became {fault}.", fault, column)
        elif after > before and not match.is_certain:
            sentence = f"The {fault} values{of} went from {before:,} to {after:,}."
            yield Finding(sentence, fault, column)


def in_a_new_column(match: Match, column: Hashable, named: list[Hashable]) -> Iterator[Finding]:
    """`named` are the source's columns that the statement names."""
    new = match.new
    subject = "It" if new.is_series else f"The new column {label(column)}"
    for fault in _faults(are_gaps_expected=reading.has_windows(match.statement)):
        if not (count := count_of(new[column], fault, match.allowance)):
            continue
        # If its sources are not known, any column may have passed its faults on.
        apart = _count_apart(match, column, named or list(match.old), fault)
        where = ""
        if apart and named and fault == "missing":
            count = apart
            names = " and ".join(first_items([_name(match, n) for n in named], 3))
            where = f" in rows where {names} {'has' if len(named) == 1 else 'have'} none"
        is_blank = count == new.rows and reading.assigns_nothing(match.statement)
        if apart != 0 and not is_blank:
            values = counted(count, f"{fault} value")
            yield Finding(f"{subject} has {values}{where}.", fault, column)


def _name(match: Match, column: Hashable) -> str:
    return label(column) if match.old.of(column) else "its source"


def _count_apart(
    match: Match, column: Hashable, others: list[Hashable], fault: Fault
) -> int | None:
    """Counts a column's faults in the rows where the others have none, if the rows are known."""
    old, new = match.old, match.new
    if not (match.is_in_order or all(each in new for each in others)):
        return None
    sources = [(new if each in new else old)[each] for each in others]
    sources = [each for each in sources if _can_have(each, fault)]
    count = 0
    size = min(each.piece_size for each in (new[column], *sources))
    for rows in match.allowance.pieces(new.rows, size):
        found = _test(new[column][rows], fault)
        for source in sources:
            found = found & ~_test(source[rows], fault)
            if not found.any():
                break
        count += int(found.sum())
    return count
