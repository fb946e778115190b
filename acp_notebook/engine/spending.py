"""What an agent has cost, and the limits on that."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from acp_notebook.errors import UsageError
from acp_notebook.transcript.turn import Usage

SPENT_BY_ROWS = "rows of map"
"""Stands for the sessions of all rows, in place of an id."""
_SUMMED = ("input_tokens", "output_tokens", "total_tokens", "cost")


def add_usage(total: Usage, more: Usage) -> None:
    """Adds the tokens and the cost. What neither has reported stays None."""
    for name in _SUMMED:
        if (amount := getattr(more, name)) is not None:
            setattr(total, name, (getattr(total, name) or 0) + amount)
    total.currency = more.currency or total.currency


def cost_limit(limit: float | None) -> float | None:
    """Returns a limit that the user gave, after checking it."""
    if limit is not None and not (isinstance(limit, int | float) and 0 < limit < 1e12):
        raise UsageError(f"A cost limit is an amount above 0, not {limit!r}.")
    return limit


@dataclass
class Spending(Usage):
    """An agent's tokens and cost since it was connected. Replayed turns cost nothing."""

    sessions: dict[str, Usage] = field(default_factory=dict)
    """Each session's tokens and cost, by its id."""

    def add(self, session_id: str, more: Usage) -> None:
        add_usage(self, more)
        add_usage(self.sessions.setdefault(session_id, Usage()), more)

    def copy(self) -> Spending:
        return replace(self, sessions={id: replace(each) for id, each in self.sessions.items()})
