"""The results of `map`, as the user holds them."""

from __future__ import annotations

import dataclasses
import importlib
from typing import Any

from acp_notebook.errors import UsageError
from acp_notebook.transcript.turn import Usage

NOT_ASKED = "The batch stopped before this row."


def _fields_of(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return dict(value.model_dump()) if hasattr(value, "model_dump") else None


class Batch:
    """The answers for all rows, in the rows' order. It can be pickled.

    Attributes:
        values: Each row's answer, as text or as the schema's type. None where there is none.
        errors: The error of each row that failed, by its position.
        unfinished: The positions of the rows that a stop left without an answer or an error.
        replayed: How many answers came from the journal.
        usage: The tokens and the cost of this run.
    """

    def __init__(self, count: int, index: Any, library: str) -> None:
        self.values: list[Any] = [None] * count
        self.errors: dict[int, Exception] = {}
        self.replayed = 0
        self.usage = Usage()
        self._index = index
        self._library = library
        self._has_ended = bytearray(count)

    @property
    def unfinished(self) -> list[int]:
        return [position for position, ended in enumerate(self._has_ended) if not ended]

    def settle(self, position: int, value: Any, error: Exception | None = None) -> None:
        """Takes a row's outcome. This is internal."""
        self._has_ended[position] = True
        self.values[position] = value
        if error:
            self.errors[position] = error

    def _columns(self) -> dict[str, list[Any]]:
        records = [_fields_of(value) or {} for value in self.values]
        names = dict.fromkeys(name for record in records for name in record)
        columns = {name: [record.get(name) for record in records] for name in names}
        errors: list[str | None] = [None if ended else NOT_ASKED for ended in self._has_ended]
        for position, error in self.errors.items():
            errors[position] = str(error)
        name = "error"
        while name in columns:
            name = f"_{name}"
        return (columns or {"value": self.values}) | {name: errors}

    def to_frame(self) -> Any:
        """Returns a table with the rows' index, and the columns `value` and `error`.

        A dataclass or a pydantic model has a column for each field in place of `value`. The table
        is of the rows' own library, and otherwise of pandas.
        """
        try:
            library = importlib.import_module(self._library or "pandas")
        except ImportError:
            raise UsageError("to_frame needs pandas. Install it, or use .values.") from None
        if self._library == "pyarrow":
            return library.table(self._columns())
        if self._library == "polars":
            return library.DataFrame(self._columns(), strict=False)
        return library.DataFrame(self._columns(), index=self._index)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        unfinished = self._has_ended.count(0)
        done = len(self) - len(self.errors) - unfinished
        rest = f", {unfinished:,} unfinished" if unfinished else ""
        return f"<Batch of {len(self):,} rows: {done:,} done, {len(self.errors):,} failed{rest}>"
