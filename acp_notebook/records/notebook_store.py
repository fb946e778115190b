"""The private folder that Jupyter's data folder has for each notebook. See docs/reference.md.

A path does not identify a notebook, since it changes with a rename, and "Untitled.ipynb" is used
again and again. The ids of the cells do, except that a copy has the same ones. So a folder belongs
to the notebook that has its cells, and it moves to another path only once they have left the old.
"""

from __future__ import annotations

import json
import shutil
import uuid
from collections.abc import Callable, Iterable, Set
from pathlib import Path

from acp_notebook import limits
from acp_notebook.errors import JournalError
from acp_notebook.shapes import Json, as_dict, as_list, as_text
from acp_notebook.textfiles import write_bytes

VERSION = 1
_FACTS = "notebook.json"
_OUTPUTS = "outputs.json"


def data_folder() -> Path:
    """Returns our part of Jupyter's data folder."""
    from jupyter_core.paths import jupyter_data_dir

    return Path(jupyter_data_dir(), "acp-notebook")


def _folders() -> list[Path]:
    return sorted(each.parent for each in data_folder().glob(f"notebooks/*/{_FACTS}"))


def _read(file: Path) -> Json:
    try:
        return as_dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return {}


def _facts_in(folder: Path) -> Json:
    return _read(folder / _FACTS)


def _checked(folder: Path) -> Path:
    if _facts_in(folder).get("version") != VERSION:
        raise JournalError(
            f"A later release has recorded this notebook in {folder}. "
            "Upgrade acp-notebook, or connect with --no-journal."
        )
    return folder


def _texts(value: object) -> list[str]:
    return [as_text(each) for each in as_list(value)]


def _drop_the_oldest(sparing: Path) -> None:
    """Keeps all the folders together within their limits. A notebook's saved outputs remain."""
    files = {folder: list(folder.iterdir()) for folder in _folders()}
    size = 0
    last_used = {each: max(file.stat().st_mtime for file in files[each]) for each in files}
    for count, folder in enumerate(sorted(files, key=last_used.__getitem__, reverse=True), 1):
        size += sum(file.stat().st_size for file in files[folder])
        if folder != sparing and (count > limits.STORED_NOTEBOOKS or size > limits.STORE_BYTES):
            shutil.rmtree(folder)


class NotebookStore:
    """One notebook's folder. Nothing is created until there is something to keep."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal_path = folder / "journal.jsonl"

    @classmethod
    def find(
        cls, path: Path | None, marks: Set[str], marks_in: Callable[[Path], Set[str]]
    ) -> NotebookStore:
        """Returns the store of the notebook at `path`, or else a new one.

        `marks` identify its cells, and `marks_in` returns those of the notebook at another path.
        """
        moved = []
        for folder in _folders():
            facts = _facts_in(folder)
            if not (shared := marks & set(_texts(facts.get("cells")))):
                continue
            was_at = as_text(facts.get("path"))
            if was_at == str(path or ""):
                return cls(_checked(folder))
            if not (was_at and shared & marks_in(Path(was_at))):
                moved.append((len(shared), folder))
        if moved:
            return cls(_checked(max(moved)[1]))
        return cls(data_folder() / "notebooks" / uuid.uuid4().hex)

    def _update(self, changed: Json) -> None:
        facts = _facts_in(self.folder)
        if (now := {"version": VERSION} | facts | changed) == facts:
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        write_bytes(self.folder / _FACTS, json.dumps(now, indent=1).encode())
        if not facts:
            _drop_the_oldest(sparing=self.folder)

    def note_place(self, path: Path | None, marks: Iterable[str]) -> None:
        """Call before anything else is written. Raises OSError, as all that write do."""
        self._update({"path": str(path or ""), "cells": sorted(marks)})

    @property
    def outputs(self) -> Json:
        """What the notebook's file last had, by a digest of each cell's id and source."""
        return _read(self.folder / _OUTPUTS)

    def keep_outputs(self, outputs: Json) -> None:
        if outputs != self.outputs:
            write_bytes(self.folder / _OUTPUTS, json.dumps(outputs).encode())

    @property
    def approved(self) -> set[str]:
        """A digest of each piece of code from a saved output that the user has allowed to run."""
        return set(_texts(_facts_in(self.folder).get("approved")))

    def approve(self, digests: Iterable[str]) -> None:
        self._update({"approved": sorted({*self.approved, *digests})})

    def taken_back_by(self, command: str) -> list[str] | None:
        """Returns the turns that a command in a cell first took back, or None if it never ran."""
        known = as_dict(_facts_in(self.folder).get("taken_back"))
        return _texts(known[command]) if command in known else None

    def note_taken_back(self, command: str, turns: list[str]) -> None:
        known = as_dict(_facts_in(self.folder).get("taken_back"))
        self._update({"taken_back": known | {command: turns}})
