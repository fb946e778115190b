"""Finds a part of a variable, such as `df.price` or `Out[12]`, and runs none of the user's code."""

from __future__ import annotations

import ast
import inspect
import re
from collections import namedtuple
from collections.abc import Mapping
from dataclasses import dataclass
from types import MemberDescriptorType
from typing import Any

from acp_notebook.errors import did_you_mean
from acp_notebook.prompts.values.kinds import frame_library, is_from

_NAME = re.compile(r"\w+")
_STEP = re.compile(r"""\.([^\W\d]\w*)|\[(-?[1-9]\d{0,17}|0|'[^'\\\n]*'|"[^"\\\n]*")\]""")
_STORED = (MemberDescriptorType, type(namedtuple("Pair", "first").first))  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Part:
    name: str
    """The longest prefix of the expression that could be resolved."""
    value: Any
    problem: str = ""
    """Why the rest of the expression could not be resolved, as a sentence."""


def _columns(value: Any) -> list[Any]:
    return list(value.columns) if frame_library(value) and len(value.shape) == 2 else []


def names_in(value: Any) -> list[str]:
    """Returns the attributes, keys or columns that may follow a dot."""
    if isinstance(value, dict):
        names = list(dict.keys(value))
    elif frame_library(value):
        names = _columns(value)
    else:
        names = [*getattr(type(value), "_fields", ()), *getattr(type(value), "__slots__", ())]
        own = inspect.getattr_static(value, "__dict__", None)
        names += [] if own is None else list(object.__getattribute__(value, "__dict__"))
    return [
        name for name in names if isinstance(name, str) and name[:1] != "_" and name.isidentifier()
    ]


def _item(value: Any, key: Any) -> Any:
    """Raises LookupError."""
    if key in _columns(value):
        return value[key]
    if isinstance(value, dict) and dict.__contains__(value, key):
        return dict.__getitem__(value, key)
    if isinstance(key, int) and (
        type(value) in (list, tuple) or is_from(value, "numpy", "ndarray")
    ):
        return value[key]
    raise LookupError


def _attribute(value: Any, name: str) -> Any:
    """Raises LookupError if there is none, or if getting it would call something."""
    if isinstance(value, dict) or frame_library(value):
        return _item(value, name)
    try:
        found = inspect.getattr_static(value, name)
        if isinstance(found, _STORED):
            return found.__get__(value)
    except AttributeError:
        raise LookupError from None
    if hasattr(type(found), "__get__") and not inspect.isfunction(found):
        raise LookupError
    return found


def find_part(expression: str, variables: Mapping[str, Any]) -> Part | None:
    """Resolves the longest prefix of the expression. None means that it names no variable."""
    name = _NAME.match(expression)
    if not name or name[0] not in variables:
        return None
    path = name[0]
    value = variables[path]
    while step := _STEP.match(expression, len(path)):
        try:
            if step[1]:
                value = _attribute(value, step[1])
            else:
                value = _item(value, ast.literal_eval(step[2]))
        except LookupError:
            guess = did_you_mean(step[0].strip(".[]'\""), names_in(value))
            problem = f"{path}{step[0]} is not there, or would have to be computed.{guess}"
            return Part(path, value, problem)
        path += step[0]
    return Part(path, value)
