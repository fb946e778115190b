"""Finds the scratch code that a report can do without.

Code is dropped only if it is known to do nothing but import and set variables, and nothing that
stays can read those. Whatever may change an object, a file or a library's state always stays.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from acp_notebook.exporting import helpers
from acp_notebook.exporting.pieces import Piece
from acp_notebook.exporting.syntax import as_python, parse, without_timing
from acp_notebook.notebooks.names import SCOPES, names_bound_by, names_read_by
from acp_notebook.shapes import Json, as_text, dig
from acp_notebook.snapshots.variables.reach import uses_in

_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
_RUNS_LATER = (*SCOPES, ast.Lambda, ast.GeneratorExp)
_IMPORTS = (ast.Import, ast.ImportFrom)
_PURE_IMPORTS = sys.stdlib_module_names - {"__future__", "antigravity", "rlcompleter", "this"}


def _numbers_in(text: str) -> set[str]:
    return {number.replace(",", "") for number in _NUMBER.findall(text)}


def _shows(outputs: Sequence[Json], quoted: set[str]) -> set[str]:
    """Returns the quoted numbers that are in the outputs, allowing for rounding and percentages."""
    texts = (as_text(each.get("text") or dig(each, "data", "text/plain")) for each in outputs)
    shown = [float(number) for number in _numbers_in("\n".join(texts))]
    shown += [100 * number for number in shown if number < 1]
    precisions = {len(number.partition(".")[2]) for number in quoted}
    return quoted & {f"{number:.{digits}f}" for digits in precisions for number in shown}


def evidence_for(conclusion: str, runs: Sequence[Sequence[Json]]) -> set[int]:
    """Takes the outputs of a turn's runs, and returns the last run to show each quoted number.

    A year, and a number of one or two digits, are in too many outputs to mean anything.
    """
    numbers = (each for each in _numbers_in(conclusion) if not _YEAR.fullmatch(each))
    quoted = {each for each in numbers if len(each) > 2}
    found = set()
    for position in reversed(range(len(runs))):
        if shown := _shows(runs[position], quoted):
            quoted -= shown
            found.add(position)
    return found


def _in_strings(node: ast.AST) -> Iterator[str]:
    """Yields the words of strings, since a query, a formula or a magic names variables in them."""
    printed: set[ast.AST] = set()
    for each in ast.walk(node):  # A call comes before its arguments.
        match each:
            case ast.Call(ast.Name("print"), arguments):
                printed.update(arguments)
            case ast.Constant(str(text)) if each not in printed:
                yield from _WORD.findall(text)


@dataclass
class _Needs:
    """The names that code which stays may read."""

    names: set[str] = field(default_factory=set)
    is_everything: bool = False

    def add(self, node: ast.AST) -> None:
        try:
            uses = uses_in(ast.unparse(node))
        except RecursionError:  # Code that is nested too deeply to read may use anything.
            self.is_everything = True
            return
        self.names |= names_read_by(node) | uses.read | uses.measured | set(_in_strings(node))
        self.is_everything |= uses.is_dynamic or "dir" in uses.read

    def add_what_runs_later(self, statement: ast.stmt) -> None:
        """A function or a string may be used after a variable that it names has been set."""
        self.names.update(_in_strings(statement))
        for node in ast.walk(statement):
            if isinstance(node, _RUNS_LATER):
                self.add(node)

    def step_back_over(self, statement: ast.stmt, *, is_certain: bool) -> None:
        if is_certain and isinstance(statement, ast.Assign):
            self.names -= {each.id for each in statement.targets if isinstance(each, ast.Name)}
        self.add(statement)

    def has_any(self, names: set[str]) -> bool:
        return bool(names) and (self.is_everything or not self.names.isdisjoint(names))


def _imports_in(statement: ast.stmt) -> Iterator[tuple[ast.alias, ast.stmt]]:
    """Yields each name that a statement imports, with a statement that imports only that."""
    if isinstance(statement, ast.Import):
        yield from ((each, ast.Import([each])) for each in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        module, level = statement.module, statement.level
        yield from ((each, ast.ImportFrom(module, [each], level)) for each in statement.names)


def _repeated_imports(code: list[list[ast.stmt]]) -> set[ast.alias]:
    """Returns the imports that would give their names the values that they have already."""
    repeated = set()
    imported: dict[str, str] = {}
    for statement in (each for statements in code for each in statements):
        before = {name: imported.pop(name, "") for name in names_bound_by(statement)}
        for alias, alone in _imports_in(statement):
            (name,) = names_bound_by(alias)
            imported[name] = ast.unparse(alone)
            if imported[name] == before[name]:
                repeated.add(alias)
        if "*" in before or any(isinstance(n, ast.Delete) for n in ast.walk(statement)):
            imported.clear()
    return repeated


def _only_binds(alias: ast.alias, statement: ast.stmt) -> bool:
    """Says whether it is an import from the standard library, which has no other effect."""
    return getattr(statement, "module", alias.name) in _PURE_IMPORTS and alias.name != "*"


def _statements(piece: Piece) -> list[ast.stmt]:
    # That helper uses `globals()`, but only for the names that its callers spell out.
    is_read = piece.kind == "code" and piece.text != helpers.REMEMBER
    tree = parse(without_timing(as_python(piece.text))) if is_read else None
    return tree.body if tree else []


def without_scratch(pieces: list[Piece]) -> tuple[list[Piece], int]:
    """Returns the pieces that stay, and how many were scratch. Of those, imports may stay."""
    code = [_statements(piece) for piece in pieces]
    repeated = _repeated_imports(code)
    always, needs = _Needs(), _Needs()
    for statements in code:
        for statement in statements:
            always.add_what_runs_later(statement)

    def is_needed(statement: ast.stmt) -> bool:
        names = names_bound_by(statement)
        return needs.has_any(names) or always.has_any(names)

    kept = []
    scratch = 0
    for piece, statements in zip(pieces[::-1], code[::-1], strict=True):
        others = (each for each in statements if not isinstance(each, _IMPORTS))
        if piece.may_be_scratch and not any(map(is_needed, others)):
            scratch += 1
            lines = [
                ast.unparse(alone)
                for statement in statements
                for alias, alone in _imports_in(statement)
                if alias not in repeated and (is_needed(alone) or not _only_binds(alias, alone))
            ]
            kept += [replace(piece, text="\n".join(lines), outputs=())] if lines else []
            continue
        kept.append(piece)
        needs.names.update(_WORD.findall(piece.conclusion))
        for statement in reversed(statements):
            needs.step_back_over(statement, is_certain=not piece.raises)
    return kept[::-1], scratch
