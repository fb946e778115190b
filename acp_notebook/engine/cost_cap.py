"""Holds one turn to the limits on its own cost and on its agent's."""

from __future__ import annotations

import asyncio

from acp_notebook.engine.connector import Connector
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import LimitExceeded
from acp_notebook.transcript.entries import Entry, Notice
from acp_notebook.transcript.states import Severity, StopCause

GRACE_SECONDS = 0.2
"""Agents report the cost just before they finish. An answer that is paid for is not cancelled."""


def doubt_about_the_cap(connector: Connector) -> str:
    """Returns a warning for an agent that has reported no cost so far."""
    if connector.spending.cost:
        return ""
    if connector.spending.sessions or connector.launch.preset.reports_no_cost:
        return f"{connector.title} reports no cost, so --max-cost cannot hold."
    return f"--max-cost holds only if {connector.title} reports costs, which it has not yet done."


def refusal_over_cost(connector: Connector) -> LimitExceeded | None:
    """Returns the error for a further prompt, if the agent has reached its own limit."""
    if (limit := connector.options.max_cost) is None or (connector.spending.cost or 0) < limit:
        return None
    return LimitExceeded(
        f"Not sent: {connector.name} has cost {connector.spending.cost:g}, and its limit "
        f"is {limit:g}. To go on, connect again with a higher --max-cost."
    )


class CostCap:
    """Use it as a context around a turn's exchanges with the agent."""

    def __init__(self, session: SessionState, turn: RunningTurn, limit: float | None) -> None:
        self._session = session
        self._connector = session.connector
        self._turn = turn
        self._limit = limit
        self._spent_before = self._spent_by_session()
        self._timer: asyncio.TimerHandle | None = None
        self._warning = Notice(Severity.WARNING, "")

    def __enter__(self) -> None:
        connector = self._connector
        if refusal := refusal_over_cost(connector):
            raise refusal
        self._turn.listeners.append(self._changed)
        if self._limit or (connector.options.max_cost and connector.spending.sessions):
            self._warn()

    def __exit__(self, *error: object) -> None:
        self._turn.listeners.remove(self._changed)
        if self._timer:
            self._timer.cancel()
        if self._limit or self._connector.options.max_cost:
            self._warn()

    def _warn(self) -> None:
        warning = self._warning
        is_shown = bool(warning.title)
        if doubt := doubt_about_the_cap(self._connector):
            warning.title = doubt
            self._turn.changed(warning if is_shown else self._turn.add(warning))
            if self._connector.spending.sessions:
                self._turn.warn(doubt)
        elif is_shown:
            self._turn.entries.remove(warning)

    def _spent_by_session(self) -> float:
        usage = self._connector.spending.sessions.get(self._session.id)
        return (usage and usage.cost) or 0

    def _changed(self, entry: Entry | None) -> None:
        if entry is not None:  # A cost comes as a change of the turn's own state.
            return
        spent = round(self._spent_by_session() - self._spent_before, 12)
        is_over = refusal_over_cost(self._connector) or (self._limit and spent >= self._limit)
        if is_over and self._timer is None:
            stop = self._turn.control.stop_now
            self._timer = asyncio.get_running_loop().call_later(GRACE_SECONDS, stop, StopCause.COST)
