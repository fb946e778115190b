"""Bounded descriptions of variables. Libraries are recognised by name, never imported."""

from __future__ import annotations

import base64
import inspect
import io
import sys
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from itertools import islice
from typing import Any

from acp_notebook.masking import is_secret_name, placeholder, secrets
from acp_notebook.shapes import one_line

SUMMARY_BYTES = 7500
COLUMNS, ROWS, ITEMS, VARIABLES = 40, 5, 25, 300
SAMPLE = 20_000
EXACT_CELLS = 20_000_000


@dataclass
class Summary:
    text: str
    png: str = ""
    """A picture of the value, in base64."""


def _is(value: object, library: str, name: str) -> bool:
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] == library
        for kind in type(value).__mro__
    )


def type_and_shape(value: Any) -> str:
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    name = kind.__name__ if library in ("builtins", "__main__") else f"{library}.{kind.__name__}"
    if kind in (str, bytes, list, tuple, dict, set, frozenset, deque):
        return f"{name}, length {len(value):,}"
    # Other objects' `shape` can be costly: a lazy frame's runs its query.
    tables = ((lib, cls) for lib in ("pandas", "polars") for cls in ("DataFrame", "Series"))
    known = (*tables, ("numpy", "ndarray"), ("torch", "Tensor"), ("xarray", "DataArray"))
    if any(_is(value, *pair) for pair in known):
        return f"{name}, shape {tuple(value.shape)}"
    return name


def list_variables(variables: Mapping[str, Any]) -> str:
    lines = [
        f"{name}: {'(secret)' if is_secret_name(name) else type_and_shape(value)}"
        for name, value in islice(variables.items(), VARIABLES)
    ]
    if len(variables) > VARIABLES:
        lines.append(f"... and {len(variables) - VARIABLES:,} more")
    return "\n".join(lines) or "The kernel has no variables yet."


def _attributes(value: Any) -> Mapping[str, Any]:
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()  # type: ignore[no-any-return]
    own = None if callable(value) or inspect.ismodule(value) else getattr(value, "__dict__", None)
    return own if isinstance(own, dict) else {}


def _preview(value: Any, name: object = "", depth: int = 0, width: int = 80) -> str:
    if isinstance(name, str) and is_secret_name(name):
        return placeholder(name)
    if isinstance(value, str):
        return repr(one_line(secrets.mask(value[: width + 10_000]), width))
    if isinstance(value, bytes | bytearray):
        return secrets.mask(repr(value[: width + 10_000]))[:width]
    attributes = _attributes(value)
    if not isinstance(value, Mapping | list | tuple | set | frozenset | deque) or attributes:
        if isinstance(value, Mapping):
            attributes = {}
        elif ", shape" in (label := type_and_shape(value)):
            return f"<{label}>"
        elif any(is_secret_name(str(key)) for key in islice(attributes, 500)):
            return f"<{label}>"  # Its repr would probably show the secret.
        else:
            return one_line(secrets.mask(repr(value)), width)
    if depth >= 2:
        return f"<{type_and_shape(value)}>"
    if isinstance(value, Mapping):
        pairs = islice(value.items(), 6)
        items = [f"{_preview(k, '', 2)}: {_preview(v, k, depth + 1)}" for k, v in pairs]
    else:
        items = [_preview(item, "", depth + 1) for item in islice(value, 6)]
    ends = "[]" if isinstance(value, list | deque) else "()" if isinstance(value, tuple) else "{}"
    return ends[0] + ", ".join(items + ["..."] * (len(value) > 6)) + ends[1]


def _cell(value: Any, name: object = "") -> str:
    if isinstance(name, str) and is_secret_name(name):
        return placeholder(name)
    if isinstance(value, float):
        return f"{value:.6g}"
    return _preview(value, "", 1, 30) if isinstance(value, str | list | dict) else str(value)[:30]


