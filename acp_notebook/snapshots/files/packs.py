"""Keeps the bytes of files in temporary files that have no name.

So no other process can read the copies, and they go even if the kernel is killed.
"""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_CHUNK_BYTES = 2**20
_FICLONE = 0x40049409
"""Linux's request for a reflink. Python has a name for it only from 3.12 on."""


def _reflink(source: IO[bytes], target: IO[bytes]) -> bool:
    """Has an empty file share the blocks of another, if their file system can do that."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.ioctl(target.fileno(), _FICLONE, source.fileno())
            return True
    return False


def _nameless_file(folder: Path | None) -> IO[bytes]:
    """Makes it on the disk of `folder` only where that never shows, not even for a moment."""
    if folder and sys.platform == "linux":
        with contextlib.suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "r+b", buffering=0)
    return tempfile.TemporaryFile(prefix="acp-notebook-", buffering=0)


class Pack:
    """One such file, which holds contents one after another. Any thread may use it."""

    def __init__(self, beside: Path | None = None, needed_at: float = 0) -> None:
        """It goes on the same disk as the file `beside` if it can, or in the temporary folder."""
        self._file = _nameless_file(beside.parent if beside else None)
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)
        self.device = os.fstat(self._file.fileno()).st_dev
        self.size = 0
        self.needed_at = needed_at
        """When it was last saved to. The packs that were needed longest ago are closed first."""

    @property
    def is_open(self) -> bool:
        return not self._file.closed

    def note_needed(self, moment: float) -> None:
        self.needed_at = max(self.needed_at, moment)

    def free_bytes(self) -> int:
        """Returns the free space on its disk."""
        if sys.platform == "win32":
            import shutil

            return shutil.disk_usage(tempfile.gettempdir()).free
        disk = os.fstatvfs(self._file.fileno())
        return disk.f_bavail * disk.f_frsize

    def add(self, data: bytes) -> int:
        """Appends the bytes, and returns their offset."""
        with self._lock:
            offset = self.size
            self._file.seek(offset)
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            self.size += len(data)
            return offset

    def add_file(self, source: IO[bytes], size: int) -> int:
        """Appends a file of that size, and returns its offset. Nothing else may add meanwhile."""
        offset = self.size
        if offset == 0 and _reflink(source, self._file):
            self.size = size
        while chunk := source.read(min(_CHUNK_BYTES, offset + size - self.size)):
            self.add(chunk)
        return offset

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def write_to(self, target: IO[bytes], offset: int, size: int) -> None:
        """Writes one content to an empty file."""
        if size == self.size and _reflink(self._file, target):
            return
        for start in range(0, size, _CHUNK_BYTES):
            target.write(self.read(offset + start, min(_CHUNK_BYTES, size - start)))


@dataclass(eq=False, slots=True, weakref_slot=True)
class Blob:
    """One content in a pack. It is kept for as long as this object is referred to."""

    place: tuple[Pack, int]
    """The pack and the offset, which change together."""
    size: int
    digest: bytes = b""
    """Empty for a large file."""

    @property
    def pack(self) -> Pack:
        return self.place[0]

    def read(self) -> bytes:
        pack, offset = self.place
        return pack.read(offset, self.size)

    def move_to(self, pack: Pack) -> None:
        self.place = pack, pack.add(self.read())

    def write_to(self, target: IO[bytes]) -> None:
        pack, offset = self.place
        pack.write_to(target, offset, self.size)
