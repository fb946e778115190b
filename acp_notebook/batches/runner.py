"""Runs a whole batch as one turn, which gives it a display, a Stop button and a rewind."""

from __future__ import annotations

import asyncio
import contextlib

from acp_notebook import limits
from acp_notebook.batches.batch import DEFAULT_VARIABLE
from acp_notebook.batches.budget import Budget
from acp_notebook.batches.conversations import Shared
from acp_notebook.batches.lanes import Lanes
from acp_notebook.batches.own_tools import warnings_about_tools
from acp_notebook.batches.plan import Plan
from acp_notebook.batches.progress import Progress
from acp_notebook.batches.recalling import Recall
from acp_notebook.batches.spreading import Spreading
from acp_notebook.batches.summary import to_save
from acp_notebook.batches.tally import Tally
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AcpError, LimitExceeded, Unsupported
from acp_notebook.permissions.policy import Policy
from acp_notebook.replay.journal import Journal
from acp_notebook.shapes import Json, counted
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import ONLY_LOOK, Severity, StopReason
from acp_notebook.workspace.activity import Activity


class BatchRunner(TurnRunner):
    kept = "The finished rows are kept. Run it again to go on with the rest."

    def __init__(
        self,
        session: SessionState,
        turn: RunningTurn,
        plan: Plan,
        journal: Journal | None,
        *,
        is_recorded: bool,
    ) -> None:
        super().__init__(turn, None)
        self._session = session
        self._plan = plan
        self._recall = Recall(session, plan, journal, self._stop, is_recorded=is_recorded)
        self._sender: Lanes | Spreading | None = None
        self._stopped_by: AcpError | None = None

    def _stop(self, error: AcpError) -> None:
        self._stopped_by = self._stopped_by or error
        if self._sender:
            self._sender.stop(at_once=False)

    async def work(self) -> str:
        plan, batch = self._plan, self._plan.batch
        progress = Progress(plan, self.turn)
        budget = Budget(self._session.connector, plan.max_cost, batch.usage)
        tally = Tally(plan, self._recall, budget, progress, self._stop)
        for warning in plan.warnings:
            progress.warn(warning)
        for attachment in plan.job.attachments:
            if attachment.stand_in:
                progress.warn(f"{attachment.name} goes to every row only as {attachment.stand_in}.")
        was_stopped = True
        try:
            await self._answer(tally)
            # A limit on the cost that is reached with the last row has stopped nothing.
            is_about_cost = isinstance(self._stopped_by, LimitExceeded | Unsupported)
            if self._stopped_by and not (is_about_cost and len(tally.texts) == len(plan.positions)):
                raise self._stopped_by
            was_stopped = bool(self._control.stopped_by)
        finally:
            self._stopped_by = None
            estimate = self._recall.estimate(progress.estimate())
            await event_loop.to_the_end(self._recall.finish(was_stopped=was_stopped))
            progress.finish(sorted(tally.texts), estimate, self._for_the_output(tally))
            self._store(len(tally.texts), was_stopped=was_stopped)
        if self._stopped_by:  # The last rows could not be recorded.
            raise self._stopped_by
        if batch.errors and not was_stopped:
            self.turn.warn(
                f"{len(batch.errors):,} of {counted(len(plan.positions), 'row')} failed, and have "
                "None as their value. The batch's errors say why, and a new run asks only those."
            )
        return StopReason.CANCELLED if was_stopped else StopReason.END_TURN

    async def _answer(self, tally: Tally) -> None:
        journal = self._recall.journal
        if journal and journal.saved_answers:
            journal.saved_answers.follow(self.turn)
        if not (left := await tally.recall(may_ask=not (journal and journal.replay_only))):
            return
        if journal:
            journal.check_unrecorded_rows(left)
        tally.check_the_cost()
        if not self._stopped_by:
            await self._send(tally)

    async def _send(self, tally: Tally) -> None:
        """If the rows may change things, all of them together are one activity of the session."""
        session, plan = self._session, self._plan
        connection = None if plan.executor else await session.connector.revive()
        for warning in warnings_about_tools(session, plan.job, connection):
            self.turn.add(Notice(Severity.WARNING, warning))
        activity: Activity | None = None
        async with contextlib.AsyncExitStack() as stack:
            if any(rule.kind not in ONLY_LOOK for rule in plan.job.policy.allow):
                await stack.enter_async_context(session.one_at_a_time(self.turn))
                options = self.turn.activity_options(Policy())
                activity = await stack.enter_async_context(
                    session.workspace.activity(session.actor, self.turn, options)
                )
                await stack.enter_async_context(activity.changes.runs.running())
            if plan.executor:
                self._sender = Spreading(session.connector, plan.job, tally, plan.executor)
            else:
                self._sender = Lanes(Shared(session.connector, plan.job, tally, activity))
            if not (self._control.stopped_by or self._stopped_by):
                await self._sender.run()

    def _for_the_output(self, tally: Tally) -> Json:
        if self._session.connector.host.kernel is None:
            return {}
        asked = "" if tally.changed_kernel else self._recall.records.digest_of(self._plan.positions)
        saved = to_save(self._plan, tally.texts, asked).to_json()
        if len(saved["answers"]) + len(saved["errors"]) <= limits.SAVED_ROWS_CHARACTERS:
            return saved
        title = "The answers are too large to be saved in the notebook, so an export lacks them."
        self.turn.add(Notice(Severity.WARNING, title, "Write the batch's join() to a file."))
        return {}

    def _store(self, answers: int, *, was_stopped: bool) -> None:
        """A call that raises assigns nothing, so then its batch gets a variable too."""
        plan, kernel = self._plan, self._session.connector.host.kernel
        if kernel is None or not (plan.variable or (was_stopped and answers)):
            return
        wanted = plan.variable or DEFAULT_VARIABLE
        name = plan.batch.store(kernel.namespace(), wanted, was_stopped=was_stopped)
        if name != wanted:
            title = f"This batch is in {name}, and {wanted} still holds the earlier one."
            self.turn.add(Notice(Severity.INFO, title))
        elif was_stopped and answers:
            self.turn.add(Notice(Severity.INFO, f"The answers so far are in {name}."))

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        if self._sender is None:
            return
        self._sender.stop(at_once=True)
        giving_up = asyncio.create_task(self._control.giving_up.wait())
        await asyncio.wait([work, giving_up], return_when=asyncio.FIRST_COMPLETED)
        giving_up.cancel()
