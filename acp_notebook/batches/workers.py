"""What a worker of an executor does: starts the agent once, and answers chunks of rows."""

from __future__ import annotations

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from uuid import uuid4

from acp_notebook.agents.launch import resolve
from acp_notebook.batches.job import Job
from acp_notebook.batches.lanes import Lanes
from acp_notebook.batches.template import Row
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.host import Host
from acp_notebook.engine.options import AgentOptions
from acp_notebook.engine.spending import add_usage
from acp_notebook.errors import AcpError
from acp_notebook.masking import secrets
from acp_notebook.threads import event_loop
from acp_notebook.transcript.turn import Usage

IDLE_SECONDS = 120.0
"""A worker is not told when a batch ends, so it ends its agent after this long without rows."""


@dataclass
class Recipe:
    """How a worker starts the agent. Secrets are left out, and come from its own environment."""

    target: list[str]
    folders: list[str]
    env: dict[str, str]
    headers: dict[str, str]
    protocol: int
    timeout: float
    instructions: str
    id: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, connector: Connector) -> Recipe:
        launch = connector.launch
        is_ours = launch.preset.name and not launch.preset.package  # Its Python is the worker's.
        target = [launch.preset.name] if is_ours else list(launch.argv) or [launch.url]
        env, headers = (
            {name: value for name, value in pairs.items() if not secrets.occur_in(value)}
            for pairs in (launch.env, launch.headers)
        )
        folders = list(launch.roots.named)
        return cls(
            target,
            folders,
            env,
            headers,
            launch.protocol,
            connector.timeout,
            connector.options.instructions,
        )

    def connector(self) -> Connector:
        launch = resolve(
            self.target,
            cwd=self.folders[0],
            add_dirs=self.folders[1:],
            env=self.env,
            headers=self.headers,
            kernel=False,
            protocol=self.protocol,
        )
        options = AgentOptions(launch.name, timeout=self.timeout, instructions=self.instructions)
        return Connector(launch, Host(), options)


@dataclass
class Chunk:
    """What came of some rows."""

    worker: str
    answers: dict[int, str] = field(default_factory=dict)
    errors: dict[int, Exception] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    warnings: dict[str, None] = field(default_factory=dict)
    failure: AcpError | None = None
    """A failure that every row would share."""

    def answered(self, position: int, text: str, *, changed_kernel: bool = False) -> None:
        assert not changed_kernel, "A worker offers no kernel."
        self.answers[position] = text

    def failed(self, position: int, error: Exception) -> None:
        self.errors[position] = error

    def spent(self, usage: Usage) -> None:
        add_usage(self.usage, usage)

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None


@dataclass
class _Started:
    connector: Connector
    chunks: int = 0
    """How many it is working on."""
    timer: asyncio.TimerHandle | None = None


_agents: dict[tuple[int, str], _Started] = {}
"""By process and recipe. Use it on the event loop."""


async def end_agent(recipe: Recipe) -> None:
    """Ends the agent that this process has started from the recipe, if it has."""
    if started := _agents.pop((os.getpid(), recipe.id), None):
        started.connector.closed = True
        await started.connector.disconnect()


async def _answer(recipe: Recipe, job: Job, rows: Iterator[Row], chunk: Chunk) -> None:
    key = os.getpid(), recipe.id
    if key not in _agents:
        _agents[key] = _Started(recipe.connector())
    started = _agents[key]
    if started.timer:
        started.timer.cancel()
    started.chunks += 1
    try:
        await Lanes(started.connector, job, chunk).run(rows)
    finally:
        started.chunks -= 1
        if not started.chunks:
            loop = asyncio.get_running_loop()
            started.timer = loop.call_later(
                IDLE_SECONDS, lambda: event_loop.submit(end_agent(recipe))
            )


def answer_chunk(recipe: Recipe, job: Job, rows: list[Row], allowance: float) -> Chunk:
    """Runs in the worker. Rows that the allowance does not reach are left out of the result."""
    chunk = Chunk(f"{socket.gethostname()} {os.getpid()} {threading.get_ident()}")
    affordable = takewhile(lambda _: (chunk.usage.cost or 0) < allowance, rows)
    try:
        event_loop.submit(_answer(recipe, job, affordable, chunk)).result()
    except AcpError as error:
        chunk.failure = error
    return chunk
