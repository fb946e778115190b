"""Summaries in the exact words that records of format 1 hold digests of. Never reword them."""

from __future__ import annotations

import inspect
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from acp_notebook.prompts.values.kinds import (
    COLLECTIONS,
    as_frame,
    attributes_of,
    frame_library,
    has_shape,
    is_from,
    type_and_shape,
)
from acp_notebook.prompts.values.previews import brackets
from acp_notebook.shapes import one_line

_BYTES = 7500
_SECRET_NAME = re.compile(
    r"(^|_)(\w*passw(or)?d|passphrase|secrets?|credentials?|authorization|cookie"
    r"|(api|access|private|secret|signing|encryption|license)_?key)(_|$)"
    r"|(^|_)token$|_(pass|pwd|pat)$"
)
_NOT_THE_VALUE = re.compile(r"_(file|path|dir|name|id|url|col|column|length|env|helper|store)$")
_TOKENIZER_WORD = re.compile(r"^(bos|eos|pad|unk|sep|cls|mask|next|last|progress)_token$")


def is_secret_name(name: object) -> bool:
    if not isinstance(name, str):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[:200]).lower()
    if _NOT_THE_VALUE.search(words) or _TOKENIZER_WORD.match(words):
        return False
    return bool(_SECRET_NAME.search(words)) or (name.isupper() and name.endswith("_KEY"))


def placeholder(name: object) -> str:
    return f"[secret:{name}]"


def _stride_note(step: int, unit: str) -> str:
    return f" (from every {step}th {unit})" if step > 1 else ""


