"""Stops an agent's code before the system kills the kernel for want of memory."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from acp_notebook import limits
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.memory import Budget, free_memory
from acp_notebook.threads.interrupting import nudge
from acp_notebook.threads.mainthread import main_thread
from acp_notebook.transcript.tool_calls import Failure

_WATCH_SECONDS = 0.01
_FASTEST_GROWTH = 20 * 2**30
"""In bytes a second. While much is free, we need to look less often."""
_NEXT_STEP = (
    "It was stopped so that the kernel survives, and the variables are kept.\n"
    "Delete any large partial result, and work on less data at a time."
)


def _amount(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{max(0, size) / 2**20:,.0f} MB"


def _own_memory() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


class MemoryGuard:
    """Watches one run of code, from a thread of its own."""

    def __init__(self, budget: Budget) -> None:
        self.reason = ""
        """Why it has stopped the code, in sentences for the user and the model."""
        self._budget = budget
        self._statement: Statement | None = None
        self._has_ended = threading.Event()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Spans the code, inside a job."""
        threading.Thread(target=self._watch, name="acp-notebook memory", daemon=True).start()
        try:
            with main_thread.breaking_if(lambda: bool(self.reason)):
                yield
        finally:
            self._has_ended.set()

    def note_statement(self, statement: Statement) -> None:
        self._statement = statement

    def failure(self, finished: int) -> Failure | None:
        """Describes the stop, if there was one. Takes the number of statements that had ended."""
        if not self.reason:
            return None
        text = f"MemoryError: {self.reason}"
        # A replay can leave out an expression that never got its value, but not half of a loop.
        is_known = self._statement and self._statement.only_computes
        return Failure(text, "MemoryError", finished) if is_known else Failure(text)

    def room(self) -> int:
        """Returns the bytes that the code could still take, were all checkpoints dropped."""
        return free_memory(with_swap=True) + self._budget.held

    def refuse(self, what: str, size: int) -> None:
        """Stops the code now, if something of that size cannot fit. Call on the main thread."""
        if size > (room := self.room()):
            self.reason = (
                f"{what} needs {_amount(size)}, and {_amount(room)} is free.\n{_NEXT_STEP}"
            )
            raise KeyboardInterrupt

    def _watch(self) -> None:
        if self._has_ended.wait(_WATCH_SECONDS):
            return
        free_at_first, own_at_first = free_memory(with_swap=True), _own_memory()
        floor = min(limits.MEMORY_RESERVE_BYTES, free_at_first // 2)
        free = free_at_first
        while not self._has_ended.wait(max(_WATCH_SECONDS, (free - floor) / _FASTEST_GROWTH)):
            if self.reason:
                nudge(to_break=True)  # The code may have caught the interrupt.
                self._has_ended.wait(0.2)
            elif (free := free_memory(with_swap=True)) < floor:
                taken = _own_memory() - own_at_first
                self._budget.give_way()
                free = free_memory(with_swap=True)
                # If another program has taken the memory, to stop this code would not help.
                if free < floor and 2 * taken > free_at_first - free:
                    left = f"and only {_amount(free)} was left"
                    self.reason = f"The code had taken {_amount(taken)}, {left}.\n{_NEXT_STEP}"
                    nudge(to_break=True)
