"""Keeps the checkpoints of variables within their budget, and drops them if memory runs short."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
from pathlib import Path
from typing import Protocol

from acp_notebook import limits, windows
from acp_notebook.errors import UsageError
from acp_notebook.threads import event_loop

_CONTAINER_FILES = (
    ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
)
"""For cgroups v2 and v1: the folder, the limit, the use, and the cache that can be freed."""
_NO_LIMIT = 2**60
"""With no limit, cgroups v1 has a larger number than this."""
_WATCHED_BYTES = 32 * 2**20
_SMALL_BYTES = 2**20
_LEAST_BYTES = 16 * 2**20
"""However short memory is, small variables are worth keeping."""
_WATCH_SECONDS = 0.05


def parse_size(size: int | str | None) -> int | None:
    """Returns the bytes of a size such as `500MB` or `2g`."""
    if size is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])i?)?b?", str(size).strip().lower())
    if not match:
        raise UsageError(f'"{size}" is not a size. Write it as 500MB or 2GB, or 0 for none.')
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def free_in_container(root: Path = Path("/")) -> float:
    """Returns the bytes left under the tightest limit of this process's control groups."""
    free = float("inf")
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return free
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, limit, used, cache = _CONTAINER_FILES[bool(controllers)]
        group = Path(path.lstrip("/"))
        for folder in (root / top / each for each in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # With no limit, the file says "max".
                if (most := int((folder / limit).read_text())) > _NO_LIMIT:
                    continue
                left = most - int((folder / used).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                free = min(free, left + int(counts.get(cache, 0)))
    return free


def free_memory(*, with_swap: bool = False) -> int:
    """Returns the bytes that this process can still take."""
    import psutil

    if sys.platform == "win32" and with_swap:  # psutil needs counters that may be turned off.
        return windows.free_memory_with_page_file()
    swap = psutil.swap_memory().free if with_swap else 0
    return int(min(psutil.virtual_memory().available + swap, free_in_container()))


def spare_memory() -> int:
    """Returns the bytes that our own work may take for a moment."""
    free = free_memory()
    return max(free - limits.MEMORY_RESERVE_BYTES, free // 4)


class Holder(Protocol):
    """Something that keeps the past of variables."""

    size: int
    """The bytes that count against the budget."""
    pinned: int
    """The bytes of the user's present values, which it would keep alive if they were deleted."""

    def drop(self, why: str, above: int) -> None:
        """Frees what it holds for each thing of over `above` bytes. `why` is for the user."""


class Budget:
    """The memory for the checkpoints of a kernel's variables."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size
        """The user's limit. None stands for a share of the free memory."""
        self.holders: list[Holder] = []
        """The oldest is first."""
        self.lock = threading.RLock()
        """Held while the main thread works on a holder, so that none is dropped meanwhile."""
        self._is_watching = False

    @property
    def held(self) -> int:
        return sum(holder.size for holder in self.holders)

    def limit(self) -> int:
        """Returns the most that all the checkpoints together may take now."""
        usable = max(_LEAST_BYTES, free_memory() + self.held - limits.MEMORY_RESERVE_BYTES)
        if self.size is None:
            return int(usable * limits.CHECKPOINT_SHARE)
        return min(self.size, usable)

    def resize(self, size: int | None) -> None:
        self.size = size
        with self.lock:
            self.shrink_to(self.limit())

    def add(self, holder: Holder) -> None:
        if holder not in self.holders:
            self.holders.append(holder)
        if not self._is_watching and self._is_worth_watching():
            self._is_watching = True
            event_loop.soon(self._watch)

    def remove(self, holder: Holder) -> None:
        if holder in self.holders:
            self.holders.remove(holder)

    def shrink_to(self, size: int, *, sparing: Holder | None = None) -> None:
        """Drops the oldest checkpoints until the rest take no more than `size`."""
        for holder in list(self.holders):
            if self.held > size and holder.size and holder is not sparing:
                self.remove(holder)
                holder.drop("its checkpoint made way for later ones (--checkpoint-size)", -1)

    def _is_worth_watching(self) -> bool:
        return sum(holder.size + holder.pinned for holder in self.holders) > _WATCHED_BYTES

    def give_way(self) -> None:
        """Drops the oldest checkpoints while memory is short, apart from their small variables."""
        if self.lock.acquire(blocking=False):
            try:
                for holder in [h for h in self.holders if h.size + h.pinned > _SMALL_BYTES]:
                    if free_memory() >= limits.MEMORY_RESERVE_BYTES:
                        break
                    holder.drop("its checkpoint was dropped as memory ran short", _SMALL_BYTES)
            finally:
                self.lock.release()

    def _watch(self) -> None:
        """Gives memory back while any code, the user's too, is using it up."""
        self.give_way()
        self._is_watching = False
        if self._is_worth_watching():
            self._is_watching = True
            event_loop.loop().call_later(_WATCH_SECONDS, self._watch)