def _pandas_column(column: Any, exact: bool) -> str:
    ordered = column.dtype.kind in "iufMm"
    step = 1 if ordered and exact else max(1, len(column) // SAMPLE)
    part, note = column.iloc[::step], f" (from every {step}th row)" * (step > 1)
    text = f"{int(part.isna().sum()):,} missing"
    if ordered:
        text += f", min {_cell(part.min())}, max {_cell(part.max())}, mean {_cell(part.mean())}"
    elif not isinstance(next(iter(part.dropna().head(1)), None), list | dict | set):
        counts = part.value_counts()
        text += f", {len(counts):,} distinct, top {', '.join(map(_cell, counts.index[:3]))}"
    return text + note


def _polars_column(column: Any, exact: bool) -> str:
    text = f"{column.null_count():,} missing"
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        low, high, mean = column.min(), column.max(), column.mean()
        return f"{text}, min {_cell(low)}, max {_cell(high)}, mean {_cell(mean)}"
    step = max(1, len(column) // SAMPLE)
    note = f" (from every {step}th row)" * (step > 1)
    return f"{text}, {column.gather_every(step).n_unique():,} distinct{note}"


def _table(frame: Any, library: str) -> Iterator[str]:
    rows, width = frame.shape
    shown = range(min(width, COLUMNS))
    pandas = library == "pandas"
    columns = [frame.iloc[:, i] if pandas else frame.to_series(i) for i in shown]
    if pandas:
        yield f"index: {type(frame.index).__name__} ({frame.index.dtype})"
    yield "columns:"
    for column in columns:
        describe = _pandas_column if pandas else _polars_column
        try:
            hidden = is_secret_name(str(column.name))
            facts = "secret" if hidden else describe(column, rows * len(shown) <= EXACT_CELLS)
        except Exception:  # Some types of column have no order, or cannot be counted.
            facts = "no statistics"
        yield f"  {one_line(str(column.name), 60)} ({str(column.dtype)[:40]}): {facts}"
    if width > COLUMNS:
        rest = ", ".join(str(name)[:30] for name in frame.columns[COLUMNS : COLUMNS + 60])
        yield f"  and {width - COLUMNS:,} more: {rest[:600]}"
    yield "first rows:"
    heads = [(column.name, column.head(ROWS).to_list()) for column in columns]
    for row in range(min(rows, ROWS)):
        label = f"{_cell(frame.index[row], frame.index.name)}: " if pandas else ""
        # A Series of settings keeps the names in its index.
        hidden = pandas and is_secret_name(str(frame.index[row]))
        cells = ("[secret]" if hidden else _cell(head[row], name) for name, head in heads)
        yield f"  {label}{' | '.join(cells)}"


def _array(array: Any) -> Iterator[str]:
    yield f"dtype: {str(array.dtype)[:300]}"
    if array.size and array.dtype.kind in "iufb":
        numpy, step = sys.modules["numpy"], max(1, array.size // 2_000_000)
        part = array.flat[::step] if step > 1 else array
        low, high, mean = (_cell(f(part)) for f in (numpy.nanmin, numpy.nanmax, numpy.nanmean))
        note = f" (from every {step}th value)" * (step > 1)
        yield f"min {low}, max {high}, mean {mean}, {int(numpy.isnan(part).sum()):,} NaN{note}"
    yield "first values: " + ", ".join(_cell(v) for v in array.flat[:ITEMS].ravel().tolist())


def _plain(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield secrets.mask(value[: SUMMARY_BYTES + 10_000])
    elif isinstance(value, Mapping):
        for key, item in islice(value.items(), 2 * ITEMS):
            yield f"  {_preview(key, '', 2)}: {_preview(item, key)}"
        yield "  ..." * (len(value) > 2 * ITEMS)
    elif isinstance(value, list | tuple | set | frozenset | deque) and not _attributes(value):
        yield from (f"  {_preview(item)}" for item in islice(value, ITEMS))
        yield "  ..." * (len(value) > ITEMS)
    elif inspect.isfunction(value):
        yield secrets.mask_code(f"{value.__name__}{inspect.signature(value)}")
        yield inspect.getdoc(value) or ""
    else:
        yield _preview(value, width=2000)
        public = ((k, v) for k, v in _attributes(value).items() if not str(k).startswith("_"))
        yield from (f"  .{key} = {_preview(item, key)}" for key, item in islice(public, ITEMS))


def _picture(value: Any) -> tuple[list[str], bytes] | None:
    if _is(value, "matplotlib", "Axes") or _is(value, "seaborn", "Grid"):
        value = value.figure
    if _is(value, "matplotlib", "Figure"):
        buffer = io.BytesIO()
        dpi = min(100, 1600 / max(value.get_size_inches()))
        value.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight")
        lines = [
            f"axes: title {axes.get_title()!r}, x {axes.get_xlabel()!r}, y {axes.get_ylabel()!r}"
            for axes in value.axes[:ITEMS]
        ]
        return lines, buffer.getvalue()
    if _is(value, "PIL", "Image"):
        small, buffer = value.convert("RGBA"), io.BytesIO()
        small.thumbnail((1600, 1600))
        small.save(buffer, format="png")
        return [f"{value.width} x {value.height} pixels, mode {value.mode}"], buffer.getvalue()
    if hasattr(type(value), "_repr_png_") and not isinstance(value, type):
        png = value._repr_png_()
        png = png[0] if isinstance(png, tuple) else png
        if png:
            return [], base64.b64decode(png) if isinstance(png, str) else png
    return None


def _describe(value: Any) -> tuple[list[str], bytes]:
    for library in ("pandas", "polars"):
        if _is(value, library, "Series"):
            return list(_table(value.to_frame(), library)), b""
        if _is(value, library, "DataFrame"):
            return list(_table(value, library)), b""
    if _is(value, "numpy", "ndarray"):
        return list(_array(value)), b""
    return _picture(value) or (list(_plain(value)), b"")


def summarise(name: str, value: Any) -> Summary:
    if is_secret_name(name) and not (name == "token" and str(value).isalpha()):
        return Summary(f"{name}: {placeholder(name)} (its name marks it as a secret)")
    try:
        with warnings.catch_warnings(action="ignore"):
            lines, png = _describe(value)
    except Exception as error:  # Any object's own methods may raise anything.
        lines, png = [f"(describing it raised {type(error).__name__}: {error})"], b""
    text = secrets.mask("\n".join(filter(None, [f"{name}: {type_and_shape(value)}", *lines])))
    data = text.encode(errors="replace")
    if len(data) > SUMMARY_BYTES:
        text = data[:SUMMARY_BYTES].decode(errors="ignore") + "\n[... cut]"
    return Summary(text, base64.b64encode(png).decode())
