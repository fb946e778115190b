"""Takes checkpoints. Each copies only what has changed since the last.

Every turn lists and saves the source: the files in the roots that git would not ignore. The data
is listed only when code or a command runs. It is what git ignores, what lies behind a link, and
the rest of the repository that a root is in.
"""

from __future__ import annotations

import os
import threading
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from acp_notebook import limits
from acp_notebook.ignoring import IgnoreRules
from acp_notebook.off_limits import is_in_programs_state
from acp_notebook.snapshots.files import listing
from acp_notebook.snapshots.files.checkpoint import Checkpoint
from acp_notebook.snapshots.files.git import head_of, repository_of
from acp_notebook.snapshots.files.listing import Folder, Holds, Lister
from acp_notebook.snapshots.files.places import is_opaque
from acp_notebook.snapshots.files.store import Saver, Store
from acp_notebook.snapshots.files.versions import SIZE, Version
from acp_notebook.spelling import forget_spellings, real_path

_by_roots: WeakValueDictionary[tuple[Path, ...], Checkpointer] = WeakValueDictionary()


def leave_out(path: Path) -> None:
    """Leaves a file out of all checkpoints. It is for our own, which change with every turn."""
    listing.left_out.add(str(path))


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


def _rules_above(root: Path) -> IgnoreRules:
    if (root / ".git").exists():
        return IgnoreRules()
    rules = IgnoreRules.of(root.parent)
    # To work in an ignored folder is to say that its files matter.
    return IgnoreRules() if rules.ignores(str(root), is_folder=True) else rules


def _linked_folders(folders: dict[str, Folder]) -> dict[str, str]:
    links = (os.path.join(path, name) for path, each in folders.items() for name in each.links)
    found = {str(real_path(link)): link for link in links if os.path.isdir(link)}
    return {
        target: link
        for target, link in found.items()
        if not (is_opaque(target) or is_in_programs_state(target))
    }


class Checkpointer:
    """Takes the checkpoints of one set of roots."""

    def __init__(self, roots: tuple[Path, ...], *, watch: bool = True) -> None:
        self.store = Store()
        self._roots = roots
        self._lock = threading.Lock()
        self._source = Lister(watch=watch)
        self._data = Lister(watch=watch)
        self._repositories: list[str] = []
        self._without_data = Checkpoint(self.store)
        self._with_data: Checkpoint | None = None
        """None once the source has changed."""
        self._saved_data: dict[str, Version] = {}
        """Held from one checkpoint to the next, so that each file is copied once."""

    def take(self, *, with_data: bool = False) -> Checkpoint:
        """Returns a checkpoint of this moment. It blocks, so keep it off the event loop."""
        with self._lock:
            forget_spellings()
            self._update_source()
            checkpoint = self._update_data() if with_data else self._without_data
            heads = filter(None, map(head_of, self._repositories))
            return replace(checkpoint, heads={head.repository: head for head in heads})

    def close_in_child(self) -> None:
        """Closes a forked child's copies of the open files. The parent's stay as they are."""
        self._lock = threading.Lock()  # A thread that the child lacks may have held the old one.
        self.store.close_in_child()
        self._source.close_in_child()
        self._data.close_in_child()

    def _update_source(self) -> None:
        source = self._source
        tops = {str(root): _rules_above(root) for root in self._roots}
        if not source.update(tops, limits.CHECKPOINT_ENTRIES, limits.CHECKPOINT_SECONDS):
            return
        self._save_source()
        self._without_data = Checkpoint(self.store, source.folders)
        self._with_data = None
        folders = source.folders.items()
        inner = (path for path, f in folders if ".git" in f.subfolders or ".git" in f.files)
        outer = filter(None, map(repository_of, self._roots))
        self._repositories = list(dict.fromkeys([*outer, *inner]))

    def _save_source(self) -> None:
        """Saves the smallest first, so that large files cannot crowd the others out."""
        folders = self._source.folders
        wanted = []
        for path, folder in folders.items():
            names, folder.to_save = folder.to_save, set()
            for name in names:
                file = os.path.join(path, name)
                size = folder.files[name][SIZE]
                is_ignored = folder.rules and folder.rules.ignores(file, is_folder=False)
                if size <= limits.FILE_BYTES and not is_ignored:
                    wanted.append((size, file, name, folder))
        if not wanted:
            return
        self.store.compact()
        used = sum(v.size for folder in folders.values() for v in folder.saved.values() if v.blob)
        room = max(1, limits.CHECKPOINT_BYTES - used)
        with Saver(self.store, room=room) as saver:
            for size, file, name, folder in sorted(wanted, key=lambda item: item[:2]):
                folder.saved[name] = version = saver.save(file)
                room -= size
                if not version.read_at and room >= 0:  # The next listing of it tries again.
                    folder.to_save.add(name)

    def _update_data(self) -> Checkpoint:
        source = self._source.folders
        tops = [*self._source.unlisted, *self._repositories]
        for path, folder in source.items():
            ignored = (name for name, holds in folder.subfolders.items() if holds is Holds.IGNORED)
            tops += (os.path.join(path, name) for name in ignored)
        links = _linked_folders(self._data.folders) | _linked_folders(source)
        has_changed = self._list_data([*tops, *links])
        if (inner := _linked_folders(self._data.folders)).keys() - links.keys():
            links = inner | links
            has_changed |= self._list_data([*tops, *links])
        if has_changed or self._with_data is None:
            folders = source | {k: v for k, v in self._data.folders.items() if k not in source}
            self._saved_data = self._save_small_data(folders)
            unlisted = tuple(self._data.unlisted)
            self._with_data = Checkpoint(self.store, folders, {}, self._saved_data, links, unlisted)
        return self._with_data

    def _list_data(self, tops: list[str]) -> bool:
        source = self._source.folders
        rules = dict.fromkeys(top for top in tops if top not in source)
        return self._data.update(rules, limits.DATA_ENTRIES, limits.DATA_SECONDS, skip=source)

    def _save_small_data(self, folders: dict[str, Folder]) -> dict[str, Version]:
        """Saves a modest amount of data, for code that changes a file without naming it."""
        wanted: list[tuple[int, str]] = []
        for path, folder in folders.items():
            if 0 < len(folder.files) - len(folder.saved) <= limits.DATA_FILES - len(wanted):
                names = folder.files.keys() - folder.saved.keys()
                wanted += ((folder.files[n][SIZE], os.path.join(path, n)) for n in names)
        saved = {}
        room = limits.CHECKPOINT_BYTES
        with Saver(self.store, room=room) as saver:
            for size, file in sorted(wanted):
                if (room := room - size) >= 0:
                    saved[file] = saver.save(file)
        return saved
