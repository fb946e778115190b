"""Keeps account of one turn's edits: for each file, the bytes before and the bytes after."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from acp_notebook import limits
from acp_notebook.workspace.checkpoints.checkpoint import (
    Checkpoint,
    Difference,
    clearly_before,
)
from acp_notebook.workspace.checkpoints.store import ABSENT, Store, Version
from acp_notebook.workspace.files import textfiles
from acp_notebook.workspace.files.merging import merge
from acp_notebook.workspace.undo.restoring import FileEdit

_NOT_AN_EDIT = "it changed during the turn, but not by an edit that the agent reported"
_PARTLY = "the agent's earlier edit stays, since the same lines were changed after it"


class Edits:
    """The files that one turn has edited, and those whose changes cannot be undone."""

    def __init__(self, store: Store, checkpoint: Checkpoint) -> None:
        """`checkpoint` holds the files as they were just before the turn."""
        self.store = store
        self.checkpoint = checkpoint
        self.started = time.time_ns()
        self.not_covered: dict[Path, str] = {}
        """The changes that cannot be undone, each with the reason."""
        self._partly_covered: set[Path] = set()
        """Those of them whose latest edit can be undone, though an earlier one cannot."""
        self.unreported: set[Path] = set()
        """Those of them that no edit of the agent's named."""
        self._edits: dict[Path, FileEdit] = {}
        self._sources_named: dict[Path, list[Path]] = {}
        """For a file that was moved, the other paths that its tool call named."""
        self._folders: dict[Path, bool] = {}
        """Folders that the agent has deleted or moved, and whether it was a move."""
        self._size = 0

    def give_up_on(self, path: Path, why: str) -> None:
        """Notes that a file's change cannot be undone. `why` is a clause for the user."""
        self.not_covered[path] = why
        self._partly_covered.discard(path)

    def last_known(self, path: Path) -> Version:
        """Returns the file as the turn's edits have left it. Raises NotSaved if not known."""
        if path in self._edits:
            return self._edits[path].after
        return self.checkpoint.version_of(path)

    def edit_of(self, path: Path) -> FileEdit | None:
        return self._edits.get(path)

    def bytes_of(self, version: Version) -> bytes:
        """Returns a version's bytes, which are empty if there was no file."""
        return self.store.get(version.blob) if version.blob else b""

    def text_of(self, version: Version) -> str | None:
        """Returns a version's text, or None if it is not UTF-8."""
        try:
            return self.bytes_of(version).decode()
        except UnicodeError:
            return None

    def record(self, path: Path, before: Version, after: Version, made: list[Path]) -> None:
        """Notes one edit. `made` holds the folders that were seen to be missing before it."""
        if before == after:
            return
        edit = self._edits.get(path)
        if edit is None:
            self._size += sum(version.blob.size for version in (before, after) if version.blob)
            if self._size > limits.EDITED_BYTES:
                self.give_up_on(path, f"the turn edited over {limits.EDITED_BYTES >> 20} MB")
                return
            folders = [each for each in path.parents if each in made or self.checkpoint.lacks(each)]
            edit = FileEdit(path, before, after, folders)
            self._edits[path] = edit
        elif before != edit.after:
            edit.before = self._without_earlier_edit(edit, before)
        edit.after = after
        edit.was_moved_here = after.exists and self._is_older_than_the_turn(path)

    def _without_earlier_edit(self, edit: FileEdit, between: Version) -> Version:
        """Returns what undo should restore, where someone changed a file between two edits.

        That is the original with only their change, if it can be told from the first edit.
        """
        base = self.text_of(edit.after)
        theirs = self.text_of(between)
        original = self.text_of(edit.before)
        if between.exists and edit.before.exists and None not in (base, theirs, original):
            merged = merge(base or "", theirs or "", original or "")
            if merged is not None:
                return Version(self.store.put(merged.encode()), edit.before.mode)
        self.not_covered[edit.path] = _PARTLY
        self._partly_covered.add(edit.path)
        return between

    def _is_older_than_the_turn(self, path: Path) -> bool:
        """Says whether its modification time is old. A move keeps that time, unlike a write."""
        try:
            return clearly_before(os.lstat(path).st_mtime_ns, self.started)
        except OSError:
            return False

    def note_move(self, path: Path, others: list[Path]) -> None:
        """Notes that a file was moved here, perhaps from one of `others`."""
        edit = self._edits.get(path)
        if edit and edit.after.exists:
            edit.was_moved_here = True
            self._sources_named[path] = others

    def note_folder(self, path: Path, *, is_move: bool) -> None:
        """Notes that a folder was deleted or moved. `close` then finds the files in it."""
        self._folders[path] = is_move

    def write(self, path: Path, before: Version, data: bytes, made: list[Path]) -> Version:
        """Writes a file as an edit of the turn's, and returns its new version."""
        blob = self.store.put(data)
        textfiles.write_bytes(path, data)
        after = Version(blob, stat.S_IMODE(os.stat(path).st_mode))
        self.record(path, before, after, made)
        return after

    def close(self, now: Checkpoint, expected_to_change: Iterable[Path]) -> None:
        """Accounts for all else that has changed between the turn's checkpoint and `now`."""
        accounted = {*self._edits, *self.not_covered, *expected_to_change}
        rest = [each for each in self.checkpoint.differences(now) if each.path not in accounted]
        for difference in rest:
            if self._is_in_an_edited_folder(difference):
                self._adopt(difference)
        # Agents may name only one end of a move. The other end has the very same bytes.
        arrived = {edit.after for edit in self._edits.values()}
        left = {edit.before for edit in self._edits.values() if not edit.after.exists}
        for difference in rest:
            file = difference.before or difference.after
            if not file or difference.path in self._edits or difference.path in self.not_covered:
                continue
            has_bytes = file.saved and file.saved.blob and file.saved.blob.size
            is_source = difference.after is None and file.saved in arrived
            is_destination = difference.before is None and file.saved in left
            if has_bytes and (is_source or is_destination):
                self._adopt(difference)
            elif not file.is_ignored:
                self.give_up_on(difference.path, _NOT_AN_EDIT)
                self.unreported.add(difference.path)

    def _is_in_an_edited_folder(self, difference: Difference) -> bool:
        folders = [each for each in difference.path.parents if each in self._folders]
        if difference.after is None:
            return bool(folders)
        return difference.before is None and any(self._folders[each] for each in folders)

    def _adopt(self, difference: Difference) -> None:
        """Counts a change that no tool call named as part of a move or a deletion that one did."""
        versions = []
        for file in (difference.before, difference.after):
            if file and file.saved is None:
                self.give_up_on(difference.path, file.why_not_saved)
                return
            versions.append(file.saved if file and file.saved else ABSENT)
        self.record(difference.path, versions[0], versions[1], [])
        self.note_move(difference.path, [])

    def take_for_undo(self) -> list[FileEdit]:
        """Returns the edits that no undo has taken yet, and forgets them."""
        edits = self.covered()
        self._edits = {}
        return edits

    def covered(self) -> list[FileEdit]:
        """Returns the edits that can be taken back.

        Moves come first. An undo works backwards, so it restores their sources before them.
        """
        edits = [edit for edit in self._edits.values() if edit.before != edit.after]
        vanished = {edit.path: edit for edit in edits if not edit.after.exists}
        by_bytes = {edit.before: edit for edit in vanished.values()}
        moves = []
        others = []
        for edit in edits:
            if edit.path in self.not_covered and edit.path not in self._partly_covered:
                continue
            if not edit.was_moved_here:
                others.append(edit)
                continue
            named = (vanished.get(path) for path in self._sources_named.get(edit.path, []))
            edit.source = by_bytes.get(edit.after) or next(filter(None, named), None)
            if edit.source:
                moves.append(edit)
            else:
                self.give_up_on(edit.path, "it was moved here from a place that is not covered")
        return [*moves, *others]
