"""Keeps the keys of this process's environment out of what it stores and reports."""

from __future__ import annotations

import json
import os
from functools import cache

from acp_notebook.masking.judging import is_distinctive, is_secret


@cache
def _keys() -> list[tuple[str, str]]:
    """Returns the names and values of the secrets in the environment, longest value first.

    The model reads the stored conversation again, so an ordinary word must never count as one.
    """
    found = [
        (name, value)
        for name, value in os.environ.items()
        if is_secret(name, value) and is_distinctive(value)
    ]
    return sorted(found, key=lambda pair: -len(pair[1]))


def without_keys(text: str) -> str:
    """Returns plain text or JSON with the name of each key in its place."""
    for name, value in _keys():
        for spelling in (json.dumps(value)[1:-1], value):
            text = text.replace(spelling, f"[{name}]")
    return text
