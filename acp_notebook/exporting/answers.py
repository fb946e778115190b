"""A saved turn's words as Markdown, and its `-o` variable as code."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from acp_notebook.exporting import helpers
from acp_notebook.masking import PLACEHOLDER
from acp_notebook.records.record import TurnRecord
from acp_notebook.shapes import one_line
from acp_notebook.transcript.entries import AskedAgain
from acp_notebook.transcript.states import StopReason
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import answer_text
from acp_notebook.views.markdown import fenced, literal, to_safe_markdown

_SCHEMA_FLAG = re.compile(r"""--schema[ =]\s*(?:'([^']*)'|"([^"]*)"|([\w.]+(?:\[.*\])?))""")


def listed(reasons: Sequence[str]) -> str:
    return one_line("; ".join(reasons), 1000).rstrip(".")


def out_of_date_mark(reasons: Sequence[str]) -> str:
    return f"**Out of date:** {literal(listed(reasons))}."


def _later_changes(turn: TurnRecord) -> list[str]:
    """The answer holds at its place, but a reader must not take it for the final state."""
    changes = literal(listed(turn.changed_since))
    return [f"*Since this answer, {changes}.*"] if changes else []


def prompt_as_markdown(prompt: str) -> str:
    asked = to_safe_markdown("\n".join(prompt.strip().splitlines()))
    return "**Prompt**\n\n" + "\n".join(f"> {line}".rstrip() for line in asked.split("\n"))


def turn_as_markdown(turn: TurnRecord, out_of_date: Sequence[str], *, has_code: bool) -> str:
    parts = [prompt_as_markdown(turn.query.prompt)]
    if out_of_date:
        parts.append(out_of_date_mark(out_of_date))
    if text := answer_text(turn.entries).strip():
        heading = "**Old answer**" if out_of_date else "**Answer**"
        parts.append(f"{heading}\n\n{to_safe_markdown(text)}")
    parts += _later_changes(turn)
    if turn.stop_reason != StopReason.END_TURN:
        parts.append("*This turn did not finish.*")
    if turn.was_rewound and has_code:
        parts.append("*This turn was rewound in part. Its code is here for what was left.*")
    elif turn.was_rewound:
        parts.append("*This turn was rewound, so its code is not here.*")
    elif turn.effects.was_taken_back:
        parts.append("*This turn's changes to files and cells were undone.*")
    return "\n\n".join(parts)


def last_words(turn: TurnRecord) -> str:
    """Returns what the agent said after its last action, or else the last thing that it said."""
    end = len(turn.entries)
    for position in reversed(range(end)):
        if isinstance(turn.entries[position], ToolCall | AskedAgain):
            if text := answer_text(turn.entries[position:end]).strip():
                return text
            end = position
    return answer_text(turn.entries[:end]).strip()


def conclusion_as_markdown(turn: TurnRecord, name: str) -> str:
    """An answer that fits a schema is data, so it is shown under the name of its variable."""
    if value := turn.value_literal or turn.value_json:
        text = f"**{literal(name or 'Answer')}**\n\n{fenced(value, 'text')}"
    else:
        text = to_safe_markdown(last_words(turn))
    return text and "\n\n".join([text, *_later_changes(turn)])


def answer_as_code(name: str, flags: str, turn: TurnRecord) -> tuple[str, set[str]]:
    """Returns code that puts the answer in a variable, and the attributes that it then has."""
    text = answer_text(turn.entries)
    lines = [
        f"{helpers.SAVED_ANSWER}\n\n\n{name} = SavedAnswer({text!r})\n{name}.text = str({name})"
    ]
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


def old_answer_as_code(name: str, reasons: Sequence[str]) -> str:
    """Returns code that gives the variable a value which raises on any use."""
    why = (
        f"The answer in {name} is out of date: {PLACEHOLDER.sub('a secret', listed(reasons))}. "
        "Ask again in the notebook, and export it again."
    )
    return f"{helpers.OUT_OF_DATE}\n\n\n{name} = OutOfDate({why!r})"
