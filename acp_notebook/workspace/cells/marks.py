"""The mark by which a cell remembers the prompt that made it."""

from __future__ import annotations

from typing import cast

from acp_notebook.messages.cells import Cell, Mark
from acp_notebook.records.saved import VERSION
from acp_notebook.shapes import as_dict, clip, short_digest

TOLD_CHARACTERS = 10_000
"""A longer cell is cut when the agent is told of it, and has to be read before it is changed."""
_PREFACE = (
    "This prompt has run before, and made the cells below. Do not add them again. Use run_cell for "
    "one that is still right, and edit_cell or delete_cell for one that is not. To add a further "
    'cell, give insert_cell the id to put it "after".'
)


def mark_for(prompt_id: str, source: str) -> Mark:
    return {"version": VERSION, "prompt": prompt_id, "wrote": short_digest(source)}


def is_made_by(cell: Cell, prompt_id: str) -> bool:
    return bool(prompt_id) and as_dict(cell["mark"]).get("prompt") == prompt_id


def is_as_written(mark: object, source: str) -> bool:
    return as_dict(mark).get("wrote") == short_digest(source)


def is_revised(cell: Cell) -> bool:
    """Says whether the cell is as an agent left it for another prompt than the one that made it."""
    is_revision = as_dict(cell["mark"]).get("revised") == short_digest(cell["source"])
    return is_revision and not is_as_written(cell["mark"], cell["source"])


def is_edited_by_the_user(cell: Cell) -> bool:
    return not (is_as_written(cell["mark"], cell["source"]) or is_revised(cell))


def after_an_edit(cell: Cell, prompt_id: str, source: str) -> Mark | None:
    """Returns the mark for a cell that the agent edits, or None to leave it as it is."""
    if is_made_by(cell, prompt_id):
        return mark_for(prompt_id, source)
    if is_edited_by_the_user(cell):
        return None
    return cast(Mark, as_dict(cell["mark"]) | {"revised": short_digest(source)})


def told(cells: list[Cell]) -> str:
    """Returns what the agent is told of the cells that an earlier run of its prompt made."""
    parts = [_PREFACE]
    for cell in cells:
        edited = ""
        if is_edited_by_the_user(cell):
            edited = ", edited by the user since: keep their changes"
        elif is_revised(cell):
            edited = ", edited by an agent since, for another prompt: keep those changes"
        source = clip(cell["source"], TOLD_CHARACTERS)
        parts.append(f"--- Cell ({cell['cell_type']}, id {cell['id']}{edited})\n{source}")
    return "\n\n".join(parts)
