"""Puts one file back as it was, provided that nobody has changed it since."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from acp_notebook.errors import RpcError
from acp_notebook.permissions.gate import Refused
from acp_notebook.workspace.checkpoints.store import NotSaved, Store, Version
from acp_notebook.workspace.files import textfiles


def missing_folders(path: Path) -> list[Path]:
    """Returns the folders that writing `path` would create, deepest first."""
    return [parent for parent in path.parents if not parent.exists()]


@dataclass
class FileEdit:
    """How a file was before a turn's edits, and how they left it."""

    path: Path
    before: Version
    after: Version
    new_folders: list[Path] = field(default_factory=list)
    """The folders that were made to hold it, deepest first."""
    was_moved_here: bool = False
    source: FileEdit | None = None
    """The file that was moved here, which must be back before this one goes."""
    doubt: str = ""
    """Why it takes --force to put it back."""


@dataclass
class FileStep:
    """The step of an undo, a rewind or a redo that puts one file back."""

    edit: FileEdit
    name: str
    store: Store
    on_change: Callable[[Path], None]

    @property
    def removes(self) -> bool:
        return not self.edit.before.exists

    @property
    def size(self) -> int:
        """The bytes that it keeps in the store."""
        return sum(each.blob.size for each in (self.edit.before, self.edit.after) if each.blob)

    def _version_of(self, path: Path) -> Version | None:
        """Returns the file as it is now, or None if that cannot be saved or is behind a link."""
        try:
            return self.store.save(path) if os.path.realpath(path) == str(path) else None
        except NotSaved:
            return None

    async def take_back(self, *, force: bool) -> FileStep | None:
        edit = self.edit
        now = self._version_of(edit.path)
        if now == edit.before:
            return None
        if now is None or (now != edit.after and not force):
            raise Refused("it has changed since")
        if edit.doubt and not force:
            raise Refused(edit.doubt)
        if edit.source and self._version_of(edit.source.path) != edit.source.before:
            raise Refused("it was moved here, and could not be put back where it came from")
        made = missing_folders(edit.path)
        try:
            with textfiles.explained(edit.path):
                self._restore()
        except RpcError as error:
            raise Refused(str(error)) from None
        self.on_change(edit.path)
        return replace(self, edit=FileEdit(edit.path, now, edit.before, made))

    def _restore(self) -> None:
        edit = self.edit
        if edit.before.blob:
            textfiles.write_bytes(edit.path, self.store.get(edit.before.blob), edit.before.mode)
            return
        edit.path.unlink()
        with contextlib.suppress(OSError):  # A folder that holds anything else stays.
            for folder in edit.new_folders:
                folder.rmdir()
