"""A saved batch's answers as a file beside the export, and the code that reads that file."""

from __future__ import annotations

import ast
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from acp_notebook.batches import answers
from acp_notebook.exporting.answers import old_answer_as_code, out_of_date_mark
from acp_notebook.exporting.beside import FilesBeside
from acp_notebook.exporting.code import Cleaner
from acp_notebook.exporting.pieces import Piece
from acp_notebook.exporting.syntax import parse
from acp_notebook.notebooks.magic_line import take_expressions
from acp_notebook.notebooks.unanswered import may_be
from acp_notebook.records.record import TurnRecord
from acp_notebook.records.saved_rows import Form, SavedRows, failure_from
from acp_notebook.shapes import counted
from acp_notebook.transcript.states import StopReason
from acp_notebook.views.markdown import literal

BATCH_ATTRIBUTES = {"values", "errors", "unfinished", "join", "to_frame"}
"""Those that a batch has in an export."""
_NO_ROWS = "The answers for the rows are not saved in the notebook, and are missing."
_IN_THE_EXPORT = '''\
def saved_batch(file, rows, read=None):
    """Returns the answers that an agent gave for these rows. `read` makes a value of its JSON."""
    import pathlib

    folder, reader = pathlib.Path(globals().get("__file__", "notebook")).parent, {{}}
    exec((folder / {reader!r}).read_bytes(), reader)
    return reader["read_saved"](folder / file, rows, read)'''
"""The reader has a namespace of its own, so that no name of the user's can clash with its names."""


def _as_lines(saved: SavedRows) -> bytes:
    """Returns JSON Lines: a header, and then a line for each row that was answered or failed."""
    about = {"version": 1, "rows": saved.count, "columns": saved.columns, "fields": saved.fields}
    errors = {position: failure_from(text) for position, text in saved.errors.items()}
    lines = {n: json.dumps({"row": n, "error": str(e), "text": e.text}) for n, e in errors.items()}
    for position, text in saved.answers.items():
        value = text if saved.form == Form.TEXT else json.loads(text)
        lines[position] = json.dumps({"row": position, "answer": value}, ensure_ascii=False)
    header = json.dumps(about | {"checksum": saved.checksum})
    return "\n".join([header, *map(lines.__getitem__, sorted(lines)), ""]).encode(errors="replace")


def _target(statement: ast.stmt, value: ast.expr) -> str:
    match statement:
        case ast.Assign([ast.Name(name)]) if statement.value is value:
            return name
    return ""


class _MapCall(NamedTuple):
    node: ast.expr
    arguments: dict[str, ast.expr]
    variable: str
    """The name that it is assigned to, if it is all of an assignment's value."""

    def code_of(self, name: str) -> str:
        return ast.unparse(self.arguments[name]) if name in self.arguments else ""

    def may_have_made(self, turn: TurnRecord) -> bool:
        """It cannot have if its template is written out, and has been edited since it ran."""
        template = self.arguments.get("template")
        if isinstance(template, ast.Constant):
            return may_be(turn.query.prompt, str(template.value))
        return True


def _map_calls(tree: ast.Module, missing: set[str]) -> list[_MapCall]:
    """Finds the calls of an agent's `map` that run just once.

    `missing` has the names that the export lacks, as it does any agent's.
    """
    found = []
    for statement in tree.body:
        node = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
        while isinstance(node, ast.Await | ast.Call | ast.Attribute):
            call = node.value if isinstance(node, ast.Await) else node
            match call:
                case ast.Call(ast.Attribute(ast.Name(name), "map" | "amap")) if name in missing:
                    given = dict(zip(("template", "rows"), call.args, strict=False))
                    given |= {each.arg: each.value for each in call.keywords if each.arg}
                    if "rows" in given:
                        found.append(_MapCall(node, given, _target(statement, node)))
                    break
            node = node.func if isinstance(node, ast.Call) else node.value
    return found


def _with_expressions(source: str, replacements: list[tuple[ast.expr, str]]) -> str:
    """Returns the source with other text in place of some of its expressions."""
    lines = source.encode().splitlines(keepends=True)  # ast counts columns in bytes.
    for node, text in reversed(replacements):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        start, end = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
        lines[first : last + 1] = [start + text.encode() + end]
    return b"".join(lines).decode()


@dataclass(frozen=True)
class Batches:
    """Adds the batches of one export to it, with the converter's own functions."""

    beside: FilesBeside
    cleaner: Cleaner
    note: Callable[[str], None]
    add_text: Callable[[str], None]
    add_code: Callable[[Piece], None]

    def add_cell(self, name: str, flags: str, prompt: str, turn: TurnRecord | None) -> None:
        """Adds the code that sets the variable of a cell with --each."""
        if turn is None:
            return self.note(_NO_ROWS)
        self.cleaner.lose(turn.effects.variables)
        if not may_be(turn.query.prompt, prompt):
            reasons = ["the prompt has been edited"]
            self.add_text(out_of_date_mark(reasons))
            self.note(f"Code that uses {name} will raise, since {reasons[0]}. Run it again.")
            return self.add_code(Piece("code", old_answer_as_code(name, reasons), defines=name))
        given = take_expressions(flags)[1]
        if code := self._reading(turn, given.get("--each", ""), given.get("--schema", "")):
            self.add_code(Piece("code", f"{name} = {code}", defines=name))
            self.cleaner.answers[name] = BATCH_ATTRIBUTES

    def in_code(self, source: str, turns: list[TurnRecord]) -> tuple[str, list[str]]:
        """Has each call of `map` read its answers. Also returns the variables that get a batch."""
        tree = parse(source) if turns else None
        calls = _map_calls(tree, self.cleaner.lacking_in(tree)) if tree else []
        if len(calls) != len(turns) or not all(map(_MapCall.may_have_made, calls, turns)):
            for turn in turns:  # Which call gave which answers is not known.
                self._reading(turn, "", "")
            return source, []
        pairs = zip(calls, turns, strict=True)
        codes = [
            (call.node, self._reading(turn, call.code_of("rows"), call.code_of("schema")))
            for call, turn in pairs
        ]
        source = _with_expressions(source, [(node, code) for node, code in codes if code])
        return source, [call.variable for call in calls if call.variable]

    def _reading(self, turn: TurnRecord, rows: str, schema: str) -> str:
        """Puts the answers in a file, and returns the expression that reads it, if there is one."""
        if not (saved := SavedRows.from_json(turn.rows)):
            self.note(_NO_ROWS)
            return ""
        file = self.beside.add("answers", "jsonl", _as_lines(saved))
        count = f"{len(saved.answers):,} of {counted(saved.count, 'row')}"
        self.add_text(f"*The answers for {count} are in [{literal(file)}]({quote(file)}).*")
        if turn.stop_reason != StopReason.END_TURN:
            self.note(f"The batch was stopped, so it has answers for only {count}.")
        is_typed = saved.form == Form.TYPED
        if not rows or (is_typed and not schema):
            self.note(f"A batch's answers are in {file}, but the export's code does not read them.")
            return ""
        if not self.beside.named("reader"):
            reader = self.beside.add("reader", "py", inspect.getsource(answers).encode())
            self.add_code(
                Piece("code", _IN_THE_EXPORT.format(reader=reader), defines="saved_batch")
            )
        if is_typed:
            self.add_code(Piece("code", "from pydantic import TypeAdapter", defines="TypeAdapter"))
        read = f", TypeAdapter({schema}).validate_json" if is_typed else ""
        return f"saved_batch({file!r}, {rows}{read})"
