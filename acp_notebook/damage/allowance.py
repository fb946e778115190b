"""The time that checking may take in one run of code."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from acp_notebook import limits

T = TypeVar("T")
_MARGIN = 0.85
"""The last piece of work is begun before the time is up, and has to fit in too."""
_LEAST_CELLS = 2000
"""A table of a few rows takes as long as one of this many."""
_TRIAL_ROWS = 8000
_TELLING_SECONDS = 0.003
"""A shorter trial mostly measures what any call costs."""
_SLOWDOWN = 2
"""A hash table that outgrows the processor's cache takes about this much longer for each row."""


class CannotCheck(Exception):
    """Checking has to stop. The message is a clause for the user."""


class Allowance:
    """Small tables are always checked, so that their warnings do not depend on the machine."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._spent = 0.0
        self._spending_since = self._began
        self._free_cells = limits.DAMAGE_CELLS

    @contextlib.contextmanager
    def spending(self) -> Iterator[None]:
        """Spans our own work. All other time counts as the code's."""
        self._spending_since = time.perf_counter()
        try:
            yield
        finally:
            self._spent += time.perf_counter() - self._spending_since

    def _is_free(self, rows: int) -> bool:
        cells = max(rows, _LEAST_CELLS)
        is_free = cells <= self._free_cells
        self._free_cells -= cells * is_free
        return is_free

    def _check(self, seconds_ahead: float = 0) -> None:
        own = self._spending_since - self._began - self._spent
        spent = self._spent + time.perf_counter() - self._spending_since
        if spent + seconds_ahead > _MARGIN * max(limits.DAMAGE_SECONDS, own / 4):
            raise CannotCheck("that would take too long")

    def pieces(self, rows: int, size: int) -> Iterator[slice]:
        """Divides work on that many rows. Raises CannotCheck between two pieces."""
        is_free = self._is_free(rows)
        for start in range(0, rows, size):
            if not is_free:
                self._check()
            yield slice(start, start + size)

    def whole(self, rows: int, work: Callable[[slice], T], slowdown: int = _SLOWDOWN) -> T:
        """Does work that cannot be divided, unless a trial shows that it would take too long."""
        if not self._is_free(rows):
            self._check()
            trial, seconds = _TRIAL_ROWS, 0.0
            while seconds < _TELLING_SECONDS and 4 * trial < rows:
                trial *= 4
                start = time.perf_counter()
                work(slice(0, trial))
                seconds = time.perf_counter() - start
            self._check(slowdown * seconds * rows / trial)
        return work(slice(0, rows))
