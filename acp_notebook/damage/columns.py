"""A column of pandas or of polars, behind the few operations that the checks need."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from typing import Any, Literal, Self

Sort = Literal["integer", "float", "decimal", "boolean", "time", "text", "other"]
_NUMPY_SORTS: dict[str, Sort] = {
    "i": "integer",
    "u": "integer",
    "f": "float",
    "b": "boolean",
    "M": "time",
    "m": "time",
    "O": "text",
    "U": "text",
}
_EXACT_IN_A_FLOAT = 2.0**53
"""From here on, a float lacks some whole numbers."""


class Column(ABC):
    """Its tests return the library's own array of booleans, which has `&`, `~` and `sum`."""

    sort: Sort

    def __init__(self, values: Any) -> None:
        self.values = values
        self.dtype = str(values.dtype)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.values[rows])

    @property
    def piece_size(self) -> int:
        """The number of rows that any check reads in a few milliseconds."""
        return 50_000 if self.sort in ("text", "other") else 500_000

    @abstractmethod
    def may_have_missing(self) -> bool: ...

    @abstractmethod
    def missing(self) -> Any: ...

    @abstractmethod
    def infinite(self) -> Any:
        """Call it only for floats."""

    @abstractmethod
    def equals(self, other: Self) -> bool: ...

    @abstractmethod
    def repeats(self) -> int:
        """Returns how many values are the same as an earlier one. Missing ones are not counted."""

    @abstractmethod
    def find(self, other: Self) -> Any:
        """Returns the position here of each of the other's values, or -1. It has no repeats."""

    @abstractmethod
    def changed_by_cast(self, new: Self) -> int | None:
        """Counts the values that a cast to `new` has altered. None means that it is no cast."""

    @abstractmethod
    def texts_like(self, pattern: str, new: Self) -> list[tuple[str, Any]]:
        """Returns the texts that match, each with its value in `new` if it has one."""

    @abstractmethod
    def where_long_or_padded(self, numbers: Self) -> tuple[Self, Self]:
        """Cuts both down to the texts that begin with a zero, and those of a very large number."""


class PandasColumn(Column):
    """`values` is a numpy array, or one of pandas' own."""

    def __init__(self, values: Any) -> None:
        self.values = values
        dtype = values.dtype
        self.sort = "other" if dtype.name == "category" else _NUMPY_SORTS.get(dtype.kind, "other")
        self.dtype = dtype.name

    def _series(self) -> Any:
        return sys.modules["pandas"].Series(self.values, dtype=self.values.dtype, copy=False)

    def _numpy(self, rows: Any) -> Any:
        dtype = self.values.dtype
        plain = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "base", dtype)
        return sys.modules["numpy"].asarray(self.values[rows], dtype=plain)

    def may_have_missing(self) -> bool:
        return self.sort not in ("integer", "boolean") or hasattr(self.values, "isna")

    def missing(self) -> Any:
        return sys.modules["numpy"].asarray(sys.modules["pandas"].isna(self.values))

    def infinite(self) -> Any:
        values = self.values
        plain = values.to_numpy(float, na_value=0.0) if hasattr(values, "isna") else values
        return sys.modules["numpy"].isinf(plain)

    def equals(self, other: Self) -> bool:
        return bool(self._series().equals(other._series()))

    def repeats(self) -> int:
        return int((self._series().duplicated().to_numpy() & ~self.missing()).sum())

    def find(self, other: Self) -> Any:
        return sys.modules["pandas"].Index(self.values).get_indexer_for(other.values)

    def changed_by_cast(self, new: Self) -> int | None:
        numpy = sys.modules["numpy"]
        absent = self.missing() | new.missing()
        rows = ~absent if absent.any() else slice(None)
        before, after = self._numpy(rows), new._numpy(rows)
        with numpy.errstate(all="ignore"):
            if not numpy.array_equal(before.astype(after.dtype), after):
                return None
            differs = after.astype(before.dtype) != before
            if after.dtype.kind == "u" or before.dtype.kind == "u":  # These wrap around and back.
                differs |= (after < 0) != (before < 0)
        return int(numpy.count_nonzero(differs))

    def texts_like(self, pattern: str, new: Self) -> list[tuple[str, Any]]:
        try:
            found = self._series().str.contains(pattern, na=False).to_numpy(bool) & ~new.missing()
        except AttributeError:  # Its objects are not texts.
            return []
        return list(zip(self.values[found].tolist(), new.values[found].tolist(), strict=True))

    def where_long_or_padded(self, numbers: Self) -> tuple[Self, Self]:
        size = abs(numbers._series().to_numpy(float, na_value=0.0))
        try:
            is_padded = self._series().str.startswith("0", na=False).to_numpy(bool)
        except AttributeError:  # Its objects are not texts.
            is_padded = False
        found = (is_padded & (size >= 1)) | (size >= _EXACT_IN_A_FLOAT)
        return self[found], numbers[found]


class PolarsColumn(Column):
    """`values` is a Series. A NaN counts as missing."""

    def __init__(self, values: Any) -> None:
        super().__init__(values)
        dtype = values.dtype
        sorts: dict[Sort, bool] = {
            "integer": dtype.is_integer(),
            "float": dtype.is_float(),
            "decimal": self.dtype.startswith("Decimal"),
            "time": dtype.is_temporal(),
            "boolean": self.dtype == "Boolean",
            "text": self.dtype == "String",
        }
        self.sort = next((sort for sort, applies in sorts.items() if applies), "other")

    @property
    def piece_size(self) -> int:
        return 250_000 if self.sort == "text" else 1_000_000

    def may_have_missing(self) -> bool:
        return self.sort == "float" or bool(self.values.null_count())

    def missing(self) -> Any:
        values = self.values
        return values.is_nan().fill_null(True) if self.sort == "float" else values.is_null()

    def infinite(self) -> Any:
        return self.values.is_infinite().fill_null(False)

    def equals(self, other: Self) -> bool:
        return self.dtype == other.dtype and bool(self.values.equals(other.values))

    def repeats(self) -> int:
        present = self.values.filter(~self.missing())
        return int(len(present) - present.n_unique())

    def find(self, other: Self) -> Any:
        positions = sys.modules["polars"].int_range(len(self), eager=True)
        return other.values.replace_strict(self.values, positions, default=-1)

    def changed_by_cast(self, new: Self) -> int | None:
        present = ~(self.missing() | new.missing())
        before, after = self.values.filter(present), new.values.filter(present)
        may_wrap = self.sort == new.sort == "integer"
        if not before.cast(after.dtype, strict=False, wrap_numerical=may_wrap).equals(after):
            return None
        return int(after.cast(before.dtype, strict=False).ne_missing(before).sum())

    def texts_like(self, pattern: str, new: Self) -> list[tuple[str, Any]]:
        found = self.values.str.contains(pattern).fill_null(False) & ~new.missing()
        texts, values = self.values.filter(found), new.values.filter(found)
        return list(zip(texts.to_list(), values.to_list(), strict=True))

    def where_long_or_padded(self, numbers: Self) -> tuple[Self, Self]:
        size = numbers.values.abs()
        found = (self.values.str.starts_with("0") & (size >= 1)) | (size >= _EXACT_IN_A_FLOAT)
        return type(self)(self.values.filter(found)), type(self)(numbers.values.filter(found))
