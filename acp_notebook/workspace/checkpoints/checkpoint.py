"""The files of the roots at one moment, and how two such moments differ."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.workspace.checkpoints.store import ABSENT, NotSaved, Version
from acp_notebook.workspace.ignoring import IgnoreRules

IGNORED = "it is ignored, so it was not saved before the turn"

Signature = tuple[int, int, int, int, int]
"""A file's change time, modification time, size, inode and mode."""


def signature_of(status: os.stat_result) -> Signature:
    """Returns what tells, without reading a file, whether it may have changed."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode


def clearly_before(file_time: int, moment: int) -> bool:
    """Says whether a file's time is before a moment, though files have a coarse clock."""
    in_whole_seconds = file_time % 10**9 == 0
    margin_ns = 2 * 10**9 if in_whole_seconds else 20 * 10**6
    return file_time < moment - margin_ns


@dataclass(slots=True)
class File:
    """A file in a checkpoint, with its saved copy or the reason why it has none."""

    signature: Signature
    saved: Version | None = None
    why_not_saved: str = ""
    is_ignored: bool = False
    is_settled: bool = True
    """False if it was so new that a further change might leave its signature the same."""

    @property
    def size(self) -> int:
        return self.signature[2]


@dataclass
class Folder:
    """A folder in a checkpoint. If it has not changed, the next checkpoint has the same object."""

    rules: IgnoreRules
    is_watched: bool
    files: dict[str, File] = field(default_factory=dict)
    subfolders: dict[str, bool] = field(default_factory=dict)
    """By name, whether each is to be looked into."""


@dataclass(frozen=True)
class Difference:
    """One file in two checkpoints. None stands for a file that is not there."""

    path: Path
    before: File | None
    after: File | None


@dataclass(frozen=True)
class Checkpoint:
    """The files of the roots at one moment. It covers only the folders that it could list."""

    folders: dict[str, Folder] = field(default_factory=dict)

    def _lacks(self, path: Path) -> bool:
        """Says whether nothing had that path. Raises NotSaved if that is not known."""
        if str(path) in self.folders:
            return False
        child = path
        for parent in path.parents:
            if folder := self.folders.get(str(parent)):
                if child.name not in folder.subfolders:
                    return child.name not in folder.files or child != path
                if folder.subfolders[child.name]:
                    raise NotSaved("its folder could not be listed within the checkpoint's limits")
                raise NotSaved(IGNORED)
            child = parent
        raise NotSaved("it lies outside the roots, so it was not saved before the turn")

    def lacks(self, path: Path) -> bool:
        """Says whether it is known that nothing had that path."""
        try:
            return self._lacks(path)
        except NotSaved:
            return False

    def has_folder(self, path: Path) -> bool:
        return str(path) in self.folders

    def version_of(self, path: Path) -> Version:
        """Returns a file as it was. Raises NotSaved if the checkpoint does not cover it."""
        if self._lacks(path):
            return ABSENT
        if self.has_folder(path):
            raise NotSaved("it is a folder")
        file = self.folders[str(path.parent)].files[path.name]
        if file.saved is None:
            raise NotSaved(file.why_not_saved)
        return file.saved

    def differences(self, later: Checkpoint) -> Iterator[Difference]:
        """Yields the files that are known to have been made, changed or deleted since."""
        for name in sorted(self.folders.keys() | later.folders.keys()):
            old = self.folders.get(name)
            new = later.folders.get(name)
            if old is new:
                continue
            is_known_before = old is not None or self.lacks(Path(name))
            is_known_after = new is not None or later.lacks(Path(name))
            if not (is_known_before and is_known_after):
                continue
            old_files = old.files if old else {}
            new_files = new.files if new else {}
            for file_name in sorted(old_files.keys() | new_files.keys()):
                before = old_files.get(file_name)
                after = new_files.get(file_name)
                if not _same(before, after):
                    yield Difference(Path(name, file_name), before, after)


def _same(before: File | None, after: File | None) -> bool:
    if before is None or after is None:
        return False
    if before.saved and after.saved:
        return before.saved == after.saved
    return before.signature == after.signature
