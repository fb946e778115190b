"""Statistics and rows of pandas and polars frames, and of numpy arrays."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from acp_notebook.masking import withheld
from acp_notebook.prompts.values.hiding import is_secret_column, is_secret_index
from acp_notebook.prompts.values.kinds import frame_library
from acp_notebook.prompts.values.previews import cell
from acp_notebook.shapes import one_line

COLUMNS = 40
SAMPLE = 20_000
"""Distinct values are counted in this many rows."""
EXACT_VALUES = 250_000_000
"""The statistics of a larger array come from a sample."""
_BLOCK = 2**20


@lru_cache(maxsize=1)
def _sample_of(length: int) -> list[int]:
    """Positions drawn at random, since an even stride can miss all of a column or a season."""
    return sorted(random.Random(0).sample(range(length), SAMPLE))


def _range_of(column: Any) -> str:
    return f"min {cell(column.min())}, max {cell(column.max())}, mean {cell(column.mean())}"


def _sample_note(column: Any) -> str:
    return f" in a random sample of {SAMPLE:,} rows" if len(column) > SAMPLE else ""


def _pandas_facts(column: Any) -> str:
    missing = f"{int(column.isna().sum()):,} missing"
    if column.dtype.kind in "iufMm":
        return f"{missing}, {_range_of(column)}"
    part = column.iloc[_sample_of(len(column))] if len(column) > SAMPLE else column
    first = next(iter(part.dropna().head(1)), None)
    if isinstance(first, list | dict | set) or is_secret_index(column):
        return missing
    counts = part.value_counts()
    top = ", ".join(map(cell, counts.index[:3]))
    return f"{missing}, {len(counts):,} distinct, top {top}{_sample_note(column)}"


def _polars_facts(column: Any) -> str:
    missing = f"{column.null_count():,} missing"
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return f"{missing}, {_range_of(column)}"
    part = column.gather(_sample_of(len(column))) if len(column) > SAMPLE else column
    return f"{missing}, {part.n_unique():,} distinct{_sample_note(column)}"


def _columns_of(frame: Any, count: int) -> list[Any]:
    positions = range(min(frame.shape[1], count))
    if frame_library(frame) == "pandas":
        return [frame.iloc[:, position] for position in positions]
    return [frame.to_series(position) for position in positions]


def column_lines(frame: Any) -> Iterator[str]:
    """Returns the type and the statistics of each of the first columns."""
    is_pandas = frame_library(frame) == "pandas"
    if is_pandas:
        yield f"index: {type(frame.index).__name__} ({frame.index.dtype})"
    yield "columns:"
    facts_of = _pandas_facts if is_pandas else _polars_facts
    for column in _columns_of(frame, COLUMNS):
        try:
            facts = "secret" if is_secret_column(column) else facts_of(column)
        except Exception:  # Some types of column have no order, or cannot be counted.
            facts = "no statistics"
        yield f"  {one_line(str(column.name), 60)} ({one_line(str(column.dtype), 40)}): {facts}"
    if (more := frame.shape[1] - COLUMNS) > 0:
        names = ", ".join(map(str, frame.columns[COLUMNS : COLUMNS + 300]))
        yield f"  and {more:,} more: {one_line(names, 600)}"


def row_lines(
    frame: Any, rows: int, columns: int, show: Callable[[Any, object], str]
) -> Iterator[str]:
    """Returns the first rows and columns. `show` is given each value and the name that it has."""
    rows = min(rows, frame.shape[0])
    is_pandas = frame_library(frame) == "pandas"
    labels = frame.index[:rows].to_list() if is_pandas else [""] * rows
    heads = [
        (column.name, is_secret_column(column), column.head(rows).to_list())
        for column in _columns_of(frame, columns)
    ]
    for row, label in enumerate(labels):
        # A Series of settings keeps the names in its index.
        named_by_label = isinstance(label, str) and frame.shape[1] == 1
        cells = (
            withheld(str(name)) if secret else show(values[row], label if named_by_label else name)
            for name, secret, values in heads
        )
        start = f"{show(label, frame.index.name)}: " if is_pandas else ""
        yield f"  {start}{' | '.join(cells)}"


def array_lines(array: Any) -> Iterator[str]:
    """Returns the type and the statistics of a numpy array."""
    yield f"dtype: {one_line(str(array.dtype), 300)}"
    if not array.size or array.dtype.kind not in "iufb":
        return
    note = ""
    if array.size > EXACT_VALUES:
        note = f" in a random sample of {SAMPLE:,} values"
        array = array.flat[_sample_of(array.size)]
    numpy = sys.modules["numpy"]
    if hasattr(array, "compressed"):
        note += f", {int(array.size - array.count()):,} masked"
        array = array.compressed()
    lows = []
    highs = []
    total = 0.0
    count = 0
    # Block by block, so that no copy of the whole is made.
    flags = ["external_loop", "buffered", "zerosize_ok"]
    for block in numpy.nditer(array, flags=flags, buffersize=_BLOCK):
        present = block[~numpy.isnan(block)] if array.dtype.kind == "f" else block
        if present.size:
            lows.append(present.min())
            highs.append(present.max())
            total += float(present.sum(dtype="float64"))
            count += present.size
    facts = [f"{array.size - count:,} NaN{note}"]
    if count:
        facts.insert(
            0, f"min {cell(min(lows))}, max {cell(max(highs))}, mean {cell(total / count)}"
        )
    yield ", ".join(facts)
