"""Hands chunks of rows to an executor's workers, and takes in what they return."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from dataclasses import dataclass, replace
from itertools import islice

from acp_notebook.batches.budget import Budget, Share
from acp_notebook.batches.job import Job
from acp_notebook.batches.tally import Tally
from acp_notebook.batches.template import Row
from acp_notebook.batches.workers import Chunk, Recipe, answer_chunk, end_agent
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.cost_cap import refusal_over_cost
from acp_notebook.engine.spending import SPENT_BY_ROWS
from acp_notebook.errors import AcpError, ConnectionLost
from acp_notebook.shapes import one_line

FEWEST_CHUNKS_OUT = 4
MOST_CHUNKS_OUT = 256
CHUNKS_FOR_A_WORKER = 2
"""An executor does not say how many workers it has, so they are counted as they answer."""
PROMPTS_PER_LANE = 4
_KNOW_WHAT_RUNS = (ThreadPoolExecutor, ProcessPoolExecutor)
"""Executors that refuse to cancel a running chunk. Dask cancels it, and drops the paid answers."""


@dataclass
class _Sent:
    rows: list[Row]
    share: Share
    future: Future[Chunk]


class Spreading:
    """Sends rows through an executor, as `Lanes` does here. A chunk counts when it comes back."""

    def __init__(self, connector: Connector, job: Job, tally: Tally, executor: Executor) -> None:
        self._connector = connector
        self._recipe = Recipe.of(connector)
        attachments = [replace(each, value=None) for each in job.attachments]
        self._job = replace(job, attachments=attachments)
        self._tally = tally
        self._executor = executor
        rows_at_once = job.lanes * job.batch_size
        self._budget = Budget(self._cost_left, rows_at_once, PROMPTS_PER_LANE * rows_at_once)
        self._out: dict[asyncio.Future[Chunk], _Sent] = {}
        self._next: deque[Row] = deque()
        """The rows that go out next, among them those that came back with no outcome."""
        self._losses: dict[int, int] = {}
        """How often the executor has lost a row, by its position."""
        self._workers: set[str] = set()
        self._is_stopped = False
        self._failure: AcpError | None = None

    def stop(self, *, at_once: bool) -> None:
        """Withdraws the chunks that are known not to have begun. The others run to their end."""
        self._is_stopped = True
        if isinstance(self._executor, _KNOW_WHAT_RUNS):
            for sent in self._out.values():
                sent.future.cancel()
        if at_once and not all(sent.future.done() for sent in self._out.values()):
            advice = "Interrupt the kernel to go on without them."
            self._tally.warn(f"The workers finish the rows that they have. {advice}")

    async def run(self, rows: Iterator[Row]) -> None:
        try:
            await self._send_more(rows)
            while self._out:
                done, _ = await asyncio.wait(self._out, return_when=asyncio.FIRST_COMPLETED)
                for result in done:
                    self._receive(result)
                await self._send_more(rows)
        finally:
            for result in self._out:
                result.cancel()
            await end_agent(self._recipe)  # The workers may have been threads of this process.
        if self._failure:
            raise self._failure

    def _cost_left(self) -> float:
        limit = self._connector.options.max_cost or math.inf
        return min(self._tally.cost_left, limit - (self._connector.spending.cost or 0))

    def _has_room(self) -> bool:
        wanted = max(FEWEST_CHUNKS_OUT, CHUNKS_FOR_A_WORKER * len(self._workers))
        return not self._is_stopped and len(self._out) < min(wanted, MOST_CHUNKS_OUT)

    async def _send_more(self, rows: Iterator[Row]) -> None:
        while self._has_room():
            self._line_up(rows, 1)
            if not self._next:
                return
            if refusal := refusal_over_cost(self._connector):
                self._fail(refusal)
                return
            share = self._budget.next_share([sent.share for sent in self._out.values()])
            if share is None:
                return
            self._line_up(rows, share.rows)
            count = min(share.rows, len(self._next))
            await self._send([self._next.popleft() for _ in range(count)], share)

    def _line_up(self, rows: Iterator[Row], count: int) -> None:
        self._next.extend(islice(rows, max(0, count - len(self._next))))

    async def _send(self, rows: list[Row], share: Share) -> None:
        def submit() -> Future[Chunk]:
            return self._executor.submit(
                answer_chunk, self._recipe, self._job, rows, share.allowance
            )

        try:
            future = await asyncio.to_thread(submit)
        except Exception as error:  # Each executor has its own errors.
            self._lost(rows, error)
        else:
            self._out[asyncio.wrap_future(future)] = _Sent(rows, share, future)
            if self._is_stopped:
                self.stop(at_once=False)

    def _receive(self, result: asyncio.Future[Chunk]) -> None:
        rows = self._out.pop(result).rows
        if result.cancelled():
            if not self._is_stopped:
                self._lost(rows, BrokenExecutor("it cancelled the work"))
        elif error := result.exception():
            self._lost(rows, error)
        else:
            self._take(rows, result.result())

    def _lost(self, rows: list[Row], error: BaseException) -> None:
        for row in rows:
            self._losses[row.position] = self._losses.get(row.position, 0) + 1
        most = max(self._losses[row.position] for row in rows)
        if isinstance(error, BrokenExecutor) or most > self._job.retries:
            said = one_line(f"{type(error).__name__}: {error}", 300).rstrip(".")
            advice = "Check that its workers run, and have the same acp-notebook."
            self._fail(ConnectionLost(f"The executor failed ({said}). {advice}"))
        self._next.extend(rows)

    def _take(self, rows: list[Row], chunk: Chunk) -> None:
        for position, text in chunk.answers.items():
            self._tally.answered(position, text)
        for position, error in chunk.errors.items():
            self._tally.failed(position, error)
        for warning in chunk.warnings:
            self._tally.warn(warning)
        settled = chunk.answers.keys() | chunk.errors.keys()
        self._next.extend(row for row in rows if row.position not in settled)
        self._workers.add(chunk.worker)
        self._budget.learn(len(settled), chunk.usage.cost or 0)
        self._connector.spending.add(SPENT_BY_ROWS, chunk.usage)
        self._tally.spent(chunk.usage)
        if chunk.failure:
            self._fail(chunk.failure)

    def _fail(self, error: AcpError) -> None:
        self._failure = self._failure or error
        self.stop(at_once=False)
