"""Asks about some rows in a conversation of their own, which is closed afterwards."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from acp_notebook.batches.grouping import Group
from acp_notebook.batches.job import Job, Outcomes
from acp_notebook.batches.pacing import speaks_of_a_rate_limit
from acp_notebook.batches.template import Row
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.spending import SPENT_BY_ROWS, add_usage
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.engine.will_it_ask import why_it_may_not_ask
from acp_notebook.errors import AcpError, RpcError, Unsupported
from acp_notebook.permissions.policy import Verdict
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.content import accepts_media
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Kind, Severity, StopCause, StopReason
from acp_notebook.transcript.turn import Usage, final_answer
from acp_notebook.workspace.activity import Activity, ActivityOptions


class Conversations:
    """The owner of the rows' sessions, which have the batch's policy and not the agent's."""

    def __init__(
        self, connector: Connector, job: Job, outcomes: Outcomes, batch: Activity | None
    ) -> None:
        """`batch` is the activity of the whole batch, if the rows may change anything."""
        self.connector = connector
        self.policy = job.policy
        self._batch = batch
        self.notices: list[str] = []
        """What the agent has remarked since this was last emptied."""
        self.changed_kernel: set[int] = set()
        """The positions of the rows whose kernel code did more than look, in any attempt."""
        self._job = job
        self._outcomes = outcomes
        self._turns: set[RunningTurn] = set()
        self._has_described_the_agent = False

    def activity(
        self, session: SessionState, turn: RunningTurn, options: ActivityOptions
    ) -> contextlib.AbstractAsyncContextManager[Activity]:
        return session.workspace.part_of(self._batch, session.actor, turn, options)

    def remember(self, session: SessionState) -> None:
        pass

    def forget(self, session: SessionState) -> None:
        pass

    def cancel(self) -> None:
        for turn in self._turns:
            turn.control.stop_now(StopCause.CANCEL)

    def _new_session(self) -> SessionState:
        launch = self.connector.launch
        may_use_servers = self.policy.judge(Kind.OTHER).verdict is Verdict.ALLOW
        servers = launch.mcp_servers if may_use_servers else []
        may_run_code = self.policy.judge(Kind.KERNEL).verdict is Verdict.ALLOW
        kernel = launch.kernel and may_run_code and self._batch is not None
        launch = replace(launch, kernel=kernel, mcp_servers=servers, is_for_one_prompt=True)
        return SessionState(self, self._job.choices.copy(), launch)

    async def ask(self, rows: list[Row]) -> dict[int, str | Exception]:
        """Returns each row's answer by position, or why it has none. Raises if the turn failed."""
        job = self._job
        if len(rows) > 1:
            group = Group(job, rows)
            return group.read(await self._answer_to(Request(group.prompt, group.attachments), rows))
        (row,) = rows
        request = Request(row.prompt, [*job.attachments, *row.attachments], answer=job.answer)
        text = await self._answer_to(request, rows)
        return {row.position: job.answer.json_in(text) if job.answer else text}

    async def _answer_to(self, request: Request, rows: list[Row]) -> str:
        accepts = (await self.connector.connect()).hello.prompt_content
        for each in request.attachments:
            if each.media and not accepts_media(accepts, each.mime):
                raise Unsupported(f"This agent cannot take {each.name}, which is {each.mime}.")
        session = self._new_session()
        turn = session.new_turn()
        prompting = Prompting(session, turn, replace(request, timeout=self._job.timeout))
        self._turns.add(turn)
        try:
            await prompting.run()
            self._take_remarks(session, turn)
        finally:
            self._turns.discard(turn)
            if any(run.began and not run.changed_nothing for run in turn.runs):
                self.changed_kernel.update(row.position for row in rows)
            await self._close(session)
        if turn.error:
            raise turn.error
        if turn.stop_reason != StopReason.END_TURN:
            raise RpcError(RpcError.INTERNAL, f"The agent stopped early: {turn.stop_reason}.")
        if not (text := final_answer(turn.entries)).strip():
            raise RpcError(RpcError.INTERNAL, "The agent gave no answer.")
        return text

    def _take_remarks(self, session: SessionState, turn: RunningTurn) -> None:
        warn = self._outcomes.warn
        for notice in (entry for entry in turn.entries if isinstance(entry, Notice)):
            self.notices.append(notice.title)
            # The batch has a warning of its own for a rate limit.
            if notice.severity == Severity.WARNING and not speaks_of_a_rate_limit(notice.title):
                warn(notice.title)
        for warning in session.warnings:
            warn(warning)
        for call in turn.tool_calls:
            for question in call.questions:
                if question.had_nobody_to_ask:
                    warn(f"Some rows wanted more than reading. {question.note}")
        if session.connection and not self._has_described_the_agent:
            self._has_described_the_agent = True
            if why := why_it_may_not_ask(session):
                warn(f"A row may make the agent act without asking, since {why}.")
            if not session.connection.hello.offers(Method.CLOSE_SESSION):
                warn('This agent cannot close a conversation. "%acp restart" frees their memory.')

    async def _close(self, session: SessionState) -> None:
        spending = self.connector.spending.sessions
        if usage := spending.pop(session.id, None):
            add_usage(spending.setdefault(SPENT_BY_ROWS, Usage()), usage)
            self._outcomes.spent(usage)
        connection = session.connection
        # Deleted too, or they would crowd the user's own out of the list of sessions.
        endings = (agent_requests.close_session, agent_requests.delete_session)
        try:
            for call in (ending(session.id) for ending in endings):
                if connection and connection.hello.offers(Method(call.method)):
                    with contextlib.suppress(AcpError):
                        await connection.request(call, self.connector.timeout)
        finally:
            await session.release()
