"""Finds the later cells that read what one cell sets, also through other cells.

It follows the names in the cells' code, one statement at a time. It does not follow files, or a
second name for the same object.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from acp_notebook.notebooks.names import SCOPES
from acp_notebook.notebooks.reading import PROMPT_CELL
from acp_notebook.notebooks.statements import WRAPPING_MAGICS, statements_of
from acp_notebook.snapshots.variables.reach import Uses, uses_in

_IMPORTS = (ast.Import, ast.ImportFrom)
_COMPOUND = (ast.If, ast.For, ast.While, ast.With, ast.Try, ast.Match)
_SHELL_AND_MAGICS = ("system", "getoutput", "run_line_magic", "run_cell_magic")
_QUERIES = ("query", "eval", "sql", "execute")
"""The methods of pandas and DuckDB that find variables by the names in a string."""
_EXPANDED = re.compile(r"[${]\s*(\w+)")
_MENTION = re.compile(r"(?<![\w@./])@(\w+)")
_OUTPUT = re.compile(r"(?<!\S)(?:-o|--output)[\s=]+(\w+)")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Reader:
    """A cell that would give other values if it ran again. Cells go by their index."""

    cell: int
    names: tuple[str, ...]
    through: tuple[int, ...]
    """The cells in between that made those names. Empty if it reads one of the first cell's."""
    is_prompt: bool


@lru_cache(maxsize=1024)
def _statements(code: str) -> tuple[ast.stmt, ...]:
    """Returns a cell's statements, with those inside `%time` and its like in the magic's place."""
    found: list[ast.stmt] = []
    for statement in statements_of(code) or []:
        match statement:
            case ast.Expr(
                ast.Call(
                    ast.Attribute(attr=how), [ast.Constant(name), *_, ast.Constant(str(inner))]
                )
            ) if how in _SHELL_AND_MAGICS and name in WRAPPING_MAGICS:
                found += _statements(inner)
            case _:
                found.append(statement)
    return tuple(found)


def _names_in_strings(node: ast.AST) -> Iterator[str]:
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            method = call.func.attr
            if method in _QUERIES or method in _SHELL_AND_MAGICS:
                pattern = _WORD if method in _QUERIES else _EXPANDED
                texts = (
                    getattr(each, "value", None) for arg in call.args for each in ast.walk(arg)
                )
                yield from pattern.findall(" ".join(t for t in texts if isinstance(t, str)))


@lru_cache(maxsize=8192)
def _uses(node: ast.AST) -> Uses:
    return uses_in(ast.unparse(node))


def _reads(node: ast.AST) -> set[str]:
    uses = _uses(node)
    return uses.read | uses.measured | set(_names_in_strings(node))


def _binds(node: ast.AST) -> set[str]:
    return {node.name} if isinstance(node, SCOPES) else _uses(node).bound


