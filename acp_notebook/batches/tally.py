"""Takes in the rows' outcomes, keeps the display up to date, and says when to stop early."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from acp_notebook.batches.batch import Batch
from acp_notebook.batches.job import Job
from acp_notebook.engine.spending import add_usage
from acp_notebook.errors import AcpError, LimitExceeded, SchemaError
from acp_notebook.replay.rows import RowRecords
from acp_notebook.shapes import one_line
from acp_notebook.transcript.entries import Notice, RowProgress
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.turn import Transcript, Usage

SHOWN_ROWS = 3
SHOWN_WARNINGS = 10
REDRAW_SECONDS = 0.2
SAME_FAILURES_AT_THE_START = 5
SAME_FAILURES_LATER = 25
"""This many rows in a row that fail with the same words stop the batch."""


class Tally:
    def __init__(
        self,
        batch: Batch,
        job: Job,
        turn: Transcript,
        max_cost: float | None,
        on_stop: Callable[[], None],
    ) -> None:
        self.records: RowRecords | None = None
        self._on_stop = on_stop
        self.stopped_by: AcpError | None = None
        self._batch = batch
        self._job = job
        self._turn = turn
        self._max_cost = max_cost
        self.progress = RowProgress(len(batch))
        self._warnings: set[str] = set()
        self._last_failure = ""
        self._same_failures = 0
        self._started = time.monotonic()
        self._timer: asyncio.TimerHandle | None = None

    def _take(self, position: int, text: str) -> None:
        answer = self._job.answer
        self._batch.settle(position, answer.read(text) if answer else text)
        self.progress.done += 1
        self._redraw_soon()

    def replayed(self, position: int, text: str) -> None:
        """Takes a recorded answer, unless the schema's own checks now reject it."""
        with contextlib.suppress(ValueError):
            self._take(position, text)
            self._batch.replayed += 1
            self._started = time.monotonic()

    def answered(self, position: int, text: str, *, changed_kernel: bool = False) -> None:
        self._take(position, text)
        self._same_failures = 0
        if self.records and changed_kernel:
            self.records.leave_out(position)
            self.warn(
                "Rows whose code changed the kernel are not recorded, since a journal holds only a "
                "row's answer. The next run asks them again."
            )
        elif self.records:
            self.records.add(position, text)

    def skipped(self, position: int, error: Exception) -> None:
        """Takes a row that cannot be sent."""
        self._batch.settle(position, None, error)
        self._redraw_soon()

    def failed(self, position: int, error: Exception) -> None:
        self.skipped(position, error)
        self._same_failures = self._same_failures + 1 if str(error) == self._last_failure else 1
        self._last_failure = str(error)
        enough = SAME_FAILURES_LATER if self.progress.done else SAME_FAILURES_AT_THE_START
        # The rows of a group fail together, and a schema error is about its own row.
        if self._same_failures >= enough * self._job.batch_size and not isinstance(
            error, SchemaError
        ):
            said = f"The batch was stopped, since {self._same_failures} rows in a row failed alike."
            self.stop(AcpError(f"{said} {error}"))

    @property
    def cost_left(self) -> float:
        return (self._max_cost or math.inf) - (self._batch.usage.cost or 0)

    def spent(self, usage: Usage) -> None:
        add_usage(self._batch.usage, usage)
        if self.cost_left <= 0:
            reached = f"The batch has reached its cost limit of {self._max_cost:g}."
            self.stop(LimitExceeded(f"{reached} To go on, raise max_cost."))

    def warn(self, warning: str) -> None:
        if warning in self._warnings:
            return
        self._warnings.add(warning)
        if len(self._warnings) <= SHOWN_WARNINGS:
            self._turn.add(Notice(Severity.WARNING, warning))

    def stop(self, error: AcpError) -> None:
        self.stopped_by = self.stopped_by or error
        self._on_stop()

    def _redraw_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self._timer = None
        batch = self._batch
        progress = self.progress
        progress.failed = len(batch.errors)
        progress.replayed = batch.replayed
        progress.cost = batch.usage.cost
        progress.currency = batch.usage.currency or ""
        if asked := progress.done + progress.failed - batch.replayed:
            left = progress.total - progress.done - progress.failed
            progress.seconds_left = (time.monotonic() - self._started) / asked * left
            if self._max_cost and progress.done > batch.replayed and batch.usage.cost is None:
                self.warn("The agent reports no cost, so max_cost cannot hold.")
        self._turn.hear()
        self._turn.changed(progress)

    def finish(self) -> None:
        if self._timer:
            self._timer.cancel()
        batch = self._batch
        batch.errors = dict(sorted(batch.errors.items()))
        answered = (pair for pair in enumerate(batch.values) if pair[1] is not None)
        self.progress.samples = [
            *(
                (position, one_line(repr(value), 100))
                for position, value in islice(answered, SHOWN_ROWS)
            ),
            *(
                (position, one_line(f"Failed: {error}", 200))
                for position, error in islice(batch.errors.items(), SHOWN_ROWS)
            ),
        ]
        self.progress.has_ended = True
        self._turn.usage = replace(batch.usage, cost=None)
        self._redraw()
        if (unseen := len(self._warnings) - SHOWN_WARNINGS) > 0:
            more = "1 more warning is" if unseen == 1 else f"{unseen:,} more warnings are"
            self._turn.add(Notice(Severity.WARNING, f"{more} not shown."))
