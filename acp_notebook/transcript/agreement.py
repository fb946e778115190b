"""A comparison of a batch's answers with the truth, as it is shown."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Agreement:
    compared: int
    differing: int
    interval: tuple[float, float]
    kappa: float
    unanswered: int
    unlabelled: int
    near_misses: int
    """How many rows differ only in case, or in the spaces at their ends."""
    classes: list[str]
    """Empty if there are too many to draw."""
    counts: list[list[int]]
    """By the truth's class, and then by the answer's."""
    table: list[list[str]]
    """The names of the columns, and then the first rows that differ."""
