"""Reads a column's values as they were meant, and words each as a model should read it."""

from __future__ import annotations

import contextlib
import datetime
import enum
import json
import math
import struct
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from acp_notebook.batches.answers import fields_of, library_of, values_in
from acp_notebook.errors import UsageError
from acp_notebook.prompts.values.hiding import placeholder_of
from acp_notebook.shapes import one_line

MISSING = "(missing)"
_NARROW_FLOATS = {"float32": "f", "float": "f", "float16": "e", "halffloat": "e"}
"""The `struct` format for the name of a dtype. Arrow's `float` has 32 bits."""
_INNER_DTYPES = ("pyarrow_dtype", "subtype", "inner", "value_type")
"""Where a dtype of pandas, polars or Arrow keeps the dtype that it wraps or is a list of."""


def _shortest(value: float, packing: str) -> float:
    """Returns 19.99 for the float32 whose exact value is 19.989999771118164."""
    for digits in range(1, 10 if math.isfinite(value) else 0):
        short = float(f"{value:.{digits}g}")
        with contextlib.suppress(OverflowError):
            if struct.pack(packing, short) == struct.pack(packing, value):
                return short
    return value


def _mender_of(dtype: Any) -> Callable[[Any], Any] | None:
    """Returns what shortens the narrow floats in a value of this dtype, if it has any."""
    if packing := _NARROW_FLOATS.get(str(dtype).lower()):
        return lambda value: _shortest(value, packing) if isinstance(value, float) else value
    if library_of(dtype) == "pandas" and hasattr(dtype, "categories"):
        return _mender_of(dtype.categories.dtype)
    if name := next((name for name in _INNER_DTYPES if hasattr(dtype, name)), None):
        if not (inner := _mender_of(getattr(dtype, name))):
            return None
        return lambda value: list(map(inner, value)) if isinstance(value, list) else inner(value)
    fields = getattr(dtype, "fields", None) if library_of(dtype) else None
    menders = {f.name: _mender_of(f.type if hasattr(f, "type") else f.dtype) for f in fields or ()}
    if not (found := {name: mend for name, mend in menders.items() if mend}):
        return None
    return lambda value: value and value | {name: mend(value[name]) for name, mend in found.items()}


def read_column(column: Any) -> list[Any]:
    """Returns the values of a pandas, polars or Arrow column."""
    dtype = column.type if library_of(column) == "pyarrow" else column.dtype
    has_nanoseconds = getattr(dtype, "time_unit", "") == "ns" or str(dtype) == "Time"
    if has_nanoseconds and (column.to_physical() % 1000 != 0).any():
        column = column.dt.to_string()  # polars would round them to Python's microseconds.
    values = values_in(column)
    return list(map(mend, values)) if (mend := _mender_of(dtype)) else values


def _of_numpy(value: Any) -> Any:
    """`tolist` alone gives integers for nanoseconds, and all the digits of a narrow float."""
    dtype = value.dtype
    if value.ndim:  # A matrix's rows are matrices again, unlike those of its array `A`.
        return (
            value.tolist() if dtype.kind in "biuU" else list(map(plain, getattr(value, "A", value)))
        )
    if type(value).__name__ == "MaskedConstant":
        return None
    if dtype.kind in "SU":
        return plain(value.item())
    value = value[()]
    if dtype.names:
        return {name: plain(value[name]) for name in dtype.names}
    if dtype.kind == "f":
        return plain(float(str(value)))
    if dtype.kind in "mM" and isinstance(value.item(), int):
        coarse = value.astype(f"{dtype.kind}8[us]")
        is_exact = coarse == value and not isinstance(coarse.item(), int)
        return plain(coarse.item()) if is_exact else str(value)
    return str(value) if dtype.kind == "c" else plain(value if dtype.kind == "O" else value.item())


def _decoded(data: bytes) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig")
    raise UsageError("It holds bytes that are neither UTF-8 text nor an image. Decode them first.")


def plain(value: Any) -> Any:
    """Returns the value as JSON holds it, with None for all that is missing. Raises UsageError."""
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return value
    if kind.__module__.partition(".")[0] == "numpy" and hasattr(value, "dtype"):
        return _of_numpy(value)
    if kind.__name__ in ("NAType", "NaTType") or (isinstance(value, Decimal) and value.is_nan()):
        return None
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, enum.Enum) and isinstance(value, str | int):
        return value.value
    if isinstance(value, str | int):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return _decoded(bytes(value))
    if isinstance(value, datetime.timedelta) and value < datetime.timedelta():
        return f"-{-value}"  # Python would write a minute ago as "-1 day, 23:59:00".
    if (fields := value if isinstance(value, Mapping) else fields_of(value)) is not None:
        return {as_text(key): plain(item) for key, item in fields.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return _of_an_object(value)


def _of_an_object(value: Any) -> Any:
    """Arrays and frames print only their ends, so they are turned into lists."""
    if library_of(value) and hasattr(value, "columns"):
        labels = getattr(value, "column_names", None) or list(value.columns)
        columns = [read_column(value[label]) for label in labels]
        return [plain(dict(zip(labels, row, strict=True))) for row in zip(*columns, strict=True)]
    if library_of(value) and (hasattr(value, "to_list") or hasattr(value, "to_pylist")):
        return plain(read_column(value))
    for method in ("as_py", "tolist"):
        if hasattr(value, method):
            return plain(getattr(value, method)())
    if (text := str(value)) == object.__repr__(value):
        raise UsageError(f"It holds a {type(value).__name__}, which has no text. Convert it first.")
    return text


def as_text(value: Any) -> str:
    value = plain(value)
    if value is None:
        return MISSING
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)


def secret_in(column: str, value: Any) -> str:
    """Returns a placeholder for a text that its column's name marks as a secret, or else ""."""
    return placeholder_of(column, value) if isinstance(value, str) else ""


def glimpse(value: Any, column: str = "", limit: int = 100) -> str:
    """Returns the start of a value, for a cell of a table that a person reads."""
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None:
        return "None"
    try:
        return secret_in(column, value) or one_line(as_text(value), limit)
    except UsageError:
        return f"({type(value).__name__})"
