"""Asks the agent with no prompt cell. The answer is recorded only if it gets a cell later.

The question arrives as a message, so the kernel can take it while a cell runs. Its code waits until
the kernel is free, unless a prompt cell is queued behind it, since each would then wait for the
other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from acp_notebook.change_history.change_set import Asked, ChangeSet
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.records import saved
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import Query
from acp_notebook.replay import recording
from acp_notebook.replay.continuing import Continuing
from acp_notebook.replay.conversation import Cell, RecordedConversation, Step, Use
from acp_notebook.replay.in_the_notebook import cell_digest
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.matching import Asking
from acp_notebook.replay.queries import options_of, query_of
from acp_notebook.replay.rewinding import JournalStep


@dataclass(frozen=True)
class Unrecorded:
    """What the record of a finished aside needs. It holds none of the user's values."""

    session: SessionState
    turn: RunningTurn
    journal: Journal
    conversation: RecordedConversation
    query: Query
    before: str
    earlier: tuple[str, ...] | None
    cells_run: int

    async def record_for(self, cell_id: str, entry: ChangeSet | None) -> None:
        """Makes it that prompt cell's answer. Call while its session runs no turn."""
        journal, conversation, turn = self.journal, self.conversation, self.turn
        cell = Cell(cell_digest(cell_id), object())
        position = conversation.position_of(cell, self.query.digest, has_run_before=False)
        asking = Asking(self.query, cell, position, True, conversation.recorded_here)
        paths = PortablePaths(self.session.launch.roots.named[0])
        record = recording.record_of(self.session, turn, asking, paths, turn.stop_reason or "")
        record = replace(record, before=self.before, earlier=self.earlier)
        turn.note_asked(saved.asked_of(record))
        await journal.add(record)
        self.session.connector.host.made_here.add(record.id)
        journal.matcher.claim(record, cell)
        step = Step(self.query.digest, record, turn.out_of_date, turn.later_changes)
        conversation.add_recorded(step)
        if entry:
            prompt = self.query.prompt
            entry.note_asked(Asked(prompt, record.key, cell.id, self.cells_run, True))
            journal.uses.append(use := Use(conversation, cell, step))
            entry.add_last_step(JournalStep(journal, use, entry.changes))


class AsideRunner(Continuing):
    """Make it on the thread that owns the values which the request has attached."""

    def __init__(
        self,
        session: SessionState,
        turn: RunningTurn,
        request: Request,
        journal: Journal,
        conversation: RecordedConversation,
    ) -> None:
        super().__init__(session, turn, request, journal, conversation)
        options = options_of(session, request)
        name = session.connector.name
        self._query = query_of(request, name, options, self._paths, journal.file.index)
        self.unrecorded: Unrecorded | None = None
        """Set once the agent has answered."""

    def _asking_cell(self) -> Cell:
        """Whatever cell is running has nothing to do with it."""
        return Cell("", None)

    @property
    def _has_cell_ids(self) -> bool:
        return all(cell.id for cell in self._journal.notebook.cells)

    async def go_on(self) -> str:
        reason = await super().go_on()
        kernel = self._session.workspace.kernel
        deleted = set(map(cell_digest, self._journal.notebook.deleted))
        self.unrecorded = Unrecorded(
            self._session,
            self.turn,
            self._journal,
            self._conversation,
            self._query,
            self.told_before.digest,
            self._conversation.keys_above(deleted),
            len(kernel.cells_run()) if kernel else 0,
        )
        return reason
