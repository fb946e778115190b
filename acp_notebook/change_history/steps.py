"""The steps by which changes are taken back."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

from acp_notebook.errors import Refused
from acp_notebook.snapshots.files.restoring import Restoring
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.report import Attempt


class SingleStep(Protocol):
    """One change to a cell, which can be taken back by itself."""

    @property
    def name(self) -> str:
        """What a report calls it."""

    @property
    def removes(self) -> bool:
        """Whether taking it back removes the cell."""

    async def take_back(self, attempt: Attempt) -> SingleStep | None:
        """Returns the step that reverses this, or None if there was nothing left to do.

        Raises Refused with the reason if it cannot.
        """


class RecordStep(ABC):
    """A turn's record in a journal. It goes with the variables, since a replay makes those."""

    name = "the journal's record"
    removes: bool

    @abstractmethod
    async def take_back(self, attempt: Attempt) -> RecordStep | None: ...

    @abstractmethod
    async def note_kept(self, cell_ids: dict[int, str]) -> None:
        """Notes which cells hold the turn's code now, by the order of its runs."""


Step = SingleStep | RecordStep | FileStep


@dataclass
class TakenBack:
    """What came of one attempt at some steps."""

    left: list[Step] = field(default_factory=list)
    """The steps that were refused, to be tried again."""
    reverses: list[Step] = field(default_factory=list)
    offers: list[FileStep] = field(default_factory=list)
    """The files that were left, and that the user can ask for one by one."""
    loss: str = ""
    """The name of a file that may have been destroyed, and that is not back."""


async def take_back(steps: list[Step], attempt: Attempt) -> TakenBack:
    """Takes the files back together, and the other steps from last to first."""
    report = attempt.report
    result = TakenBack()
    if files := [step for step in steps if isinstance(step, FileStep)]:
        done = await asyncio.to_thread(lambda: Restoring(files, attempt).run())
        result = TakenBack([*done.left], [*done.reverses], done.offers, done.loss)
    restored = []
    for step in reversed([step for step in steps if not isinstance(step, FileStep)]):
        if attempt.is_undo and isinstance(step, RecordStep):
            result.left.insert(0, step)
            continue
        try:
            reverse = await step.take_back(attempt)
        except Refused as why:
            report.refused.append(f"{step.name}: {why}")
            result.left.insert(0, step)
            continue
        if reverse:
            result.reverses.append(reverse)
            restored.append(step)
    for step in reversed(restored):
        report.note_restored(step.name, is_removed=step.removes)
    return result
