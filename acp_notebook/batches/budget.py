"""Shares what is left under a cost limit among the chunks that go to workers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

MARGIN = 2
"""A chunk may cost this many times what is expected, so that few end before their last row."""


@dataclass
class Share:
    rows: int
    allowance: float = math.inf
    """The worker begins no more of the rows once they have cost this much."""


class Budget:
    """Workers cannot be reached while they work, so each chunk takes its own limit along."""

    def __init__(self, cost_left: Callable[[], float], first_rows: int, most_rows: int) -> None:
        self._cost_left = cost_left
        self._first_rows = first_rows
        self._most_rows = most_rows
        self._rows = 0
        self._cost = 0.0

    def learn(self, rows: int, cost: float) -> None:
        """Takes what a chunk has cost."""
        self._rows += rows
        self._cost += cost

    def next_share(self, out: list[Share]) -> Share | None:
        """Returns None if the next chunk has to wait for one of those that are out."""
        left = self._cost_left()
        if left == math.inf:
            return Share(self._most_rows)
        if not self._rows:  # One small chunk shows what a row costs.
            return None if out else Share(self._first_rows, left)
        if not self._cost:
            return Share(self._most_rows, left)
        free = left - sum(share.allowance for share in out)
        if free <= 0:
            return None
        cost_of_a_row = self._cost / self._rows
        rows = min(self._most_rows, math.ceil(free / cost_of_a_row))
        return Share(rows, min(free, MARGIN * rows * cost_of_a_row))
