"""The steps by which changes are taken back."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Protocol

from acp_notebook.errors import Refused
from acp_notebook.shapes import first_items
from acp_notebook.snapshots.files.restoring import Restoring
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.report import Attempt
from acp_notebook.snapshots.tracking import VariablesStep
from acp_notebook.transcript.changes import Changed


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

    @abstractmethod
    async def take_back(self, attempt: Attempt) -> RecordStep | None: ...

    async def note_undone(self, *, is_undone: bool) -> None:  # noqa: B027
        """Notes that the turn's edits have been undone, or redone."""

    async def note_kept(self, cell_ids: dict[int, str]) -> None:  # noqa: B027
        """Notes which cells hold the turn's code now, by the order of its runs."""


Step = SingleStep | RecordStep | FileStep


@dataclass
class Outcome:
    """What one attempt at a change set did."""

    reverses: list[Part] = field(default_factory=list)
    """The steps that reverse the attempt, in the order in which it went."""
    offers: list[FileStep] = field(default_factory=list)
    """The files that it left, and that the user can ask for one by one."""
    loss: str = ""
    """A file that the turn may have destroyed, and that is not back."""
    is_held_up: bool = False
    """A file was open or could not be written, so the next rewind tries this one again."""


@dataclass(eq=False)
class Part:
    """Steps that are taken back together. It is false if it has none."""

    steps: list[Step]
    """For files, cells and a journal's record."""
    variables: VariablesStep | None = None
    changed_at: float = field(default_factory=time.monotonic)
    """When the last of its changes was made."""
    rows: frozenset[Changed] = frozenset()
    """For a redo, the footer's rows that were struck out, also those that needed no step."""

    def __bool__(self) -> bool:
        return bool(self.steps or self.variables)

    def forget(self) -> None:
        """Frees the memory of its variables."""
        if self.variables:
            self.variables.forget()

    async def take_back(self, attempt: Attempt, outcome: Outcome) -> None:
        """Adds what it did to `outcome`. The steps that are refused stay, to be tried again."""
        reverse = Part([], await self._take_back_variables(attempt))
        done_before = set(attempt.done)
        steps = [] if attempt.only_variables else self.steps
        left: list[Step] = [] if steps else self.steps[:]
        if files := [step for step in steps if isinstance(step, FileStep)]:
            done = await asyncio.to_thread(lambda: Restoring(files, attempt).run())
            left += done.left
            reverse.steps.extend(done.reverses)
            outcome.offers.extend(done.offers)
            outcome.loss = done.loss or outcome.loss
            outcome.is_held_up |= done.is_held_up
            attempt.report.is_held_up |= done.is_held_up
            attempt.note_loss(done.loss)
        restored = []
        for step in reversed([step for step in steps if not isinstance(step, FileStep)]):
            try:
                if attempt.is_undo and isinstance(step, RecordStep):
                    left.insert(0, step)
                elif reversed_step := await step.take_back(attempt):
                    reverse.steps.append(reversed_step)
                    restored.append(step)
            except Refused as why:
                is_a_cell = not isinstance(step, RecordStep)
                attempt.report.refuse(step.name, why, can_be_forced=is_a_cell)
                left.insert(0, step)
        for step in reversed(restored):
            if not isinstance(step, RecordStep):
                attempt.report.note_restored(step.name, is_removed=step.removes)
        if reverse:
            rows = frozenset(filter(None, attempt.done - done_before))
            outcome.reverses.append(replace(reverse, rows=rows))
        if not left:
            attempt.done.update(self.rows)
        if not attempt.dry_run:
            self.steps = left

    async def _take_back_variables(self, attempt: Attempt) -> VariablesStep | None:
        if self.variables is None:
            return None
        if attempt.is_undo:
            if names := ", ".join(first_items(sorted(self.variables.rows), 10)):
                attempt.report.refused.append(f"{names}: only a rewind takes variables back")
            return None
        reverse = await self.variables.take_back(attempt)
        if not (attempt.dry_run or self.variables.has_more):
            self.variables = None
        return reverse
