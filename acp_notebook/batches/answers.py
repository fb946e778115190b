"""Puts a batch's answers in a table beside its rows.

An export gets a copy of this file, with which it reads its answers. So it imports nothing of ours.
"""

import contextlib
import dataclasses
import datetime as dt
import enum
import hashlib
import importlib
import json
import os
import pathlib
import re
from collections.abc import Callable, Container
from typing import Any


def library_of(value: Any) -> str:
    packages = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((each for each in packages if each in ("pandas", "polars", "pyarrow")), "")


def as_table(rows: Any) -> Any:
    """Returns a pandas, polars or Arrow table, or else a list. A later sort does not reach it."""
    library = library_of(rows)
    if library == "pyarrow":
        arrow = importlib.import_module(library)
        return arrow.table(rows if hasattr(rows, "column_names") else {"value": rows})
    if library and hasattr(rows, "to_frame"):
        name = getattr(rows, "name", None)
        column = rows.to_series() if hasattr(rows, "to_series") else rows
        return column.to_frame("value" if name in (None, "") else name)
    if library and hasattr(rows, "columns"):
        return rows.copy(deep=False) if library == "pandas" else rows.clone()
    return list(rows)


def labels_of(table: Any) -> list[Any]:
    return list(table.column_names if library_of(table) == "pyarrow" else table.columns)


def values_in(column: Any) -> list[Any]:
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list())


def _essence(value: Any, folder: str) -> str:
    """Returns a text for a value that is the same in another process, and in another folder."""
    if isinstance(value, pathlib.PurePath):
        return value.as_posix().removeprefix(folder)
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "tobytes"):
        value = value.tobytes()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        items = [_essence(item, folder) for item in value]
        return json.dumps(sorted(items) if isinstance(value, set | frozenset) else items)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return value if isinstance(value, str) else re.sub(r" at 0x\w+", "", str(value))


def checksum_of(table: Any, names: list[str]) -> str:
    """Identifies the rows and their order, by the values in these columns."""
    if isinstance(table, list):
        columns = [[r.get(n) if isinstance(r, dict) else r for r in table] for n in names]
    else:
        labels = labels_of(table)
        columns = [values_in(table[n]) for n in labels if str(n) in names or len(labels) == 1]
    found = hashlib.sha256(str(len(table)).encode())
    for column in columns:
        paths = [each.as_posix() for each in column if isinstance(each, pathlib.PurePath)]
        folder = "".join(os.path.commonprefix(paths).rpartition("/")[:2])  # noqa: RUF071
        for value in column:
            found.update(_essence(value, folder).encode(errors="replace") + b"\0")
    return found.hexdigest()[:16]


def fields_of(value: Any) -> dict[str, Any] | None:
    """Returns the fields of a dataclass or a pydantic model, and None for any other value."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return dict(value.model_dump()) if hasattr(value, "model_dump") else None


def _for_arrow(value: Any) -> Any:
    value = fields_of(value) or value
    if isinstance(value, dict):
        return {key: _for_arrow(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_for_arrow(item) for item in value]
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC)
    return value.value if isinstance(value, enum.Enum) else value


def _pandas_column(pandas: Any, values: list[Any]) -> Any:
    """Left to itself, pandas turns integers into floats as soon as one is missing."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    has_gaps = len(present) < len(values)
    dtype: Any = object
    if kinds == {bool}:
        dtype = "boolean" if has_gaps else bool
    elif kinds == {int} and all(abs(value) < 2**63 for value in present):
        dtype = "Int64" if has_gaps else "int64"
    elif kinds <= {int, float} and all(abs(n) <= 2**53 for n in present if type(n) is int):
        dtype = float if present else object
    elif kinds in ({str}, {dt.datetime}, {dt.timedelta}):
        dtype = None
    return pandas.Series(values, dtype=dtype)


def _arrow_column(library: Any, values: list[Any]) -> Any:
    """Returns a polars or Arrow column. Values that no dtype holds exactly go as JSON texts."""
    is_polars = library.__name__ == "polars"

    def column_of(items: list[Any]) -> Any:
        return library.Series(items, strict=False) if is_polars else library.array(items)

    values = [_for_arrow(value) for value in values]
    with contextlib.suppress(Exception):  # Each library has its own errors for a mix of types.
        column = column_of(values)
        pairs = zip(values_in(column), values, strict=True)
        is_typed = not (is_polars and column.dtype == library.Object)
        if is_typed and all(a == b or (a != a and b != b) for a, b in pairs):
            return column
    return column_of([v if v is None else json.dumps(v, default=str) for v in values])


def frame_like(table: Any, columns: dict[Any, list[Any]], index: Any = None) -> Any:
    """Returns these columns as a table of that table's library, or of pandas for a list."""
    name = library_of(table) or "pandas"
    library = importlib.import_module(name)
    if name == "pandas":
        made = {label: _pandas_column(library, v) for label, v in columns.items()}
        return library.DataFrame(made) if index is None else library.DataFrame(made).set_axis(index)
    made = {str(label): _arrow_column(library, values) for label, values in columns.items()}
    return library.DataFrame(made) if name == "polars" else library.table(made)


