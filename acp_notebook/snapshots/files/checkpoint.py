"""The files of a project at one moment, and how two such moments differ."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.snapshots.files.git import Head
from acp_notebook.snapshots.files.listing import Folder
from acp_notebook.snapshots.files.store import Store
from acp_notebook.snapshots.files.versions import (
    ABSENT,
    FOLDER,
    UNKNOWN,
    UNLISTED_FOLDER,
    Version,
)

_EMPTY = Folder(None, None, None)


@dataclass(frozen=True)
class Checkpoint:
    """The files of a project at one moment. It covers only the folders that it has listed."""

    store: Store
    folders: dict[str, Folder] = field(default_factory=dict)
    heads: dict[str, Head] = field(default_factory=dict)
    """By the top folder of the repository."""
    data: dict[str, Version] = field(default_factory=dict)
    """The data files that were saved as a precaution, by path."""
    links: dict[str, str] = field(default_factory=dict)
    """By the real path of a folder, a link that leads to it."""
    unlisted: tuple[str, ...] = ()
    """The folders that the limits left out."""

    def version_of(self, path: Path) -> Version:
        """Returns what a path held, or UNKNOWN if the checkpoint does not cover it."""
        whole = child = str(path)
        if whole in self.folders:
            return FOLDER
        parent, name = os.path.split(child)
        while name and parent not in self.folders:
            child = parent
            parent, name = os.path.split(child)
        if not name:
            return UNKNOWN
        folder = self.folders[parent]
        if name in folder.subfolders:
            return UNLISTED_FOLDER if child == whole else UNKNOWN
        if child != whole or name not in folder.files:
            return ABSENT
        saved = folder.saved.get(name) or self.data.get(whole)
        return saved or self.store.version_of(folder.files[name])

    def has_as_source(self, path: Path) -> bool:
        return path.name in self.folders.get(str(path.parent), _EMPTY).saved

    def differences(self, later: Checkpoint) -> Iterator[Path]:
        """Yields the paths that may have been made, changed or deleted since."""
        if self.folders is later.folders:
            return
        for path in sorted(self.folders.keys() | later.folders.keys()):
            old = self.folders.get(path) or self._if_no_folder(path)
            new = later.folders.get(path) or later._if_no_folder(path)
            if old is None or new is None or old is new:
                continue
            names = old.subfolders.keys() ^ new.subfolders.keys()
            names |= old.files.keys() - new.files.keys()
            names |= {name for name, now in new.files.items() if old.files.get(name) != now}
            names |= {name for name, was in old.saved.items() if new.saved.get(name) is not was}
            yield from (Path(path, name) for name in sorted(names))

    def _if_no_folder(self, path: str) -> Folder | None:
        """Returns an empty listing if the path is known to have been no folder."""
        return None if self.version_of(Path(path)) in (UNKNOWN, UNLISTED_FOLDER) else _EMPTY
