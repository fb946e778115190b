"""The log of a turn's changes to files: what each path held, in order, and who wrote it.

A change has no author when we first notice it. An edit or a run then claims the changes that it
answers for, among the ones that were noticed since it began.
"""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from acp_notebook import limits, textfiles
from acp_notebook.snapshots.files.checkpoint import Checkpoint
from acp_notebook.snapshots.files.git import Head
from acp_notebook.snapshots.files.listing import left_out
from acp_notebook.snapshots.files.store import Saver
from acp_notebook.snapshots.files.taking import Checkpointer
from acp_notebook.snapshots.files.versions import (
    CHANGED_AT,
    UNKNOWN,
    UNLISTED_FOLDER,
    Version,
    clearly_before,
)
from acp_notebook.workspace.roots import Roots


class Author(Enum):
    """Who made a change, as far as that is known."""

    UNKNOWN = auto()
    PERHAPS_A_RUN = auto()
    """The change came while a command or code ran, which did not name the path."""
    EDIT = auto()
    """The agent wrote it through us, or reported it."""
    RUN = auto()
    """The agent's command or code."""
    USER = auto()
    GIT = auto()


@dataclass(eq=False, slots=True)
class Change:
    """A path held `before` when we last looked, and held `after` this time."""

    path: Path
    before: Version
    after: Version
    author: Author = Author.UNKNOWN
    changed_at: int = 0
    """The file's change time, or 0 if it is gone."""
    doubt: str = ""
    """Why it takes --force to take it back."""
    was_foreseen: bool = True
    """False if we heard of the edit or the command only when it may have been done."""
    noticed_at: float = field(default_factory=time.monotonic)

    @property
    def is_unclaimed(self) -> bool:
        return self.author in (Author.UNKNOWN, Author.PERHAPS_A_RUN)

    def credit_to(self, author: Author, *, was_foreseen: bool = True) -> None:
        self.author = author
        self.was_foreseen = was_foreseen


