"""The source of a function or a class, also of one that a cell defined."""

from __future__ import annotations

import ast
import contextlib
import inspect
import linecache
from typing import Any


def _class_in(lines: list[str], name: str) -> str:
    with contextlib.suppress(SyntaxError, ValueError):
        for node in reversed(list(ast.walk(ast.parse("".join(lines))))):
            if isinstance(node, ast.ClassDef) and node.name == name:
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                return "".join(lines[first - 1 : node.end_lineno])
    return ""


def _class_from_a_cell(kind: Any) -> str:
    """Looks in the cell that its methods came from, or else in the latest that defines it."""
    methods = (each for each in vars(kind).values() if inspect.isfunction(each))
    own = [method.__code__.co_filename for method in methods]
    cells = [name for name, entry in list(linecache.cache.items()) if entry[1:2] == (None,)]
    for name in [*own, *reversed(cells)]:
        lines = linecache.getlines(name)
        if any(kind.__name__ in line for line in lines) and (
            found := _class_in(lines, kind.__name__)
        ):
            return found
    return ""


def is_code(value: Any) -> bool:
    return inspect.isclass(value) or inspect.isroutine(value)


def source_of(value: Any) -> str:
    """Returns the source of a function or a class, or "" if there is none."""
    if not is_code(value):
        return ""
    is_users_class = inspect.isclass(value) and value.__module__ == "__main__"
    if is_users_class and (source := _class_from_a_cell(value)):
        return source.rstrip()
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(value).rstrip()
    return ""
