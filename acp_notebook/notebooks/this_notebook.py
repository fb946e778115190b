"""The notebook that this kernel belongs to: what its file holds, and its private store."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from acp_notebook import limits, open_files
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.notebooks.reading import MARK, PROMPT_CELL, saved_turns
from acp_notebook.records.notebook_store import NotebookStore
from acp_notebook.records.record import TurnRecord, digest
from acp_notebook.shapes import Json, as_dict, as_dicts, as_joined, as_text, dig

_UNSAVED_MARKS = 5
"""A few cells identify a notebook, and each further one would cost a write."""
_POSITIONAL_ID = "vscode-notebook-cell:"
"""How VS Code's ids begin. They follow a cell's position, and are not those in the file."""


@dataclass(frozen=True)
class SavedCell:
    id: str
    """Empty in a file from before nbformat 4.5."""
    source: str
    prompt: str
    """Its text, if it is a prompt."""
    has_output: bool
    answers: list[Json]
    """The outputs of a prompt."""

    @property
    def key(self) -> str:
        return digest(self.id, self.source)

    @cached_property
    def turn(self) -> TurnRecord | None:
        whole = [
            each | {"data": {mime: as_joined(x) for mime, x in as_dict(each.get("data")).items()}}
            for each in self.answers
        ]
        return next(iter(saved_turns({"outputs": whole}, self.source)), None)


def _saved_cell(cell: Json, *, takes_prompts: bool) -> SavedCell:
    source = as_joined(cell.get("source"))
    source = for_ipython(source) if takes_prompts else source
    outputs = as_dicts(cell.get("outputs"))
    match = PROMPT_CELL.fullmatch(source)
    prompt = match[2].replace("\r\n", "\n").strip() if match else ""
    return SavedCell(as_text(cell.get("id")), source, prompt, bool(outputs), outputs * bool(match))


def _essence(output: Json) -> Json:
    """What an output displays is needed only if it has none of our metadata."""
    return {"metadata": output["metadata"]} if dig(output, "metadata", MARK) else output


def _read(path: Path) -> list[SavedCell]:
    """Reads plain JSON, since importing nbformat would slow each connect down."""
    try:
        is_too_large = path.stat().st_size > limits.NOTEBOOK_BYTES
        notebook = None if is_too_large else json.loads(open_files.read_bytes(path))
    except (OSError, ValueError):
        return []
    takes_prompts = dig(notebook, "metadata", "kernelspec", "language") == "acp"
    cells = as_dicts(dig(notebook, "cells"))
    return [_saved_cell(cell, takes_prompts=takes_prompts) for cell in cells]


def _marks(path: Path, cells: list[SavedCell]) -> set[str]:
    """Returns the ids of the cells. Where they have none, the path has to stand for them."""
    return {cell.id or str(path) for cell in cells} or {str(path)}


def _marks_at(path: Path) -> set[str]:
    return _marks(path, _read(path)) if path.is_file() else set()


class ThisNotebook:
    """Any thread may use it. In a script it has no file and no cells."""

    def __init__(self, path: Callable[[], Path | None] = lambda: None) -> None:
        self.path = path
        self.deleted: set[str] = set()
        """The ids of the cells that the front end has reported as deleted."""
        self._seen: set[str] = set()
        """The ids of the first cells that have used an agent in this kernel."""
        self.saved_at = 0.0
        """When the file was written that `cells` last read."""
        self._cells: list[SavedCell] = []
        self._reading = threading.Lock()

    def note_run(self, cell_id: str, deleted: Iterable[str]) -> None:
        self.deleted = {*self.deleted, *deleted} - {cell_id}

    def note_use(self, cell_id: str) -> None:
        """Notes a cell that identifies the notebook, although it may not have been saved yet."""
        if len(self._seen) < _UNSAVED_MARKS:
            self._seen.add(cell_id)

    @property
    def is_known(self) -> bool:
        """Whether anything identifies a notebook, so that it can have a store."""
        return bool(self._seen or self.path())

    @property
    def cells(self) -> list[SavedCell]:
        """The cells in the file. One whose output has been cleared since keeps what it had.

        Run All clears the outputs at once, and the notebook may be saved before it has ended.
        """
        path = self.path()
        with self._reading:
            try:
                saved_at = path.stat().st_mtime if path else 0
            except OSError:
                saved_at = 0
            if path and saved_at not in (0, self.saved_at):
                self.saved_at = saved_at
                before = {cell.key: cell for cell in self._cells}
                self._cells = [
                    cell if cell.has_output else before.get(cell.key, cell) for cell in _read(path)
                ]
            return self._cells

    def keeps(self, cell_id: str) -> bool:
        """Says whether this id will stand for the same cell after an edit or a reload."""
        is_positional = not cell_id or cell_id.startswith(_POSITIONAL_ID)
        return not is_positional and all(cell.id for cell in self.cells)

    def _own_marks(self) -> set[str]:
        path = self.path()
        return self._seen | (_marks(path, self.cells) if path else set())

    @cached_property
    def store(self) -> NotebookStore:
        return NotebookStore.find(self.path(), self._own_marks(), _marks_at)

    def store_for_writing(self) -> NotebookStore:
        """Returns the store, once it has the notebook's present name and cells. Raises OSError."""
        self.store.note_place(self.path(), self._own_marks())
        return self.store

    def keep_outputs(self) -> None:
        """Stores the saved answers, which a Run All that fails early clears. Raises OSError."""
        store = self.store_for_writing()
        kept = store.outputs
        with self._reading:
            self._cells = cells = [
                replace(cell, has_output=True, answers=as_dicts(kept[cell.key]))
                if cell.key in kept and not cell.has_output
                else cell
                for cell in self._cells
            ]
        store.keep_outputs({c.key: list(map(_essence, c.answers)) for c in cells if c.has_output})
