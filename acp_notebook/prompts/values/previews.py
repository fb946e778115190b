"""Short forms of values, for the lines of a summary."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

from acp_notebook.prompts.values.hiding import placeholder_of, short_literal, shortened
from acp_notebook.prompts.values.kinds import (
    COLLECTIONS,
    attributes_of,
    has_shape,
    type_and_shape,
)
from acp_notebook.prompts.values.libraries import describer_of
from acp_notebook.shapes import one_line

CELL_WIDTH = 30
_ITEMS = 6


def brackets(collection: object) -> tuple[str, str]:
    if isinstance(collection, list | deque):
        return "[", "]"
    return ("(", ")") if isinstance(collection, tuple) else ("{", "}")


def preview(value: Any, name: object = "", depth: int = 0, width: int = 80) -> str:
    """`name` is the key or attribute that holds the value. A cut text ends in an ellipsis."""
    if hidden := placeholder_of(name, value):
        return hidden
    if isinstance(value, str | bytes | bytearray):
        return short_literal(value, width)
    is_collection = isinstance(value, COLLECTIONS) and not attributes_of(value)
    if not (is_collection or isinstance(value, Mapping)):
        return _preview_of_object(value, width)
    if depth >= 2:
        return f"<{type_and_shape(value)}>"
    if isinstance(value, Mapping):
        pairs = islice(value.items(), _ITEMS)
        items = [f"{preview(key, '', 2)}: {preview(item, key, depth + 1)}" for key, item in pairs]
    else:
        items = [preview(item, "", depth + 1) for item in islice(value, _ITEMS)]
    if len(value) > _ITEMS:
        items.append("...")
    opening, closing = brackets(value)
    return opening + ", ".join(items) + closing


def _preview_of_object(value: Any, width: int) -> str:
    if has_shape(value) or describer_of(value):  # The repr of a lazy table may run its query.
        return f"<{type_and_shape(value)}>"
    attributes = islice(attributes_of(value).items(), 500)
    if any(placeholder_of(key, item) for key, item in attributes):
        return f"<{type_and_shape(value)}>"  # Its repr would probably show the secret.
    return shortened(repr(value), width)


def cell(value: Any, name: object = "") -> str:
    """Returns the short form of one cell of a table."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str | list | dict):
        return preview(value, name, 1, CELL_WIDTH)
    return one_line(str(value), CELL_WIDTH, known_only=True)
