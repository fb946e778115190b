"""Takes a rewound turn or batch out of the journal, and puts it back for a redo."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace

from acp_notebook.change_history.steps import RecordStep
from acp_notebook.errors import JournalError, Refused
from acp_notebook.records.file import JournalFile
from acp_notebook.records.record import TurnRecord
from acp_notebook.replay.conversation import Use
from acp_notebook.replay.journal import Journal
from acp_notebook.snapshots.report import Attempt


def _latest_run(uses: list[Use]) -> list[Use]:
    """Of one cell's turns, returns those of its latest run."""
    return [each for each in uses if each.cell == uses[-1].cell]


def _answer(record: TurnRecord) -> tuple[str, ...]:
    return record.query.digest, record.before, record.answer_digest


@dataclass
class JournalStep(RecordStep):
    """The step of a rewind, or of a redo, that deals with one turn's record.

    A record stays in the journal for as long as a turn that used it stands.
    """

    journal: Journal
    use: Use
    removes: bool = True

    async def take_back(self, attempt: Attempt) -> JournalStep | None:
        if self.journal.replay_only:
            raise Refused("--replay-only never changes a journal")
        if self.use.record.is_migrated:  # A redo could not write it back in its own format.
            raise Refused("a turn that an earlier release recorded is never removed")
        self.removes = self.use.stands and not self._other_uses()
        if attempt.dry_run:
            return self
        try:
            return await (self._rewind() if self.use.stands else self._redo())
        except JournalError as error:
            raise Refused(str(error)) from None

    def _other_uses(self) -> list[Use]:
        """Returns the other turns that stand and have this record."""
        same = (each for each in self.journal.uses if each.record.id == self.use.record.id)
        return [each for each in same if each.stands and each is not self.use]

    def _of_cell(self) -> list[Use]:
        same = (each for each in self.journal.uses if each.cell.id == self.use.cell.id)
        return [each for each in same if each.conversation is self.use.conversation]

    def _shown(self) -> list[Use]:
        """Returns the turns that the conversation has for the cell."""
        return _latest_run([each for each in self._of_cell() if each.stands])

    async def _write(self, record: TurnRecord) -> None:
        """Writes the record, unless the journal has that answer, perhaps with cells kept since."""
        await asyncio.to_thread(self.journal.file.refresh)
        now = self.journal.file.index.by_id.get(record.id)
        if not now or _answer(now) != _answer(record):
            await asyncio.to_thread(self.journal.file.add, record)

    async def _rewind(self) -> JournalStep:
        use = self.use
        file = self.journal.file
        in_journal = file.index.by_id.get(use.record.id)
        if others := self._other_uses():
            await self._write(others[-1].record)
        else:
            await asyncio.to_thread(file.remove, use.record.id)
        shown = self._shown()
        use.rewind(in_journal)
        use.conversation.take_out(use.step, use.cell)
        for earlier in self._shown():
            if earlier not in shown:
                use.conversation.put_back(earlier.step, earlier.cell)
        return replace(self)

    async def _redo(self) -> JournalStep | None:
        use = self.use
        run = _latest_run([each for each in self._of_cell() if each.stands or each is use])
        if use not in run:  # The cell has a newer answer.
            return None
        await self._write(use.record)
        for earlier in self._shown():
            if earlier not in run:
                use.conversation.take_out(earlier.step, earlier.cell)
        use.redo()
        use.conversation.put_back(use.step, use.cell)
        return replace(self)

    async def note_kept(self, cell_ids: dict[int, str]) -> None:
        file = self.journal.file
        record = file.index.by_id.get(self.use.record.id)
        if record and not (self.journal.replay_only or record.is_migrated):
            await asyncio.to_thread(file.add, record.with_cells(cell_ids))


@dataclass
class RowsStep(RecordStep):
    """The step that deals with the rows that one batch asked. A newer answer is left alone."""

    file: JournalFile
    old: dict[str, str | None]
    new: dict[str, str | None]

    async def take_back(self, attempt: Attempt) -> RowsStep:
        self.removes = all(text is None for text in self.new.values())
        if not attempt.dry_run:
            try:
                await asyncio.to_thread(self.file.swap_rows, self.old, self.new)
            except JournalError as error:
                raise Refused(str(error)) from None
        return RowsStep(self.file, self.new, self.old)

    async def note_kept(self, cell_ids: dict[int, str]) -> None:
        """A row's record holds no code."""
