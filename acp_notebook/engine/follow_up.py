"""A turn that the agent begins by itself, by asking something after its last turn has ended."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable

from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.permissions.policy import Policy
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity, StopReason
from acp_notebook.transcript.tool_calls import ToolCall

QUIET_SECONDS = 1.5
"""ACP has no sign for the end of such work, so it ends when the agent has been idle this long."""
_TITLE = "The agent went on working after its turn."


class FollowUp(TurnRunner):
    """A follow-up turn has a checkpoint and a footer like any other, but not the kernel."""

    def __init__(self, session: SessionState, turn: RunningTurn, policy: Policy) -> None:
        super().__init__(turn, None)
        self._session = session
        self._policy = policy
        self.can_ask = asyncio.Event()

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self.can_ask.set()

    async def work(self) -> str:
        session = self._session
        async with session.one_at_a_time(self.turn):
            try:
                async with session.acting(self.turn, self.turn.activity_options(self._policy)):
                    self.can_ask.set()
                    await self._until_idle()
            finally:
                expect_follow_up(session, self.turn, self._policy)
        return StopReason.END_TURN

    async def _until_idle(self) -> None:
        session = self._session
        heard = None
        while True:
            is_wanted = len(session.running) > 1  # A prompt of the user's is waiting.
            has_a_call = any(call.was_permitted for call in self.turn.active_calls())
            is_working = heard != self.turn.heard or has_a_call
            if heard and not self._control.questions.any_open and (is_wanted or not is_working):
                return
            heard = self.turn.heard
            await asyncio.sleep(QUIET_SECONDS)
            session.connector.require_usable()

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        if connection := self._session.connection:
            connection.notify(agent_requests.cancel(self._session.id))


def _take_over_open_calls(session: SessionState, turn: RunningTurn) -> None:
    """Begins the turn, with the calls that the agent has announced and may now ask about."""
    conversation = session.conversation
    last = conversation.turn
    calls = last.active_calls()
    conversation.begin(turn)
    turn.add(Notice(Severity.INFO, _TITLE))
    for key, entry in list(last.index.items()):
        if isinstance(entry, ToolCall) and entry in calls:
            last.entries.remove(entry)
            turn.index[key] = turn.add(last.index.pop(key))
            turn.track_call(entry)
    last.changed()


def expect_follow_up(session: SessionState, ended: RunningTurn, policy: Policy) -> None:
    """Has a late question open a turn, if the user can be asked where the last one was shown."""
    watch = ended.view.watch_follow_up
    started: FollowUp | None = None

    def begin() -> Awaitable[object] | None:
        nonlocal started
        if started is None and not session.running:
            turn = session.new_turn(_TITLE, TurnOptions(background=True))
            _take_over_open_calls(session, turn)
            started = FollowUp(session, turn, Policy(deny=policy.deny))
            session.starter(started, watch)()
        return started.can_ask.wait() if started and not started.can_ask.is_set() else None

    session.open_follow_up = begin if watch and not ended.control.stopped_by else None
