"""The state of one agent: its sessions and its policy. Use it on the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from acp_notebook import limits
from acp_notebook.engine.choices import Choices
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.connector import Connector, Progress, ignore_progress
from acp_notebook.engine.last_session import last_session, note_last_session
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AuthRequired, LimitExceeded, RpcError, Unsupported, UsageError
from acp_notebook.permissions.policy import Policy
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.agent_requests import SessionInfo
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.transcript.states import StopCause
from acp_notebook.workspace.activity import Activity, ActivityOptions


class AgentState:
    def __init__(self, connector: Connector) -> None:
        self.connector = connector
        self.policy = connector.options.policy
        """The policy of its options, with the user's later changes."""
        self.open_sessions: list[SessionState] = []
        self.listed_ids: list[str] = []
        """The stored sessions when they were last listed, for tab completion."""
        self.current = self.new_session()
        """The session that the agent's prompts go to."""
        self._noted_session = ""

    @asynccontextmanager
    async def activity(
        self, session: SessionState, turn: RunningTurn, options: ActivityOptions
    ) -> AsyncIterator[Activity]:
        is_new = session is self.current and session.id != self._noted_session
        # Agents do not store a session whose only turn was cut short, so it displaces no other.
        if is_new and not await asyncio.to_thread(last_session, self.connector):
            await self._note(session)
        async with self.connector.host.workspace.activity(session.actor, turn, options) as activity:
            yield activity
            if is_new and not turn.control.stopped_by:
                await self._note(session)

    async def _note(self, session: SessionState) -> None:
        self._noted_session = session.id
        await asyncio.to_thread(note_last_session, session)

    def new_session(self) -> SessionState:
        """Returns a session that the agent has yet to hear of."""
        return SessionState(self, Choices(self.connector.launch.settings))

    def next_session(self) -> SessionState:
        """Returns a new session with the options that the user chose for the current one."""
        return SessionState(self, self.current.choices.copy())

    def remember(self, session: SessionState) -> None:
        if session not in self.open_sessions:
            self.open_sessions.append(session)

    def forget(self, session: SessionState) -> None:
        if session in self.open_sessions:
            self.open_sessions.remove(session)
        if self.current is session:
            self.current = self.next_session()

    def amend_policy(self, change: Policy, *, reset: bool) -> None:
        """A reset goes back to the options' policy, and forgets what sessions were allowed."""
        if reset:
            self.policy = self.connector.options.policy
            for session in self.open_sessions:
                session.actor.consent.remembered.clear()
        self.policy = self.policy.amended(change)

    async def start(self, progress: Progress = ignore_progress) -> None:
        """Connects for the first time. After a failure, only a wish for a sign-in keeps it up."""
        try:
            if self.connector.options.is_manual:
                await self.connector.connect(progress)
            elif self.connector.options.continues:
                await self.continue_last_session(progress)
            elif not self.current.is_dormant:
                await self.current.ready(progress)
        except AuthRequired:
            raise
        except BaseException:
            await self._disconnect()
            raise

    async def continue_last_session(self, progress: Progress = ignore_progress) -> None:
        """Opens the notebook's last session in place of the current one, which has had no turn."""
        await self.current.detach()
        await self.current.continue_from(last_session(self.connector), progress)

    async def full_id(self, start: str) -> str:
        """Returns the id of the one stored session that begins so, or else `start` itself."""
        connection = await self.connector.connect()
        if self._open_with_id(start) or not (
            start and connection.hello.offers(Method.LIST_SESSIONS)
        ):
            return start
        try:
            ids = [info.id for info in await self.list_sessions() if info.id.startswith(start)]
        except (RpcError, Unsupported):  # A whole id needs no list.
            return start
        if len(ids) > 1 and start not in ids:
            raise UsageError(f'{len(ids)} sessions begin with "{start}". Type more of the id.')
        return ids[0] if len(ids) == 1 else start

    async def list_sessions(self) -> list[SessionInfo]:
        connector = self.connector
        connection = await connector.connect()
        connection.require(Method.LIST_SESSIONS, "listing sessions")
        found: dict[str, SessionInfo] = {}
        cursor = ""
        for _ in range(limits.SESSION_LIST_PAGES):
            call = agent_requests.list_sessions(connector.launch.roots.named[0], cursor)
            result = await connection.request(call, connector.timeout)
            page, cursor = agent_requests.read_session_page(result)
            found |= {info.id: info for info in page}
            if not cursor:
                self.listed_ids = list(found)
                return list(found.values())
        raise LimitExceeded(
            f"The agent's list of sessions runs past {limits.SESSION_LIST_PAGES:,} pages."
        )

    def _open_with_id(self, session_id: str) -> list[SessionState]:
        return [session for session in self.open_sessions if session.id == session_id]

    async def reopen(self, session_id: str, method: Method) -> SessionState:
        """Loads or resumes a stored session."""
        connection = await self.connector.connect()
        connection.require(method, method)
        session_id = await self.full_id(session_id)
        already_open = self._open_with_id(session_id)
        session = already_open[0] if already_open else self.new_session()
        session.require_idle()
        await session.attach(connection, method, session_id)
        if not already_open:
            session.note_earlier_turns([session_id], len(session.history))
        return session

    async def delete_session(self, session_id: str) -> str:
        """Returns the whole id."""
        connection = await self.connector.connect()
        connection.require(Method.DELETE_SESSION, "deleting a session")
        session_id = await self.full_id(session_id)
        held = self._open_with_id(session_id)
        for session in held:
            await session.cancel_and_wait()
        await connection.request(agent_requests.delete_session(session_id), self.connector.timeout)
        for session in held:
            await session.release()
        return session_id

    async def _disconnect(self) -> None:
        controls = [turn.control for turn in list(self.connector.running)]
        for control in controls:
            control.giving_up.set()
            control.stop_now(StopCause.CANCEL)
        for control in controls:
            await asyncio.shield(asyncio.wrap_future(control.future))
        await self.connector.disconnect()

    async def close(self) -> None:
        await asyncio.shield(self._disconnect())  # An interrupt must not leave it running.

    async def reconnect(self, progress: Progress = ignore_progress) -> Connection:
        """Ends the agent and starts it again. Each session opens again when it is next used."""
        await self._disconnect()
        self.connector.connection = None
        self.connector.closed = False
        return await self.connector.connect(progress)

    async def restart(self, progress: Progress = ignore_progress) -> None:
        await self.reconnect(progress)
        if not self.connector.options.is_manual:
            await self.current.ready(progress)
