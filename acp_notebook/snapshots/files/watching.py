"""Learns from Linux which folders have changed, so that a checkpoint need not look at the rest.

inotify queues an event before the call that made the change returns. So an empty queue is
knowledge that nothing has changed, which libraries that deliver events on a thread cannot give.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Container
from functools import cache
from typing import Any

from acp_notebook.log import log

# On any other file system, another machine may change a file with no event here.
_LOCAL_FILE_SYSTEMS = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
_WATCH_LIMIT = 3000
"""For each of our two watchers. The system's limit, which may be as low as 8,192, is shared with
the user's other programs."""


@cache
def _is_local(device: int) -> bool:
    import psutil

    for partition in psutil.disk_partitions(all=True):
        if partition.fstype in _LOCAL_FILE_SYSTEMS:
            with contextlib.suppress(OSError):
                if os.stat(partition.mountpoint).st_dev == device:
                    return True
    return False


class Watcher:
    """Collects the changes in folders. One that it cannot watch must be listed every time."""

    def __init__(self) -> None:
        self._queue: Any = None
        self._flags: Any = None
        self._folders: dict[int, str] = {}
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._flags = flags
            try:
                self._queue = INotify()
            except OSError as error:  # Usually the user's limit on watchers is reached.
                log.debug("Checkpoints cannot watch folders: %s", error.strerror)

    def close(self) -> None:
        """Closes this process's end of the queue. A forked child must, or it steals events."""
        if self._queue is not None:
            self._queue.close()

    def watch(self, folder: str, device: int) -> int | None:
        """Returns the number under which every later change in the folder will be reported.

        The number belongs to the folder itself, so another folder at the same path has another.
        """
        if self._queue is None or not _is_local(device):
            return None
        flags = self._flags
        contents = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        names = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        try:
            watch: int = self._queue.add_watch(folder, contents | names)
            if watch not in self._folders and len(self._folders) >= _WATCH_LIMIT:
                self._queue.rm_watch(watch)
                return None
        except OSError as error:
            log.debug("A folder cannot be watched: %s", error.strerror)
            return None
        self._folders[watch] = folder
        return watch

    def changes(self, left_out: Container[str]) -> dict[int, set[str]] | None:
        """Returns the names that changed in each folder since the last call, or None if any may."""
        changed: dict[int, set[str]] = {}
        were_lost = False
        for event in self._queue.read(timeout=0) if self._queue else []:
            were_lost |= bool(event.mask & self._flags.Q_OVERFLOW)
            folder = self._folders.get(event.wd)
            if event.mask & self._flags.IGNORED:
                self._folders.pop(event.wd, None)
            if folder and os.path.join(folder, event.name) not in left_out:
                changed.setdefault(event.wd, set()).add(event.name)
        return None if were_lost else changed
