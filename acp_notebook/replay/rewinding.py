"""Takes a rewound turn out of the journal, puts it back for a redo, and notes kept cells."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace

from acp_notebook.change_history.steps import RecordStep
from acp_notebook.errors import JournalError, Refused
from acp_notebook.replay.conversation import Cell, RecordedConversation, Step
from acp_notebook.replay.journal import Journal
from acp_notebook.snapshots.report import Attempt


@dataclass
class JournalStep(RecordStep):
    """The step of a rewind, or of a redo, that deals with one turn's record."""

    journal: Journal
    conversation: RecordedConversation
    step: Step
    cell: Cell
    removes: bool = True

    async def take_back(self, attempt: Attempt) -> JournalStep | None:
        if self.journal.replay_only:
            raise Refused("--replay-only never changes a journal")
        if self.step.record.is_migrated:  # A redo could not write it back in its own format.
            raise Refused("a turn that an earlier release recorded is never removed")
        if attempt.dry_run:
            return self
        try:
            return await (self._remove() if self.removes else self._put_back())
        except JournalError as error:
            raise Refused(str(error)) from None

    async def _remove(self) -> JournalStep | None:
        self.conversation.waiting.give_up()
        removed = await asyncio.to_thread(self.journal.file.remove, self.step.record.id)
        self.conversation.take_out(self.step, self.cell)
        if removed is None:
            return None
        return replace(self, step=replace(self.step, record=removed), removes=False)

    async def _put_back(self) -> JournalStep | None:
        if self.journal.matcher.has_run_again(self.cell):  # The cell has a newer answer.
            return None
        await asyncio.to_thread(self.journal.file.add, self.step.record)
        self.conversation.put_back(self.step, self.cell)
        return replace(self, removes=True)

    async def note_kept(self, cell_ids: dict[int, str]) -> None:
        file = self.journal.file
        record = file.index.by_id.get(self.step.record.id)
        if record and not (self.journal.replay_only or record.is_migrated):
            await asyncio.to_thread(file.add, record.with_cells(cell_ids))
