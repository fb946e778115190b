"""Keeps one agent's connection: makes it when it is first needed, and again after a restart."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from acp_notebook import limits
from acp_notebook.agents.launch import Launch
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.endpoints import preload
from acp_notebook.engine.handshake import Handshake, Memory
from acp_notebook.engine.host import Host
from acp_notebook.engine.options import AgentOptions
from acp_notebook.engine.spending import Spending
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.transcript.states import TurnState

Progress = Callable[[TurnState], None]


def ignore_progress(state: TurnState) -> None:
    """Stands in where nobody watches the progress."""


class TypedKey(NamedTuple):
    """It goes into the agent's environment, until the user gives its variable a new value."""

    value: str
    replaces: str | None


class Connector:
    """All that the sessions of one agent share. It knows nothing of them."""

    def __init__(self, launch: Launch, host: Host, options: AgentOptions) -> None:
        self.launch = launch
        self.host = host
        self.options = options
        self.cancel_seconds = limits.CANCEL_SECONDS
        """How long the agent has to confirm a cancel."""
        self.running: set[RunningTurn] = set()
        """The turns of all its sessions that are running or queued."""
        self.memory = Memory()
        self.spending = Spending()
        self.keys: dict[str, TypedKey] = {}
        """By variable, the keys that the user typed to sign in."""
        self.connection: Connection | None = None
        self.closed = False
        """Refuses all further use. Any thread may set it."""
        self._started_code: dict[str, str] = {}
        self._connecting = asyncio.Lock()
        self._process_id = os.getpid()

    @property
    def name(self) -> str:
        return self.options.name

    @property
    def timeout(self) -> float:
        return self.options.timeout

    @property
    def title(self) -> str:
        if self.connection and self.connection.hello.title:
            return self.connection.hello.title
        return self.name

    @property
    def is_connected(self) -> bool:
        return self.connection is not None and self.connection.peer.error is None

    @property
    def code(self) -> dict[str, str]:
        """Identifies the `%%agent` code that answers. A running agent keeps its older code."""
        return self._started_code if self.is_connected else self.launch.code

    @property
    def old_code_warning(self) -> str:
        """Says so if the agent's `%%agent` cell has been run with other code since it started."""
        if self.code == self.launch.code:
            return ""
        return (
            f"{self.name} still runs the old code of {self.launch.label}. "
            f'"%acp restart {self.name}" starts the new code.'
        )

    @property
    def is_inherited(self) -> bool:
        """This process is a fork of the one that connected."""
        return self._process_id != os.getpid()

    def require_this_process(self) -> None:
        if self.is_inherited:
            raise UsageError(
                f"{self.name} is connected to the parent process, and a forked worker cannot share "
                "it. Call acp_notebook.connect() in the worker."
            )

    def require_usable(self) -> None:
        """Raises if the user has disconnected, or the connection was lost."""
        if self.closed:
            raise UsageError(f"{self.name} was disconnected. Connect to it again.")
        if self.connection and (error := self.connection.peer.error):
            raise type(error)(*error.args)

    async def connect(
        self, progress: Progress = ignore_progress, *, replacing: Connection | None = None
    ) -> Connection:
        """Returns the connection, and starts the agent if there is none."""
        async with self._connecting:
            if replacing:
                await replacing.close()
            self.require_usable()
            if self.connection is None:
                self.connection = await self._start(progress, verify=replacing is None)
            elif self.options.is_manual and not self.connection.hello.raw:
                raise UsageError(
                    'This connection is manual. Begin with "%acp send initialize ...".'
                )
            return self.connection

    async def _start(self, progress: Progress, *, verify: bool) -> Connection:
        if refusal := self.options.refusal_to_start:
            raise type(refusal)(*refusal.args)
        progress(TurnState.STARTING)
        secrets.refresh()
        self.keys = {n: key for n, key in self.keys.items() if os.environ.get(n) == key.replaces}
        typed = {name: key.value for name, key in self.keys.items()}
        launch = replace(self.launch, env={**self.launch.env, **typed})
        self._started_code = launch.code
        handshake = Handshake(launch, self.timeout, self.memory)
        if self.options.is_manual:
            return await handshake.open_by_hand()
        if launch.kernel and self.host.kernel and not launch.remote:
            asyncio.get_running_loop().run_in_executor(None, preload)
        return await handshake.connect(verify=verify)

    async def disconnect(self) -> None:
        if self.connection:
            await self.connection.close()

    async def has_right_settings(self, connection: Connection) -> bool:
        """Waits for the check of the agent's settings. If they were wrong, starts it again."""
        check = connection.verifying
        if check is None:
            return True
        await asyncio.wait([check])
        if check.cancelled() or check.result():
            return True
        await self._replace(connection)
        return False

    async def restart_after_sign_in(self) -> bool:
        """Starts the agent again if it has taken a sign-in, which some read only as they start."""
        connection = self.connection
        if connection is None or not connection.has_signed_in:
            return False
        await self._replace(connection)
        return True

    async def revive(self) -> Connection:
        """Returns the connection, and first starts the agent again if it has died."""
        if self.connection and self.connection.peer.error and not self.closed:
            await self._replace(self.connection)
        return await self.connect()

    async def _replace(self, connection: Connection) -> None:
        if self.connection is connection:
            self.connection = None
            await self.connect(replacing=connection)
