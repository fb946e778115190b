"""Runs a turn under a journal: replays its record, or has the agent asked and records that."""

from __future__ import annotations

import asyncio

from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import JournalError
from acp_notebook.notebooks.saved_answers import NotAnswered, SavedAnswers
from acp_notebook.records.portable import PortablePaths
from acp_notebook.replay import recording
from acp_notebook.replay.conversation import RecordedConversation, Step, Use
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.matching import Ambiguous, Asking, Match
from acp_notebook.replay.queries import options_of, query_of
from acp_notebook.replay.replaying import AnswerDoesNotFit, Replay
from acp_notebook.replay.rewinding import JournalStep
from acp_notebook.replay.unchecked import UncheckedRecords
from acp_notebook.shapes import one_line
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity, StopReason
from acp_notebook.workspace.activity import Activity

_NOT_REPLAYED = "An earlier release's answer could not be checked, so the agent was asked again."


class JournalRunner(Prompting):
    """Make it on the thread that prompts, since that looks at the user's values."""

    def __init__(
        self,
        session: SessionState,
        turn: RunningTurn,
        request: Request,
        journal: Journal,
        conversation: RecordedConversation,
    ) -> None:
        super().__init__(session, turn, request)
        connector = session.connector
        self._journal = journal
        self._conversation = conversation
        self._paths = PortablePaths(session.launch.roots.named[0])
        self._cell = journal.running_cell()
        journal.file.refresh()
        options = options_of(session, request)
        self._query = query_of(request, connector.name, options, self._paths, journal.file.index)
        variables = connector.host.kernel.variables() if connector.host.kernel else {}
        self._unchecked = UncheckedRecords(
            journal.file.index, self._query, self._paths, [variables, session.launch.env]
        )

    async def work(self) -> str:
        # Which record fits depends on the turns before this one, so they must have ended.
        async with self._session.one_at_a_time(self.turn):
            self._conversation.note_losses(self._session.times_lost)
            asking = self._asking()
            repeat = self._journal.matcher.count(asking)
            if answers := self._journal.saved_answers:
                return await self._verify(answers, asking)
            match = self._find(asking)
            if match:
                self._journal.matcher.claim(match.record, self._cell)
            if match and not self._request.fresh:
                try:
                    return await self._replay(match)
                except AnswerDoesNotFit:
                    self._refuse_if_replay_only(
                        "has a recorded answer that does not fit its schema"
                    )
            if self._request.fresh:
                self._refuse_if_replay_only("asks for --fresh")
            self._refuse_if_replay_only(f"is not recorded for {self._query.agent}")
            return await self._record(asking, repeat, replacing=match.record.id if match else "")

    async def _verify(self, answers: SavedAnswers, asking: Asking) -> str:
        """Replays the turn for `verify`, from the journal or else from its saved output."""
        answers.follow(self.turn)
        try:
            match = None if self._request.fresh else self._find(asking)
        except JournalError:
            match = None
        record = answers.answer(self._request.text, match.record if match else None)
        match = match if match and match.record is record else Match(record)
        self._journal.matcher.claim(match.record, self._cell)
        try:
            return await self._replay(match)
        except AnswerDoesNotFit:
            raise NotAnswered("The prompt's saved answer does not fit its schema.") from None

    def _asking(self) -> Asking:
        conversation = self._conversation
        position = conversation.position_of(
            self._cell, self._query.digest, has_run_before=self._journal.matcher.has_run(self._cell)
        )
        return Asking(
            self._query,
            self._cell,
            position,
            self._request.is_prompt_cell,
            conversation.recorded_here,
        )

    def _find(self, asking: Asking) -> Match | None:
        journal = self._journal
        index = journal.file.index
        try:
            match = journal.matcher.exact(index, asking)
            if journal.replay_only and not match:
                match = self._unchecked.find(journal.matcher, asking)
            return match or journal.matcher.near(index, asking, replay_only=journal.replay_only)
        except Ambiguous as several:
            self._refuse_if_replay_only(
                f"has {several} records, each made with other attachments, options or earlier turns"
            )
            return None

    def _refuse_if_replay_only(self, problem: str) -> None:
        if self._journal.replay_only:
            raise JournalError(
                f'The prompt "{one_line(self._query.prompt, 60)}" {problem}, and '
                f"{self._journal.typed} is only replayed. "
                "Run the notebook without --replay-only to record it."
            )

    async def _replay(self, match: Match) -> str:
        record = match.record
        restored = (self._unchecked if record.is_migrated else self._paths).restore(record)
        replay = Replay(self.turn, self._request, match, restored)
        step = Step(self._query.digest, record)
        self._conversation.add_replayed(step)
        try:
            return await replay.play(self._session)
        finally:
            self._let_a_rewind_remove(step, replay.activity)

    def _let_a_rewind_remove(self, step: Step, activity: Activity | None) -> None:
        if activity and (change_set := activity.changes.change_set):
            use = Use(self._conversation, self._cell, step, step.record)
            self._journal.uses.append(use)
            change_set.add_record(JournalStep(self._journal, use))

    async def _record(self, asking: Asking, repeat: int, *, replacing: str) -> str:
        session = self._session
        conversation = self._conversation
        conversation.untold.pop(replacing, None)
        if self._unchecked.records and not self._journal.file.index.with_prompt(self._query):
            self.turn.add(Notice(Severity.INFO, _NOT_REPLAYED, "It stays in the journal."))
        earlier, notices = await recording.bring_up_to_date(
            session, self._journal, conversation, self.turn, self._paths
        )
        try:
            reason = await self.ask_the_agent(earlier, notices)
        finally:
            if self.was_sent:
                before = conversation.mark_all_told()
        if self._control.stopped_by or reason == StopReason.CANCELLED:
            return reason
        self.reason = reason
        record = recording.record_of(
            session, self.turn, asking, self._paths, reason, before, repeat, replacing
        )
        await asyncio.to_thread(self._journal.file.add, record)
        self._journal.matcher.claim(record, self._cell)
        step = Step(self._query.digest, record)
        conversation.add_recorded(step)
        self._let_a_rewind_remove(step, session.activity)
        return reason
