"""One conversation with an agent."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from acp_notebook.capabilities.undo import UndoReport
from acp_notebook.capabilities.workspace import Workspace
from acp_notebook.client import runtime
from acp_notebook.client.configuring import configure
from acp_notebook.client.connection import Connection
from acp_notebook.client.journal.ledger import Thread
from acp_notebook.client.prompter import Prompter
from acp_notebook.client.requests import Route
from acp_notebook.client.toolbox import Toolbox
from acp_notebook.client.turn import Turn
from acp_notebook.errors import AuthRequired, ConnectError, RpcError, Unsupported, UsageError
from acp_notebook.shapes import Json, as_text
from acp_notebook.transcript.options import Setting
from acp_notebook.transcript.reducer import Conversation
from acp_notebook.transcript.turn import Usage

if TYPE_CHECKING:
    from acp_notebook.client.agent import Agent


class Session(Prompter):
    """Get one from `Agent.new_session`, `load`, `resume` or `fork`."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.id = ""
        self.history: list[Turn] = []
        """The turns that the agent replayed when this session was loaded."""
        self.warnings: list[str] = []
        self._conversation = Conversation(lambda: Turn(agent=agent.title))
        launch = agent._launch
        kernel = agent._host.kernel if launch.kernel else None
        self._workspace = Workspace(self._conversation, launch.roots, lambda: agent._policy, kernel)
        self._workspace.terminals.env = launch.env
        self._connection: Connection | None = None
        self._toolbox: Toolbox | None = None
        self._chosen = dict(launch.settings)
        self._busy, self._opening = asyncio.Lock(), asyncio.Lock()
        self._running: set[Turn] = set()
        self._has_history = self._closed = False
        self._context_mark = 0
        self._thread = Thread()

    @property
    def _dormant(self) -> bool:
        """Under a journal, a session is not opened until a prompt needs the agent."""
        return self.agent._ledger is not None and self._connection is None

    @property
    def _session(self) -> Session:
        return self

    @property
    def title(self) -> str:
        return self._conversation.title

    @property
    def usage(self) -> Usage:
        """How full the context window is, and the cost so far."""
        return self._conversation.usage

    @property
    def config(self) -> dict[str, Setting]:
        """The model, the mode and the agent's other options, by id."""
        return {setting.id: setting for setting in self._conversation.settings.all()}

    @property
    def commands(self) -> list[Json]:
        """The agent's slash commands, each with a `name` and a `description`."""
        return list(self._conversation.commands)

    def configure(self, key: str, value: str | bool) -> None:
        runtime.block(lambda: self._choose(key, value))

    def cancel(self) -> None:
        """Cancels the turns of this session that are running or queued."""
        for turn in list(self._running):
            turn.cancel()

    def undo(self) -> UndoReport:
        """Puts back the files and cells that the last turn edited."""

        async def undo() -> UndoReport:
            self._require_idle()
            return await self._workspace.undo()

        return runtime.block(undo)

    def fork(self) -> Session:
        """A new session that starts with this one's history and options."""

        async def fork() -> Session:
            twin = Session(self.agent)
            twin._chosen, twin._thread = dict(self._chosen), self._thread.copy()
            if self._dormant:
                return twin
            connection = await self._ready()
            connection.require("forking a session", "sessionCapabilities", "fork")
            twin._chosen = {key: setting.value for key, setting in self.config.items()}
            twin._context_mark = self._context_mark
            await twin._attach(connection, "session/fork", self.id)
            return twin

        return runtime.block(fork)

    def close(self) -> None:
        """Ends the session in the agent. It can still be loaded or resumed later."""

        async def close() -> None:
            if self._dormant:
                return await self._release()
            connection = await self._ready()
            connection.require("closing a session", "sessionCapabilities", "close")
            await self._settle()
            await connection.request("session/close", {"sessionId": self.id}, self.agent._timeout)
            await self._release()

        runtime.block(close)

    def _require_idle(self) -> None:
        if self._running:
            raise UsageError("A turn is still running in this session. Stop it, or wait for it.")

    async def _settle(self) -> None:
        turns = list(self._running)
        self.cancel()
        for turn in turns:
            await asyncio.shield(asyncio.wrap_future(turn._control.future))

    async def _release(self) -> None:
        self._closed = True
        self.agent._forget(self)
        await self._workspace.terminals.close()
        await self._detach()

    async def _detach(self) -> None:
        connection, self._connection, self._has_history = self._connection, None, False
        if connection:
            routes = connection.routes.items()
            connection.routes = {id: r for id, r in routes if r.workspace is not self._workspace}
        if self._toolbox:
            await self._toolbox.close()

    async def _choose(self, key: str, value: str | bool) -> None:
        if not self._dormant:
            key, value = await self._set(await self._ready(), key, value)
        self._chosen[key] = value

    async def _set(self, connection: Connection, key: str, value: Any) -> tuple[str, str | bool]:
        settings = self._conversation.settings
        return await configure(connection, self.id, settings, key, value, self.agent._timeout)

    async def _ready(self, progress: Callable[[str], None] = lambda state: None) -> Connection:
        """The connection, with this session open on it: afresh, or again after a restart."""
        if self._closed:
            raise UsageError('This session is closed. Start another with "%acp new".')
        async with self._opening:
            while True:
                connection = await self.agent._connected(progress)
                if self._connection is not connection:
                    progress("opening a session")
                    await self._open_on(connection)
                if await self.agent._stands(connection):
                    return connection

    async def _open_on(self, connection: Connection) -> None:
        if not (self._has_history and await self._pick_up(connection)):
            lost = self._has_history
            await self._attach(connection, "session/new")
            if lost:
                self._thread.start_over()
                self.warnings.append(
                    "The agent could not pick the conversation up, so this is a new one."
                )

    async def _pick_up(self, connection: Connection) -> bool:
        for method, capability in (
            ("session/resume", ("sessionCapabilities", "resume")),
            ("session/load", ("loadSession",)),
        ):
            if connection.offers(*capability):
                try:
                    await self._attach(connection, method, self.id)
                    return True
                except AuthRequired:
                    raise
                except (RpcError, Unsupported):
                    pass
        return False

    async def _attach(self, connection: Connection, method: str, source: str = "") -> None:
        """Opens this session with `session/new`, `load`, `resume` or `fork`."""
        launch, conversation = self.agent._launch, self._conversation
        # An agent that has the session open already may keep the servers that it was first given.
        kept = self._toolbox if self._connection is connection else None
        toolbox = kept or Toolbox(connection, launch, self._workspace)
        route, warnings = Route(self._workspace, toolbox.dispatcher), list(toolbox.warnings)
        params: Json = {"cwd": launch.roots.named[0], "mcpServers": toolbox.servers}
        if connection.offers("sessionCapabilities", "additionalDirectories") and launch.roots.extra:
            params["additionalDirectories"] = launch.roots.named[1:]
        elif launch.roots.extra:
            warnings.append("This agent cannot be told of added folders. Name them in a prompt.")
        keeps_id = method in ("session/load", "session/resume")

        def on_result(result: Json) -> None:
            if id := source if keeps_id else as_text(result.get("sessionId")):
                self.id, self._connection = id, connection
                conversation.settings.take(result)
                connection.bind(id, route)

        if source:
            params["sessionId"] = source
            conversation.start_history()
        if keeps_id:
            connection.bind(source, route)
        try:
            if toolbox.endpoint:
                await toolbox.endpoint.ready()
            await connection.request(method, params, self.agent._timeout, on_result)
            if self._connection is not connection:
                raise ConnectError(f"The agent answered {method} without a session id.")
        except BaseException:
            if not kept:
                if keeps_id:
                    del connection.routes[source]
                await toolbox.close(failed=True)
            raise
        finally:
            replayed = conversation.end_history()
        self.history = [turn for turn in replayed if isinstance(turn, Turn)]
        for turn in self.history:
            turn.session_id, turn.cwd = self.id, params["cwd"]
        if toolbox.dispatcher and not toolbox.dispatcher.listed and connection.preset.tools_ignored:
            warnings.append(connection.preset.tools_ignored)
        self._toolbox, self.warnings, self._has_history = toolbox, warnings, bool(source)
        self._workspace.files.missing_reads_as_empty = connection.preset.missing_file_reads_as_empty
        self.agent._remember(self)
        try:
            await self._apply_choices(connection)
        except BaseException:
            # It must not be prompted in a mode that does not ask, so it is opened again.
            self._connection = None
            await toolbox.close()
            raise

    async def _apply_choices(self, connection: Connection) -> None:
        settings, launch = self._conversation.settings, self.agent._launch
        wanted = dict(self._chosen)
        if (mode := settings.find("mode")) and not {"mode", mode.id} & wanted.keys():
            env = {**os.environ, **launch.env}
            wanted[mode.id] = connection.preset.asking_mode(str(mode.value), env, launch.roots.cwd)
        for key, value in wanted.items():
            if (setting := settings.find(key)) is None or setting.value != value:
                try:
                    await self._set(connection, key, value)
                except (UsageError, Unsupported, RpcError) as error:
                    self.warnings.append(f"{key} could not be set to {value}. {error}")

    def __repr__(self) -> str:
        return f"<Session {self.id or 'not opened'} of {self.agent.name}>"
