"""Rewrites code by its syntax tree, so that strings and comments stay as they are."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

_MEASURING = ("time", "prun")
"""The magics that run their code once, in the notebook's namespace."""


class Magic(NamedTuple):
    name: str
    line: str
    body: str | None = None
    """None for a line magic."""

    @property
    def only_measures(self) -> bool:
        return self.name in _MEASURING and not self.line.startswith("-")


def as_python(source: str) -> str:
    """Returns the code with IPython's syntax turned into calls of `get_ipython()`."""
    try:
        return str(TransformerManager().transform_cell(source))
    except (SyntaxError, RuntimeError):  # Parsing the code will fail too, and is reported then.
        return source


def parse(python: str) -> ast.Module | None:
    """Returns None for code with a syntax error."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Running the code is what warns of it.
            return ast.parse(python)
    except (SyntaxError, ValueError, RecursionError):
        return None


def magic_in(node: ast.AST) -> Magic | None:
    """Returns the magic that an expression calls, or that a statement consists of."""
    match node:
        case ast.Expr(value):
            return magic_in(value)
        case ast.Call(
            ast.Attribute(ast.Call(ast.Name("get_ipython"))),
            [ast.Constant(str(name)), ast.Constant(str(line)), *rest],
        ):
            return Magic(name, line, getattr(rest[0], "value", None) if rest else None)
    return None


def wrapping_magic(source: str) -> Magic | None:
    """Returns the cell's magic, if it is one that runs the rest of the cell as it is."""
    tree = parse(as_python(source)) if source.lstrip().startswith("%%") else None
    magic = magic_in(tree.body[0]) if tree and tree.body else None
    return magic if magic and (magic.name in (*_MEASURING, "capture")) else None


def replaced(python: str, changes: Iterable[tuple[ast.stmt | ast.expr, str]]) -> str:
    """Returns the code with other text in the place of each node. The nodes must not overlap."""
    data = python.encode(errors="surrogatepass")  # The tree counts columns in bytes.
    starts = [0, 0, *accumulate(map(len, data.splitlines(keepends=True)))]
    parts, position = [], 0
    for node, text in sorted(changes, key=lambda pair: (pair[0].lineno, pair[0].col_offset)):
        assert node.end_lineno and node.end_col_offset is not None
        parts += [data[position : starts[node.lineno] + node.col_offset], text.encode()]
        position = starts[node.end_lineno] + node.end_col_offset
    return b"".join([*parts, data[position:]]).decode(errors="surrogatepass")


def without_timing(python: str) -> str:
    """Returns the code with each `%time` replaced by what it measures, on the same line."""
    changes: list[tuple[ast.expr, str]] = []
    for node in ast.walk(parse(python) or ast.Pass()):
        if not isinstance(node, ast.Expr | ast.Assign):
            continue
        if (magic := magic_in(node.value)) and magic.only_measures and magic.body is None:
            changes.append((node.value, without_timing(as_python(magic.line)).strip()))
    changed = replaced(python, [(node, text) for node, text in changes if parse(text) and text])
    return changed if changes and parse(changed) else python


def indented(python: str) -> str:
    """Returns valid code as the body of a block. The lines inside its strings are not moved."""
    tree = parse(python)
    assert tree
    in_strings = {
        number
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }
    lines = re.split(r"\r\n?|\n", python if tree.body else f"{python}\npass")
    return "\n".join(
        f"    {line}" if line and number not in in_strings else line
        for number, line in enumerate(lines, 1)
    )
