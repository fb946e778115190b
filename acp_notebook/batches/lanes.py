"""Sends a batch's prompts to one agent, several at a time. `backlog.py` decides on retries."""

from __future__ import annotations

import asyncio
import contextlib
import time

from acp_notebook.batches.conversations import CalledOff, RowConversation, Shared
from acp_notebook.batches.job import Result, Work
from acp_notebook.batches.pacing import Pace, speaks_of_a_rate_limit, speaks_of_a_spent_quota
from acp_notebook.batches.questions import Group, Single
from acp_notebook.builtin_terms import QUOTA_SPENT
from acp_notebook.engine.connection import Connection
from acp_notebook.errors import (
    AcpError,
    AgentTimeout,
    AuthRequired,
    ConnectError,
    RpcError,
    SchemaError,
    Unsupported,
    UsageError,
)
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.turn import Transcript

RATE_LIMIT_RETRIES = 6
"""How often a prompt is sent again after a rate limit, before that counts as a failure."""


def _would_meet_every_row(error: AcpError) -> bool:
    if isinstance(error, RpcError) and not isinstance(error, AuthRequired):
        return error.code == QUOTA_SPENT or speaks_of_a_spent_quota(str(error))
    return isinstance(error, AuthRequired | ConnectError | Unsupported | UsageError)


class Lanes:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._source = shared.source
        self._pace = Pace(shared.job.lanes)
        self._waiting: set[asyncio.Task[object]] = set()
        """The lanes that have no prompt out."""
        self._conversations: set[RowConversation] = set()
        self._taken = 0
        self._one_is_settled = asyncio.Event()
        self._is_stopped = False
        self._failure: AcpError | None = None

    def stop(self, *, at_once: bool) -> None:
        """Sends no more. Unless it is `at_once`, the prompts that are out get their answers."""
        self._is_stopped = True
        for lane in self._waiting - {asyncio.current_task()}:
            lane.cancel()
        for conversation in self._conversations if at_once else ():
            conversation.cancel(CalledOff())

    def _fail(self, error: AcpError) -> None:
        self._failure = self._failure or error
        self.stop(at_once=False)

    async def run(self) -> None:
        """Raises a failure that every row would share."""
        async with asyncio.TaskGroup() as group:
            for _ in range(self._shared.job.lanes):
                self._waiting.add(group.create_task(self._lane()))
        if self._failure:
            raise self._failure

    async def _lane(self) -> None:
        while not self._is_stopped and ((work := self._source.take()) or self._taken):
            if work is None:
                self._one_is_settled.clear()
                await self._one_is_settled.wait()
                continue
            self._taken += 1
            result = Result([row.position for row in work.rows])
            try:
                await self._send(work, result)
            finally:
                self._taken -= 1
                self._source.settle(result)
                self._one_is_settled.set()

    async def _send(self, work: Work, result: Result) -> None:
        """Fills in the result. Tries again only after a failure that is not the rows' own."""
        if work.pause:
            await asyncio.sleep(work.pause)
        rate_limits = 0
        alone = False
        while not self._is_stopped:
            async with self._pace.turn(alone=alone):
                error, has_died = await self._attempt(work, result)
            is_limited = isinstance(error, RpcError) and speaks_of_a_rate_limit(str(error))
            if result.answers:
                self._pace.note_answer()
            if error and _would_meet_every_row(error) and not has_died:
                self._fail(error)
            elif error and is_limited and self._pace.has_waited_long_enough:
                advice = "Its quota may be spent. Try again later, or choose another model."
                self._fail(AcpError(f"The model's rate limit has not eased. {advice} {error}"))
            elif has_died and not alone:  # Another lane's row may be what killed the agent.
                alone = True
            elif is_limited and rate_limits < RATE_LIMIT_RETRIES:
                rate_limits += 1
                self._slow_down()
            else:
                return
            result.errors.clear()

    def _slow_down(self) -> None:
        self._source.warn("The model has a rate limit, so the batch has slowed down.")
        self._pace.slow_down()

    async def _connection(self) -> Connection:
        connector = self._shared.connector
        while not await connector.has_right_settings(connection := await connector.revive()):
            pass
        if not connection.hello.offers(Method.CLOSE_SESSION):
            advice = '"%acp restart" frees their memory.'
            self._source.warn(f"This agent cannot close the rows' conversations. {advice}")
        return connection

    async def _attempt(self, work: Work, result: Result) -> tuple[AcpError | None, bool]:
        """Returns the error of the whole prompt, and whether the agent died meanwhile."""
        lane = asyncio.current_task()
        assert lane
        job = self._shared.job
        question = Group(job, work.rows) if work.rows[1:] else Single(job, work.rows[0])
        self._waiting.discard(lane)
        try:
            try:
                connection = await self._connection()
            except AcpError as error:
                self._fail(error)
            if self._is_stopped:
                return None, False
            conversation = RowConversation(self._shared, connection, question)
            failure = await self._converse(conversation, result)
            if isinstance(failure, AuthRequired):
                await self._shared.connector.restart_after_sign_in()
            return failure, bool(failure and connection.peer.error)
        finally:
            self._waiting.add(lane)

    async def _converse(self, conversation: RowConversation, result: Result) -> AcpError | None:
        """Fills in the result, and returns the error of the whole prompt if it had one."""
        failure = None
        started = time.monotonic()
        self._conversations.add(conversation)
        try:
            with contextlib.suppress(CalledOff):
                for position, found in (await conversation.ask()).items():
                    if isinstance(found, str):
                        result.answers[position] = found
                    else:
                        error = SchemaError(f"The answer does not fit the schema: {found}")
                        result.errors[position] = error
        except AcpError as error:
            failure = error.with_traceback(None)
        except Exception as error:  # A schema's own validator may raise anything.
            failure = SchemaError(f"The answer could not be read: {type(error).__name__}: {error}")
        finally:
            self._conversations.discard(conversation)
        if failure:
            result.errors.update(dict.fromkeys(result.positions, failure))
        for each in result.errors.values():
            each.keep_text(conversation.said)
        turn = conversation.turn
        has_changed = any(run.began and not run.changed_nothing for run in turn.runs)
        is_unbilled = isinstance(failure, AgentTimeout) and not turn.usage.cost
        seconds = time.monotonic() - started
        result.note_attempt(seconds, changed_kernel=has_changed, is_unbilled=is_unbilled)
        self._take_remarks(turn)
        return failure

    def _take_remarks(self, turn: Transcript) -> None:
        for notice in (entry for entry in turn.entries if isinstance(entry, Notice)):
            if speaks_of_a_rate_limit(notice.title):
                self._slow_down()
            elif notice.severity == Severity.WARNING:
                self._source.warn(notice.title)
        for question in (question for call in turn.tool_calls for question in call.questions):
            if question.had_nobody_to_ask:
                self._source.warn(f"Some rows wanted a tool. {question.note}")
