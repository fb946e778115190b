"""Pairs each answer with the truth for the same row, or refuses where that is not certain."""

from __future__ import annotations

import datetime
import enum
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from acp_notebook.batches.answers import library_of, names_in
from acp_notebook.batches.comparison import Comparison
from acp_notebook.batches.rows import VALUE, Rows
from acp_notebook.batches.values import as_text, plain
from acp_notebook.errors import UsageError


@dataclass(frozen=True)
class Labels:
    """One side of a comparison."""

    rows: Rows
    known: dict[int, Any]
    """By position, for the rows that have one."""
    columns: list[str] = field(default_factory=list)
    """The columns of the rows that a batch's template names."""


def class_of(value: Any) -> Hashable:
    """Returns what stands for a value in counts, and is equal for the same value in any library."""
    if isinstance(value, enum.Enum):
        value = value.value
    if type(value).__name__ == "datetime64":
        value = value.astype("M8[us]").item()
    simple = plain(value)
    if simple and isinstance(value, datetime.datetime) and simple.endswith(" 00:00:00"):
        return value.date().isoformat()  # pandas has no dtype for a date.
    return as_text(simple) if isinstance(simple, list | dict) else simple


def _require_meaningful_labels(truth: Any, rows: Rows) -> None:
    """An index that counts from 0 may be that of the first rows, or may have been reset."""
    if rows.index is None or library_of(truth) != "pandas" or len(truth) >= len(rows):
        return
    if list(getattr(truth, "index", ())) != list(range(len(truth))):
        return
    is_a_column = truth.name in names_in(rows.table)
    if not (is_a_column and rows.table[truth.name].head(len(truth)).equals(truth)):
        raise UsageError(
            "The truth is shorter than the rows, and its index only counts from 0. If those are "
            "the rows' own labels, pass truth.reindex(rows.index). If it was reset, restore it."
        )


def labels_in(truth: Any, rows: Rows) -> Labels:
    """Reads a column of right answers, in which a missing value stands for no label."""
    if isinstance(truth, str):
        if truth not in map(str, names_in(rows.table)):
            raise UsageError(
                f'The rows had no column "{truth}" when the batch ran. If you have added it since, '
                f"pass the column itself, as in compare(df[{truth!r}])."
            )
        values = rows.column(truth)
    elif hasattr(type(truth), "columns") or isinstance(truth, dict | set | bytes):
        raise UsageError(f"The truth must be one column or a batch, not a {type(truth).__name__}.")
    elif isinstance(truth, Iterable) or library_of(truth):
        _require_meaningful_labels(truth, rows)
        rows = Rows(truth)
        values = rows.table if isinstance(rows.table, list) else rows.column(VALUE)
    else:
        raise UsageError("The truth must be the name of a column, a Series, a list or a batch.")
    return Labels(rows, {n: value for n, value in enumerate(values) if plain(value) is not None})


def _their_positions(ours: Rows, theirs: Rows) -> list[int]:
    """Returns where each of our rows is among theirs, or -1."""
    if ours.index is None or theirs.index is None or ours.index.equals(theirs.index):
        if len(ours) != len(theirs):
            raise UsageError(
                f"The batch has {len(ours):,} rows and the truth {len(theirs):,}, so they cannot "
                "be paired. Give a value for each row, with None where you have no label."
            )
        return list(range(len(ours)))
    if ours.index.is_unique and theirs.index.is_unique:
        found: list[int] = theirs.index.get_indexer(ours.index).tolist()
        if sum(position >= 0 for position in found) == min(len(ours), len(theirs)):
            return found
    raise UsageError(
        "The truth's index is neither that of the rows nor a part of it, so they cannot be paired. "
        "To pair them by position, pass a list."
    )


def _require_the_same_rows(ours: Labels, theirs: Labels, pairs: list[tuple[int, int]]) -> None:
    shared = {*map(str, names_in(ours.rows.table))} & {*map(str, names_in(theirs.rows.table))}
    asked = dict.fromkeys([*ours.columns, *theirs.columns] if theirs.columns else ())
    for name in (n for n in asked if n in shared or (n in ours.columns and n in theirs.columns)):
        our_column, their_column = ours.rows.column(name), theirs.rows.column(name)
        for here, there in pairs:
            one, other = our_column[here], their_column[there]
            is_comparable = one is not other and isinstance(one, str | int | float)
            if is_comparable and as_text(one) != as_text(other):
                raise UsageError(
                    f"The two batches are about other rows: {{{name}}} differs in row "
                    f"{ours.rows.name_of(here)}. To pair them by position, pass the other's values."
                )


def _kinds(classes: Iterable[Hashable]) -> set[str]:
    return {
        "texts" if isinstance(c, str) else "numbers or booleans" for c in classes if c is not None
    }


def compare(ours: Labels, theirs: Labels) -> Comparison:
    there = _their_positions(ours.rows, theirs.rows)
    labelled = [n for n, position in enumerate(there) if position in theirs.known]
    pairs = [(n, there[n]) for n in labelled if n in ours.known]
    if not pairs:
        raise UsageError(
            f"No row has both an answer and a truth: {len(ours.known):,} have an answer, and "
            f"{len(labelled):,} others a truth. Run the prompt on the rows that you have labelled."
        )
    _require_the_same_rows(ours, theirs, pairs)
    answers = [class_of(ours.known[here]) for here, _ in pairs]
    truths = [class_of(theirs.known[position]) for _, position in pairs]
    given, right = _kinds(answers), _kinds(truths)
    if given and right and not given & right:
        raise UsageError(
            f"The answers are {min(given)}, such as {answers[0]!r}, and the truth has "
            f"{min(right)}, such as {truths[0]!r}. Convert the truth, or use a schema that fits it."
        )
    return Comparison(
        ours.rows,
        ours.columns,
        [here for here, _ in pairs],
        answers,
        truths,
        unanswered=len(labelled) - len(pairs),
        unlabelled=len(ours.known) - len(pairs),
    )
