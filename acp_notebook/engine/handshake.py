"""Starts or reaches an agent, and agrees with it on the protocol."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field

from acp_notebook.agents import presets
from acp_notebook.agents.launch import Launch
from acp_notebook.command_lines import join_command
from acp_notebook.engine.connection import Connection, Extension
from acp_notebook.errors import (
    AgentTimeout,
    AuthRequired,
    ConnectError,
    ConnectionLost,
    LimitExceeded,
    RpcError,
    Unsupported,
    did_you_mean,
)
from acp_notebook.protocol.v1.capabilities import Hello
from acp_notebook.protocol.v1.dialect import Dialect
from acp_notebook.protocol.v2.capabilities import is_v2
from acp_notebook.protocol.v2.dialect import DialectV2
from acp_notebook.wire.stdio import StdioTransport
from acp_notebook.wire.trace import Trace
from acp_notebook.wire.transport import Log


def not_started(launch: Launch, error: Exception) -> ConnectError:
    """Says why the agent's command could not be run, and what to do."""
    program = launch.argv[0]
    install = launch.preset.install
    if isinstance(error, FileNotFoundError):
        where = "does not exist" if os.path.dirname(program) else "was not found on PATH"
        if program in ("npx", "uvx"):
            how = f"Install {'Node.js' if program == 'npx' else 'uv'}, which provides it"
        elif install:
            how = f'Install it with "{install}"'
        else:
            how = 'Install it, give its full path, see "%acp agents"'
        guess = "" if install else did_you_mean(program, list(presets.PRESETS))
        advice = f'{how}, or try "%acp connect demo". {presets.WITH_ONLY_A_KEY}'
        return ConnectError(f"{program} {where}.{guess} {advice}")
    if isinstance(error, PermissionError):
        return ConnectError(f"{program} is not executable. Fix that, or name its interpreter.")
    return ConnectError(f"{program} could not be started: {error}. Check the command.")


def _what_to_check(launch: Launch) -> str:
    """Returns advice for when the other side does not behave like an ACP agent."""
    if launch.url:
        return "Check that this is an ACP endpoint"
    wanted = launch.preset.command[1:]
    if launch.preset.package and not set(wanted) <= set(launch.argv):
        return f'It needs its ACP mode: try "{join_command([*launch.argv, *wanted])}"'
    return "Check that the command starts an ACP agent (many need an argument such as acp)"


class _SpeaksOnlyV1(Exception):
    """The agent has turned v2 down."""


@dataclass
class Memory:
    """What an agent keeps from one connection to the next."""

    extensions: dict[str, Extension] = field(default_factory=dict)
    trace: Trace = field(default_factory=Trace)
    cookies: dict[str, str] = field(default_factory=dict)
    log: Log = field(default_factory=Log)


class Handshake:
    """One attempt to get a connection."""

    def __init__(self, launch: Launch, timeout: float, memory: Memory) -> None:
        self._launch = launch
        self._timeout = timeout
        self._memory = memory

    async def connect(self, *, verify: bool) -> Connection:
        """Sends `initialize`. With `verify`, the agent's settings are then checked meanwhile."""
        connection = await self._negotiate()

        async def verified() -> bool:
            transport = connection.peer.transport
            running = transport.process if isinstance(transport, StdioTransport) else None
            are_right, warnings = await self._launch.verify(running, self._timeout)
            connection.warnings.extend(warnings)
            return are_right

        if verify:
            connection.verifying = asyncio.create_task(verified())
        return connection

    async def open_by_hand(self) -> Connection:
        """Checks the agent's settings, and opens the transport for the user to send on."""
        _, warnings = await self._launch.verify(timeout=self._timeout)
        connection = await self._open(Dialect())
        connection.warnings.extend(warnings)
        return connection

    async def _open(self, dialect: Dialect) -> Connection:
        """Opens the transport, and sends nothing."""
        launch = self._launch
        memory = self._memory
        transport = launch.transport(memory.cookies)
        connection = Connection(
            transport,
            launch.preset,
            memory.extensions,
            memory.trace,
            dialect,
            local_files=launch.roots.local,
        )
        try:
            await transport.open(connection.peer)
        except (OSError, ValueError) as error:
            raise not_started(launch, error) from None
        memory.log = connection.log
        return connection

    async def _negotiate(self) -> Connection:
        if self._launch.protocol == Dialect.version:
            return await self._initialize(Dialect())
        try:
            return await self._initialize(DialectV2())
        except _SpeaksOnlyV1:
            # It is started again, since v2's handshake did not offer it files or terminals.
            connection = await self._initialize(Dialect())
        connection.warnings.append("This agent does not speak ACP v2, so v1 is used.")
        return connection

    async def _greet(self, connection: Connection) -> Hello:
        dialect = connection.dialect
        offers_v2 = isinstance(dialect, DialectV2)
        call = dialect.initialize(local_files=self._launch.roots.local)
        try:
            result = await connection.request(call, self._timeout)
        except RpcError:
            if offers_v2:
                raise _SpeaksOnlyV1 from None
            raise
        if offers_v2 and not is_v2(result):
            raise _SpeaksOnlyV1
        hello = dialect.read_hello(result)
        if hello.protocol_version != dialect.version:
            advice = "Add --protocol 2." if is_v2(result) else "Update whichever is older."
            raise ConnectError(
                f"{self._launch.label} speaks ACP version {hello.protocol_version}, and "
                f"acp-notebook offered version {dialect.version}. {advice}"
            )
        return hello

    async def _initialize(self, dialect: Dialect) -> Connection:
        connection = await self._open(dialect)
        try:
            connection.hello = await self._greet(connection)
        except BaseException as error:
            await connection.close()
            if explained := self._explained(error, connection.log):
                raise explained from None
            raise
        connection.recognise_agent()
        return connection

    def _explained(self, error: BaseException, log: Log) -> ConnectError | None:
        """Returns a failed handshake's error with advice, or None if it says enough as it is."""
        launch = self._launch
        advice = _what_to_check(launch)
        if isinstance(error, AgentTimeout):
            return ConnectError(
                f"{launch.label} did not answer within {self._timeout:g} s. {advice}. "
                f"If it is only slow, raise --timeout.{log.ending()}"
            )
        if isinstance(error, ConnectionLost) and launch.url:
            return ConnectError(str(error))
        if isinstance(error, AuthRequired):
            return None
        if isinstance(error, ConnectionLost | LimitExceeded | Unsupported | RpcError):
            return ConnectError(
                f"{launch.label} failed the handshake. {error} {advice}.{log.ending()}"
            )
        return None
