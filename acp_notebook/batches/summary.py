"""Chooses what the output of a batch shows of its answers, and what it saves of them."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any

from acp_notebook.batches.answers import checksum_of, fields_of
from acp_notebook.batches.comparing import class_of
from acp_notebook.batches.plan import Plan
from acp_notebook.batches.values import glimpse
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.records.saved_rows import Form, SavedRows, failure_as_text
from acp_notebook.shapes import one_line, well_formed

SHOWN_ROWS = 5
SHOWN_OF_A_SAMPLE = 20
SHOWN_FAILURES = 5
MOST_CLASSES = 20
_LONGEST_CLASS = 60


def _classes(values: list[Any]) -> list[Hashable]:
    """Returns the class of each value, or nothing if they are not a few short ones that repeat."""
    try:
        classes = [class_of(value) for value in values]
    except UsageError:
        return []
    found = set(classes)
    are_few = len(found) <= MOST_CLASSES and len(found) < len(classes)
    return classes if are_few and all(len(str(c)) <= _LONGEST_CLASS for c in found) else []


def what_was_said(error: Exception) -> str:
    """Returns a sentence with a leading space that quotes a failed row's model, or nothing."""
    said = getattr(error, "text", "")
    return said and f' It said: "{one_line(said, 200)}"'


def summarise(
    plan: Plan, answered: Sequence[int]
) -> tuple[dict[str, list[tuple[str, int]]], list[list[str]]]:
    """Returns the counts of each class, and a table that has a row of each class if it can."""
    batch = plan.batch
    columns = {"Answers": [batch.values[position] for position in answered]}
    if plan.job.fields:
        records = [fields_of(value) or {} for value in columns["Answers"]]
        columns = {name: [each.get(name) for each in records] for name in plan.job.fields}
    by_column = {name: classes for name, values in columns.items() if (classes := _classes(values))}
    counts = {
        name: [(glimpse(label), count) for label, count in Counter(classes).most_common()]
        for name, classes in by_column.items()
    }
    first_of_each: dict[Hashable, int] = {}
    for label, position in zip(next(iter(by_column.values()), ()), answered, strict=False):
        first_of_each.setdefault(label, position)
    room = SHOWN_OF_A_SAMPLE if plan.is_a_sample else SHOWN_ROWS
    chosen = list(dict.fromkeys([*first_of_each.values(), *answered[:room]]))[:room]
    outcomes = {position: glimpse(batch.values[position], limit=200) for position in sorted(chosen)}
    for position, error in islice(batch.errors.items(), SHOWN_FAILURES):
        outcomes[position] = f"Failed: {one_line(str(error), 200)}{what_was_said(error)}"
    inputs = plan.template.columns
    rows = [
        [plan.rows.name_of(n), *(glimpse(each[n], name) for name, each in inputs.items()), text]
        for n, text in outcomes.items()
    ]
    return counts, [["row", *inputs, "answer"], *rows] if rows else []


def _form(plan: Plan, texts: dict[int, str]) -> Form:
    if plan.job.answer is None:
        return Form.TEXT
    with contextlib.suppress(ValueError):
        if all(repr(json.loads(text)) == repr(plan.batch.values[n]) for n, text in texts.items()):
            return Form.JSON
    return Form.TYPED


def to_save(plan: Plan, texts: dict[int, str], asked: str) -> SavedRows:
    """`texts` are the answers by position, and `asked` identifies what all the rows were asked."""
    errors = {position: failure_as_text(error) for position, error in plan.batch.errors.items()}
    secret = [position for position, text in texts.items() if secrets.occur_in(text)]
    errors |= dict.fromkeys(secret, "Its answer held a secret, which is never saved.")
    columns = list(plan.template.columns)
    return SavedRows(
        asked="" if secret else asked,
        count=len(plan.batch),
        answers={n: well_formed(text) for n, text in texts.items() if n not in errors},
        errors=errors,
        form=_form(plan, texts),
        fields=plan.job.fields,
        columns=columns,
        checksum=checksum_of(plan.rows.table, columns),
    )
