"""What a model is given of a variable: all of it where that fits, and otherwise a summary."""

from __future__ import annotations

import base64
import inspect
import io
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from acp_notebook import limits
from acp_notebook.masking import secrets
from acp_notebook.prompts.values import tables
from acp_notebook.prompts.values.hiding import placeholder_of
from acp_notebook.prompts.values.kinds import (
    COLLECTIONS,
    as_frame,
    attributes_of,
    frame_library,
    is_from,
    is_row,
    type_and_shape,
)
from acp_notebook.prompts.values.libraries import describer_of
from acp_notebook.prompts.values.previews import cell, preview
from acp_notebook.prompts.values.sources import is_code, source_of
from acp_notebook.prompts.values.whole import NotData, TooLarge, whole_text
from acp_notebook.shapes import CUT_MARGIN
from acp_notebook.workspace.modules import imported_modules, stale_sentence

ROWS = 5
ITEMS = 25
VARIABLES = 300
_HOW_TO_GET_THE_REST = "If you can use the kernel, get the rest with run_python."


@dataclass
class Summary:
    text: str
    png: str = ""
    """A picture of the value, in base64."""
    contents: str | None = None
    """The part of `text` that is the value itself, if all of it is there."""
    too_large: bool = False


def list_variables(variables: Mapping[str, Any]) -> str:
    lines = [
        f"{name}: {'(secret)' if placeholder_of(name, value) else type_and_shape(value)}"
        for name, value in islice(variables.items(), VARIABLES)
    ]
    if len(variables) > VARIABLES:
        lines.append(f"... and {len(variables) - VARIABLES:,} more")
    return "\n".join(lines) or "The kernel has no variables yet."


def _plain(value: Any, limit: int) -> Iterator[str]:
    if isinstance(value, str):
        yield secrets.mask_source(value[: limit + CUT_MARGIN])
    elif isinstance(value, Mapping):
        for key, item in islice(value.items(), 2 * ITEMS):
            yield f"  {preview(key, '', 2)}: {preview(item, key)}"
        if len(value) > 2 * ITEMS:
            yield "  ..."
    elif isinstance(value, COLLECTIONS) and not attributes_of(value):
        yield from (f"  {preview(item)}" for item in islice(value, ITEMS))
        if len(value) > ITEMS:
            yield "  ..."
    elif inspect.isfunction(value):
        yield secrets.mask_source(f"{value.__name__}{inspect.signature(value)}")
        yield inspect.getdoc(value) or ""
    else:
        yield preview(value, width=2000)
        public = ((k, v) for k, v in attributes_of(value).items() if not str(k).startswith("_"))
        yield from (f"  .{key} = {preview(item, key)}" for key, item in islice(public, ITEMS))


def picture_of(value: Any) -> tuple[list[str], bytes] | None:
    if is_from(value, "matplotlib", "Axes") or is_from(value, "seaborn", "Grid"):
        value = value.figure
    if is_from(value, "matplotlib", "Figure"):
        buffer = io.BytesIO()
        dpi = min(100, 1600 / max(value.get_size_inches()))
        value.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight")
        lines = [
            f"axes: title {axes.get_title()!r}, x {axes.get_xlabel()!r}, y {axes.get_ylabel()!r}"
            for axes in value.axes[:ITEMS]
        ]
        return lines, buffer.getvalue()
    if is_from(value, "PIL", "Image"):
        small = value.convert("RGBA")
        buffer = io.BytesIO()
        small.thumbnail((1600, 1600))
        small.save(buffer, format="png")
        return [f"{value.width} x {value.height} pixels, mode {value.mode}"], buffer.getvalue()
    if hasattr(type(value), "_repr_png_") and not isinstance(value, type):
        png = value._repr_png_()
        png = png[0] if isinstance(png, tuple) else png
        if png:
            return [], base64.b64decode(png) if isinstance(png, str) else png
    return None


def _statistics(value: Any) -> list[str]:
    if frame_library(value) and not is_row(value):
        return list(tables.column_lines(as_frame(value)))
    if is_from(value, "numpy", "ndarray"):
        return list(tables.array_lines(value))
    return []


def _beginning(value: Any, limit: int) -> list[str]:
    if frame_library(value):
        rows = 2 * ITEMS if is_row(value) else ROWS
        return ["first rows:", *tables.row_lines(as_frame(value), rows, tables.COLUMNS, cell)]
    if is_from(value, "numpy", "ndarray"):
        return ["first values: " + ", ".join(map(cell, value.flat[:ITEMS].ravel().tolist()))]
    return list(_plain(value, limit))


def _whole(value: Any, limit: int) -> str:
    """Returns all of the value, masked, in at most `limit` bytes. Raises TooLarge or NotData."""
    mask = secrets.mask_source if isinstance(value, str) else secrets.mask
    text = mask(whole_text(value, limit))
    if len(text.encode(errors="replace")) > limit:
        raise TooLarge
    return text


def _cut(text: str, limit: int) -> str:
    text = secrets.mask(text)
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return data[:limit].decode(errors="ignore") + "\n[... cut]"


def _summarise(heading: str, value: Any, limit: int) -> Summary:
    if is_code(value) and imported_modules.is_stale(module := getattr(value, "__module__", "")):
        # Only the file has its source, and that is no longer the code that runs.
        return Summary(f"{heading}\n[No source is shown. {stale_sentence([module])}]")
    if source := secrets.mask_source(source_of(value)):
        if len(source) <= limit:
            return Summary(f"{heading}\n{source}", contents=source)
        return Summary(_cut(f"{heading}\n{source}", limit), too_large=True)
    if describe := describer_of(value):
        text = secrets.mask_source("\n".join([heading, *describe(value)]))
        return Summary(_cut(text, max(limits.SUMMARY_BYTES, limit // 4)))
    if picture := picture_of(value):
        lines, png = picture
        text = _cut("\n".join([heading, *lines]), limits.SUMMARY_BYTES)
        return Summary(text, base64.b64encode(png).decode())
    top = secrets.mask("\n".join([heading, *_statistics(value)]))
    try:
        # The statistics are a help, and do not count against a limit that is large.
        contents = _whole(
            value, limit if limit > limits.SUMMARY_BYTES else limit - len(top.encode())
        )
        return Summary(f"{top}\n{contents}", contents=contents)
    except TooLarge:
        too_large = True
        why = f"the value is over {limit / 1000:g} kB"
    except NotData:
        too_large = False
        why = "it is or holds an object that cannot be written out"
    room = limit if isinstance(value, str) else limits.SUMMARY_BYTES
    text = "\n".join(filter(None, [top, *_beginning(value, room)]))
    note = f"[This is not the whole value, since {why}. {_HOW_TO_GET_THE_REST}]"
    return Summary(f"{_cut(text, room)}\n{note}", too_large=too_large)


def summarise(name: str, value: Any, limit: int = limits.SUMMARY_BYTES) -> Summary:
    """Returns the whole value if it is data of up to `limit` bytes.

    Otherwise a summary that says so.
    """
    if hidden := placeholder_of(name, value):
        return Summary(f"{name}: {hidden} (it is a secret)", contents=hidden)
    heading = f"{name}: {type_and_shape(value)}"
    try:
        with warnings.catch_warnings(action="ignore"):
            return _summarise(heading, value, limit)
    except Exception as error:  # Any object's own methods may raise anything.
        problem = f"(describing it raised {type(error).__name__}: {error})"
        return Summary(_cut(f"{heading}\n{problem}", limits.SUMMARY_BYTES))
