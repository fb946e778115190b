"""Finds the JSON-RPC messages in a line, which may also hold bytes that are not ACP."""

from __future__ import annotations

import json
import re
from itertools import islice
from typing import Any

from acp_notebook import limits
from acp_notebook.shapes import Json

Piece = tuple[str, Json | None]
"""A part of a line, and its parsed message, or None if it is not JSON-RPC."""

_MAY_START_A_MESSAGE = re.compile(r'\{\s*"(?:jsonrpc|id|method|params|result|error)"')
_ATTEMPTS = 200
"""Each failed attempt costs a pass over the line."""
_decode = json.JSONDecoder().raw_decode
"""It takes half the time of `json.loads` on a short message."""


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "method" in value:
        return True
    return "id" in value and bool(value.keys() & {"result", "error", "jsonrpc"})


def _check_depth(text: str, value: Any) -> None:
    # Most messages are ruled out at a small cost, by their length and their brackets.
    if len(text) <= 2 * limits.MESSAGE_NESTING:
        return
    if text.count("{") + text.count("[") <= limits.MESSAGE_NESTING:
        return
    level: list[Any] = [[value]]
    for _ in range(limits.MESSAGE_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for values in inner for each in values if isinstance(each, dict | list)]
        if not level:
            return
    raise RecursionError


def _among_stray_bytes(line: str) -> list[Piece]:
    """Accepts only objects with a "jsonrpc" key, since the rest of the line may be any log."""
    pieces: list[Piece] = []
    done = 0
    for match in islice(_MAY_START_A_MESSAGE.finditer(line), _ATTEMPTS):
        if match.start() < done:
            continue
        try:
            value, end = _decode(line, match.start())
        except ValueError:
            continue
        if _is_message(value) and value.get("jsonrpc") == "2.0":
            text = line[match.start() : end]
            _check_depth(text, value)
            pieces += [(line[done : match.start()], None), (text, value)]
            done = end
    return [piece for piece in (*pieces, (line[done:], None)) if piece[0]]


def pieces_of(line: str) -> list[Piece]:
    """Splits a line into messages and stray text. Raises RecursionError if it nests too deeply."""
    text = line.strip(" \t\r\n")
    try:
        value, end = _decode(text)
    except ValueError:
        return _among_stray_bytes(line)
    if end < len(text):
        return _among_stray_bytes(line)
    _check_depth(line, value)
    if isinstance(value, list) and value and all(map(_is_message, value)):
        return [(json.dumps(message), message) for message in value]
    return [(line, value if _is_message(value) else None)]
