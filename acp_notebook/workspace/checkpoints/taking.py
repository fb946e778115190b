"""Takes checkpoints. Each copies only what has changed since the last."""

from __future__ import annotations

import os
import stat
import threading
import time
from collections import deque
from pathlib import Path
from weakref import WeakValueDictionary

from acp_notebook import limits
from acp_notebook.log import log
from acp_notebook.workspace.checkpoints.checkpoint import (
    IGNORED,
    Checkpoint,
    File,
    Folder,
    clearly_before,
    signature_of,
)
from acp_notebook.workspace.checkpoints.store import NotSaved, Store, require_savable
from acp_notebook.workspace.checkpoints.watching import Watcher
from acp_notebook.workspace.ignoring import IgnoreRules

_NEVER_ENTERED = {".git", ".hg", ".svn", ".ipynb_checkpoints", "__pycache__", "node_modules"}

_left_out: set[str] = set()
_by_roots: WeakValueDictionary[tuple[Path, ...], Checkpointer] = WeakValueDictionary()


def leave_out(path: Path) -> None:
    """Leaves a file out of all checkpoints. It is for our own, which change with every turn."""
    _left_out.add(str(path))


def checkpointer_of(roots: tuple[Path, ...]) -> Checkpointer:
    """Returns the checkpointer that all sessions with these roots share, to copy each file once."""
    return _by_roots.get(roots) or _by_roots.setdefault(roots, Checkpointer(roots))


def _start_afresh_in_child() -> None:
    """Gives a forked child checkpointers of its own, since their files are the parent's."""
    for checkpointer in list(_by_roots.values()):
        checkpointer.close_in_child()
    _by_roots.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh_in_child)


