"""A saved turn as Markdown and code."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from acp_notebook.exporting.code import as_python
from acp_notebook.exporting.pieces import Piece
from acp_notebook.records.record import RecordedRun, TurnRecord
from acp_notebook.shapes import one_line
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.turn import answer_text
from acp_notebook.views.markdown import to_safe_markdown

_SCHEMA_FLAG = re.compile(r"""--schema[ =]\s*(?:'([^']*)'|"([^"]*)"|([\w.]+(?:\[.*\])?))""")
_ANSWER = '''\
class SavedAnswer(str):
    """An agent's answer, as it was saved."""


{name} = SavedAnswer({text!r})
{name}.text = str({name})'''


def as_markdown(prompt: str, turn: TurnRecord | None) -> Piece:
    asked = to_safe_markdown("\n".join(prompt.strip().splitlines()))
    quoted = "\n".join(f"> {line}".rstrip() for line in asked.split("\n"))
    parts = [f"**Prompt**\n\n{quoted}"]
    if turn and (text := answer_text(turn.entries).strip()):
        parts.append(f"**Answer**\n\n{to_safe_markdown(text)}")
    if turn and turn.was_rewound:
        parts.append("*This turn was rewound, so its code is not here.*")
    return Piece("markdown", "\n\n".join(parts))


def note_actions(turn: TurnRecord, note: Callable[[str], None]) -> None:
    """Lists what the agent did outside the kernel and the cells."""
    for call in turn.tool_calls:
        action = call.action
        is_exported = action and action.kind in (Kind.KERNEL, Kind.CELLS)
        if call.status == ToolStatus.COMPLETED and not is_exported:
            title = one_line((action and action.title) or call.title, 80)
            note(f'The agent\'s action "{title}" is not done again.')


def code_of(run: RecordedRun, note: Callable[[str], None]) -> str:
    """Returns code that leaves the kernel as the run did."""
    outcome = run.outcome
    if outcome.ok:
        return run.code
    label = f'The agent\'s code "{one_line(run.code, 60)}"'
    if outcome.was_stopped:
        note(f"{label} is left out, since it was stopped halfway. Its effects are missing.")
        return ""
    python = as_python(run.code)
    try:
        statements = ast.parse(python).body
    except (SyntaxError, ValueError):
        statements = []
    if outcome.only_looked or outcome.completed == 0 or not statements:
        note(f"{label} is left out, since it failed and changed nothing.")
        return ""
    if outcome.completed is not None:
        return ast.unparse(ast.Module(statements[: outcome.completed], []))
    handler = ast.parse("try: pass\nexcept Exception as error: print(repr(error))").body[0]
    assert isinstance(handler, ast.Try)
    handler.body = statements
    why = "This failed partway when the agent ran it, and may have changed something by then."
    return f"# {why}\n{ast.unparse(handler)}"


def answer_as_code(name: str, flags: str, turn: TurnRecord) -> tuple[str, set[str]]:
    """Returns code that puts the answer in a variable, and the attributes that it then has."""
    lines = [_ANSWER.format(name=name, text=answer_text(turn.entries))]
    schema = _SCHEMA_FLAG.search(flags)
    if not schema:
        lines.append(f"{name}.value = None")
    elif turn.value_literal:
        lines.append(f"{name}.value = {ast.literal_eval(turn.value_literal)!r}")
    elif turn.value_json:
        adapter = f"TypeAdapter({next(filter(None, schema.groups()))})"
        lines.insert(0, "from pydantic import TypeAdapter\n\n")
        lines.append(f"{name}.value = {adapter}.validate_json({turn.value_json!r})")
    else:
        return lines[0], {"text"}
    return "\n".join(lines), {"text", "value"}
