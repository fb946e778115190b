"""Takes out of a cell's code what cannot run where the export runs."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from acp_notebook.exporting.pieces import commented
from acp_notebook.exporting.script import captured_in, without_magic
from acp_notebook.exporting.syntax import (
    Magic,
    as_python,
    magic_in,
    parse,
    without_timing,
    wrapping_magic,
)
from acp_notebook.masking import PLACEHOLDER
from acp_notebook.notebooks.magic_line import take_expressions
from acp_notebook.notebooks.names import names_bound_by, names_read_by
from acp_notebook.shapes import one_line

PACKAGE = "acp_notebook"
_OUTPUT_FLAG = re.compile(r"(?:^|\s)(?:-o\s*|--output[ =]\s*)(\w+)")
_HISTORY = re.compile(r"In|Out|_{2,3}|_i{1,3}|_[iod]h|_i?\d+")
"""The names under which IPython keeps earlier cells and their results."""


def output_name(flags: str) -> str:
    """Returns the variable that the flags of one of our magics store their result in."""
    match = _OUTPUT_FLAG.search(take_expressions(flags)[0])
    return match[1] if match else ""


def _our_magic(statement: ast.AST) -> str | None:
    """Returns the rest of the line if the statement is one of our magics."""
    magic = magic_in(statement) if isinstance(statement, ast.stmt) else None
    if magic is None:
        return None
    loads_us = magic.name.endswith("load_ext") and magic.line.partition("#")[0].strip() == PACKAGE
    return magic.line if loads_us or magic.name in ("acp", "agent", "prompt") else None


def _imports_us(node: ast.AST) -> bool:
    if isinstance(node, ast.Import):
        return any(alias.name.partition(".")[0] == PACKAGE for alias in node.names)
    return isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == PACKAGE


def _why_not_in_a_script(statement: ast.stmt) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(ast.Module([statement], []), "", "exec", dont_inherit=True)
    except SyntaxError as error:
        if "await" in error.msg or "async" in error.msg:
            return "a script cannot await outside a function"
        return f"it is not valid Python: {error.msg}"
    return ""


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
    for_a_report: bool
    """A report leaves out, and does not comment out, the code that talks to an agent."""
    missing: set[str] = field(default_factory=set)
    """The names that code which was left out would have made."""
    answers: dict[str, set[str]] = field(default_factory=dict)
    """For each name that holds a saved answer, the attributes that it has."""

    _own: set[str] = field(default_factory=set)
    """The names that the code has set."""

    def lose(self, names: Iterable[str]) -> None:
        """Notes that the export cannot give these names the values that they had."""
        self.missing.update(names)

    def _found(self, names: set[str]) -> None:
        self.missing -= names
        self._own |= names
        for name in names:
            self.answers.pop(name, None)

    def _clean_under(self, magic: Magic, first_line: str, note: Callable[[str], None]) -> str:
        """Cleans the body of a `%%time` or a `%%capture`."""
        body = self.clean(magic.body or "", note)
        self._found({captured_in(magic)})
        if not body:
            return ""
        return without_magic(magic, body) if self.for_a_script else f"{first_line}\n{body}"

    def clean(self, source: str, note: Callable[[str], None]) -> str:
        """Returns the code without our magics, and with what cannot run commented out."""
        source = re.sub(r"\A\s*\n", "", source.replace("\r\n", "\n"))
        if (magic := wrapping_magic(source)) and magic.body is not None:
            return self._clean_under(magic, source.partition("\n")[0], note)
        python = without_timing(as_python(source))
        if (tree := parse(python)) is None:
            note(f'"{one_line(source, 60)}" is commented out, since it is not valid Python.')
            return commented(source)
        statements = tree.body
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
            is_dropped = self.for_a_report and bool(self._lacks(statement))
            fate = "left out" if is_dropped else "commented out"
            note(f'"{one_line(text, 60)}" is {fate}, since {why}.')
            self.missing |= names_bound_by(statement)
            for position in span:
                result[position] = commented(typed[position])
                if is_dropped:
                    del result[position]
            return
        self._found(names_bound_by(statement))
        for node in ast.walk(statement):
            if isinstance(node, ast.stmt) and (flags := _our_magic(node)) is not None:
                self.missing.add(output_name(flags))
                if node is statement:
                    del result[node.lineno - 1]
                else:
                    result[node.lineno - 1] = result[node.lineno - 1][: node.col_offset] + "pass"

    def _lacks(self, statement: ast.stmt) -> str:
        """Returns this package, or else a name that was left out, if the statement needs one."""
        if any(map(_imports_us, ast.walk(statement))):
            return "acp-notebook"
        lacking = names_read_by(statement) & self.missing
        return f"{min(lacking)}, which was left out" if lacking else ""

    def lacking_in(self, tree: ast.Module) -> set[str]:
        """Returns the names that the export lacks, with those that this code makes from them."""
        lacking = set(self.missing)
        for statement in tree.body:
            if any(map(_imports_us, ast.walk(statement))) or names_read_by(statement) & lacking:
                lacking |= names_bound_by(statement)
        return lacking

    def _obstacle(self, statement: ast.stmt, text: str) -> str:
        """Says why the statement cannot run in the export, as a clause. Empty if it can."""
        nodes = list(ast.walk(statement))
        if _our_magic(statement) is not None:
            return ""
        if lacking := self._lacks(statement):
            return f"it needs {lacking}"
        read = names_read_by(statement)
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
        if any(map(_HISTORY.fullmatch, read - self._own - names_bound_by(statement))):
            return "it needs IPython's history"
        return _why_not_in_a_script(statement)