def _root(node: ast.expr) -> set[str]:
    """Returns the `df` of `df.loc[0].x`, if there is such a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _stores_into(node: ast.AST) -> set[str]:
    """Returns the variables of which it sets or deletes a part."""
    if isinstance(node, SCOPES):
        return set()
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return _root(node)
    return set().union(*map(_stores_into, ast.iter_child_nodes(node)))


def names_set_by(code: str, before: str) -> set[str]:
    """Returns the names that a cell sets, or set before an edit. Unchanged imports do not count."""
    now, then = ({ast.unparse(each): each for each in _statements(c)} for c in (code, before))
    statements = (
        each
        for text, each in (now | then).items()
        if not (isinstance(each, _IMPORTS) and text in now and text in then)
    )
    return {name for each in statements for name in _binds(each) | _stores_into(each)}


def names_read_by(code: str) -> set[str]:
    return {name for each in _statements(code) for name in _reads(each)}


class _Flow:
    """Goes through cells in their order, and keeps the names whose values would change."""

    def __init__(self) -> None:
        self._stale: dict[str, int] = {}
        """By name, the cell that last set it."""
        self._functions: dict[str, set[str]] = {}
        """By name, what a function or a class reads when it is called."""
        self._modules: set[str] = set()
        self._cell = 0
        self._found: dict[str, int] = {}

    def start_from(self, cell: int, names: Iterable[str]) -> None:
        self._stale = dict.fromkeys(names, cell)

    def cell(self, index: int, code: str) -> dict[str, int]:
        """Returns the stale names that the cell reads, each with the cell that set it."""
        self._cell = index
        self._found = {}
        if prompt := PROMPT_CELL.fullmatch(code):
            stored = _OUTPUT.findall(prompt[1])
            on_its_line = _WORD.findall(re.sub(r"(?<!\S)-[\w-]+", "", _OUTPUT.sub("", prompt[1])))
            self._set(stored, is_stale=self._read({*on_its_line, *_MENTION.findall(prompt[2])}))
        else:
            self._block(_statements(code), is_stale=False)
        return self._found

    def _read(self, names: set[str]) -> bool:
        left = list(names)
        while left:
            more = self._functions.get(left.pop(), set()) - names
            names = names | more
            left += more
        stale = {name: self._stale[name] for name in names & self._stale.keys()}
        self._found |= {name: cell for name, cell in stale.items() if cell != self._cell}
        return bool(stale)

    def _set(self, names: Iterable[str], *, is_stale: bool) -> None:
        for name in names:
            self._functions.pop(name, None)
            self._modules.discard(name)
            self._stale.pop(name, None)
            if is_stale:
                self._stale[name] = self._cell

    def _block(self, statements: Iterable[ast.stmt], *, is_stale: bool) -> None:
        """`is_stale` says that a stale value decides whether the statements run."""
        for statement in statements:
            if isinstance(statement, _COMPOUND):
                self._compound(statement, is_stale=is_stale)
            else:
                self._simple(statement, is_stale=self._read(_reads(statement)) or is_stale)

    def _compound(self, node: ast.AST, *, is_stale: bool) -> None:
        """A block may not run, so a name that it sets afresh is still stale after it."""
        before = dict(self._stale)
        targets: list[ast.AST] = []
        for each in (node, *getattr(node, "items", ())):
            for field in ("test", "iter", "context_expr", "subject"):
                if expression := getattr(each, field, None):
                    is_stale |= self._read(_reads(expression))
            targets += filter(None, (getattr(each, f, None) for f in ("target", "optional_vars")))
        names = (each for target in targets for each in ast.walk(target))
        bound = {each.id for each in names if isinstance(each, ast.Name)}
        self._set(bound, is_stale=is_stale)
        parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
        for part, field in ((p, f) for p in parts for f in ("body", "orelse", "finalbody")):
            self._block(getattr(part, field, ()), is_stale=is_stale)
            if not isinstance(node, ast.With):
                self._stale = {n: c for n, c in before.items() if n not in bound} | self._stale

    def _simple(self, statement: ast.stmt, *, is_stale: bool) -> None:
        bound = _binds(statement)
        self._set(bound, is_stale=is_stale)
        if is_stale:
            changed = _stores_into(statement)
            match statement:  # A method that is called for its effect, as `fit` and `append` are.
                case ast.Expr(ast.Call(ast.Attribute(owner))):
                    changed |= _root(owner) - self._modules - self._stale.keys()
            self._stale |= dict.fromkeys(changed, self._cell)
        is_lambda = isinstance(getattr(statement, "value", None), ast.Lambda)
        if is_lambda or isinstance(statement, SCOPES):
            self._functions |= dict.fromkeys(bound, _reads(statement))
        elif isinstance(statement, _IMPORTS):
            self._modules |= bound


def readers_of(codes: Sequence[str], first: int, names: Iterable[str]) -> list[Reader]:
    """Takes each cell's code, which is empty for a cell of text, and the names that one sets."""
    flow = _Flow()
    readers = []
    for index, code in enumerate(codes):
        found = flow.cell(index, code)
        if index == first:
            flow.start_from(first, names)
        elif found:
            direct = {name: cell for name, cell in found.items() if cell == first}
            through = () if direct else tuple(sorted(set(found.values())))
            is_prompt = bool(PROMPT_CELL.fullmatch(code))
            readers.append(Reader(index, tuple(sorted(direct or found)), through, is_prompt))
    return readers
