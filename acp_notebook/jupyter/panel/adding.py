"""Turns a finished aside into a prompt cell that keeps its answer."""

from __future__ import annotations

import contextlib

from acp_notebook.errors import Refused
from acp_notebook.jupyter.lab.redrawing import Drawing, display_data
from acp_notebook.jupyter.panel.aside import Aside
from acp_notebook.loose_code.notes import codes_in
from acp_notebook.messages.cells import Cell, DeleteCell, EditCell, InsertCell, ReadCells
from acp_notebook.notebooks.cell_kinds import PROMPT_LINE
from acp_notebook.notebooks.reading import MARK
from acp_notebook.notebooks.statements import code_that_ran
from acp_notebook.records.capturing import outcome_of
from acp_notebook.records.saved import VERSION, to_save
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.states import Kind
from acp_notebook.views.text import bundle
from acp_notebook.workspace.cells.keeping import keep_the_order
from acp_notebook.workspace.cells.marks import mark_for
from acp_notebook.workspace.cells.steps import CellStep


def note_kept_code(aside: Aside, cells: dict[str, str]) -> None:
    """Notes the cells that have replaced a note, so that a replay leaves their code to them."""
    for id, source in cells.items():
        for run in (each for each in aside.runs if each.began and not each.cell_id):
            code = code_that_ran(run.action.code, outcome_of(run, 1)).strip()
            if code and source.strip().endswith(code):
                run.put_in(id)
                break


def _output(aside: Aside, drawing: Drawing) -> tuple[Json, Json]:
    return dict(bundle(aside, takes_fresh=True)), drawing.next_metadata(to_save(aside))


async def add_to_the_notebook(aside: Aside, drawing: Drawing) -> str:
    """Returns the id of the new cell. It goes where the aside's code ran, or else at the end."""
    front_end = aside.front_end
    cells = (await front_end.ask(ReadCells(outputs_of=[])))["cells"]
    steps = aside.entry.steps if aside.entry else []
    made = {each.id: each.after for each in steps if isinstance(each, CellStep) and each.removes}
    own = [cell for cell in cells if cell["id"] in made or cell["id"] in aside.note_ids]
    above = cells[: cells.index(own[0])] if own else [c for c in cells if c["source"].strip()]
    notes = [cell for cell in own if cell["id"] in aside.note_ids]
    new = [cell for cell in own if cell not in notes]
    prompt = {
        "cell_type": "code",
        "source": PROMPT_LINE + aside.prompt,
        "metadata": {"trusted": True, MARK: {"version": VERSION, "has_cells": bool(new)}},
        "outputs": [display_data(*_output(aside, drawing))],
    }
    id = await front_end.ask(InsertCell(prompt, [*(c["id"] for c in reversed(above)), ""]))
    front_end.note_prompt(id, drawing.id)
    aside.loose_code.clear()  # The prompt's cell runs it in Run All.

    def redraw(entry: Entry | None) -> None:
        drawing.redraw(*_output(aside, drawing))

    aside.listeners.append(redraw)
    try:
        await _take_over(aside, id, notes, [(cell, made[cell["id"]] or "") for cell in new])
        if aside.unrecorded:
            await aside.unrecorded.record_for(id, aside.entry)
    finally:
        aside.changed()
    return id


async def _take_over(
    aside: Aside, prompt: str, notes: list[Cell], made: list[tuple[Cell, str]]
) -> None:
    """Has the prompt's cell stand for the aside's notes, and own the cells that it made."""
    front_end = aside.front_end
    aside.note_ids.clear()
    for note in (each for each in notes if codes_in(each["source"])):
        with contextlib.suppress(Refused):  # It has just been edited, or it is locked.
            await front_end.ask(DeleteCell(note["id"], note["source"]))
    for cell, as_written in made:
        with contextlib.suppress(Refused):
            mark = mark_for(prompt, as_written)
            await front_end.ask(EditCell(cell["id"], cell["source"], cell["source"], mark))
    steps: list[CellStep] = []
    may_add_cells = not aside.session.actor.consent.policy.denies(Kind.CELLS)
    await keep_the_order(aside, front_end, steps, may_add_cells=may_add_cells)
    if aside.entry and steps:
        aside.entry.add_steps(steps)
