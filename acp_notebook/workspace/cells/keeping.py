"""Puts a turn's kernel code into cells: all of it on request, and at its end what needs one.

Code gets its cell when the turn ends, and not at once, since the agent may yet mend a cell and run
it again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.errors import Refused
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.messages.cells import InsertCell
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.notebooks.placing import Fate, Layout, Placed, place, reorderings
from acp_notebook.notebooks.statements import what_ran
from acp_notebook.records.capturing import recorded_entries
from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.shapes import counted
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import Failure
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.cells.layout import layout_of
from acp_notebook.workspace.cells.marks import mark_for
from acp_notebook.workspace.cells.running import cell_output
from acp_notebook.workspace.cells.steps import CellStep


def to_keep(turn: Transcript) -> list[Run]:
    """Returns the code that worked, and that no cell holds."""
    # A replay runs only the first statements of some code that failed, and those then work.
    failed = {id(call.action) for call in turn.tool_calls if call.ran and not call.ran.ok}
    return [run for run in turn.runs if run.ok and not run.cell_id and id(run.action) not in failed]


def _source_for(placed: Placed) -> str:
    try:
        return secrets.unmask(what_ran(placed.run))
    except Unresolved as why:
        raise Refused(f"The code {placed.name} cannot be put in a cell: {why}.") from None


class _Keeper:
    """Adds cells for one turn's code. Each has the output that its code gave."""

    def __init__(self, turn: Transcript, front_end: FrontEnd, steps: list[CellStep]) -> None:
        """The step that takes a cell back is added to `steps`."""
        self._turn = turn
        self._front_end = front_end
        self._steps = steps
        self._calls = {id(call.action): call for call in turn.tool_calls}
        self.runs: dict[int, Run] = {}
        """By the number that each has in the record. A replay may have left out some."""
        for order, run in enumerate(turn.runs, 1):
            call = self._calls.get(id(run.action))
            self.runs[call.ran.order if call and call.ran else order] = run
        self.cell_ids: dict[int, str] = {}
        """The cells that it has made, by the same numbers."""

    def place(self, layout: Layout | None) -> list[Placed]:
        record = TurnRecord(query=Query("", ""), entries=recorded_entries(self._turn))
        return place(record.runs, layout)

    def note_replaced_cells(self, layout: Layout | None) -> None:
        """Tells the cells that the agent has changed or deleted from those that the user has."""
        changed = {step.id for step in self._steps}
        for each in self.place(layout):
            if each.fate in (Fate.EDITED, Fate.GONE) and each.run.outcome.cell_id in changed:
                self.runs[each.run.outcome.order].note_replaced()

    async def keep(self, layout: Layout | None, is_wanted: Callable[[Placed], bool]) -> None:
        if layout is None:
            raise Refused("The prompt's cell is not in a notebook that is open.")
        last_under: dict[str, str] = {}
        for each in self.place(layout):
            run = self.runs.get(each.run.outcome.order)
            if run and not run.cell_id and is_wanted(each) and what_ran(each.run):
                anchor = layout.ids[layout.prompt if each.cell is None else each.cell]
                last_under[anchor] = await self._add(each, run, last_under.get(anchor, anchor))

    async def _add(self, placed: Placed, run: Run, after: str) -> str:
        front_end = self._front_end
        source = front_end.as_python(_source_for(placed))
        outputs = self._calls[id(run.action)].outputs
        shown = [cell_output(each, None) for each in outputs if not isinstance(each, Failure)]
        cell = {"cell_type": "code", "source": source, "outputs": shown}
        mark = mark_for(front_end.cell_id, source)
        run.put_in(await front_end.ask(InsertCell(cell, [after], mark)))
        self.cell_ids[placed.run.outcome.order] = run.cell_id
        name = f"the new cell {placed.name}"
        self._steps.append(CellStep(front_end, name, run.cell_id, None, source))
        return run.cell_id


async def keep_as_cells(change_set: ChangeSet) -> int:
    """Returns how many cells it made. Code that failed gets one if it may have left an effect."""
    turn = change_set.turn
    assert turn
    steps: list[CellStep] = []
    keeper = _Keeper(turn, change_set.front_end, steps)
    try:
        await keeper.keep(
            await layout_of(change_set.front_end),
            lambda each: each.fate is not Fate.CELL and (each.run.outcome.ok or each.has_effects),
        )
    finally:
        turn.changed()
        change_set.add_steps(steps)
        for record in change_set.records:
            await record.note_kept(keeper.cell_ids)
    return len(steps)


def _is_stray(placed: Placed) -> bool:
    return placed.fate is Fate.STRAY and not placed.run.outcome.was_stopped


async def add_code_to_come(
    notebook: Any, turn: Transcript, front_end: FrontEnd, steps: list[CellStep]
) -> None:
    """Adds to a copy of the notebook the code that will get a cell when the running turn ends.

    It goes at the end of the cell that it followed, so that the cells keep their numbers.
    """
    keeper = _Keeper(turn, front_end, steps)
    layout = await layout_of(front_end)
    if layout is None or list(layout.ids) != [cell.get("id") for cell in notebook.cells]:
        return
    keeper.note_replaced_cells(layout)
    for each in filter(_is_stray, keeper.place(layout)):
        notebook.cells[each.cell].source += f"\n{_source_for(each)}"


async def keep_the_order(
    turn: Transcript, front_end: FrontEnd, steps: list[CellStep], *, may_add_cells: bool
) -> list[str]:
    """Gives a cell to the code that a replay would run too early. Returns notes for the agent.

    It waits for the end of the turn, since the agent may yet mend a cell and run it again.
    `steps` has the changes that the agent made to cells, and gets the new ones.
    """
    if turn.replayed or not any(run.cell_id for run in turn.runs):
        return []
    keeper = _Keeper(turn, front_end, steps)
    layout = await layout_of(front_end)
    keeper.note_replaced_cells(layout)
    why_not = "Your policy denies changes to cells."
    try:
        if may_add_cells and any(map(_is_stray, keeper.place(layout))):
            await keeper.keep(layout, _is_stray)
            layout = await layout_of(front_end)
    except Refused as error:
        why_not = str(error)
    if keeper.cell_ids:
        added = counted(len(keeper.cell_ids), "cell")
        title = f"Added {added} for code that ran after a cell, so that Run All keeps its order."
        turn.add(Remark(Severity.INFO, title))
    placed = keeper.place(layout)
    for each in filter(_is_stray, placed):
        title = f"Run All cannot run {each.name} in its order, since no cell holds it."
        turn.add(Remark(Severity.WARNING, title, f'{why_not} "Keep as cells" puts it in one.'))
    for sentence in reorderings(placed):
        turn.add(Remark(Severity.WARNING, sentence))
    return [
        f"Your code {each.name} ran after a cell, so it is now in the cell with the id {id}."
        for each in placed
        if (id := keeper.cell_ids.get(each.run.outcome.order))
    ]
