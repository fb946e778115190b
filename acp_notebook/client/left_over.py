"""Keeps a rewind, undo or redo that was left in a cell from acting on another turn in Run All."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable

from acp_notebook.change_history.change_set import Asked, ChangeSet
from acp_notebook.change_history.history import Check
from acp_notebook.engine.host import Host
from acp_notebook.errors import UsageError
from acp_notebook.records.record import digest
from acp_notebook.snapshots.report import UndoReport

LEFT_OVER = (
    "This cell has run before, and it acts only on the turns that it did then. "
    "For another turn, use a new cell."
)


class _LeftOver(Exception):
    """The command has run before, and the turns that it would reach now are not those."""


class CommandInCell:
    """Make it on the thread that runs the cell."""

    def __init__(self, host: Host, command: str, *, is_magic: bool) -> None:
        """A function may be a step of a program, so only prompt cells' turns are kept from it."""
        self._notebook = notebook = host.notebook
        self._history = host.workspace.history
        self._is_magic = is_magic
        self._is_undo = command.startswith("undo")
        self._key = ""
        self._first: list[str] | None = None
        """The turns that it first reached, if this machine knows."""
        self._has_run_before = not host.is_attended()
        """With nobody there, a notebook is being run again."""
        if host.is_in_a_notebook():
            cell_id = host.running_cell()[0]
            self._key = digest(cell_id, command)
            notebook.note_use(cell_id)
            self._first = notebook.store.taken_back_by(self._key)
            saved = (each for each in notebook.cells if each.has_output and command in each.source)
            self._has_run_before = self._first is not None or any(
                each.id == cell_id or not notebook.keeps(cell_id) for each in saved
            )

    async def guard(self, work: Callable[[Check], Awaitable[UndoReport]]) -> UndoReport:
        """Does the work, unless it would reach other turns. Run All goes on either way."""
        # Its turn may just have been replayed, as the rewound turn that it is.
        latest = next(reversed(list(self._history)), None)
        is_done = bool(self._has_run_before and latest and latest.asked.was_rewound)
        try:
            return UndoReport(refused=[LEFT_OVER]) if is_done else await work(self._check)
        except _LeftOver:
            return UndoReport(refused=[LEFT_OVER])
        except UsageError:  # There is no turn to take back.
            if self._first is None:
                raise
            return UndoReport(refused=[LEFT_OVER])

    def _may_reach(self, turn: Asked) -> bool:
        """A turn that was undone still stands, and its replay has written its files again."""
        if self._first is None:
            return not turn.stood_when_recorded
        return turn.key in self._first and (self._is_undo or not turn.stood_when_recorded)

    def _check(self, change_sets: list[ChangeSet]) -> None:
        """Raises _LeftOver, or else notes that these are the command's turns."""
        guarded = [
            each.asked for each in change_sets if self._is_magic or each.asked.is_prompt_cell
        ]
        if self._has_run_before and not all(map(self._may_reach, guarded)):
            raise _LeftOver
        if self._key and self._first is None and change_sets:
            with contextlib.suppress(OSError):  # Its saved output then shows that it has run.
                keys = [each.asked.key for each in change_sets]
                self._notebook.store_for_writing().note_taken_back(self._key, keys)
