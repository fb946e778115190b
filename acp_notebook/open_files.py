"""Reads a user's file without unlocking it, and finds the files that are open for writing.

Closing any descriptor of a file drops all of the process's POSIX locks on that file. DuckDB and
SQLite rely on those locks, and we run in the same process as the user's connections. So a
descriptor of ours stays open for as long as the process has another one for the same file.
"""

from __future__ import annotations

import contextlib
import io
import os
import stat
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from acp_notebook import windows

Inode = tuple[int, int]
"""A file's device and inode number."""

_BATCH = 64
"""How many descriptors may wait to be closed, since each check looks at all of the process's."""
COMPANION_ENDINGS = ("-wal", "-shm", "-journal", ".wal")
"""SQLite and DuckDB add these to a database's name, for files that belong with it."""
_DATABASE_ENDINGS = (".db", ".ddb", ".duckdb", ".sqlite", ".sqlite3", *COMPANION_ENDINGS)

_lock = threading.RLock()
_idle: dict[int, Inode] = {}
"""The descriptors that we have finished with, and have not closed."""


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _descriptors(*, only_writing: bool = False) -> dict[int, Inode]:
    """Returns this process's open files. Windows has no such list, and no such locks."""
    found: dict[int, Inode] = {}
    if sys.platform != "win32":
        import fcntl

        for descriptor in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):  # It has been closed meanwhile.
                if not only_writing or fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE:
                    found[descriptor] = inode_of(os.fstat(descriptor))
    return found


def close_idle() -> None:
    """Closes our descriptors of the files that the process does not have open otherwise."""
    with _lock:
        if not _idle:
            return
        held = {inode for descriptor, inode in _descriptors().items() if descriptor not in _idle}
        for descriptor in [each for each, inode in _idle.items() if inode not in held]:
            del _idle[descriptor]
            os.close(descriptor)


def _open(path: Path | str) -> int:
    status = os.stat(path)
    with _lock:
        for descriptor, inode in _idle.items():
            if inode == inode_of(status) and stat.S_ISREG(status.st_mode):
                del _idle[descriptor]
                os.lseek(descriptor, 0, os.SEEK_SET)
                return descriptor
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))


@contextlib.contextmanager
def reading(path: Path | str, *, one_of_many: bool = False) -> Iterator[io.BufferedReader]:
    """Opens a file to read its bytes. With `one_of_many`, call `close_idle` after the last."""
    descriptor = _open(path)
    try:
        with open(descriptor, "rb", closefd=False) as file:
            yield file
    finally:
        with _lock:
            _idle[descriptor] = inode_of(os.fstat(descriptor))
            if not one_of_many or len(_idle) >= _BATCH or sys.platform == "win32":
                close_idle()


@contextlib.contextmanager
def reading_text(path: Path) -> Iterator[TextIO]:
    """Opens a file to read it as UTF-8, with or without a BOM."""
    with reading(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
        yield text


def read_bytes(path: Path) -> bytes:
    with reading(path) as file:
        return file.read()


class OpenForWriting:
    """The files that are open for writing at one moment, in this process or in any.

    Windows is very slow to list them, so it is asked about each file, and answers for any process.
    """

    def __init__(self, *, in_any_process: bool = False) -> None:
        self._inodes = set(_descriptors(only_writing=True).values())
        if in_any_process:
            self._add_other_processes()

    def _add_other_processes(self) -> None:
        import psutil

        for process in () if sys.platform == "win32" else psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError, KeyError):
                for file in process.open_files() if process.pid != os.getpid() else ():
                    if getattr(file, "mode", "w") != "r":  # Only Linux gives the mode.
                        with contextlib.suppress(OSError):
                            self._inodes.add(inode_of(os.stat(file.path)))

    def _has(self, path: str) -> bool:
        if sys.platform == "win32":
            return windows.is_open_for_writing(path)
        try:
            return inode_of(os.lstat(path)) in self._inodes
        except OSError:
            return False

    def __contains__(self, path: Path | str) -> bool:
        """Says whether the file is open for writing, or belongs with a database that is."""
        name = os.fspath(path)
        databases = [name.removesuffix(end) for end in COMPANION_ENDINGS if name.endswith(end)]
        return any(map(self._has, [name, *databases]))

    def is_a_log(self, path: Path) -> bool:
        """Says whether the file is open, and its name is not that of a database."""
        return path in self and not _is_a_database(path)

    def forbids_a_copy_of(self, path: Path | str) -> bool:
        """On Windows only a database can, since to ask keeps writers out for an instant."""
        return (sys.platform != "win32" or _is_a_database(path)) and path in self


def _is_a_database(path: Path | str) -> bool:
    return os.fspath(path).lower().endswith(_DATABASE_ENDINGS)


def _start_afresh_in_child() -> None:
    global _lock
    _lock = threading.RLock()  # A thread that the child lacks may have held the old one.


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh_in_child)
