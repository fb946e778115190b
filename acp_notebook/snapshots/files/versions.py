"""What a path held at some moment."""

from __future__ import annotations

import operator
import os
import stat
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from acp_notebook import windows
from acp_notebook.snapshots.files.packs import Blob

NOT_FORESEEN = "we did not know beforehand that it would change, so there is no copy of it"
_DROPPED = "its copy was dropped, to make room for those of later turns"

Signature = tuple[int, int, int, int, int, int, int]
"""The device, inode, size, modification time, change time, mode and number of links.

It tells, without reading a file, whether the file may have changed.
"""
SIZE, MODIFIED_AT, CHANGED_AT, MODE, LINKS = range(2, 7)
_from_status: Callable[[os.stat_result], Signature] = operator.attrgetter(
    "st_dev", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns", "st_mode", "st_nlink"
)


def signature_of(path: Path | str | os.DirEntry[str]) -> Signature:
    """Returns the signature of a path, and not of what a link there leads to. Raises OSError."""
    if sys.platform == "win32":  # There a listing has neither the inode nor the time of change.
        now = os.lstat(path)
        is_junction = now.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
        mode = stat.S_IFLNK if is_junction else now.st_mode
        changed_at = windows.changed_at(os.fspath(path)) or now.st_mtime_ns
        return now.st_dev, now.st_ino, now.st_size, now.st_mtime_ns, changed_at, mode, now.st_nlink
    if isinstance(path, os.DirEntry):
        return _from_status(path.stat(follow_symlinks=False))
    return _from_status(os.lstat(path))


def identity_of(signature: Signature) -> tuple[int, ...]:
    """Returns the part of a signature that a rename keeps, and that a write changes."""
    return signature[:CHANGED_AT]


def clearly_before(file_time: int, moment: float) -> bool:
    """Says whether a file's time is before a moment, though files have a coarse clock."""
    in_whole_seconds = file_time % 10**9 == 0
    margin_ns = 2 * 10**9 if in_whole_seconds else 20 * 10**6
    return file_time < moment - margin_ns


@dataclass(eq=False, slots=True, weakref_slot=True)
class Version:
    """A file, a link or a folder as it was at some moment, with or without a copy.

    A file keeps the same object until it is written. So a file that was moved is known at its new
    path, and a copy that is made later serves everyone who has seen the file.
    """

    mode: int
    size: int = 0
    modified_at: int = 0
    blob: Blob | None = None
    problem: str = NOT_FORESEEN
    """Why it has no copy, as a clause. An ordinary folder needs none, and has no problem."""
    read_at: int = 0
    """The file's change time when it was copied, if any further change must alter that time."""

    @property
    def exists(self) -> bool:
        return self is not ABSENT

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def has_contents(self) -> bool:
        """False for nothing, and for a folder whose files have versions of their own."""
        return bool(self.blob or self.problem)

    @property
    def why_not_saved(self) -> str:
        """Why it cannot be brought back. Empty if it can."""
        if self.blob:
            return "" if self.blob.pack.is_open else _DROPPED
        return self.problem

    @property
    def data(self) -> bytes | None:
        """Its bytes, if it is a small file that was saved. There are none where nothing was."""
        if self.blob and self.blob.digest and self.blob.pack.is_open:
            return self.blob.read()
        return None if self.exists else b""

    @property
    def text(self) -> str | None:
        """Its `data`, if that is UTF-8."""
        try:
            return None if (data := self.data) is None else data.decode()
        except UnicodeError:
            return None

    def note_saved(self, blob: Blob, changed_at: int, copied_at: int) -> None:
        self.blob = blob
        if clearly_before(changed_at, copied_at):
            self.read_at = changed_at

    def is_same(self, other: Version) -> bool:
        """Says whether the two are known to hold the same."""
        if self is other or (self.is_folder and other.is_folder):
            return True
        if not (self.blob and other.blob and self.blob.digest):
            return False
        return self.blob.digest == other.blob.digest and self.is_link == other.is_link

    def differs_from(self, other: Version) -> bool:
        """Says whether two files are known to hold different bytes."""
        digests = {each.blob.digest if each.blob else b"" for each in (self, other)}
        return self.size != other.size or (len(digests) == 2 and all(digests))


ABSENT = Version(0, problem="")
UNKNOWN = Version(0)
"""We had not looked at the path."""
FOLDER = Version(stat.S_IFDIR, problem="")
UNLISTED_FOLDER = Version(stat.S_IFDIR, problem="there is no copy of what was in this folder")
