"""How far the work on a checkpoint has come, and the user's wish to skip it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from acp_notebook.threads.interrupting import nudge
from acp_notebook.threads.mainthread import main_thread

T = TypeVar("T")
SKIPPED = "you skipped its checkpoint"


class Progress:
    """The main thread writes it, and any thread may read it or call `skip`."""

    def __init__(self) -> None:
        self.skipped: set[str] = set()
        """The variables that get no checkpoint for the rest of the turn."""
        self.name = ""
        """The variable that is being worked on, if any is."""
        self.began = 0.0
        """When the present work began, on the monotonic clock."""
        self._done = 0
        self._total = 0

    def begin(self, name: str, total: int = 0) -> None:
        """`total` is the number of objects, if it is known."""
        self.name, self._done, self._total = name, 0, total

    def advance(self) -> None:
        self._done += 1

    def __str__(self) -> str:
        total = f" of {self._total:,}" if self._total else ""
        count = f": {self._done:,}{total} objects" if max(self._done, self._total) > 100 else ""
        return f"{self.name}{count}"

    def skip(self) -> None:
        """Breaks off the work on the present variable."""
        if self.name:
            self.skipped.add(self.name)
            nudge()

    def skippable(self, work: Callable[[], T]) -> T:
        """Runs `work`, which a skip then interrupts. Call it inside a job."""
        count = len(self.skipped)
        self.began = time.monotonic()
        try:
            with main_thread.breaking_if(lambda: len(self.skipped) > count):
                return work()
        finally:
            self.name = ""

    def until_done(self, work: Callable[[], T]) -> T:
        """Begins the work again after each skip. It must leave out what has been skipped."""
        while True:
            count = len(self.skipped)
            try:
                return self.skippable(lambda: main_thread.breakable(work))
            except KeyboardInterrupt:
                if len(self.skipped) == count:
                    raise
