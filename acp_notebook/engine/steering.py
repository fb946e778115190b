"""Gets what the user adds to a running turn to the agent: at once if it can, or else next."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from acp_notebook.engine.connection import Connection
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AcpError
from acp_notebook.log import log
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.transcript.entries import Message, Notice
from acp_notebook.transcript.states import Role, Severity

_QUEUED = "The agent cannot take this now, so it is queued as the next prompt."


class Steering:
    def __init__(self, session: SessionState, turn: RunningTurn, connection: Connection) -> None:
        self._session = session
        self._turn = turn
        self._connection = connection
        self._queued: list[str] = []
        self._reasons: list[str] = []
        """The user's reasons for rejections, which the agent could not take at once."""
        self._tasks: list[asyncio.Task[None]] = []

    @contextlib.contextmanager
    def during_exchanges(self) -> Iterator[None]:
        control = self._turn.control
        try:
            with control.sending_text_to(lambda text: self._send(text, self._show, self._queue)):
                yield
        finally:
            control.unsent[:0] = self._queued  # The turn's end reports them as not sent.
            self._session.actor.notes_for_agent.extend(self._reasons)

    def pass_on(self, text: str) -> None:
        """Gives the agent the user's reason for a rejection."""
        self._send(text, lambda text: None, self._reasons.append)

    async def next_prompt(self) -> str:
        """Call when the agent has finished. Returns what is queued, if anything."""
        while self._tasks:
            await self._tasks.pop(0)
        if self._queued:
            self._show("\n\n".join(self._queued))
        text = "\n\n".join([*self._reasons, *self._queued])
        self._reasons.clear()
        self._queued.clear()
        return text

    def _show(self, text: str) -> None:
        self._session.conversation.add(Message(Role.USER, chunks=[text]))

    def _queue(self, text: str) -> None:
        self._queued.append(text)
        self._session.conversation.add(Notice(Severity.INFO, _QUEUED, text))

    def _send(
        self, text: str, if_taken: Callable[[str], None], otherwise: Callable[[str], None]
    ) -> None:
        async def steer() -> None:
            call = agent_requests.steer(self._session.id, text)
            self._turn.note_sent([*self._turn.sent, *call.params["prompt"]])
            try:
                result = await self._connection.request(call, self._session.connector.timeout)
            except AcpError as error:
                log.info("Steering failed: %s", type(error).__name__)
                result = {}
            deal_with = if_taken if agent_requests.took_steering(result) else otherwise
            deal_with(text)

        if self._connection.hello.can_be_steered:
            self._tasks.append(asyncio.create_task(steer()))
        else:
            otherwise(text)
