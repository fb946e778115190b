"""Hands chunks of rows to an executor's workers, and takes in what they return."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from dataclasses import dataclass, replace
from itertools import islice

from acp_notebook.batches.job import Job, Result, Work
from acp_notebook.batches.tally import Tally
from acp_notebook.batches.workers import Chunk, Recipe, answer_chunk, end_agent
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.spending import SPENT_BY_ROWS
from acp_notebook.errors import AcpError, ConnectionLost
from acp_notebook.masking import secrets
from acp_notebook.shapes import one_line

FEWEST_CHUNKS_OUT = 4
MOST_CHUNKS_OUT = 256
CHUNKS_FOR_A_WORKER = 2
"""An executor does not say how many workers it has, so they are counted as they answer."""
PROMPTS_PER_LANE = 4
MARGIN = 2
"""A chunk may cost this many times what is expected, so that few end before their last row."""
_KNOW_WHAT_RUNS = (ThreadPoolExecutor, ProcessPoolExecutor)
"""Executors that refuse to cancel a running chunk. Dask cancels it, and drops the paid answers."""


@dataclass
class _Sent:
    work: list[Work]
    allowance: float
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
        self._out: dict[asyncio.Future[Chunk], _Sent] = {}
        self._losses: Counter[int] = Counter()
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

    async def run(self) -> None:
        try:
            await self._send_more()
            while self._out:
                done, _ = await asyncio.wait(self._out, return_when=asyncio.FIRST_COMPLETED)
                for result in done:
                    self._receive(result)
                await self._send_more()
        finally:
            for result in self._out:
                result.cancel()
            await end_agent(self._recipe)  # The workers may have been threads of this process.
        if self._failure:
            raise self._failure

    def _has_room(self) -> bool:
        wanted = max(FEWEST_CHUNKS_OUT, CHUNKS_FOR_A_WORKER * len(self._workers))
        return not self._is_stopped and len(self._out) < min(wanted, MOST_CHUNKS_OUT)

    async def _send_more(self) -> None:
        """Workers cannot be reached while they work, so each chunk takes its own limit along."""
        budget = self._tally.budget
        while self._has_room():
            each = budget.cost_of_a_row
            free = budget.left
            if budget.is_limited and each:
                free -= sum(sent.allowance for sent in self._out.values())
            size = PROMPTS_PER_LANE * self._job.lanes if free > 0 else 0
            if not self._tally.texts:  # One small chunk at a time, until a row has worked.
                size = 0 if self._out else self._job.lanes
            if not (work := list(islice(iter(self._tally.take, None), size))):
                return
            expected = (each or math.inf) * sum(len(prompt.rows) for prompt in work)
            await self._send(work, min(free, MARGIN * expected) if budget.is_limited else free)

    async def _send(self, work: list[Work], allowance: float) -> None:
        given = self._recipe, self._job, work, allowance, self._tally.cost_left
        try:
            future = await asyncio.to_thread(lambda: self._executor.submit(answer_chunk, *given))
        except Exception as error:  # Each executor has its own errors.
            self._lost(work, error)
        else:
            self._out[asyncio.wrap_future(future)] = _Sent(work, allowance, future)
            if self._is_stopped:
                self.stop(at_once=False)

    def _receive(self, result: asyncio.Future[Chunk]) -> None:
        work = self._out.pop(result).work
        if result.cancelled():
            if not self._is_stopped:
                self._lost(work, BrokenExecutor("it cancelled the work"))
        elif error := result.exception():
            self._lost(work, error)
        else:
            self._take(work, result.result())

    def _give_back(self, work: list[Work]) -> None:
        for prompt in reversed(work):
            self._tally.settle(Result([row.position for row in prompt.rows]))

    def _lost(self, work: list[Work], error: BaseException) -> None:
        positions = [row.position for prompt in work for row in prompt.rows]
        self._losses.update(positions)
        most = max(self._losses[position] for position in positions)
        if isinstance(error, BrokenExecutor) or most > self._job.retries:
            said = one_line(f"{type(error).__name__}: {error}", 300).rstrip(".")
            advice = "Check that its workers run, and have the same acp-notebook."
            self._fail(ConnectionLost(f"The executor failed ({said}). {advice}"))
        self._give_back(work)

    def _take(self, work: list[Work], chunk: Chunk) -> None:
        self._workers.add(chunk.worker)
        self._connector.spending.add(SPENT_BY_ROWS, chunk.usage)
        self._tally.spent(chunk.usage)
        for result in chunk.results:
            # A key in an answer was learned only by the worker's process.
            for text in (*result.answers.values(), *(each.text for each in result.errors.values())):
                secrets.learn(text)
            self._tally.settle(result)
        self._give_back(work[len(chunk.results) :])
        for warning in chunk.warnings:
            self._tally.warn(warning)
        if chunk.failure:
            self._fail(chunk.failure)

    def _fail(self, error: AcpError) -> None:
        self._failure = self._failure or error
        self.stop(at_once=False)
