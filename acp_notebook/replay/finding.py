"""Finds the record for a prompt: in the journal, or else in the notebook's saved output."""

from __future__ import annotations

from dataclasses import dataclass, replace

from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import TurnRecord
from acp_notebook.replay import earlier
from acp_notebook.replay.conversation import RecordedConversation
from acp_notebook.replay.in_the_notebook import saved_answers_to
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.matching import Asking, Match, compare
from acp_notebook.replay.unchecked import UncheckedRecords


@dataclass(frozen=True)
class Finder:
    journal: Journal
    conversation: RecordedConversation
    paths: PortablePaths
    unchecked: UncheckedRecords
    agent_title: str

    def find(self, asking: Asking) -> Match | None:
        """Raises Ambiguous."""
        journal = self.journal
        index = journal.file.index
        match = journal.matcher.exact(index, asking)
        if journal.replay_only and not match:
            match = self.unchecked.find(journal.matcher, asking)
        match = match or journal.matcher.near(index, asking, replay_only=journal.replay_only)
        if journal.is_private and (saved := self._saved(asking)):
            # A later answer has come with the notebook, as after a pull.
            match = match if match and match.record.date >= saved.record.date else saved
        # Two commands may have one name. With a journal file, the agent has not said who it is.
        if journal.is_private and match and match.record.agent_title not in ("", self.agent_title):
            return None
        return match and replace(match, earlier=tuple(self._earlier(match, asking)))

    def _earlier(self, match: Match, asking: Asking) -> list[str]:
        record = match.record
        if asking.is_prompt_cell and record.earlier is not None:
            return earlier.differences(record, self.conversation, self.journal, self.paths)
        return [] if match.follows else ["the earlier turns changed since it was recorded"]

    def _saved(self, asking: Asking) -> Match | None:
        records = saved_answers_to(asking.query.prompt, self.journal.notebook, self.paths)
        if self.journal.has_cell_ids:
            records = [record for record in records if record.cell == asking.cell.id]
        else:
            records = [replace(record, cell="") for record in records]
        for record in self.journal.matcher.free(records, asking.cell):
            if match := self._compare_saved(replace(record, cell=asking.cell.id), asking):
                return replace(match, is_saved=True)
        return None

    def _compare_saved(self, record: TurnRecord, asking: Asking) -> Match | None:
        if not record.is_migrated:
            match = compare(record, asking)
            return None if match.is_another_question else match
        # It was saved without its query, as by a run that recorded nothing.
        if record.query.agent not in ("", self.agent_title):
            return None
        return Match(record, unchecked=tuple(each.name for each in asking.query.attached))
