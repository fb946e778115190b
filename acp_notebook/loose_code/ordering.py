"""Minds the order of loose code, and of the cells that have since run on what it changed."""

from __future__ import annotations

from collections.abc import Container
from itertools import takewhile

from acp_notebook.loose_code.notes import codes_in
from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.messages.cells import Cell, DeleteCell, InsertCell, ReadCells
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.shapes import first_items, numbered
from acp_notebook.workspace.cells.readers import names_read_by, names_set_by
from acp_notebook.workspace.kernel import Kernel


async def put_notes_before(id: str, note_ids: Container[str], front_end: FrontEnd) -> str:
    """Moves the notes under that cell above it, if it needs them. Raises Refused.

    Returns a warning if it needs them, and a move would change what any other cell gives.
    """
    cells = (await front_end.ask(ReadCells(outputs_of=[])))["cells"]
    ids = [cell["id"] for cell in cells]
    start = ids.index(id) if id in ids else len(ids)
    notes = [cell for cell in cells[start:] if cell["id"] in note_ids]
    if not notes:
        return ""

    def names(of: list[Cell]) -> tuple[set[str], set[str]]:
        """Returns those that the cells read, and those that they set."""
        codes = [code for c in of if c in notes for code in codes_in(c["source"])]
        codes += [c["source"] for c in of if c["cell_type"] == "code"]
        codes = list(map(for_ipython, codes)) if front_end.prompt_kernel else codes
        read = (name for code in codes for name in names_read_by(code))
        return set(read), {name for code in codes for name in names_set_by(code, code)}

    notes_read, notes_set = names(notes)
    cell_reads, cell_sets = names([cells[start]])
    if not (needed := cell_reads & notes_set):
        return ""
    passed = [cell for cell in cells[start + 1 : cells.index(notes[-1])] if cell not in notes]
    others_read, others_set = names(passed)
    if (cell_sets | others_set) & (notes_read | notes_set) or others_read & notes_set:
        return (
            f"Cell {start + 1} ran after code in no cell had changed "
            f"{', '.join(first_items(sorted(needed), 4))}, but that code belongs further down. "
            "So Run All can give another result there, even once the code is kept as cells."
        )
    above = ids[start - 1] if start else ""
    for note in notes:
        deleted = await front_end.ask(DeleteCell(note["id"], note["source"]))
        above = await front_end.ask(InsertCell(deleted["cell"], [above, *deleted["after"]]))
    return ""


async def warning_about_order(
    turn: TurnWithNoCell, cells_run: int, id: str, kernel: Kernel, front_end: FrontEnd
) -> str:
    """Names the cells above the one with that id which have read the turn's changes since.

    That cell now holds code which ran after `cells_run` cells. Raises Refused.
    """
    cells = (await front_end.ask(ReadCells(outputs_of=[])))["cells"]
    since = {code.strip() for code in kernel.cells_run()[cells_run:]}
    changed = {row.name for row in turn.changes.variables}
    read: dict[int, set[str]] = {}
    for number, cell in enumerate(takewhile(lambda each: each["id"] != id, cells), 1):
        code = for_ipython(cell["source"]) if front_end.prompt_kernel else cell["source"]
        has_run = cell["cell_type"] == "code" and kernel.as_python(code).strip() in since
        if has_run and (names := names_read_by(code) & changed):
            read[number] = names
    if not read:
        return ""
    listed = ", ".join(first_items(sorted(set().union(*read.values())), 3))
    return (
        f"Run All will differ in {numbered('cell', read)}, which you ran after this code had "
        f"changed {listed}. To keep those results, move this code above."
    )
