"""Finds the places where code prints how long something took, by reading that code."""

from __future__ import annotations

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator

_CLOCK = re.compile(r"(?:time\.)?(?:time|perf_counter|monotonic|process_time)(?:_ns)?")
_NUMBER = r"( *-?\d[\d.,]*(?:e[-+]?\d+)?)"
_ANYTHING = ".{0,80}?"
_MOST_OTHER_VALUES = 3
"""A line with more is not recognised, since matching it could take long."""


class _Durations:
    """Knows which expressions of a piece of code are the difference of two clock readings."""

    def __init__(self, tree: ast.AST) -> None:
        assigned = {
            target: node.value
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign)
            for target in node.targets
        }
        self._values: dict[str, list[ast.expr | None]] = defaultdict(list)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._values[node.id].append(assigned.get(node))

    def _meanings(self, node: ast.expr) -> list[ast.expr | None]:
        """Returns all that is assigned to a name, and any other expression as it is."""
        return self._values.get(node.id, [None]) if isinstance(node, ast.Name) else [node]

    def _is_reading(self, node: ast.expr) -> bool:
        return all(
            isinstance(each, ast.Call) and _CLOCK.fullmatch(ast.unparse(each.func))
            for each in self._meanings(node)
        )

    def has(self, node: ast.expr | None, depth: int = 4) -> bool:
        match node:
            case ast.BinOp(left, ast.Sub()):
                return self._is_reading(left)
            case ast.BinOp(inner, ast.Mult() | ast.Div(), ast.Constant()):
                return self.has(inner, depth)
            case ast.BinOp(ast.Constant(), ast.Mult(), inner):
                return self.has(inner, depth)
            case ast.Call(ast.Name("round" | "int"), [inner, *_]):
                return self.has(inner, depth)
            case ast.Name() if depth:
                return all(self.has(each, depth - 1) for each in self._meanings(node))
        return False


def _pieces(node: ast.expr, durations: _Durations) -> Iterator[str]:
    match node:
        case ast.Constant(str(text)):
            yield "\n".join(map(re.escape, text.split("\n")))
        case ast.JoinedStr(values):
            for value in values:
                yield from _pieces(value, durations)
        case ast.FormattedValue(value):
            yield from _pieces(value, durations)
        case _:
            yield _NUMBER if durations.has(node) else _ANYTHING


def timing_patterns(code: str) -> list[re.Pattern[str]]:
    """Returns a pattern for each printed line that has a duration, with a group for that."""
    if "print" not in code or not _CLOCK.search(code):
        return []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(re.sub(r"(?m)^(\s*)[%!].*", r"\1pass", code))
        durations = _Durations(tree)
        printed = [
            " ".join("".join(_pieces(argument, durations)) for argument in node.args)
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "print"
        ]
    except (SyntaxError, ValueError, RecursionError):
        return []
    lines = {line for text in printed for line in text.split("\n")}
    return [
        re.compile(f"^{line}$")
        for line in sorted(lines)
        if _NUMBER in line
        and line.count(_ANYTHING) <= _MOST_OTHER_VALUES
        # Its words must tell the line from those that print data.
        and re.search(r"[^\W\d]", line.replace(_NUMBER, ""))
        and line.replace(_NUMBER, _ANYTHING) not in lines
    ]