def _is_entered(path: str, rules: IgnoreRules) -> bool:
    """Says whether a checkpoint looks into this folder."""
    if os.path.basename(path) in _NEVER_ENTERED or rules.ignores(path, is_folder=True):
        return False
    folder, name = os.path.split(path)
    if name.startswith(".") and folder == os.path.expanduser("~"):
        return False  # Caches and settings, which are large and change all the time.
    is_environment = any(os.path.exists(f"{path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
    return not is_environment


def _rules_above(root: Path) -> IgnoreRules:
    if (root / ".git").exists():
        return IgnoreRules()
    rules = IgnoreRules.of(root.parent)
    # To work in an ignored folder is to say that its files matter.
    return IgnoreRules() if rules.ignores(str(root), is_folder=True) else rules


class Checkpointer:
    """Takes the checkpoints of one set of roots."""

    def __init__(self, roots: tuple[Path, ...], *, watch: bool = True) -> None:
        self.store = Store()
        self._roots = roots
        self._lock = threading.Lock()
        self._wants_watcher = watch
        self._watcher: Watcher | None = None
        self._last = Checkpoint()
        self._all_watched = False
        self._root_inodes: list[int] = []

    def take(self) -> Checkpoint:
        """Returns a checkpoint of this moment. It blocks, so keep it off the event loop."""
        with self._lock:
            changed = self._changed_folders()
            if changed is None or changed or not self._all_watched:
                self._all_watched = False
                scan = _Scan(self._last, changed, self._watcher)
                self._last = scan.list_folders(self._roots)
                scan.save_files(self.store)
                self._all_watched = all(each.is_watched for each in self._last.folders.values())
            return self._last

    def close_in_child(self) -> None:
        """Closes a forked child's copies of the open files. The parent's stay as they are."""
        self._lock = threading.Lock()  # A thread that the child lacks may have held the old one.
        self.store.close_in_child()
        if self._watcher:
            self._watcher.close()

    def _changed_folders(self) -> set[str] | None:
        """Returns the folders that have changed since the last call, or None if any may have."""
        if self._wants_watcher and self._watcher is None:
            self._watcher = Watcher()
        changed = self._watcher.changed_folders(_left_out) if self._watcher else None
        # A folder above a root can be renamed with no event below it.
        inodes = [root.stat().st_ino if root.is_dir() else 0 for root in self._roots]
        if inodes != self._root_inodes:
            self._root_inodes = inodes
            return None
        return changed


class _TooMany(Exception):
    """A folder holds more entries than are left of the limit."""


class _Scan:
    """One pass over the roots. `changed` is None if any folder may have changed."""

    def __init__(self, last: Checkpoint, changed: set[str] | None, watcher: Watcher | None) -> None:
        self._last = last
        self._changed = changed
        self._watcher = watcher
        self._started = time.time_ns()
        self._deadline = time.monotonic() + limits.CHECKPOINT_SECONDS
        self._entries_left = limits.CHECKPOINT_ENTRIES
        self._to_save: list[tuple[str, File]] = []

    def list_folders(self, roots: tuple[Path, ...]) -> Checkpoint:
        """Goes level by level, so that a limit leaves out what is deepest."""
        folders: dict[str, Folder] = {}
        queue = deque((str(root), _rules_above(root)) for root in roots)
        while queue and time.monotonic() < self._deadline:
            path, rules_above = queue.popleft()
            if path in folders:
                continue
            try:
                folder = self._folder(path, rules_above)
            except (OSError, _TooMany) as error:
                log.debug("A checkpoint leaves out a folder: %s", type(error).__name__)
                continue
            folders[path] = folder
            self._entries_left -= len(folder.files) + len(folder.subfolders)
            for name, is_entered in folder.subfolders.items():
                if is_entered:
                    queue.append((os.path.join(path, name), folder.rules))
        return Checkpoint(folders)

    def _folder(self, path: str, rules_above: IgnoreRules) -> Folder:
        old = self._last.folders.get(path)
        if old and old.is_watched and self._changed is not None and path not in self._changed:
            return old
        # The watch comes first, so that no change can fall between it and the listing.
        is_watched = bool(self._watcher and self._watcher.watch(path, os.stat(path).st_dev))
        with os.scandir(path) as listing:
            entries = []
            for entry in listing:
                entries.append(entry)
                if len(entries) > self._entries_left:
                    raise _TooMany
        folder = Folder(rules_above.inside(path), is_watched)
        if old is None or old.rules != folder.rules:
            old = Folder(folder.rules, is_watched=False)
        self._fill(folder, entries, old)
        return old if folder == old else folder

    def _fill(self, folder: Folder, entries: list[os.DirEntry[str]], old: Folder) -> None:
        for entry in entries:
            name = entry.name
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(status.st_mode):
                is_entered = old.subfolders.get(name)
                if is_entered is None:
                    is_entered = _is_entered(entry.path, folder.rules)
                folder.subfolders[name] = is_entered
                continue
            if status.st_nlink > 1:  # It can be changed through its other name, with no event here.
                folder.is_watched = False
            known = old.files.get(name)
            if known and known.is_settled and known.signature == signature_of(status):
                folder.files[name] = known
            elif entry.path not in _left_out:
                folder.files[name] = self._new_file(entry.path, status, folder.rules)

    def _new_file(self, path: str, status: os.stat_result, rules: IgnoreRules) -> File:
        file = File(signature_of(status))
        if rules.ignores(path, is_folder=False):
            file.is_ignored = True
            file.why_not_saved = IGNORED
            return file
        try:
            require_savable(status.st_mode, status.st_size)
        except NotSaved as why:
            file.why_not_saved = str(why)
            return file
        file.is_settled = clearly_before(status.st_ctime_ns, self._started)
        self._to_save.append((path, file))
        return file

    def save_files(self, store: Store) -> None:
        """Saves the smallest first, so that data files cannot crowd source files out."""
        if not self._to_save:
            return
        room = limits.CHECKPOINT_BYTES - store.size_in_use()
        deadline = time.monotonic() + limits.CHECKPOINT_SECONDS
        for path, file in sorted(self._to_save, key=lambda item: item[1].size):
            size = file.size
            try:
                if size > room:
                    raise NotSaved(
                        f"the checkpoint's {limits.CHECKPOINT_BYTES >> 20} MB were used up"
                    )
                if time.monotonic() > deadline:
                    raise NotSaved(f"the checkpoint's {limits.CHECKPOINT_SECONDS:g} s were used up")
                saved = store.save(path)
                if signature_of(os.lstat(path)) != file.signature:
                    raise NotSaved("it was being written while the checkpoint was taken")
                file.saved = saved
                room -= size
            except (NotSaved, OSError) as why:
                file.why_not_saved = str(why)
                if size <= room:  # The reason may pass, so the next checkpoint tries again.
                    file.is_settled = False
