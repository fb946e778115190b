"""Marks a rewound turn's record in the journal, and clears the mark for a redo."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from acp_notebook.change_history.steps import RecordStep
from acp_notebook.errors import JournalError, Refused
from acp_notebook.records.effects import Effects
from acp_notebook.records.record import TurnRecord
from acp_notebook.replay.conversation import Use
from acp_notebook.replay.journal import Journal
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.changes import Changes
from acp_notebook.transcript.entries import Entry, Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript

CARRIED = "This code of the cell's earlier answer was not taken back."
_UNDONE = "You undid this turn's changes to files and cells."


def _is_notice(entry: Entry, title: str) -> bool:
    return isinstance(entry, Notice) and entry.title == title


@dataclass
class JournalStep(RecordStep):
    """The step of a rewind, or of a redo, that deals with one turn's record."""

    journal: Journal
    use: Use
    changes: Changes

    async def take_back(self, attempt: Attempt) -> JournalStep | None:
        if attempt.dry_run:
            return self
        try:
            return await (self._rewind(attempt) if self.use.stands else self._redo())
        except JournalError as error:
            raise Refused(str(error)) from None

    def _later_runs(self) -> list[Use]:
        """Returns the turns of the same cell's later runs."""
        use = self.use
        later = self.journal.uses[self.journal.uses.index(use) + 1 :]
        same = (each for each in later if each.conversation is use.conversation)
        return [each for each in same if each.cell.id == use.cell.id and each.cell != use.cell]

    def _in_journal(self) -> TurnRecord | None:
        """Returns its record as it is now, or None if a new answer has replaced that."""
        record = self.journal.file.index.by_id.get(self.use.record.id, self.use.record)
        return record if record.key == self.use.record.key else None

    async def _write(self, record: TurnRecord) -> None:
        # A record of an older format could not be written as it is.
        if not (self.journal.replay_only or record.is_migrated):
            await self.journal.add(record)

    def _marked(self, record: TurnRecord, attempt: Attempt) -> TurnRecord:
        """A rewind deals with the variables first, so it is known by now which ones it has left."""
        back = attempt.done | self.changes.taken_back
        left = tuple(row.name for row in self.changes.in_the_kernel if row not in back)
        return replace(record, was_rewound=True, effects=Effects(variables=left))

    async def _rewind(self, attempt: Attempt) -> JournalStep:
        if (record := self._in_journal()) and not attempt.makes_way:
            await self._write(self._marked(record, attempt))
            self.journal.just_rewound.add(record.id)
        self.use.note_standing(stands=False)
        return replace(self)

    async def _redo(self) -> JournalStep | None:
        later = self._later_runs()
        if any(each.stands for each in later):  # The cell has a newer answer.
            return None
        # If its variables made way for a replay, then the rewind of that one still holds.
        record = self._in_journal()
        is_shown = record is not None and all(each.record.key != record.key for each in later)
        if record and is_shown:
            await self._write(replace(record, was_rewound=False, effects=Effects()))
            self.journal.just_rewound.discard(record.id)
        self.use.note_standing(stands=True, is_shown=is_shown)
        return replace(self)

    async def note_undone(self, *, is_undone: bool) -> None:
        if record := self._in_journal():
            entries = [each for each in record.entries if not _is_notice(each, _UNDONE)]
            mark = [Notice(Severity.INFO, _UNDONE)] * is_undone
            with contextlib.suppress(JournalError):  # The undo itself has been done.
                await self._write(record.with_entries([*entries, *mark]))

    async def note_kept(self, cell_ids: dict[int, str]) -> None:
        if record := self._in_journal():
            await self._write(record.with_cells(cell_ids))


def _order(entry: Entry) -> int:
    return entry.ran.order if isinstance(entry, ToolCall) and entry.ran else 0


def _without(entries: Sequence[Entry], orders: set[int]) -> list[Entry]:
    rest = [each for each in entries if _order(each) not in orders]
    if any(_order(each) < 0 for each in rest):
        return rest
    return [each for each in rest if not _is_notice(each, CARRIED)]


@dataclass
class CarriedStep(RecordStep):
    """Takes a rewound turn's code out of the answer that took it over, or puts it back."""

    journal: Journal
    turn: Transcript
    record: TurnRecord
    orders: set[int]
    shown: list[Entry] | None = None
    """For a redo, the entries that the turn had. `record` then has those of the journal."""

    async def take_back(self, attempt: Attempt) -> CarriedStep:
        if attempt.dry_run:
            return self
        is_redo = self.shown is not None
        now = self.journal.file.index.by_id.get(self.record.id)
        if now and now.key == self.record.key and not self.journal.replay_only:
            entries = self.record.entries if is_redo else _without(now.entries, self.orders)
            try:
                await self.journal.add(now.with_entries(entries))
            except JournalError as error:
                raise Refused(str(error)) from None
        else:
            now = self.record
        reverse = replace(self, record=now, shown=None if is_redo else self.turn.entries)
        self.turn.show_only(self.shown or _without(self.turn.entries, self.orders))
        return reverse
