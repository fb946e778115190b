"""One top-level statement of some code, with all that it mentions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

from acp_notebook.notebooks.statements import WRAPPING_MAGICS, parse_python
from acp_notebook.snapshots.variables.keepers.choosing import is_users_module

Around = Callable[[ast.stmt], AbstractContextManager[object]]
"""Spans each top-level statement of the code that the kernel runs."""


def _nodes_of(tree: ast.AST) -> Iterator[ast.AST]:
    """Walks a tree, and also the code that it hands to a magic such as `%time`."""
    for node in ast.walk(tree):
        yield node
        match node:
            case ast.Call(
                ast.Attribute(attr="run_line_magic" | "run_cell_magic"),
                [ast.Constant(magic), *_, ast.Constant(str(code))],
            ) if magic in WRAPPING_MAGICS:
                for inner in parse_python(code) or []:
                    yield from _nodes_of(inner)


def _words_in(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from (*constant.co_names, *_words_in(constant.co_consts))
    elif isinstance(constant, tuple | frozenset):
        for each in constant:
            yield from _words_in(each)


class Statement:
    """Make it just before the statement runs, since it looks up the functions that are called."""

    def __init__(self, tree: ast.stmt, namespace: Mapping[str, Any]) -> None:
        self.nodes = list(_nodes_of(tree))
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        names.sort(key=lambda name: (name.lineno, name.col_offset))
        self.read = dict.fromkeys(n.id for n in names if isinstance(n.ctx, ast.Load))
        """The variables that it may read, itself or through functions, from left to right."""
        self.bound = dict.fromkeys(n.id for n in names if not isinstance(n.ctx, ast.Load))
        self.in_functions: set[str] = set()
        """The names, attributes and texts in the user's functions that it may call."""
        self.calls_the_users_code = False
        self._follow_functions(namespace)

    def _follow_functions(self, namespace: Mapping[str, Any]) -> None:
        waiting = [namespace.get(name) for name in self.read]
        seen: set[int] = set()
        attributes = {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}
        while waiting:
            value = waiting.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if type(value) is FunctionType and is_users_module(value.__module__):
                self.calls_the_users_code = True
                words = set(_words_in(value.__code__))
                self.in_functions |= words
                waiting += map(value.__globals__.get, words)
                if value.__globals__ is namespace:
                    self.read |= dict.fromkeys(sorted(words & namespace.keys()))
            else:
                members = _own_members(value)
                waiting += map(members.get, attributes & members.keys())

    @property
    def only_computes(self) -> bool:
        """Whether it is one expression, perhaps assigned, that calls none of the user's code."""
        is_simple = isinstance(self.nodes[0], ast.Assign | ast.AnnAssign | ast.Expr)
        return is_simple and not self.calls_the_users_code

    @cached_property
    def calls(self) -> set[str]:
        """The names of the functions and methods that it may call."""
        called = (node.func for node in self.nodes if isinstance(node, ast.Call))
        return self.in_functions | {getattr(f, "attr", getattr(f, "id", "")) for f in called}

    @cached_property
    def words(self) -> set[str]:
        """Its names, attributes, keywords and texts, with those of the functions that it calls."""
        found = {*self.read, *self.in_functions}
        for node in self.nodes:
            match node:
                case ast.Attribute(attr=word) | ast.keyword(str(word)) | ast.Constant(str(word)):
                    found.add(word)
        return found


def _own_members(value: Any) -> Mapping[str, Any]:
    """Returns the attributes of a module of the user's, or of the class of a user's object."""
    kind = value if issubclass(type(value), type) else type(value)
    if kind.__name__ == "module":
        return vars(value) if is_users_module(value.__name__) else {}
    return vars(kind) if is_users_module(kind.__module__) else {}
