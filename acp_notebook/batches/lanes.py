"""Works through rows on one agent, several at a time, and tries again where that can help."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from itertools import islice

from acp_notebook.batches.conversations import Conversations
from acp_notebook.batches.job import Job, Outcomes
from acp_notebook.batches.pacing import Pace, pause_before_retry, speaks_of_a_rate_limit
from acp_notebook.batches.template import Row
from acp_notebook.builtin_terms import QUOTA_SPENT
from acp_notebook.engine.connector import Connector
from acp_notebook.errors import (
    AuthRequired,
    ConnectError,
    LimitExceeded,
    RpcError,
    Unsupported,
    UsageError,
)
from acp_notebook.workspace.activity import Activity

RATE_LIMIT_RETRIES = 6
"""How often a row is retried after a rate limit, on top of its own retries."""
_SHARED = (AuthRequired, ConnectError, Unsupported, UsageError)
"""Failures that every row would meet."""


class Lanes:
    def __init__(
        self, connector: Connector, job: Job, outcomes: Outcomes, batch: Activity | None = None
    ) -> None:
        self.conversations = Conversations(connector, job, outcomes, batch)
        self._connector = connector
        self._job = job
        self._outcomes = outcomes
        self._pace = Pace(job.lanes)
        self._waiting: set[asyncio.Task[object]] = set()
        """The lanes that have no prompt out."""
        self._is_stopped = False
        self._failure: Exception | None = None

    def stop(self, *, at_once: bool) -> None:
        """Sends no more. Unless it is `at_once`, the prompts that are out get their answers."""
        self._is_stopped = True
        for lane in self._waiting - {asyncio.current_task()}:
            lane.cancel()
        if at_once:
            self.conversations.cancel()

    async def run(self, rows: Iterator[Row]) -> None:
        """Raises a failure that every row would share."""
        async with asyncio.TaskGroup() as group:
            for _ in range(self._job.lanes):
                self._waiting.add(group.create_task(self._lane(rows)))
        if self._failure:
            raise self._failure

    async def _lane(self, rows: Iterator[Row]) -> None:
        while not self._is_stopped and (some := list(islice(rows, self._job.batch_size))):
            await self._settle(some)

    async def _settle(self, rows: list[Row]) -> None:
        failures = 0
        rate_limits = 0
        alone = False
        while rows and not self._is_stopped:
            results, has_died = await self._attempt(rows, alone=alone)
            errors = self._take_answers(results)
            rows = [row for row in rows if row.position in errors]
            is_limited = self._adjust_pace(list(errors.values()))
            if not rows or self._is_stopped:
                return
            if has_died and not alone:  # Another lane's row may be what killed the agent.
                alone = True
            elif has_died and len(rows) > 1:
                for row in rows:
                    await self._settle([row])
                return
            elif is_limited and rate_limits < RATE_LIMIT_RETRIES:
                rate_limits += 1
            elif failures < self._job.retries:
                failures += 1
                await asyncio.sleep(pause_before_retry(failures))
            else:
                for position, error in errors.items():
                    self._outcomes.failed(position, error)
                return

    def _take_answers(self, results: dict[int, str | Exception]) -> dict[int, Exception]:
        errors = {}
        for position, result in results.items():
            if isinstance(result, str):
                changed_kernel = position in self.conversations.changed_kernel
                self._outcomes.answered(position, result, changed_kernel=changed_kernel)
            else:
                errors[position] = result
        return errors

    def _adjust_pace(self, errors: list[Exception]) -> bool:
        """Says whether the errors are from a rate limit. An agent may also just remark on one."""
        notices = self.conversations.notices
        is_limited = any(speaks_of_a_rate_limit(str(error)) for error in errors)
        if is_limited or any(map(speaks_of_a_rate_limit, notices)):
            self._outcomes.warn("The model has a rate limit, so the batch has slowed down.")
            self._pace.slow_down()
        elif not errors:
            self._pace.speed_up()
        notices.clear()
        return is_limited

    async def _attempt(
        self, rows: list[Row], *, alone: bool
    ) -> tuple[dict[int, str | Exception], bool]:
        """Returns each row's answer or error, and whether the agent died meanwhile."""
        lane = asyncio.current_task()
        assert lane
        connection = None
        async with self._pace.turn(alone=alone):
            self._waiting.discard(lane)
            try:
                connection = await self._connector.revive()
                return ({} if self._is_stopped else await self.conversations.ask(rows)), False
            except Exception as error:  # A schema's own validator may raise anything.
                error.__traceback__ = None
                has_died = connection is not None and connection.peer.error is not None
                # With the agent alive, the limit that was passed is the one on its cost.
                is_shared = isinstance(error, _SHARED if has_died else (*_SHARED, LimitExceeded))
                if is_shared or (isinstance(error, RpcError) and error.code == QUOTA_SPENT):
                    self._failure = self._failure or error
                    self.stop(at_once=False)
                return {row.position: error for row in rows}, has_died
            finally:
                self._waiting.add(lane)
