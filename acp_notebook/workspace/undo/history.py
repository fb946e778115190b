"""Takes the last turn's edits back, and takes an undo or a rewind back again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from acp_notebook.workspace.undo.steps import Step, UndoReport, take_back


class Redoable(Protocol):
    """An undo or a rewind that has been done."""

    @property
    def is_spent(self) -> bool:
        """Whether all of it has been redone."""

    async def redo(self, report: UndoReport) -> bool:
        """Takes back as much of it as can be, and says whether that was anything."""


@dataclass
class _Undone:
    steps: list[Step]
    redone: list[Step]
    """Gets the steps that would undo the redo."""

    @property
    def is_spent(self) -> bool:
        return not self.steps

    async def redo(self, report: UndoReport) -> bool:
        reverses = await take_back(self.steps, report)
        self.redone += reverses
        return bool(reverses)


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

    async def undo(self, new_steps: list[Step]) -> UndoReport:
        """Takes back the last redo if there was one since the turn, and otherwise the turn."""
        report = UndoReport()
        self._to_undo += new_steps
        reverses = await take_back(self._redone or self._to_undo, report)
        if reverses:
            self.to_redo.append(_Undone(reverses, self._redone))
        return report

    async def redo(self) -> UndoReport:
        """Takes back the latest undo or rewind of which anything can still be redone."""
        report = UndoReport()
        for undone in reversed(self.to_redo):
            if await undone.redo(report):
                break
        self.to_redo = [undone for undone in self.to_redo if not undone.is_spent]
        return report
