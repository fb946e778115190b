"""Masks the strings, items and columns inside a value, before they are quoted or cut."""

from __future__ import annotations

from typing import Any

from acp_notebook.masking import is_secret, names_a_secret, password_of_pair, secrets, withheld
from acp_notebook.shapes import CUT_MARGIN, one_line

_JUDGED_ROWS = 20


def shortened(text: str, width: int) -> str:
    """Returns one line of the text. A secret in it gets a placeholder that the agent can use."""
    return one_line(secrets.mask_source(text), width, known_only=True)


def short_literal(value: str | bytes | bytearray, width: int) -> str:
    """Returns the repr of the start of a string."""
    start = value[: width + CUT_MARGIN]
    if isinstance(start, str):
        # "North " and "North" are different values, and a model would filter by what it sees.
        before, after = (" " * edge.isspace() for edge in (start[:1], start[1:][-1:]))
        return repr(f"{before}{shortened(start, width)}{after}")
    return one_line(repr(start), width, known_only=True)


def literal(value: str | bytes | bytearray) -> str:
    """Returns the repr of a string, masked first since escaping would disguise a secret."""
    if isinstance(value, str):
        return repr(secrets.mask_source(str.__str__(value)))
    return secrets.mask_source(repr(value))


def placeholder_of(name: object, value: object) -> str:
    """Returns the placeholder for a value that is a secret under this name, or else ""."""
    if isinstance(value, bytes):
        value = value[:20_000].decode(errors="replace")
    if isinstance(value, str):
        if is_secret(name, value):
            return secrets.placeholder_for(name if isinstance(name, str) else "", value.strip())
        return ""
    if isinstance(name, str) and password_of_pair(name, value):
        return withheld(name)
    # A number or a flag under such a name is a count or a setting.
    if names_a_secret(name) and not isinstance(value, bool | int | float | None):
        return withheld(str(name))
    return ""


def is_secret_column(column: Any) -> bool:
    """Says whether most of the first values of a pandas or polars column are secrets."""
    if is_secret_index(column):
        return False  # Its cells are judged one by one.
    texts = [value for value in column.head(_JUDGED_ROWS).to_list() if isinstance(value, str)]
    return 2 * sum(is_secret(column.name, text) for text in texts) > len(texts)


def is_secret_index(column: Any) -> bool:
    """Says whether a pandas column holds settings, with a secret's name among its first labels."""
    if not hasattr(column, "index") or column.index.dtype.kind != "O":
        return False
    pairs = column.head(200).items()
    return any(isinstance(value, str) and placeholder_of(label, value) for label, value in pairs)
