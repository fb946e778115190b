"""Takes the last turn's edits back, and takes an undo or a rewind back again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from acp_notebook.history.steps import Step, take_back
from acp_notebook.snapshots.report import Attempt


class Redoable(Protocol):
    """An undo or a rewind that has been done."""

    @property
    def is_spent(self) -> bool:
        """Whether all of it has been redone."""

    async def redo(self, attempt: Attempt) -> bool:
        """Takes back as much of it as can be.

        Returns False if it had been redone before and nothing more can be, so that the undo or
        rewind before it is meant. A redo that is refused never goes on to an earlier one.
        """


@dataclass
class _Undone:
    steps: list[Step]
    redone: list[Step]
    """Gets the steps that would undo the redo."""
    was_redone: bool = False

    @property
    def is_spent(self) -> bool:
        return not self.steps

    async def redo(self, attempt: Attempt) -> bool:
        result = await take_back(self.steps, attempt)
        self.steps = result.left
        self.redone += result.reverses
        is_meant = bool(result.reverses) or not self.was_redone
        self.was_redone |= bool(result.reverses)
        return is_meant


class UndoHistory:
    """The steps that one session can undo and redo."""

    def __init__(self) -> None:
        self._to_undo: list[Step] = []
        self._redone: list[Step] = []
        self.to_redo: list[Redoable] = []
        """The latest is last."""

    def begin_turn(self) -> None:
        """Forgets what could be undone. What could be redone still can be."""
        self._to_undo = []
        self._redone.clear()

    async def undo(self, new_steps: list[Step], attempt: Attempt) -> None:
        """Takes back the last redo if there was one since the turn, and otherwise the turn."""
        self._to_undo += new_steps
        steps = self._redone or self._to_undo
        result = await take_back(steps, attempt)
        steps[:] = result.left
        if result.reverses:
            self.to_redo.append(_Undone(result.reverses, self._redone))

    async def redo(self, attempt: Attempt) -> None:
        """Takes back the latest undo or rewind."""
        for undone in reversed(self.to_redo):
            if await undone.redo(attempt):
                break
        self.to_redo = [undone for undone in self.to_redo if not undone.is_spent]
