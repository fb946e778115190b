"""The turns that a notebook holds now, whether or not their cells have run in this kernel."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime

from acp_notebook.notebooks.this_notebook import SavedCell, ThisNotebook
from acp_notebook.records import saved
from acp_notebook.records.index import RecordIndex
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import TurnRecord, digest
from acp_notebook.shapes import short_digest


def cell_digest(id: str) -> str:
    """Returns what a record holds of a cell's id, which in VS Code has a path in it."""
    return short_digest(id, 12) if id else ""


def _saved_record(cell: SavedCell, position: int, paths: PortablePaths) -> TurnRecord | None:
    """Returns the answer that is saved under a prompt, unless the text has been edited since."""
    record = cell.turn and saved.as_recorded(cell.turn, paths)
    if not record or record.query.prompt != paths.stored(cell.prompt):
        return None
    id = record.id or digest(cell.id or position, record.query.prompt)[:12]
    return replace(record, id=id, cell=cell_digest(cell.id))


def saved_answers_to(prompt: str, notebook: ThisNotebook, paths: PortablePaths) -> list[TurnRecord]:
    """Returns the answers that the notebook's file has for a prompt's text, in their order."""
    cells = (each for each in enumerate(notebook.cells) if each[1].answers)
    same = ((n, cell) for n, cell in cells if paths.stored(cell.prompt) == prompt)
    return [record for n, cell in same if (record := _saved_record(cell, n, paths))]


def turns_by_cell(
    index: RecordIndex, notebook: ThisNotebook, paths: PortablePaths
) -> dict[str, TurnRecord | None]:
    """Returns each cell's current turn, in the notebook's order. Unsaved cells come last."""
    cells = notebook.cells
    saved_at = datetime.fromtimestamp(notebook.saved_at, UTC).isoformat(timespec="seconds")
    recorded: dict[str, list[TurnRecord]] = {}
    for record in sorted(index.by_id.values(), key=lambda each: each.date):
        recorded.setdefault(record.cell, []).append(record)
    turns: dict[str, TurnRecord | None] = {}
    for position, cell in enumerate(cells):
        prompt = paths.stored(cell.prompt)
        own = [
            each for each in recorded.get(cell_digest(cell.id), []) if each.query.prompt == prompt
        ]
        key = cell_digest(cell.id) or str(position)
        turns[key] = own[-1] if own else _saved_record(cell, position, paths)
    for key, (*_, latest) in recorded.items():
        if latest.date >= saved_at:
            turns[key] = latest
    deleted = set(map(cell_digest, notebook.deleted))
    return {
        key: None if key in deleted or (record and record.was_rewound) else record
        for key, record in turns.items()
    }
