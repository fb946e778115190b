"""Holds a batch to its cost limit, and to its agent's."""

from __future__ import annotations

import math

from acp_notebook.batches.job import Result
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.cost_cap import refusal_over_cost
from acp_notebook.errors import AcpError, LimitExceeded, Unsupported
from acp_notebook.shapes import counted
from acp_notebook.transcript.turn import Usage


class Budget:
    """Under a limit, one prompt goes first to show what a row costs.

    After it, only as many rows are out as the rest of the money is expected to pay for.
    """

    def __init__(self, connector: Connector, limit: float | None, usage: Usage) -> None:
        """`usage` is the batch's, which grows as the agent reports."""
        self._connector = connector
        self._limit = limit
        self._usage = usage
        self.is_limited = bool(limit or connector.options.max_cost)
        self._rows_out = 0
        self._rows_answered = 0
        self._rows_unbilled = 0
        """Those that timed out with no cost reported. Each counts as much as a usual row."""

    @property
    def left(self) -> float:
        of_the_agent = self._connector.options.max_cost or math.inf
        of_the_batch = (self._limit or math.inf) - (self._usage.cost or 0)
        left = min(of_the_batch, of_the_agent - (self._connector.spending.cost or 0))
        return round(left - self._rows_unbilled * (self.cost_of_a_row or 0), 12)

    @property
    def cost_of_a_row(self) -> float | None:
        """With what the failures have cost. None until it is known."""
        cost = self._usage.cost
        return cost / self._rows_answered if self._rows_answered and cost is not None else None

    @property
    def has_room(self) -> bool:
        if not (self.is_limited and self._rows_out):
            return True
        each = self.cost_of_a_row
        return each is not None and round(self._rows_out * each, 12) < self.left

    def note_sent(self, rows: int) -> None:
        self._rows_out += rows

    def note_back(self, result: Result) -> None:
        self._rows_out -= len(result.positions)
        self._rows_answered += len(result.answers)
        self._rows_unbilled += len(result.positions) * result.is_unbilled

    def reason_to_stop(self) -> AcpError | None:
        """Returns why no more may be sent."""
        connector = self._connector
        if not self.is_limited:
            return None
        is_silent = self._rows_answered or connector.launch.preset.reports_no_cost
        if is_silent and self._usage.cost is None:
            limit = "max_cost" if self._limit else "the --max-cost of its connection"
            return Unsupported(
                f"{connector.title} reports no cost, so {limit} cannot hold. To go on without a "
                "limit, remove it. To ask only some rows, use sample."
            )
        if self.left > 0:
            return None
        limit = "cost limit" if self._limit is None else f"cost limit of {self._limit:g}"
        if self._rows_unbilled:
            limit += f", with a usual cost for {counted(self._rows_unbilled, 'row')} that timed out"
        return refusal_over_cost(connector) or LimitExceeded(
            f"The batch has reached its {limit}. The limit counts for each run, so to go on, run "
            "it again, and perhaps raise max_cost."
        )
