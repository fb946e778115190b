"""Tells what kind of thing a value is."""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

COLLECTIONS = (list, tuple, set, frozenset, deque)
_FRAME_LIBRARIES = ("pandas", "polars")


def is_from(value: object, library: str, name: str) -> bool:
    """Says whether `value` is an instance of that library's class of that name."""
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] == library
        for kind in type(value).__mro__
    )


def frame_library(value: object) -> str:
    """Returns `pandas` or `polars` for their DataFrame or Series, and otherwise "".

    narwhals is not used for frames: it rejects duplicate column names, does not wrap Arrow's
    arrays and record batches, and renames the dtypes, which journals hold digests of.
    """
    for library in _FRAME_LIBRARIES:
        if is_from(value, library, "DataFrame") or is_from(value, library, "Series"):
            return library
    return ""


def as_frame(value: Any) -> Any:
    return value.to_frame() if len(value.shape) == 1 else value


def is_row(value: Any) -> bool:
    """Says whether this is one row of a pandas frame, a Series labelled by column names."""
    if not is_from(value, "pandas", "Series"):
        return False
    return bool(value.index.dtype.kind == "O" and value.dtype.kind == "O")


def has_shape(value: object) -> bool:
    """Says whether `value.shape` is safe to read. A lazy frame's shape runs its query."""
    arrays = (("numpy", "ndarray"), ("torch", "Tensor"), ("xarray", "DataArray"))
    return bool(frame_library(value)) or any(is_from(value, *pair) for pair in arrays)


def is_table_or_array(value: object) -> bool:
    return (has_shape(value) and not is_row(value)) or is_from(value, "pyarrow", "Table")


def type_and_shape(value: Any) -> str:
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    name = kind.__name__ if library in ("builtins", "__main__") else f"{library}.{kind.__name__}"
    if kind in (str, bytes, dict, *COLLECTIONS):
        return f"{name}, length {len(value):,}"
    if has_shape(value):
        return f"{name}, shape {tuple(value.shape)}"
    return name


def attributes_of(value: Any) -> Mapping[str, Any]:
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()  # type: ignore[no-any-return]
    if callable(value) or inspect.ismodule(value):
        return {}
    own = getattr(value, "__dict__", None)
    return own if isinstance(own, dict) else {}
