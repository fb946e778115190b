"""An agent as the user holds it: it outlasts restarts, and has a current session."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Self

from acp_notebook.capabilities.undo import UndoReport
from acp_notebook.client import runtime, signin
from acp_notebook.client.connection import Connection, Extension
from acp_notebook.client.handshake import Handshake, Memory
from acp_notebook.client.host import Host
from acp_notebook.client.journal.ledger import Ledger
from acp_notebook.client.launch import Launch
from acp_notebook.client.prompter import Prompter
from acp_notebook.client.session import Session
from acp_notebook.errors import AuthRequired, JournalError, LimitExceeded, UsageError
from acp_notebook.masking import secrets
from acp_notebook.permissions.policy import Kinds, Policy
from acp_notebook.shapes import Json, as_dicts, as_text
from acp_notebook.tools.endpoints import preload
from acp_notebook.wire.trace import Trace

HANDSHAKE_SECONDS = 30.0
PAGE_LIMIT = 1000

Progress = Callable[[str], None]


@dataclass(frozen=True)
class SessionInfo:
    id: str
    title: str
    updated_at: str
    cwd: str


def _extension_name(method: str) -> str:
    if not method.startswith("_"):
        raise UsageError(f'An extension method\'s name starts with "_", as in "_{method}".')
    return method


class Agent(Prompter):
    """Made by `acp_notebook.connect`. Prompts go to `session`, which can be set."""

    def __init__(
        self, launch: Launch, policy: Policy, timeout: float | None, host: Host, name: str = ""
    ) -> None:
        self.name = name or launch.name
        self._launch, self._host = launch, host
        self._policy = self._first_policy = policy
        self._timeout = timeout or HANDSHAKE_SECONDS
        self._connection: Connection | None = None
        self._memory = Memory()
        self._manual = False
        """The user sends the messages, from `initialize` on."""
        self._keys: dict[str, str] = {}
        self._open: list[Session] = []
        self._listed: list[str] = []
        self._connecting = asyncio.Lock()
        self._closed = False
        self._ledger: Ledger | None = None
        self.session = Session(self)

    @property
    def _session(self) -> Session:
        return self.session

    @property
    def title(self) -> str:
        """What the agent calls itself."""
        return (self._connection and self._connection.title) or self.name

    @property
    def info(self) -> Json:
        """The agent's answer to `initialize`: its version, capabilities and sign-in methods."""
        return self._connection.hello if self._connection else {}

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.peer.error is None

    @property
    def log(self) -> str:
        """The end of the agent's stderr."""
        return self._memory.log.text

    @property
    def trace(self) -> Trace:
        """The messages and permission decisions so far, over all restarts."""
        return self._memory.trace

    def permissions(self, *, allow: Kinds = (), deny: Kinds = (), reset: bool = False) -> str:
        """Changes the policy, and describes it. `reset` goes back to the one given to `connect`."""
        change = Policy.of(allow, deny)
        if reset:
            self._policy = self._first_policy
            for session in self._open:
                session._workspace.gate.remembered.clear()
        self._policy = self._policy.amended(change)
        return str(self._policy | Policy(frozenset(self.session._workspace.gate.remembered)))

    def configure(self, key: str, value: str | bool) -> None:
        """Sets an option of the current session, such as `model` or `mode`."""
        self.session.configure(key, value)

    def cancel(self) -> None:
        self.session.cancel()

    def undo(self) -> UndoReport:
        return self.session.undo()

    def fork(self) -> Session:
        return self.session.fork()

    def new_session(self) -> Session:
        session = Session(self)
        if not session._dormant:
            runtime.block(session._ready)
        return session

    def sessions(self) -> list[SessionInfo]:
        """The sessions that the agent has stored for this folder."""

        async def pages() -> list[SessionInfo]:
            connection = await self._connected()
            connection.require("listing sessions", "sessionCapabilities", "list")
            found: dict[str, SessionInfo] = {}
            params = {"cwd": self._launch.roots.named[0]}
            for _ in range(PAGE_LIMIT):
                page = await connection.request("session/list", params, self._timeout)
                for item in as_dicts(page.get("sessions")):
                    keys = ("sessionId", "title", "updatedAt", "cwd")
                    info = SessionInfo(*(as_text(item.get(key)) for key in keys))
                    found[info.id] = info
                if not (cursor := as_text(page.get("nextCursor"))):
                    self._listed = list(found)
                    return list(found.values())
                params["cursor"] = cursor
            raise LimitExceeded(f"The agent's list of sessions runs past {PAGE_LIMIT:,} pages.")

        return runtime.block(pages)

    def load(self, session_id: str) -> Session:
        """Opens a stored session, with its earlier turns in `history`."""
        return runtime.block(lambda: self._reopen(session_id, "load", "loadSession"))

    def resume(self, session_id: str) -> Session:
        """Opens a stored session without replaying it."""
        capability = ("sessionCapabilities", "resume")
        return runtime.block(lambda: self._reopen(session_id, "resume", *capability))

    def delete(self, session_id: str) -> None:
        """Removes a session from the agent's store."""

        async def delete() -> None:
            connection = await self._connected()
            connection.require("deleting a session", "sessionCapabilities", "delete")
            held = [session for session in self._open if session.id == session_id]
            for session in held:
                await session._settle()
            await connection.request("session/delete", {"sessionId": session_id}, self._timeout)
            for session in held:
                await session._release()

        runtime.block(delete)

    def login(self, method: str | None = None) -> None:
        signin.login(self, method)

    def logout(self) -> None:
        async def logout() -> None:
            connection = await self._connected()
            connection.require("signing out", "auth", "logout")
            await connection.request("logout", {}, self._timeout)
            if self._keys:
                self._keys.clear()
                await self._reconnect()

        runtime.block(logout)

    def request(self, method: str, params: Json | None = None, timeout: float = 60) -> Json:
        """Calls an extension method of the agent's."""

        async def request() -> Json:
            return await (await self._connected()).request(name, params or {}, timeout)

        name = _extension_name(method)
        return runtime.block(request)

    def notify(self, method: str, params: Json | None = None) -> None:
        """Sends an extension notification."""

        async def notify() -> None:
            (await self._connected()).peer.notify(name, params or {})

        name = _extension_name(method)
        runtime.block(notify)

    def on(self, method: str, handler: Extension) -> None:
        """Handles an extension request or notification, with `handler(params)` on a thread."""
        self._memory.extensions[_extension_name(method)] = handler

    def restart(self) -> None:
        """Starts the agent again, and picks its conversations up where it can."""
        runtime.block(self._restart)

    def close(self) -> None:
        """Disconnects, and ends the agent and all that it started."""
        self._closed = True

        async def close() -> None:
            await asyncio.shield(self._disconnect())  # An interrupt must not leave it running.

        runtime.block(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Agent {self.name}: {'connected' if self.connected else 'not connected'}>"

    def _confirm_download(self) -> None:
        if self._launch.downloads and not (self._ledger and self._ledger.replay_only):
            label = self._launch.label
            answer = self._host.ask(f'Download and run "{label}" from the registry? [y/N] ')
            if (answer or "").strip().lower() not in ("y", "yes"):
                raise UsageError(f'Not started. To skip the question: %acp connect "{label}"')
            self._timeout = max(self._timeout, 10 * HANDSHAKE_SECONDS)

    async def _start(self, progress: Progress = lambda state: None) -> None:
        """Connects for the first time. Only an agent that wants a sign-in is left running."""
        try:
            if self._manual:
                await self._connected(progress)
            elif not self.session._dormant:
                await self.session._ready(progress)
        except AuthRequired as error:
            error.agent = self
            raise
        except BaseException:
            await self._disconnect()
            raise

    def _require_usable(self) -> None:
        if self._closed:
            raise UsageError(f"{self.name} was disconnected. Connect to it again.")
        if self._connection and (error := self._connection.peer.error):
            raise type(error)(*error.args)

    async def _connected(
        self, progress: Progress = lambda state: None, *, replacing: Connection | None = None
    ) -> Connection:
        async with self._connecting:
            if replacing:
                await replacing.close()
            self._require_usable()
            if self._connection is None:
                if self._ledger and self._ledger.replay_only:
                    raise JournalError("This needs the agent, which --replay-only never starts.")
                progress("starting")
                secrets.refresh()
                launch = replace(self._launch, env={**self._launch.env, **self._keys})
                if launch.kernel and self._host.kernel and not (launch.remote or self._manual):
                    asyncio.get_running_loop().run_in_executor(None, preload)
                handshake = Handshake(launch, self._timeout, self._memory)
                self._connection = await (
                    handshake.open_by_hand()
                    if self._manual
                    else handshake.connect(verify=not replacing)
                )
            elif self._manual and not self._connection.hello:
                raise UsageError(
                    'This connection is manual. Begin with "%acp send initialize ...".'
                )
            return self._connection

    async def _stands(self, connection: Connection) -> bool:
        """False if the agent had to be started again, with other settings."""
        if check := connection.verifying:
            await asyncio.wait([check])
            if not check.cancelled() and not check.result():
                if self._connection is connection:
                    self._connection = None
                    await self._connected(replacing=connection)
                return False
        return True

    async def _reopen(self, session_id: str, verb: str, *capability: str) -> Session:
        connection = await self._connected()
        connection.require(f"session/{verb}", *capability)
        session = next((s for s in self._open if s.id == session_id), None) or Session(self)
        session._require_idle()
        await session._attach(connection, f"session/{verb}", session_id)
        if not session._thread.prompts:
            session._thread.prompts, session._thread.unrecorded = len(session.history), True
        return session

    def _remember(self, session: Session) -> None:
        if session not in self._open:
            self._open.append(session)

    def _forget(self, session: Session) -> None:
        with contextlib.suppress(ValueError):
            self._open.remove(session)
        if self.session is session:
            self.session = Session(self)

    async def _disconnect(self) -> None:
        for session in {self.session, *self._open}:
            for turn in list(session._running):
                turn._control.giving_up.set()
            await session._settle()
        if self._connection:
            await self._connection.close()

    async def _reconnect(self, progress: Progress = lambda state: None) -> Connection:
        await self._disconnect()
        self._connection, self._closed = None, False
        return await self._connected(progress)

    async def _restart(self, progress: Progress = lambda state: None) -> None:
        await self._reconnect(progress)
        if not self._manual:
            await self.session._ready(progress)
