"""What a replay does about the code that belongs in the notebook's cells."""

from __future__ import annotations

from acp_notebook.errors import JournalError
from acp_notebook.notebooks.placing import Fate, Layout, Placed, changes, reorderings
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import Holder
from acp_notebook.transcript.turn import Transcript

_WHY_NOT_HERE = {
    Fate.REPLACED: "the agent later ran its cell again, changed it or deleted it",
    Fate.LOOKED: "it only looked at what the turn's cells make",
    Fate.EDITED: "its cell has been edited, and runs as it is now",
    Fate.GONE: "its cell has been deleted",
    Fate.STRAY: "it belongs after one of the turn's cells, and no cell holds it",
}


def _holder(placed: Placed, layout: Layout | None) -> Holder:
    if layout and placed.cell is not None:
        return Holder(layout.ids[placed.cell], placed.cell < layout.prompt)
    return Holder(placed.run.outcome.cell_id, placed.run.outcome.is_above)


def show_the_rest(turn: Transcript, placed: list[Placed], layout: Layout | None) -> None:
    """Says why the prompt does not run some code, and what will not be as it was in the turn."""
    for each in placed:
        call = each.run.call
        if each.fate is Fate.CELL:
            call.leave_to_cell(_holder(each, layout))
            own = layout.index.get(each.run.outcome.cell_id) if layout else None
            if each.cell is not None and each.cell != own:
                call.write(f"Cell {each.cell + 1} has this code now, and runs it.")
        elif each.fate is not Fate.PROMPT:
            call.skip(_WHY_NOT_HERE[each.fate])
        turn.changed(call)
    for clause in changes(placed):
        turn.mark_out_of_date(clause)
    for sentence in reorderings(placed):
        turn.add(Remark(Severity.WARNING, sentence))


def require_cells(placed: list[Placed], layout: Layout | None) -> None:
    """Raises if code can run neither now nor in a cell, since later values would be wrong."""
    if stray := next((each for each in placed if each.fate is Fate.STRAY), None):
        advice = "Ask the agent again in JupyterLab, with --fresh, which puts it in a cell."
        if layout and stray.cell is not None:
            advice = (
                f"Put it in a new cell right under cell {stray.cell + 1}, or add --fresh to ask "
                "the agent again."
            )
        raise JournalError(
            f"The agent ran {stray.name} after one of this turn's cells, and no cell holds it, so "
            f"it cannot run in its order. No code was run. {advice}"
        )
