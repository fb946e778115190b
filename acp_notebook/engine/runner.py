"""Sees a turn to its end, however it is stopped."""

from __future__ import annotations

import asyncio

from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AcpError, AgentTimeout, LimitExceeded, TurnStopped
from acp_notebook.log import log_failure
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity, StopCause, StopReason, TurnState


class TurnRunner:
    """Work that is shown as a turn, and that Stop, an interrupt or a timeout can end."""

    kept = "The output so far and the conversation are kept."

    def __init__(self, turn: RunningTurn, timeout: float | None) -> None:
        self.turn = turn
        self._control = turn.control
        self._timeout = timeout
        self.reason: str = StopReason.ERROR
        """The stop reason. Work that fails after the agent has finished sets it first."""

    async def work(self) -> str:
        """Does the work, and returns the stop reason."""
        raise NotImplementedError

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        """Gives the work its chance to stop before it is cancelled."""

    async def run(self) -> None:
        """Never raises: a failure becomes the turn's error."""
        try:
            self.reason = await self._work_until_stopped()
        except Exception as error:
            if not isinstance(error, AcpError):
                log_failure("A turn", error)
            self.turn.fail(error)
        finally:
            await self._finish()

    async def _work_until_stopped(self) -> str:
        work = asyncio.create_task(self.work())
        stopping = asyncio.create_task(self._control.stopping.wait())
        try:
            await asyncio.wait(
                [work, stopping], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            stopping.cancel()
        if not work.done():
            self._control.stop_now(StopCause.TIMEOUT)  # An earlier cause stays the cause.
            self.turn.set_state(TurnState.STOPPING)
            await self.wind_down(work)
            work.cancel()
            await asyncio.wait([work])
        if work.cancelled():
            return StopReason.CANCELLED
        return work.result()

    async def _finish(self) -> None:
        turn = self.turn
        if error := self._stop_error():
            turn.fail(error)
        if turn.error and self._control.options.background:  # No cell is waiting to show it.
            turn.add(Notice(Severity.ERROR, str(turn.error)))
        for text in filter(None, [*self._control.unsent, self._control.draft]):
            turn.add(Notice(Severity.WARNING, "What you added was not sent.", text))
        self._control.questions.withdraw()
        for _ in range(3):  # Withdrawn questions record their outcome before the last drawing.
            await asyncio.sleep(0)
        turn.finish(self.reason)

    def _stop_error(self) -> BaseException | None:
        kept = self.kept
        match self._control.stopped_by:
            case StopCause.BUTTON:
                return TurnStopped(f"You stopped the turn. {kept}")
            case StopCause.INTERRUPT:
                return event_loop.interrupted(f"The turn was cancelled. {kept}")
            case StopCause.COST:
                advice = "To go on, raise --max-cost."
                return LimitExceeded(f"The turn was stopped at its cost limit. {kept} {advice}")
            case StopCause.TIMEOUT:
                late = f"The turn was cancelled after {self._timeout:g} s."
                return AgentTimeout(f"{late} {kept} To wait longer, raise --timeout.")
        return None
