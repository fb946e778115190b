"""Takes out of a cell's code what cannot run where the export runs."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from IPython.core.inputtransformer2 import TransformerManager

from acp_notebook.exporting.pieces import commented
from acp_notebook.masking import PLACEHOLDER
from acp_notebook.notebooks.magic_line import take_expressions
from acp_notebook.shapes import one_line

PACKAGE = "acp_notebook"
_OUTPUT_FLAG = re.compile(r"(?:^|\s)(?:-o\s*|--output[ =]\s*)(\w+)")
_TIMED = re.compile(r"\A\s*%%time[ \t]*\n|^([ \t]*)%time[ \t]+", re.MULTILINE)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def output_name(flags: str) -> str:
    """Returns the variable that the flags of one of our magics store their result in."""
    match = _OUTPUT_FLAG.search(take_expressions(flags)[0])
    return match[1] if match else ""


def as_python(source: str) -> str:
    """Returns the code with IPython's syntax turned into calls of `get_ipython()`."""
    return str(TransformerManager().transform_cell(source))


def _our_magic(statement: ast.AST) -> str | None:
    """Returns the rest of the line if the statement is one of our magics."""
    match statement:
        case ast.Expr(
            ast.Call(
                ast.Attribute(ast.Call(ast.Name("get_ipython"))),
                [ast.Constant(str(name)), ast.Constant(str(rest)), *_],
            )
        ):
            loads_us = name.endswith("load_ext") and rest.partition("#")[0].strip() == PACKAGE
            return rest if loads_us or name in ("acp", "agent", "prompt") else None
    return None


def _imports_us(node: ast.AST) -> bool:
    if isinstance(node, ast.Import):
        return any(alias.name.partition(".")[0] == PACKAGE for alias in node.names)
    return isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == PACKAGE


def _names_bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, _SCOPES):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.comprehension):
        return set()
    return set().union(*map(_names_bound_by, ast.iter_child_nodes(node)))


def _names_read_by(node: ast.AST) -> set[str]:
    """Returns the notebook's names that it reads, without a function's own."""
    if isinstance(node, ast.Name):
        return {node.id} if not isinstance(node.ctx, ast.Store) else set()
    names: set[str] = set().union(*map(_names_read_by, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        names |= _names_bound_by(node.target)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        names -= {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        declared = (each.names for each in ast.walk(node) if isinstance(each, ast.Global))
        bound: set[str] = set().union(*map(_names_bound_by, ast.iter_child_nodes(node)))
        names -= bound.difference(*declared)
    for loop in getattr(node, "generators", []):
        names -= _names_bound_by(loop.target) - _names_read_by(loop.iter)
    return names


def _awaits(statement: ast.stmt) -> bool:
    try:
        compile(ast.Module([statement], []), "", "exec", dont_inherit=True)
    except SyntaxError:
        return True
    return False


def _split_lines(statements: list[ast.stmt], lines: list[str]) -> dict[int, str]:
    """Returns, by position, each line that holds several statements, with a line for each.

    An import of this package among others counts as several.
    """
    split: dict[int, bytes] = {}

    def put(number: int, start: int, end: int | None, text: str) -> None:
        line = split.get(number - 1, lines[number - 1].encode())  # ast counts columns in bytes.
        split[number - 1] = line[:start] + text.encode() + line[end:]

    for before, each in reversed(list(zip([None, *statements], statements, strict=False))):
        is_one_line = each.lineno == each.end_lineno
        if isinstance(each, ast.Import) and each.names[1:] and is_one_line and _imports_us(each):
            imports = "\n".join(f"import {ast.unparse(alias)}" for alias in each.names)
            put(each.lineno, each.col_offset, each.end_col_offset, imports)
        if before and before.end_lineno == each.lineno:
            put(each.lineno, before.end_col_offset or 0, each.col_offset, "\n")
    return {position: line.decode() for position, line in split.items()}


@dataclass
class Cleaner:
    """Cleans the code of one export. Give it the cells in their order."""

    for_a_script: bool
    missing: set[str] = field(default_factory=set)
    """The names that code which was left out would have made."""
    answers: dict[str, set[str]] = field(default_factory=dict)
    """For each name that holds a saved answer, the attributes that it has."""

    def clean(self, source: str, note: Callable[[str], None]) -> str:
        """Returns the code without our magics, and with what cannot run commented out."""
        source = re.sub(r"\A\s*\n", "", source.replace("\r\n", "\n"))
        if self.for_a_script:
            source = _TIMED.sub(r"\1", source)
        python = as_python(source)
        try:
            statements = ast.parse(python).body
        except (SyntaxError, ValueError):
            note(f'"{one_line(source, 60)}" is commented out, since it is not valid Python.')
            return commented(source)
        typed = source.rstrip("\n").split("\n")
        lines = python.rstrip("\n").split("\n")
        if source.lstrip().startswith("%%"):
            typed = [source]  # It has become one line of Python.
        elif len(typed) != len(lines):
            typed = list(lines)
        if split := _split_lines(statements, lines):  # A comment takes out a whole line.
            same = typed if all(typed[at] == lines[at] for at in split) else lines
            spread = "\n".join(split.get(at, line) for at, line in enumerate(same))
            cleaned = self.clean(spread, note)
            return "\n".join(same) if cleaned == spread else cleaned
        result: dict[int, str] = dict(enumerate(lines if self.for_a_script else typed))
        for statement in statements:
            self._clean_statement(statement, typed, result, note)
        return "\n".join(result.values()).strip("\n")

    def _clean_statement(
        self,
        statement: ast.stmt,
        typed: list[str],
        result: dict[int, str],
        note: Callable[[str], None],
    ) -> None:
        """Changes the statement's lines in `result`, which goes by their position."""
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
        span = range(first - 1, statement.end_lineno or first)
        text = "\n".join(typed[position] for position in span)
        if why := self._obstacle(statement, text):
            note(f'"{one_line(text, 60)}" is commented out, since {why}.')
            self.missing |= _names_bound_by(statement)
            result.update({position: commented(typed[position]) for position in span})
            return
        for name in _names_bound_by(statement):
            self.missing.discard(name)
            self.answers.pop(name, None)
        for node in ast.walk(statement):
            if isinstance(node, ast.stmt) and (flags := _our_magic(node)) is not None:
                self.missing.add(output_name(flags))
                if node is statement:
                    del result[node.lineno - 1]
                else:
                    result[node.lineno - 1] = result[node.lineno - 1][: node.col_offset] + "pass"

    def _obstacle(self, statement: ast.stmt, text: str) -> str:
        """Says why the statement cannot run in the export, as a clause. Empty if it can."""
        nodes = list(ast.walk(statement))
        if _our_magic(statement) is not None:
            return ""
        if any(map(_imports_us, nodes)):
            return "it needs acp-notebook"
        read = _names_read_by(statement)
        if lacking := sorted(read & self.missing):
            return f"it needs {lacking[0]}, which was left out"
        for node in nodes:
            match node:
                case ast.Attribute(ast.Name(name), attribute) if name in read & self.answers.keys():
                    if attribute not in self.answers[name]:
                        return f"the notebook does not hold {name}.{attribute}"
        if secret := PLACEHOLDER.search(text):
            return f"it needs the secret {secret['name']}, which is never saved"
        if not self.for_a_script:
            return ""
        calls = sum(isinstance(node, ast.Name) and node.id == "get_ipython" for node in nodes)
        if calls > sum(_our_magic(node) is not None for node in nodes):
            return "it needs IPython"
        return "a script cannot await outside a function" if _awaits(statement) else ""