class OldSummaries:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask

    def of(self, name: str, value: Any) -> str:
        if is_secret_name(name) and not (name == "token" and str(value).isalpha()):
            return f"{name}: {placeholder(name)} (its name marks it as a secret)"
        try:
            with warnings.catch_warnings(action="ignore"):
                if frame_library(value):
                    lines = list(self._table(as_frame(value)))
                elif is_from(value, "numpy", "ndarray"):
                    lines = list(self._array(value))
                else:
                    lines = list(self._plain(value))
        except Exception as error:
            lines = [f"(describing it raised {type(error).__name__}: {error})"]
        text = self._mask("\n".join(filter(None, [f"{name}: {type_and_shape(value)}", *lines])))
        data = text.encode(errors="replace")
        return (
            text if len(data) <= _BYTES else data[:_BYTES].decode(errors="ignore") + "\n[... cut]"
        )

    def _preview(self, value: Any, name: object = "", depth: int = 0, width: int = 80) -> str:
        if is_secret_name(name):
            return placeholder(name)
        if isinstance(value, str):
            return repr(one_line(self._mask(value[: width + 10_000]), width))
        if isinstance(value, bytes | bytearray):
            return self._mask(repr(value[: width + 10_000]))[:width]
        attributes = attributes_of(value)
        if not isinstance(value, Mapping) and (attributes or not isinstance(value, COLLECTIONS)):
            if has_shape(value) or any(is_secret_name(str(key)) for key in islice(attributes, 500)):
                return f"<{type_and_shape(value)}>"
            return one_line(self._mask(repr(value)), width)
        if depth >= 2:
            return f"<{type_and_shape(value)}>"
        if isinstance(value, Mapping):
            items = [self._pair(key, item, depth + 1) for key, item in islice(value.items(), 6)]
        else:
            items = [self._preview(item, "", depth + 1) for item in islice(value, 6)]
        if len(value) > 6:
            items.append("...")
        return ", ".join(items).join(brackets(value))

    def _pair(self, key: object, item: object, depth: int) -> str:
        return f"{self._preview(key, '', 2)}: {self._preview(item, key, depth)}"

    def _cell(self, value: Any, name: object = "") -> str:
        if is_secret_name(name):
            return placeholder(name)
        if isinstance(value, float):
            return f"{value:.6g}"
        if isinstance(value, str | list | dict):
            return self._preview(value, "", 1, 30)
        return str(value)[:30]

    def _range(self, low: object, high: object, mean: object) -> str:
        return f"min {self._cell(low)}, max {self._cell(high)}, mean {self._cell(mean)}"

    def _pandas_column(self, column: Any, cells: int) -> str:
        ordered = column.dtype.kind in "iufMm"
        step = 1 if ordered and cells <= 20_000_000 else max(1, len(column) // 20_000)
        part = column.iloc[::step]
        text = f"{int(part.isna().sum()):,} missing"
        if ordered:
            text += f", {self._range(part.min(), part.max(), part.mean())}"
        elif not isinstance(next(iter(part.dropna().head(1)), None), list | dict | set):
            counts = part.value_counts()
            top = ", ".join(map(self._cell, counts.index[:3]))
            text += f", {len(counts):,} distinct, top {top}"
        return text + _stride_note(step, "row")

    def _polars_column(self, column: Any, cells: int) -> str:
        text = f"{column.null_count():,} missing"
        if column.dtype.is_numeric() or column.dtype.is_temporal():
            return f"{text}, {self._range(column.min(), column.max(), column.mean())}"
        step = max(1, len(column) // 20_000)
        return (
            f"{text}, {column.gather_every(step).n_unique():,} distinct{_stride_note(step, 'row')}"
        )

    def _table(self, frame: Any) -> Iterator[str]:
        rows, width = frame.shape
        is_pandas = frame_library(frame) == "pandas"
        shown = range(min(width, 40))
        columns = [frame.iloc[:, i] if is_pandas else frame.to_series(i) for i in shown]
        if is_pandas:
            yield f"index: {type(frame.index).__name__} ({frame.index.dtype})"
        yield "columns:"
        describe = self._pandas_column if is_pandas else self._polars_column
        for column in columns:
            try:
                hidden = is_secret_name(str(column.name))
                facts = "secret" if hidden else describe(column, rows * len(shown))
            except Exception:
                facts = "no statistics"
            yield f"  {one_line(str(column.name), 60)} ({str(column.dtype)[:40]}): {facts}"
        if width > 40:
            rest = ", ".join(str(name)[:30] for name in frame.columns[40:100])
            yield f"  and {width - 40:,} more: {rest[:600]}"
        yield "first rows:"
        heads = [(column.name, column.head(5).to_list()) for column in columns]
        for row in range(min(rows, 5)):
            label = f"{self._cell(frame.index[row], frame.index.name)}: " if is_pandas else ""
            hidden = is_pandas and is_secret_name(str(frame.index[row]))
            cells = ("[secret]" if hidden else self._cell(head[row], name) for name, head in heads)
            yield f"  {label}{' | '.join(cells)}"

    def _array(self, array: Any) -> Iterator[str]:
        yield f"dtype: {str(array.dtype)[:300]}"
        if array.size and array.dtype.kind in "iufb":
            numpy = sys.modules["numpy"]
            step = max(1, array.size // 2_000_000)
            part = array.flat[::step] if step > 1 else array
            facts = self._range(numpy.nanmin(part), numpy.nanmax(part), numpy.nanmean(part))
            yield f"{facts}, {int(numpy.isnan(part).sum()):,} NaN{_stride_note(step, 'value')}"
        yield "first values: " + ", ".join(map(self._cell, array.flat[:25].ravel().tolist()))

    def _plain(self, value: Any) -> Iterator[str]:
        if isinstance(value, str):
            yield self._mask(value[: _BYTES + 10_000])
        elif isinstance(value, Mapping):
            yield from (f"  {self._pair(key, item, 0)}" for key, item in islice(value.items(), 50))
            yield "  ..." if len(value) > 50 else ""
        elif isinstance(value, COLLECTIONS) and not attributes_of(value):
            yield from (f"  {self._preview(item)}" for item in islice(value, 25))
            yield "  ..." if len(value) > 25 else ""
        elif inspect.isfunction(value):
            yield f"{value.__name__}{inspect.signature(value)}"
            yield inspect.getdoc(value) or ""
        else:
            yield self._preview(value, width=2000)
            public = [key for key in attributes_of(value) if not str(key).startswith("_")]
            for key in public[:25]:
                yield f"  .{key} = {self._preview(attributes_of(value)[key], key)}"
