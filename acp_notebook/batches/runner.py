"""Runs a whole batch as one turn, which gives it a display, a Stop button and a rewind."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field

from acp_notebook.batches.batch import Batch
from acp_notebook.batches.job import Job
from acp_notebook.batches.lanes import Lanes
from acp_notebook.batches.spreading import Spreading
from acp_notebook.batches.tally import Tally
from acp_notebook.batches.template import Row, Template
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import LimitExceeded, UsageError
from acp_notebook.permissions.policy import Policy
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import digest
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.rows import RowRecords
from acp_notebook.shapes import counted
from acp_notebook.threads import event_loop
from acp_notebook.transcript.states import Kind, StopReason
from acp_notebook.workspace.activity import Activity

_ONLY_LOOK = (Kind.READ, Kind.SEARCH, Kind.THINK, Kind.FETCH)


@dataclass(frozen=True)
class Plan:
    """A batch that has been checked, and of which nothing has been sent."""

    job: Job
    template: Template
    batch: Batch
    max_cost: float | None
    executor: Executor | None
    fresh: bool
    warnings: list[str] = field(default_factory=list)


class BatchRunner(TurnRunner):
    kept = "The finished rows are kept."

    def __init__(
        self, session: SessionState, turn: RunningTurn, plan: Plan, journal: Journal | None
    ) -> None:
        super().__init__(turn, None)
        self._session = session
        self._plan = plan
        self._journal = journal
        self._stand_ins: set[str] = set()
        """The stand-ins for files that the user has been warned of."""
        self._tally = Tally(plan.batch, plan.job, turn, plan.max_cost, self._stop_sending)
        self._sender: Lanes | Spreading | None = None

    def _stop_sending(self, *, at_once: bool = False) -> None:
        if self._sender:
            self._sender.stop(at_once=at_once)

    async def work(self) -> str:
        tally = self._tally
        batch = self._plan.batch
        self.turn.add(tally.progress)
        for warning in self._plan.warnings:
            tally.warn(warning)
        for attachment in self._plan.job.attachments:
            if attachment.stand_in:
                tally.warn(f"{attachment.name} goes to every row only as {attachment.stand_in}.")
        try:
            if self._journal:
                await self._replay(self._journal)
            if positions := batch.unfinished:
                await self._send(positions)
        finally:
            if tally.records:
                await event_loop.to_the_end(tally.records.flush())
            tally.finish()
        is_whole = isinstance(tally.stopped_by, LimitExceeded) and not batch.unfinished
        if tally.stopped_by and not is_whole:
            raise tally.stopped_by
        if batch.errors and not self._control.stopped_by:
            self.turn.warn(
                f"{len(batch.errors):,} of {counted(len(batch), 'row')} failed. Such a row has "
                "None as its value. The batch's errors say why."
            )
        return StopReason.CANCELLED if self._control.stopped_by else StopReason.END_TURN

    def _rows_at(self, positions: Iterable[int]) -> Iterator[Row]:
        for position in positions:
            try:
                row = self._plan.template.fill(position)
            except UsageError as error:
                self._tally.skipped(position, error)
            else:
                self._warn_of_stand_ins(row)
                if self._tally.records:  # Also as it is sent, since its files may have changed.
                    self._tally.records.identify(position, row.prompt, row.attachments)
                yield row

    def _warn_of_stand_ins(self, row: Row) -> None:
        for attachment in row.attachments:
            if attachment.stand_in and attachment.stand_in not in self._stand_ins:
                self._stand_ins.add(attachment.stand_in)
                self._tally.warn(
                    f"Some rows have a file that goes only as {attachment.stand_in}. "
                    f"The first is {attachment.name}, in row {row.position}."
                )

    async def _replay(self, journal: Journal) -> None:
        tally = self._tally
        job = self._plan.job
        if journal.saved_answers:
            journal.saved_answers.follow(self.turn)
        connector = self._session.connector
        options = job.choices.as_typed | connector.code
        options["instructions"] = digest(connector.options.instructions)
        schema = job.answer.json_schema if job.answer else ""
        settings = connector.name, schema, sorted(options.items())
        paths = PortablePaths(self.turn.cwd)
        tally.records = RowRecords(journal.file, paths, settings, job.attachments, tally.stop)
        for row in self._rows_at(range(len(self._plan.batch))):
            if not self._plan.fresh and (text := tally.records.find(row.position)) is not None:
                tally.replayed(row.position, text)
            if row.attachments or row.position % 1000 == 999:
                await asyncio.sleep(0)  # Lets Stop and other turns in.
        journal.check_unrecorded_rows(len(self._plan.batch.unfinished))

    async def _send(self, positions: list[int]) -> None:
        """If the rows may change things, all of them together are one activity of the session."""
        session = self._session
        plan = self._plan
        activity: Activity | None = None
        async with contextlib.AsyncExitStack() as stack:
            if any(rule.kind not in _ONLY_LOOK for rule in plan.job.policy.allow):
                await stack.enter_async_context(session.one_at_a_time(self.turn))
                options = self.turn.activity_options(Policy())
                activity = await stack.enter_async_context(
                    session.workspace.activity(session.actor, self.turn, options)
                )
                await stack.enter_async_context(activity.changes.runs.running())
            if plan.executor:
                self._sender = Spreading(session.connector, plan.job, self._tally, plan.executor)
            else:
                self._sender = Lanes(session.connector, plan.job, self._tally, activity)
            if not (self._control.stopped_by or self._tally.stopped_by):
                await self._sender.run(self._rows_at(positions))

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        self._stop_sending(at_once=True)
        giving_up = asyncio.create_task(self._control.giving_up.wait())
        await asyncio.wait([work, giving_up], return_when=asyncio.FIRST_COMPLETED)
        giving_up.cancel()
