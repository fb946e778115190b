"""Keeps a listing of folders up to date, by looking only at what may have changed."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import time
from collections import deque
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice

from acp_notebook.ignoring import IGNORE_FILE, IgnoreRules
from acp_notebook.log import log
from acp_notebook.snapshots.files.places import is_opaque
from acp_notebook.snapshots.files.versions import (
    LINKS,
    MODE,
    Signature,
    Version,
    signature_of,
)
from acp_notebook.snapshots.files.watching import Watcher

left_out: set[str] = set()
"""Files and folders of our own, which change with every turn."""


class Holds(Enum):
    """Whether a subfolder is listed too (MORE), or why it is not."""

    MORE = auto()
    IGNORED = auto()
    OPAQUE = auto()


@dataclass(eq=False)
class Folder:
    """A folder at one moment. If it has not changed, the next listing has the same object."""

    rules_above: IgnoreRules | None
    """None where `.gitignore` is not heeded."""
    rules: IgnoreRules | None
    watch: int | None
    files: dict[str, Signature] = field(default_factory=dict)
    subfolders: dict[str, Holds] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    """The names of the files that are symbolic links."""
    saved: dict[str, Version] = field(default_factory=dict)
    to_save: set[str] = field(default_factory=set)
    """The files that are new or may have changed, until a copy is known to hold them."""

    def copy_entries(self, old: Folder, changed: set[str]) -> None:
        """Takes the entries of the previous listing, except for the names that have changed."""
        self.files = {k: v for k, v in old.files.items() if k not in changed}
        self.subfolders = {k: v for k, v in old.subfolders.items() if k not in changed}
        self.links = [name for name in old.links if name not in changed]

    def add_entries(self, path: str, found: dict[str, Signature], old: Folder) -> None:
        ours = {name for parent, name in map(os.path.split, list(left_out)) if parent == path}
        for name, signature in found.items():
            kind = stat.S_IFMT(signature[MODE])
            if name in ours:
                continue
            if kind == stat.S_IFDIR:
                # Where nothing is watched, a folder can go to the cloud and come back.
                known = old.subfolders.get(name) if self.watch else None
                self.subfolders[name] = known or _holds(os.path.join(path, name), self.rules)
            else:
                self.files[name] = signature
                if kind == stat.S_IFLNK:
                    self.links.append(name)
                if signature[LINKS] > 1:  # It can be changed through its other name, with no event.
                    self.watch = None

    def inherit_copies(self, found: dict[str, Signature], old: Folder) -> None:
        """Keeps the saved versions of the unchanged files, and marks the others for saving."""
        differing = {name for name, now in found.items() if old.files.get(name) != now}
        self.to_save = (differing | old.to_save) & self.files.keys()
        kept = (old.saved.keys() & self.files.keys()) - self.to_save
        self.saved = {name: old.saved[name] for name in kept}


class _TooMany(Exception):
    """A folder holds more entries than are left of the limit."""


@contextlib.contextmanager
def _entries(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Lists through a descriptor where the system can, which makes each `stat` quicker."""
    with contextlib.ExitStack() as stack:
        where: str | int = path
        if sys.platform != "win32":
            where = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, where)
        yield stack.enter_context(os.scandir(where))


