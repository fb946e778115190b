"""A batch that has been checked, and of which nothing has been sent."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from acp_notebook.batches.batch import Batch
from acp_notebook.batches.job import Job
from acp_notebook.batches.rows import Rows
from acp_notebook.batches.template import Template


@dataclass(frozen=True)
class Plan:
    job: Job
    rows: Rows
    template: Template
    batch: Batch
    positions: Sequence[int]
    """The rows to answer: all of them, or those of a sample."""
    max_cost: float | None
    executor: Executor | None
    fresh: bool
    warnings: list[str] = field(default_factory=list)
    variable: str = ""
    """For a prompt cell, the variable that gets the batch."""

    @property
    def is_a_sample(self) -> bool:
        return len(self.positions) < len(self.rows)
