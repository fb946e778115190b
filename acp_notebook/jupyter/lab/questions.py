"""An open question as the status has it."""

from __future__ import annotations

from acp_notebook.messages.turns import AtCell, Diff, OpenQuestion
from acp_notebook.shapes import one_line
from acp_notebook.transcript.entries import Entry, Form
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.describe import CallView
from acp_notebook.views.toolcalls import is_as_it_looks, question_at_its_cell


def _at_its_cell(call: ToolCall, turn: Transcript) -> AtCell | None:
    action = call.action
    if not (action and action.cell):
        return None
    question = call.open_questions[0]
    old = action.old or ""
    new = (action.new or "") if question.narrowed is None else question.narrowed
    is_an_edit = question.editable is not None and not action.adds_a_cell
    diff = Diff(old=old, new=new) if is_an_edit and is_as_it_looks(old + new) else None
    html = question_at_its_cell(call, turn.cwd, turn.agent, has_a_diff=bool(diff))
    return {"id": action.cell, "is_under": action.adds_a_cell, "html": html, "diff": diff}


def open_question(entry: Entry, turn: Transcript) -> OpenQuestion | None:
    """Returns the open question of one of the turn's entries."""
    if isinstance(entry, ToolCall) and entry.open_questions:
        title = one_line(CallView(entry, turn.cwd).title, 80)
        return {"id": entry.open_questions[0].id, "title": title, "cell": _at_its_cell(entry, turn)}
    if isinstance(entry, Form) and not entry.outcome:
        return {"id": entry.id, "title": one_line(entry.message, 80), "cell": None}
    return None
