"""Tells when the kernel is free of the user's cells, also of those that Run All has queued."""

from __future__ import annotations

from typing import Any

from acp_notebook.jupyter.kernel.tap import Tap
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import main_thread

_GAP_SECONDS = 0.1
"""A queued cell starts sooner than this after the one before it."""


class Idleness:
    def __init__(self, shell: Any, tap: Tap, *, is_free: bool) -> None:
        self._is_free = is_free
        self._tap = tap
        self._cells = 0
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def is_free(self) -> bool:
        """Any thread may ask."""
        return self._is_free

    def _before(self, info: Any) -> None:
        """A magic such as %%capture runs its body as a cell, also in an agent's code."""
        if not main_thread.is_in_a_job:
            self._cells += 1
            self._is_free = False

    def _after(self, result: object) -> None:
        """The gap begins and ends on the kernel's own loop, which takes a queued cell first."""
        cells = self._cells

        def begin_the_gap() -> None:
            # The timer is on our loop, since a GUI's can hold the kernel's up.
            event_loop.soon(event_loop.loop().call_later, _GAP_SECONDS, end_the_gap)

        def end_the_gap() -> None:
            self._tap.call_soon(lambda: self._free(cells))

        if not main_thread.is_in_a_job:
            self._tap.call_soon(begin_the_gap)

    def _free(self, cells: int) -> None:
        if cells == self._cells:
            self._is_free = True
            main_thread.drain()
