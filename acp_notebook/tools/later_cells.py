"""Tells the agent and the user which later cells read what the agent's run of a cell has set."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from acp_notebook.errors import Refused
from acp_notebook.messages.cells import Cell, ReadCells
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.shapes import first_items, numbered
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Severity
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.cells.readers import Reader, names_set_by, readers_of
from acp_notebook.workspace.results import Result

_NAMES = 4
_SHOWN_CELLS = 12
_TOLD_CELLS = 100


@dataclass(eq=False)
class _LaterCells(Remark):
    """A warning that stands until the turn has run all of its cells."""

    waiting: dict[str, int] = field(default_factory=dict)
    """By id, the number of each cell that has not run since."""

    def note_runs(self, ids: Iterable[str]) -> None:
        for id in ids:
            self.waiting.pop(id, None)
        if self.waiting:
            self.detail = f"This turn has not run {numbered('cell', self.waiting.values())} since."
        else:
            self.severity, self.detail = Severity.INFO, "The agent has run them since."


def _clause(reader: Reader, id: str = "") -> str:
    facts = ", ".join(filter(None, [id and f"id {id}", "a prompt" if reader.is_prompt else ""]))
    cell = f"cell {reader.cell + 1}" + (f" ({facts})" if facts else "")
    names = ", ".join(first_items(reader.names, _NAMES))
    through = [index + 1 for index in reader.through]
    return f"{cell} reads {names}" + (f" through {numbered('cell', through)}" if through else "")


def _readers(activity: Activity, cells: list[Cell], runs: Sequence[Run]) -> list[Reader]:
    """Leaves out the cells that one of the runs has brought up to date."""
    front_end = activity.front_end

    def code(source: str) -> str:
        return for_ipython(source) if front_end.prompt_kernel else source

    codes = [code(cell["source"]) if cell["cell_type"] == "code" else "" for cell in cells]
    index = {cell["id"]: number for number, cell in enumerate(cells)}
    if front_end.cell_id in index:
        codes[index[front_end.cell_id]] = ""
    found: dict[int, Reader] = {}
    for run in runs:
        if (first := index.get(run.cell_id)) is None:
            continue
        found.pop(first, None)
        before = next((s.before for s in activity.notebook.steps if s.id == run.cell_id), None)
        names = names_set_by(codes[first], codes[first] if before is None else code(before))
        for reader in readers_of(codes, first, names | {each.name for each in run.changed}):
            # Without an edit, a cell that has yet to run has nothing that could be out of date.
            if before is not None or cells[reader.cell]["execution_count"]:
                found.setdefault(reader.cell, reader)
    return [found[cell] for cell in sorted(found)]


async def with_later_cells(activity: Activity, result: Result, runs: Sequence[Run]) -> Result:
    """Takes the runs of one tool call. Adds to its result, and to the turn's output."""
    turn = activity.turn
    runs = [run for run in runs if run.cell_id and run.ok]
    ran = [run.cell_id for run in runs]
    warnings = [entry for entry in turn.entries if isinstance(entry, _LaterCells)]
    for warning in warnings:
        warning.note_runs(ran)
        turn.changed(warning)
    try:
        cells = (await activity.front_end.ask(ReadCells(outputs_of=[])))["cells"] if runs else []
        readers = await asyncio.to_thread(_readers, activity, cells, runs)
    except (Refused, RecursionError) as why:
        return replace(result, text=f"{result.text}\n\nLater cells could not be checked: {why}")
    if not readers:
        return result
    by_id = {cells[reader.cell]["id"]: reader for reader in readers}
    setters = [number for number, cell in enumerate(cells, 1) if cell["id"] in ran]
    verb = "sets" if len(setters) == 1 else "set"
    heading = f"Later cells read what {numbered('cell', setters)} {verb}"
    if by_id.keys() - {id for warning in warnings for id in warning.waiting}:
        clauses = "; ".join(first_items([_clause(each) for each in readers], _SHOWN_CELLS))
        waiting = {id: reader.cell + 1 for id, reader in by_id.items()}
        warning = _LaterCells(Severity.WARNING, f"{heading}: {clauses}.", waiting=waiting)
        warning.note_runs([])
        turn.add_after_message(warning)
    lines = first_items([_clause(reader, id) for id, reader in by_id.items()], _TOLD_CELLS)
    advice = (
        "They have not run since, so their outputs and variables may be out of date. run_cell "
        'takes several "ids", but no prompt. Tell the user of any that you leave.'
    )
    told = "\n".join([f"{heading}:", *(f"- {line}" for line in lines), advice])
    return replace(result, text=f"{result.text}\n\n{told}")
