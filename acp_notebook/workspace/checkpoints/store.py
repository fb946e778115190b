"""Keeps the bytes of files in one temporary file, each content once."""

from __future__ import annotations

import hashlib
import os
import stat
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary

from acp_notebook import limits
from acp_notebook.log import log

_SPARE_BYTES = 64 * 2**20
"""Contents that nothing refers to any more are cleared out once they pass this size."""


class NotSaved(Exception):
    """There is no copy of a file. The message is a clause that says why."""


@dataclass(eq=False, slots=True, weakref_slot=True)
class Blob:
    """One content in the store. It stays there for as long as this object is referred to."""

    offset: int
    size: int


@dataclass(frozen=True)
class Version:
    """A file as it was at some moment. Two are equal if they hold the same bytes."""

    blob: Blob | None
    """None if there was no such file."""
    mode: int | None = field(default=None, compare=False)

    @property
    def exists(self) -> bool:
        return self.blob is not None


ABSENT = Version(None)


def require_savable(mode: int, size: int) -> None:
    """Raises NotSaved unless a file with this mode and size can be copied."""
    if stat.S_ISLNK(mode):
        raise NotSaved("it is a link")
    if not stat.S_ISREG(mode):
        raise NotSaved("it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")
    if size > limits.FILE_BYTES:
        raise NotSaved(f"it is over {limits.FILE_BYTES >> 20} MB")


class Store:
    """The saved contents of files. Any thread may use it.

    Its file has no name, so no one else can read it and it goes even if the kernel is killed.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._end = 0
        self._blobs: WeakValueDictionary[bytes, Blob] = WeakValueDictionary()

    def put(self, data: bytes) -> Blob:
        """Keeps the bytes, unless they are kept already. Raises NotSaved if the disk is full."""
        digest = hashlib.sha256(data).digest()
        with self._lock:
            if blob := self._blobs.get(digest):
                return blob
            try:
                if self._file is None:
                    self._file = self._new_file()
                self._write(self._file, self._end, data)
            except OSError as error:
                raise NotSaved(f"its copy could not be written ({error.strerror})") from None
            blob = Blob(self._end, len(data))
            self._blobs[digest] = blob
            self._end += len(data)
            return blob

    def get(self, blob: Blob) -> bytes:
        with self._lock:
            return self._read(blob)

    def save(self, path: Path | str) -> Version:
        """Saves a file as it is now, or raises NotSaved."""
        try:
            status = os.lstat(path)
            require_savable(status.st_mode, status.st_size)
            with open(path, "rb") as file:
                data = file.read(limits.FILE_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except OSError as error:
            raise NotSaved(f"it could not be read ({error.strerror})") from None
        require_savable(status.st_mode, len(data))
        return Version(self.put(data), stat.S_IMODE(status.st_mode))

    def size_in_use(self) -> int:
        """Returns the bytes that are still referred to, and frees the rest if there is much."""
        with self._lock:
            blobs = list(self._blobs.values())
            in_use = sum(blob.size for blob in blobs)
            if self._end - in_use > max(in_use, _SPARE_BYTES):
                self._keep_only(blobs)
            return in_use

    def close_in_child(self) -> None:
        """Lets go of the file in a forked child, where a seek would move the parent's position."""
        self._lock = threading.Lock()  # A thread that the child lacks may have held the old one.
        if self._file:
            self._file.close()

    def _keep_only(self, blobs: list[Blob]) -> None:
        """Moves these contents to a new file, and drops the old one."""
        assert self._file
        offsets = [0]
        try:
            fresh = self._new_file()
            for blob in blobs:
                self._write(fresh, offsets[-1], self._read(blob))
                offsets.append(offsets[-1] + blob.size)
        except OSError as error:
            log.debug("The checkpoints' file could not be made smaller: %s", error.strerror)
            return  # The old file is still whole.
        for blob, offset in zip(blobs, offsets, strict=False):
            blob.offset = offset
        self._file.close()
        self._file = fresh
        self._end = offsets[-1]

    @staticmethod
    def _new_file() -> IO[bytes]:
        return tempfile.TemporaryFile(prefix="acp-notebook-", buffering=0)

    @staticmethod
    def _write(file: IO[bytes], offset: int, data: bytes) -> None:
        file.seek(offset)
        rest = memoryview(data)
        while rest:
            rest = rest[file.write(rest) :]

    def _read(self, blob: Blob) -> bytes:
        assert self._file
        self._file.seek(blob.offset)
        return self._file.read(blob.size)
