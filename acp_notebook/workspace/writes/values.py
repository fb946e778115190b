"""Works out which texts and paths an expression can stand for, without running any code."""

from __future__ import annotations

import ast
import glob
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import islice, product
from pathlib import Path, PosixPath, WindowsPath
from typing import Any

UNKNOWN_PART = "\0"
"""Stands in a text for a part that is known only once the code runs."""
_MOST_VALUES = 10_000
_PASS_ON = {"str", "fspath", "expanduser", "abspath", "realpath", "resolve", "absolute", "as_posix"}
_JOIN = {"Path", "PurePath", "join", "joinpath"}
_PASS_ITEMS_ON = {"sorted", "list", "tuple", "set", "reversed", "tqdm"}
BUILDERS = {*_PASS_ON, *_JOIN, *_PASS_ITEMS_ON, "with_suffix", "with_name"}
"""The functions that only make a path, or a list of them."""


def name_of(call: ast.Call) -> str:
    """Returns the name of the function or the method."""
    function = call.func
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def _as_text(value: Any) -> str:
    """Goes by the exact type, so that no method of the user's is called."""
    return str(value) if type(value) in (str, int, PosixPath, WindowsPath) else UNKNOWN_PART


def _combined(parts: Iterable[list[str]], join: Callable[..., str]) -> list[str]:
    return [join(*each) for each in islice(product(*parts), _MOST_VALUES)]


def _concatenated(*parts: str) -> str:
    return "".join(parts)


class Values:
    """The values of the expressions in one piece of code."""

    def __init__(self, tree: ast.AST, variables: Mapping[str, Any], cwd: Path) -> None:
        self._variables = variables
        self._cwd = cwd
        self._bindings: dict[str, list[tuple[ast.expr, bool]]] = {}
        """For each name, what the code gives it, and whether it takes the items of that in turn."""
        self._open: set[str] = set()
        self._known: dict[tuple[str, bool], list[str]] = {}
        self._with_loops = False
        for node in ast.walk(tree):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._bindings.setdefault(name, []).append((value, False))
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                    self._bindings.setdefault(name, []).append((value, False))
                case (
                    ast.For(target=ast.Name(id=name), iter=items)
                    | ast.comprehension(target=ast.Name(id=name), iter=items)
                ):
                    self._bindings.setdefault(name, []).append((items, True))
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    self._bindings.setdefault(name, [])

    def of(self, node: ast.expr, *, with_loops: bool) -> list[str]:
        """Returns its values. A loop's variable has each of its own only `with_loops`."""
        self._with_loops = with_loops
        return self._of(node)

    def _of(self, node: ast.expr) -> list[str]:
        match node:
            case ast.Constant(value=value):
                return [_as_text(value)]
            case ast.Name(id=name):
                return self._of_name(name)
            case ast.FormattedValue(value=value, format_spec=None):
                return self._of(value)
            case ast.JoinedStr(values=parts):
                return _combined(map(self._of, parts), _concatenated)
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as operator, right=right):
                join = os.path.join if isinstance(operator, ast.Div) else _concatenated
                return _combined([self._of(left), self._of(right)], join)
            case ast.Attribute(value=value, attr="parent" | "name" | "stem" as part):
                known = (text for text in self._of(value) if UNKNOWN_PART not in text)
                return [str(getattr(Path(text), part)) for text in known] or [UNKNOWN_PART]
            case ast.Call():
                return self._of_call(node)
        return [UNKNOWN_PART]

    def _of_name(self, name: str) -> list[str]:
        if name not in self._bindings or name in self._open:
            return [_as_text(self._variables.get(name))]
        key = name, self._with_loops
        if key not in self._known:
            self._open.add(name)
            found: list[str] = []
            for value, is_loop in self._bindings[name]:
                if self._with_loops or not is_loop:
                    found += self._items(value) if is_loop else self._of(value)
            self._open.discard(name)
            self._known[key] = found[:_MOST_VALUES] or [UNKNOWN_PART]
        return self._known[key]

    def _operands(self, call: ast.Call) -> list[list[str]]:
        """Returns the values of its arguments, after those of the path whose method it is."""
        operands = [self._of(argument) for argument in call.args]
        if isinstance(call.func, ast.Attribute):
            owner = call.func.value
            if ast.unparse(owner) not in ("os", "os.path", "pathlib", "glob"):
                operands.insert(0, self._of(owner))
        return operands

    def _of_call(self, call: ast.Call) -> list[str]:
        name = name_of(call)
        if name in ("home", "cwd", "getcwd"):
            return ["~" if name == "home" else "."]
        operands = self._operands(call) if name in BUILDERS else []
        if operands and name in _PASS_ON:
            return operands[0]
        if operands and name in _JOIN:
            return _combined(operands, os.path.join)
        if len(operands) == 2 and name == "with_suffix":
            return _combined(operands, lambda path, end: os.path.splitext(path)[0] + end)
        if len(operands) == 2 and name == "with_name":
            return _combined(operands, lambda path, new: os.path.join(os.path.dirname(path), new))
        return [UNKNOWN_PART]

    def _items(self, node: ast.expr) -> list[str]:
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [text for item in items for text in self._of(item)]
            case ast.Name(id=name) if name in self._bindings and name not in self._open:
                self._open.add(name)
                found = [text for value, _ in self._bindings[name] for text in self._items(value)]
                self._open.discard(name)
                return found
            case ast.Name(id=name) if type(self._variables.get(name)) in (list, tuple, range):
                return list(map(_as_text, self._variables[name][:_MOST_VALUES]))
            case ast.Call(args=[first, *_]) if name_of(node) in _PASS_ITEMS_ON:
                return self._items(first)
            case ast.Call() if name_of(node) == "range":
                bounds = [values[0] for values in self._operands(node) if values[0].isdecimal()]
                if 0 < len(bounds) == len(node.args) <= 2:
                    return list(map(str, range(*map(int, bounds))[:_MOST_VALUES]))
            case ast.Call() if name_of(node) in ("glob", "rglob", "iterdir"):
                between = {"glob": [], "rglob": [["**"]], "iterdir": [["*"]]}[name_of(node)]
                operands = self._operands(node)
                patterns = _combined([*operands[:1], *between, *operands[1:]], os.path.join)
                return [path for pattern in patterns for path in self._matches(pattern)]
        return [UNKNOWN_PART]

    def _matches(self, pattern: str) -> list[str]:
        if UNKNOWN_PART in pattern:
            return []
        matches = glob.iglob(os.path.expanduser(pattern), root_dir=self._cwd, recursive=True)
        return list(islice(matches, _MOST_VALUES))
