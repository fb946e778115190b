"""Starts or reaches an agent, and agrees with it on the protocol."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field

from acp_notebook.client import presets
from acp_notebook.client.connection import Connection, Extension
from acp_notebook.client.launch import Launch
from acp_notebook.errors import (
    AgentTimeout,
    ConnectError,
    ConnectionLost,
    LimitExceeded,
    RpcError,
    Unsupported,
    did_you_mean,
)
from acp_notebook.shapes import Json, as_text, dig
from acp_notebook.version import __version__
from acp_notebook.wire.process import join_command
from acp_notebook.wire.remote import remote_transport
from acp_notebook.wire.stdio import StdioTransport
from acp_notebook.wire.trace import Trace
from acp_notebook.wire.transport import Log

PROTOCOL_VERSION = 1


def initialize_params(*, local_files: bool) -> Json:
    return {
        "protocolVersion": PROTOCOL_VERSION,
        "clientInfo": {"name": "acp-notebook", "title": "ACP Notebook", "version": __version__},
        "clientCapabilities": {
            "fs": {"readTextFile": local_files, "writeTextFile": local_files},
            "terminal": local_files,
            "session": {"compaction": {}, "notices": {}, "configOptions": {"boolean": {}}},
            "subagents": {},
            "plan": {},
            "auth": {"terminal": True},
            "elicitation": {"form": {}, "url": {}},
            "_meta": {"terminal_output": True},
        },
    }


def not_started(launch: Launch, error: Exception) -> ConnectError:
    program, install = launch.argv[0], launch.preset.install
    if isinstance(error, FileNotFoundError):
        where = "does not exist" if os.path.dirname(program) else "was not found on PATH"
        if program in ("npx", "uvx"):
            how = f"Install {'Node.js' if program == 'npx' else 'uv'}, which provides it"
        elif install:
            how = f'Install it with "{install}"'
        else:
            how = 'Install it, give its full path, see "%acp agents"'
        guess = "" if install else did_you_mean(program, list(presets.PRESETS))
        return ConnectError(f'{program} {where}.{guess} {how}, or try "%acp connect demo".')
    if isinstance(error, PermissionError):
        return ConnectError(f"{program} is not executable. Fix that, or name its interpreter.")
    return ConnectError(f"{program} could not be started: {error}. Check the command.")


def _is_it_an_agent(launch: Launch) -> str:
    if launch.url:
        return "Check that this is an ACP endpoint"
    wanted = launch.preset.command[1:]
    if launch.preset.package and not set(wanted) <= set(launch.argv):
        return f'It needs its ACP mode: try "{join_command([*launch.argv, *wanted])}"'
    return "Check that the command starts an ACP agent (many need an argument such as acp)"


@dataclass
class Memory:
    """What an agent keeps from one connection to the next."""

    extensions: dict[str, Extension] = field(default_factory=dict)
    trace: Trace = field(default_factory=Trace)
    cookies: dict[str, str] = field(default_factory=dict)
    log: Log = field(default_factory=Log)


class Handshake:
    def __init__(self, launch: Launch, timeout: float, memory: Memory) -> None:
        self._launch, self._timeout, self._memory = launch, timeout, memory
        self._cwd = launch.local_folder

    async def connect(self, *, verify: bool) -> Connection:
        connection = await self._initialize()

        async def verified() -> bool:
            transport = connection.peer.transport
            running = transport.process if isinstance(transport, StdioTransport) else None
            stands, warnings = await self._launch.verify(running)
            connection.warnings += warnings
            return stands

        if verify:
            connection.verifying = asyncio.create_task(verified())
        return connection

    async def open_by_hand(self) -> Connection:
        """With no handshake to overlap, the preset's settings are checked first."""
        warnings = (await self._launch.verify())[1]
        connection = await self.open()
        connection.warnings += warnings
        return connection

    async def open(self) -> Connection:
        """Opens the transport, and sends nothing."""
        launch, memory = self._launch, self._memory
        transport = (
            remote_transport(launch.url, launch.headers, memory.cookies)
            if launch.url
            else StdioTransport(launch.argv, launch.environment(), self._cwd)
        )
        connection = Connection(
            transport,
            launch.preset,
            memory.extensions,
            memory.trace,
            local_files=launch.roots.local,
        )
        try:
            await transport.open(connection.peer)
        except (OSError, ValueError) as error:
            raise not_started(launch, error) from None
        memory.log = connection.log
        return connection

    async def _initialize(self) -> Connection:
        launch, connection = self._launch, await self.open()
        try:
            params = initialize_params(local_files=launch.roots.local)
            hello = await connection.request("initialize", params, self._timeout)
            if (version := hello.get("protocolVersion")) != PROTOCOL_VERSION:
                raise ConnectError(
                    f"{launch.label} speaks ACP version {version}, and acp-notebook speaks "
                    f"version {PROTOCOL_VERSION}. Update whichever is older."
                )
        except BaseException as error:
            await connection.close()
            if isinstance(error, AgentTimeout):
                problem = f"{launch.label} did not answer within {self._timeout:g} s."
                advice = f"{_is_it_an_agent(launch)}. If it is only slow, raise --timeout."
            elif isinstance(error, ConnectionLost) and launch.url:
                raise ConnectError(str(error)) from None
            elif isinstance(error, ConnectionLost | LimitExceeded | Unsupported) or (
                type(error) is RpcError
            ):
                problem = f"{launch.label} failed the handshake. {error}"
                advice = f"{_is_it_an_agent(launch)}."
            else:
                raise
            raise ConnectError(f"{problem} {advice}{connection.log.ending()}") from None
        connection.hello = hello
        if connection.preset is presets.GENERIC:
            connection.preset = presets.by_name(as_text(dig(hello, "agentInfo", "name")))
            if connection.preset.unprepared:
                connection.warnings.append(connection.preset.unprepared)
        return connection