class FileLog:
    """The changes to files in one turn. Any thread may use it, and most of its methods block."""

    def __init__(self, checkpointer: Checkpointer, roots: Roots) -> None:
        self.store = checkpointer.store
        self.roots = roots
        self.began = time.time_ns()
        self.start = Checkpoint(self.store)
        self.latest = self.start
        self.changes: list[Change] = []
        """In the order in which we noticed them. An edit or a run notes the length as it begins."""
        self.unlisted: set[str] = set()
        """The folders in which a change would not have been noticed, because of the limits."""
        self.has_seen_data = False
        self._checkpointer = checkpointer
        self._has_checkpoint = False
        self._seen: dict[str, Version] = {}
        """By text, since on Windows a Path equals the one that a rename of capitals gives."""
        self._links: dict[str, str] = {}
        self._lock = threading.RLock()
        self._refreshing = threading.Lock()

    def take_checkpoint(self) -> None:
        """Saves the files as they are before the turn. Without this, `refresh` does nothing."""
        self.start = self.latest = self._checkpointer.take()
        self.began = time.time_ns()
        self._has_checkpoint = True

    def saver(self) -> Saver:
        """Returns a saver for what is about to change, which goes before earlier turns' copies."""
        return Saver(self.store, drops_older_than=self.began)

    def known(self, path: Path) -> Version:
        """Returns what a path held when we last looked."""
        version = self._seen.get(str(path)) or self.latest.version_of(path)
        if version is UNKNOWN:
            above = next(filter(None, map(self._seen.get, map(str, path.parents))), UNKNOWN)
            if not above.exists:
                return above
        return version

    def look(self, path: Path, saver: Saver | None = None, since: float = math.inf) -> Version:
        """Notes what a path holds now, and returns that.

        If we meet it for the first time, it counts as changed only if that was after `since`.
        """
        # Saving may take long, so it comes before the lock. The store forgets what nobody holds.
        saved = saver.save(path) if saver else None
        with self._lock:
            now, signature = self.store.look(path)
            del saved
            before = self.known(path)
            is_new_to_us = before is UNKNOWN or (before is UNLISTED_FOLDER and now.is_folder)
            if is_new_to_us and (not signature or clearly_before(signature[CHANGED_AT], since)):
                before = now
            elif is_new_to_us:
                before = UNKNOWN
            self._note(
                Change(path, before, now, changed_at=signature[CHANGED_AT] if signature else 0)
            )
            return now

    def _note(self, change: Change) -> None:
        self._seen[str(change.path)] = change.after
        if not (change.before.is_same(change.after) or str(change.path) in left_out):
            self.changes.append(change)

    def save(self, path: Path, since: float = math.inf) -> Version:
        """Notes and returns what a path holds now, and copies the file unless it is large."""
        with Saver(self.store, drops_older_than=self.began, room=limits.FILE_BYTES) as saver:
            return self.look(path, saver, since)

    def changes_to(self, path: Path, position: int) -> list[Change]:
        return [change for change in self.changes[position:] if str(change.path) == str(path)]

    def write(self, path: Path, data: bytes, unsaved: bytes | None = None) -> None:
        """Writes a file as the agent's edit. `unsaved` is an editor's text that it worked from."""
        with self._lock:
            missing = [folder for folder in path.parents if not folder.exists()]
            for folder in missing:
                self.look(folder)
            before = self.save(path)
            if unsaved is not None:
                typed = self.store.version_with(unsaved, before.mode)
                self._note(Change(path, before, typed, Author.USER))
            if not (before.exists and before.data == data):
                textfiles.write_bytes(path, data)
            position = len(self.changes)
            self.save(path)
            for folder in missing:
                self.look(folder)
            for change in self.changes[position:]:
                change.credit_to(Author.EDIT)

    def refresh(self, *, with_data: bool = False, since: float = math.inf) -> None:
        """Takes a checkpoint, and notes all that has changed.

        `since` is when a command may have begun, if we could not look at the data before it.
        """
        if not self._has_checkpoint:
            return
        with self._refreshing:
            earlier = self.latest
            now = self._checkpointer.take(with_data=with_data)
            self.look_at_all(earlier.differences(now))
            if since < math.inf:
                self._look_at_recent(now, since)
            self.latest = now
            self.has_seen_data |= with_data
            self.unlisted.update(now.unlisted)
            self._links |= now.links
            for repository, head in now.heads.items():
                self._leave_to_git(earlier.heads.get(repository, head), head)

    def look_at_all(self, paths: Iterable[Path]) -> None:
        """Looks at paths that have changed, and copies the small files for their diffs."""
        with Saver(self.store, room=limits.CHECKPOINT_BYTES) as saver:
            for path in paths:
                is_small = self.store.look(path)[0].size <= limits.FILE_BYTES
                self.look(path, saver if is_small else None)

    def _look_at_recent(self, now: Checkpoint, since: float) -> None:
        for name in now.folders.keys() - self.latest.folders.keys():
            folder = Path(name)
            if self.known(folder) not in (UNKNOWN, UNLISTED_FOLDER):
                continue
            for file, signature in now.folders[name].files.items():
                if not clearly_before(signature[CHANGED_AT], since):
                    self.look(folder / file, since=since)
            self.look(folder, since=since)  # Its own time tells that a file in it may have gone.

    def _leave_to_git(self, earlier: Head, head: Head) -> None:
        """Gives git all changes so far to the files that differ between two commits."""
        start = self.start.heads.get(head.repository, earlier)
        if head == earlier or head.only_committed_since(start):
            return
        paths = set(head.files_changed_since(earlier))
        if head.branch != earlier.branch:  # What was committed on the way counts too.
            paths.update(head.files_changed_since(start))
        for change in self.changes[:]:
            if change.path in paths:
                change.credit_to(Author.GIT)

    def forget_what_did_not_change(self) -> None:
        """Frees the copies of the files that were saved in vain. Call when the turn has ended."""
        with self._lock:
            self._seen = {str(change.path): change.after for change in self.changes}

    def name_of(self, path: Path) -> str:
        """Returns a path as the user would type it: from the working folder, and through links."""
        cwd = self.roots.cwd
        if not any(map(path.is_relative_to, self.roots.all)):
            if any(
                path.is_relative_to(top) and cwd.is_relative_to(top) for top in self.start.heads
            ):
                return Path(os.path.relpath(path, cwd)).as_posix()
            for target, link in self._links.items():
                if path.is_relative_to(target):
                    start = os.path.relpath(link, cwd) if Path(link).drive == cwd.drive else link
                    return Path(start, path.relative_to(target)).as_posix()
        return self.roots.short(path)