def with_columns(table: Any, columns: dict[str, list[Any]]) -> Any:
    """Returns a copy of the table, with these columns added by position."""
    if isinstance(table, list):
        rows = (row if isinstance(row, dict) else {"value": row} for row in table)
        return [row | {name: v[n] for name, v in columns.items()} for n, row in enumerate(rows)]
    added = frame_like(table, columns)
    if library_of(table) == "pandas":
        return table.assign(**{name: added[name].set_axis(table.index) for name in columns})
    if library_of(table) == "polars":
        return table.hstack(added)
    for name in columns:
        table = table.append_column(name, added[name])
    return table


def names_in(table: Any) -> set[Any]:
    if isinstance(table, list):
        return {name for row in table for name in (row if isinstance(row, dict) else ["value"])}
    return set(labels_of(table))


def unused_name(name: str, taken: Container[Any]) -> str:
    """Returns the name, with as many underscores in front as it takes to be a new column."""
    while name in taken:
        name = f"_{name}"
    return name


class Answers:
    """The answers for some rows, in the rows' order."""

    _Refusal: type[Exception] = ValueError

    def __init__(self, table: Any, fields: list[str]) -> None:
        """`fields` are those of the schema, if it is a dataclass or a pydantic model."""
        self.values: list[Any] = [None] * len(table)
        self.errors: dict[int, Exception] = {}
        self._table = table
        self._fields = fields
        self._is_answered = bytearray(len(table))

    @property
    def unfinished(self) -> list[int]:
        missing = (position for position, flag in enumerate(self._is_answered) if not flag)
        return [position for position in missing if position not in self.errors]

    def settle(self, position: int, value: Any, error: Exception | None = None) -> None:
        """Takes a row's outcome, in place of an earlier failure. This is internal."""
        self._is_answered[position] = error is None
        self.values[position] = value
        if error:
            self.errors[position] = error
        else:
            self.errors.pop(position, None)

    def _by_field(self) -> dict[str, list[Any]]:
        records = [fields_of(value) for value in self.values]
        pairs = zip(records, self.values, strict=True)
        if any(record is None and value is not None for record, value in pairs):
            return {}  # A union of a model and another type stays in one column.
        names = dict.fromkeys([*self._fields, *(name for each in records for name in each or ())])
        return {name: [(each or {}).get(name) for each in records] for name in names}

    def join(self, name: str = "answer") -> Any:
        """Returns the rows with their answers added by position, in the rows' own library.

        The new column is `name`. A dataclass or a pydantic model has one for each field, as in
        `answer_score`. A list of rows gives a list of dicts.
        """
        columns = {f"{name}_{field}": values for field, values in self._by_field().items()}
        columns = columns or {name: self.values}
        if taken := columns.keys() & names_in(self._table):
            advice = 'Choose another name, as in join("label").'
            raise self._Refusal(f'The rows already have a column "{min(taken)}". {advice}')
        return with_columns(self._table, columns)

    def to_frame(self) -> Any:
        """Returns a table with the rows' index, and the columns `value` and `error`.

        A dataclass or a pydantic model has a column for each field in place of `value`. The table
        is of the rows' own library, and otherwise of pandas.
        """
        index = self._table.index if library_of(self._table) == "pandas" else None
        if index is not None and not index.is_unique:
            raise self._Refusal(
                "The rows' index has repeats, so a join on it would give rows each other's "
                "answers. Use batch.join(), which goes by position."
            )
        columns = self._by_field() or {"value": self.values}
        why = dict.fromkeys(self.unfinished, "This row has not been asked.") | self.errors
        name = unused_name("error", columns)
        errors = [str(why[n]) if n in why else None for n in range(len(self))]
        try:
            return frame_like(self._table, columns | {name: errors}, index)
        except ImportError:
            raise self._Refusal("to_frame needs pandas. Install it, or use join().") from None

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        done = self._is_answered.count(1)
        unfinished = len(self) - len(self.errors) - done
        rest = f", {unfinished:,} unfinished" if unfinished else ""
        return f"<Batch of {len(self):,} rows: {done:,} done, {len(self.errors):,} failed{rest}>"


def read_saved(path: pathlib.Path, rows: Any, read: Callable[[str], Any] | None) -> Answers:
    """Returns the answers in an export's file. `read` makes a value of an answer's JSON."""
    with path.open(encoding="utf-8-sig") as lines:
        about, *outcomes = (json.loads(line) for line in lines if line.strip())
    table = as_table(rows)
    if checksum_of(table, about["columns"]) != about["checksum"]:
        raise ValueError(
            f"The answers in {path.name} are for other rows, or for another order of them. "
            "Run the prompt again in the notebook, and export it again."
        )
    batch = Answers(table, about["fields"])
    for each in outcomes:
        if "error" in each:
            error = RuntimeError(each["error"])
            vars(error)["text"] = each["text"]
            batch.settle(each["row"], None, error)
        else:
            batch.settle(each["row"], read(json.dumps(each["answer"])) if read else each["answer"])
    return batch
