"""The private files by which shared kernels are found. docs/reference.md has the format.

A kernel holds a lock beside its record for as long as it shares. Unlike a process id, the lock
means the same in a container, in a sandbox, and on another host with the same home folder.
"""

from __future__ import annotations

import contextlib
import hmac
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from acp_notebook.log import quiet_libraries
from acp_notebook.textfiles import replacing

VERSION = 1
"""Of the record, and of the messages that a kernel and its callers exchange."""

quiet_libraries("filelock")


def folder() -> Path:
    """It depends on the home folder alone, since agents give their servers few other variables."""
    return Path.home() / ".local" / "state" / "acp-notebook" / "shared"


@dataclass(frozen=True)
class Record:
    kernel: str
    """Identifies one run of a kernel."""
    notebook: str
    """The real path of the notebook's file, or "" if that is not known."""
    folder: str
    port: int
    token: str
    version: int = VERSION

    @property
    def name(self) -> str:
        return self.notebook or f"the kernel {self.kernel} in {self.folder}"

    def proof(self, challenge: str) -> str:
        """Shows that a listener has the token, before it is trusted with the token or any code."""
        return hmac.new(self.token.encode(), challenge.encode(), "sha256").hexdigest()


def _lock_of(kernel: str) -> FileLock:
    return FileLock(folder() / f"{kernel}.lock", timeout=0, mode=0o600, thread_local=False)


def _remove(kernel: str) -> None:
    for ending in ("json", "lock"):
        with contextlib.suppress(OSError):
            (folder() / f"{kernel}.{ending}").unlink()


def is_alive(kernel: str) -> bool:
    """Says whether a kernel still shares, and if not clears its record."""
    if not (folder() / f"{kernel}.json").exists():
        return False
    try:
        with _lock_of(kernel):
            pass
    except (Timeout, OSError):  # A sandbox may let a record be read, and no lock be taken.
        return True
    _remove(kernel)
    return False


def shared_kernels() -> list[Record]:
    """Returns the records of the kernels that share now. A later release may add keys."""
    found = []
    for path in sorted(folder().glob("*.json")):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if is_alive(path.stem):
                fields = json.loads(path.read_bytes())
                found.append(Record(**{key: fields[key] for key in Record.__annotations__}))
    return found


class Published:
    """This kernel's record. Its methods raise OSError."""

    def __init__(self, record: Record) -> None:
        folder().mkdir(parents=True, exist_ok=True)
        folder().chmod(0o700)
        shared_kernels()
        self._lock = _lock_of(record.kernel)
        self._lock.acquire()
        self.update(record)

    def update(self, record: Record) -> None:
        with replacing(folder() / f"{record.kernel}.json", 0o600) as file:
            file.write(json.dumps(asdict(record)).encode())
        self.record = record

    def withdraw(self) -> None:
        _remove(self.record.kernel)
        self._lock.release()

    def close_in_child(self) -> None:
        """Drops a forked child's share of the lock. To release it would release the kernel's."""
        held = self._lock._context  # noqa: SLF001
        if held.lock_file_fd is not None:
            os.close(held.lock_file_fd)
            held.lock_file_fd = None