class Lister:
    """The listing of some folders and of all under them, within limits of number and time."""

    def __init__(self, *, watch: bool) -> None:
        self.folders: dict[str, Folder] = {}
        self.unlisted: list[str] = []
        """The folders that the limits left out."""
        self._wants_watcher = watch
        self._watcher: Watcher | None = None
        self._tops: object = None
        self._is_all_watched = False
        self._too_large: dict[str, int] = {}
        """For a folder that did not fit, a number of entries that it is known to exceed."""

    def close_in_child(self) -> None:
        if self._watcher:
            self._watcher.close()

    def update(
        self,
        tops: Mapping[str, IgnoreRules | None],
        entries: int,
        seconds: float,
        skip: Container[str] = (),
    ) -> bool:
        """Says whether anything may have changed. `tops` has the rules from above each folder."""
        if self._wants_watcher and self._watcher is None:
            self._watcher = Watcher()
        changed = self._watcher.changes(left_out) if self._watcher else None
        # A folder above a top can be renamed with no event below it.
        now = [
            (top, rules, os.path.isdir(top) and os.stat(top).st_ino) for top, rules in tops.items()
        ]
        if changed == {} and self._is_all_watched and now == self._tops:
            return False
        self._tops = now
        before = self.folders
        self._list(tops, changed, entries, seconds, skip)
        if changed is not None and self._has_new_hard_links(before):
            self._list(tops, None, entries, seconds, skip)
        return True

    def _has_new_hard_links(self, before: dict[str, Folder]) -> bool:
        """Says whether a file may have a new hard link, which sends its folder no event."""
        return any(
            folder.watch is None
            and (path not in before or before[path].watch is not None)
            and any(signature[LINKS] > 1 for signature in folder.files.values())
            for path, folder in self.folders.items()
        )

    def _list(
        self,
        tops: Mapping[str, IgnoreRules | None],
        changed: dict[int, set[str]] | None,
        entries_left: int,
        seconds: float,
        skip: Container[str],
    ) -> None:
        """Lists breadth first, so that a limit leaves out what is deepest."""
        folders: dict[str, Folder] = {}
        self.unlisted = []
        deadline = time.monotonic() + seconds
        queue = deque(tops.items())
        while queue and time.monotonic() < deadline:
            path, rules_above = queue.popleft()
            if path in folders or path in skip:
                continue
            try:
                folder = self._folder(path, rules_above, changed, entries_left)
            except _TooMany:
                self.unlisted.append(path)
                continue
            except OSError as error:
                log.debug("A folder could not be listed: %s", error.strerror)
                continue
            folders[path] = folder
            entries_left -= len(folder.files) + len(folder.subfolders)
            for name, holds in folder.subfolders.items():
                if holds is Holds.MORE:
                    queue.append((os.path.join(path, name), folder.rules))
        self.unlisted += [path for path, _ in queue if path not in folders and path not in skip]
        self.folders = folders
        self._is_all_watched = not queue and all(each.watch for each in folders.values())

    def _folder(
        self, path: str, above: IgnoreRules | None, changed: dict[int, set[str]] | None, most: int
    ) -> Folder:
        if most <= self._too_large.get(path, 0):
            raise _TooMany
        # The watch comes first, so that no change can fall between it and the listing.
        watch = self._watcher.watch(path, os.stat(path).st_dev) if self._watcher else None
        old = self.folders.get(path)
        names = None
        if old and watch and changed is not None and (old.watch, old.rules_above) == (watch, above):
            names = changed.get(watch)
            if names is None:
                return old
        if names is not None and IGNORE_FILE in names:
            names = None
        found = self._stat_all(path, most) if names is None else self._stat_some(path, names)
        rules = above.inside(path) if above and IGNORE_FILE in found else above
        folder = Folder(above, old.rules if old and names else rules, watch)
        if old is None or old.rules != folder.rules:
            old = Folder(above, folder.rules, None)
        elif names is not None:
            folder.copy_entries(old, names)
        folder.add_entries(path, found, old)
        is_same = (folder.files, folder.subfolders) == (old.files, old.subfolders)
        if is_same and (folder.watch, above) == (old.watch, old.rules_above) and not old.to_save:
            return old
        if folder.rules:
            folder.inherit_copies(found, old)
        return folder

    def _stat_all(self, path: str, most: int) -> dict[str, Signature]:
        found = {}
        with _entries(path) as listing:
            entries = list(islice(listing, most + 1))
            if len(entries) > most:
                self._too_large[path] = most
                raise _TooMany
            for entry in entries:
                try:  # noqa: SIM105 - `suppress` would double the time for each file.
                    found[entry.name] = signature_of(entry)
                except FileNotFoundError:
                    pass
        return found

    @staticmethod
    def _stat_some(path: str, names: set[str]) -> dict[str, Signature]:
        found = {}
        for name in filter(None, names):
            with contextlib.suppress(FileNotFoundError):
                found[name] = signature_of(os.path.join(path, name))
        return found


def _holds(path: str, rules: IgnoreRules | None) -> Holds:
    if is_opaque(path):
        return Holds.OPAQUE
    return Holds.IGNORED if rules and rules.ignores(path, is_folder=True) else Holds.MORE
