"""Puts the kernel code of a finished turn into cells under its prompt."""

from __future__ import annotations

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.masking import secrets
from acp_notebook.messages.cells import InsertCell
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.cells.marks import mark_for
from acp_notebook.workspace.cells.running import cell_output
from acp_notebook.workspace.cells.steps import CellStep


def to_keep(turn: Transcript) -> list[Run]:
    """Returns the code that worked, and that no cell holds."""
    return [run for run in turn.runs if run.ok and not run.cell_id]


def _order_of(turn: Transcript, run: Run) -> int:
    """Returns the number that the run has in the turn's record."""
    for call in turn.tool_calls:
        if call.action is run.action and call.ran:  # A replay may have left out earlier runs.
            return call.ran.order
    return next(order for order, each in enumerate(turn.runs, 1) if each is run)


async def keep_as_cells(change_set: ChangeSet) -> int:
    """Returns how many cells it made. Each has the output that its code gave."""
    turn = change_set.turn
    assert turn
    front_end = change_set.front_end
    outputs = {id(call.action): call.outputs for call in turn.tool_calls}
    wanted = to_keep(turn)
    anchors = [front_end.cell_id]
    cell_ids = {}
    steps = []
    try:
        for run in turn.runs:
            if any(run is each for each in wanted):
                source = front_end.as_python(secrets.unmask(run.action.code))
                shown = [cell_output(output, None) for output in outputs.get(id(run.action), [])]
                cell = {"cell_type": "code", "source": source, "outputs": shown}
                mark = mark_for(front_end.cell_id, source)
                run.cell_id = await front_end.ask(InsertCell(cell, anchors, mark))
                cell_ids[_order_of(turn, run)] = run.cell_id
                steps.append(CellStep(front_end, "a kept cell", run.cell_id, None, source))
            if run.cell_id and not run.is_above:
                anchors = [run.cell_id, *anchors]
    finally:
        turn.changed()
        change_set.add_steps(steps)
        if change_set.record:
            await change_set.record.note_kept(cell_ids)
    return len(cell_ids)
