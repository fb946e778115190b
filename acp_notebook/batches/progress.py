"""Keeps the display of a batch up to date: its counts, its warnings and at last its summary."""

from __future__ import annotations

import asyncio
import math
import time
from dataclasses import replace

from acp_notebook.batches.job import Result
from acp_notebook.batches.plan import Plan
from acp_notebook.batches.summary import summarise
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Estimate, Notice, RowProgress
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.turn import Transcript

SHOWN_WARNINGS = 10
REDRAW_SECONDS = 0.2


class Progress:
    def __init__(self, plan: Plan, turn: Transcript) -> None:
        self._plan = plan
        self._turn = turn
        sampled_from = len(plan.rows) if plan.is_a_sample else 0
        self._entry = turn.add(RowProgress(len(plan.positions), sampled_from))
        self._warnings: set[str] = set()
        self._answered = 0
        """How many rows the agent has answered in this run."""
        self._seconds_of_prompts = 0.0
        self._started = time.monotonic()
        self._timer: asyncio.TimerHandle | None = None

    def warn(self, warning: str) -> None:
        if warning in self._warnings:
            return
        self._warnings.add(warning)
        if len(self._warnings) <= SHOWN_WARNINGS:
            self._turn.add(Notice(Severity.WARNING, warning))

    def note_replayed(self, count: int) -> None:
        self._plan.batch.replayed = count
        self._started = time.monotonic()
        self.redraw_soon()

    def note_result(self, result: Result) -> None:
        self._answered += len(result.answers)
        self._seconds_of_prompts += result.seconds
        self.redraw_soon()

    def redraw_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self._timer = None
        batch, entry = self._plan.batch, self._entry
        done, failed = batch.replayed + self._answered, len(batch.errors)
        seconds_left = None
        if asked := self._answered + failed:
            seconds_left = (
                (time.monotonic() - self._started) / asked * (entry.total - done - failed)
            )
        entry.count(done, failed, batch.replayed, seconds_left)
        entry.note_cost(batch.usage.cost, batch.usage.currency or "")
        self._turn.hear()
        self._turn.changed(entry)

    def estimate(self) -> Estimate | None:
        """Goes by the time that the prompts took, since a sample may not fill the lanes."""
        plan, job = self._plan, self._plan.job
        if not (plan.is_a_sample and self._answered):
            return None
        rest = len(plan.rows) - len(plan.positions)
        times = rest / (self._answered + len(plan.batch.errors))
        lanes = min(job.lanes, math.ceil(rest / job.batch_size))
        usage = plan.batch.usage
        seconds = self._seconds_of_prompts * times / lanes
        return Estimate(rest, seconds, usage.cost and usage.cost * times, usage.currency or "")

    def finish(self, answered: list[int], estimate: Estimate | None, saved: Json) -> None:
        """`saved` is what the output's metadata gets."""
        if self._timer:
            self._timer.cancel()
        batch = self._plan.batch
        batch.errors = dict(sorted(batch.errors.items()))
        batch.estimate = estimate
        self._entry.end(*summarise(self._plan, answered), batch.estimate, saved)
        self._turn.usage = replace(batch.usage, cost=None)
        self._redraw()
        if (unseen := len(self._warnings) - SHOWN_WARNINGS) > 0:
            more = "1 more warning is" if unseen == 1 else f"{unseen:,} more warnings are"
            self._turn.add(Notice(Severity.WARNING, f"{more} not shown."))
