"""What is asked of a join of either library, and the sentences about it."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

from acp_notebook.damage.allowance import Allowance

_JOINS = ("inner", "left", "right", "outer", "full")
_SAMPLE = 1000


@dataclass(frozen=True)
class Side:
    """What a join did to the rows of one of its tables."""

    unmatched: int = 0
    multiplied: int = 0
    copies: int = 0
    """How many rows the multiplied ones have become."""


class Joined(IntEnum):
    """What a statement's joins have done to the rows. A later member outweighs an earlier one."""

    NOTHING = 0
    """It has made no join."""
    KEPT = 1
    MOVED = 2
    MULTIPLIED = 3


@dataclass(frozen=True)
class Joins:
    """The joins of one statement so far."""

    outcome: Joined = Joined.NOTHING
    columns: frozenset[Hashable] = frozenset()
    """The columns of their tables, whose gaps the joins' own warnings account for."""

    def with_one(self, join: Join | None, outcome: Joined) -> Joins:
        columns = (table.columns for table in join.tables) if join else ()
        return Joins(max(self.outcome, outcome), self.columns.union(*columns))


class Join(Protocol):
    """A join of either library, which is about to be made."""

    tables: tuple[Any, Any]
    how: str
    key: str

    def row_bytes(self) -> float: ...

    def keys_at(self, side: int, positions: list[int]) -> list[Any]: ...

    def pairs(self) -> int:
        """Returns the exact number of pairs of rows that match."""

    def sides(self, result: Any, allowance: Allowance) -> tuple[Side, Side]:
        """Takes what the wrapped method has returned."""


def estimated_pairs(join: Join) -> float:
    lengths = [len(table) for table in join.tables]
    choice = random.Random(0)
    samples = [choice.sample(range(length), min(length, _SAMPLE)) for length in lengths]
    left, right = (Counter(map(str, join.keys_at(*each))) for each in enumerate(samples))
    matches = sum(count * right[key] for key, count in left.items())
    return matches * lengths[0] * lengths[1] / (len(samples[0]) * len(samples[1]))


def key_text(left: list[str], right: list[str]) -> str:
    pairs = (
        zip(left, right, strict=False)
        if len(left) == len(right)
        else [(", ".join(left), ", ".join(right))]
    )
    return ", ".join(one if one == other else f"{one} = {other}" for one, other in pairs)


def sentences(join: Join, sides: tuple[Side, Side], names: list[str]) -> Iterator[str]:
    """Takes the name of each table."""
    main = int(join.how == "right")
    for number in (0, 1) if join.how not in ("left", "right") else (main,):
        side = sides[number]
        rows = f"of the {len(join.tables[number]):,} rows of {names[number]}"
        start = f"The join on {join.key}"
        if side.unmatched and join.how == "inner":
            yield f"{start} dropped {side.unmatched:,} {rows}, which found no partner."
        elif side.unmatched:
            yield f"{start} found no partner for {side.unmatched:,} {rows}."
        if side.multiplied and number == main:
            yield f"{start} multiplied {side.multiplied:,} {rows} into {side.copies:,}."


def is_checked(join: Join) -> bool:
    """A semi, an anti or a cross join is meant to drop or to multiply rows."""
    return join.how in _JOINS
