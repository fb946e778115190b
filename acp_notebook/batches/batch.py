"""The results of `map`, as the user holds them."""

from __future__ import annotations

from typing import Any

from acp_notebook.batches.answers import Answers
from acp_notebook.batches.comparing import Labels, compare, labels_in
from acp_notebook.batches.comparison import Comparison
from acp_notebook.batches.rows import Rows
from acp_notebook.errors import UsageError
from acp_notebook.transcript.entries import Estimate
from acp_notebook.transcript.turn import Usage

DEFAULT_VARIABLE = "_batch"
"""The variable for a batch that is given none."""
FOR_A_FAILED_BATCH = "_stopped_batch"
"""The variable for a batch that may not replace the one that its own variable holds."""


class Batch(Answers):
    """The answers for all rows, in the rows' order. It can be pickled, and holds the rows too.

    Attributes:
        values: Each row's answer, as text or as the schema's type. None where there is none.
        errors: The error of each row that failed, by its position. Its `text` is what was said.
        unfinished: The positions of the rows that a stop or a sample left without either.
        replayed: How many answers came from earlier runs.
        usage: The tokens and the cost of this run.
        estimate: After a sample, the `cost` and the `seconds` that its other `rows` would take.
    """

    _Refusal = UsageError

    def __init__(self, rows: Rows, columns: list[str], fields: list[str]) -> None:
        """`columns` are those that the template names."""
        super().__init__(rows.table, fields)
        self.replayed = 0
        self.usage = Usage()
        self.estimate: Estimate | None = None
        self._rows = rows
        self._columns = columns

    def compare(self, truth: Any, field: str | None = None) -> Comparison:
        """Compares the answers with a column of right ones, or with another batch.

        Rows that lack either are left out, and counted. A notebook draws the result.

        Args:
            truth: The name of one of the rows' columns, a Series, a list, or a batch. A pandas
                Series goes by its index, and so may cover only some rows.
            field: The field to compare, if the schema has several. By default it is the one with
                the column's name.
        """
        name = truth if isinstance(truth, str) else getattr(truth, "name", None)
        fields = list(self._by_field())
        field = field or (name if name in fields else None)
        ours = self._labels(field)
        if isinstance(truth, Batch):
            return compare(ours, truth._labels(field, if_it_has_fields=True))  # noqa: SLF001
        return compare(ours, labels_in(truth, self._rows))

    def _labels(self, field: str | None, *, if_it_has_fields: bool = False) -> Labels:
        by_field = self._by_field()
        if not by_field and (field is None or if_it_has_fields):
            values = self.values
        elif field in by_field or (field is None and len(by_field) == 1):
            values = by_field[field or next(iter(by_field))]
        else:
            listed = ", ".join(by_field) or "none"
            raise UsageError(f"Name one of the answers' fields with field=. They have {listed}.")
        known = {n: value for n, value in enumerate(values) if self._is_answered[n]}
        return Labels(self._rows, known, self._columns)

    def store(self, namespace: dict[str, Any], name: str, *, was_stopped: bool) -> str:
        """Sets a variable, and returns its name. This is internal.

        A batch that failed replaces another only if it has an answer wherever that had one.
        """
        held = namespace.get(name)
        has_failed = was_stopped or (self.errors and 1 not in self._is_answered)
        if isinstance(held, Batch) and has_failed:
            lacking = {*self.errors, *self.unfinished} - {*held.errors, *held.unfinished}
            name = FOR_A_FAILED_BATCH if lacking or len(held) != len(self) else name
        namespace[name] = self
        return name
