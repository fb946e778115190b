"""What a worker of an executor does: starts the agent once, and answers chunks of rows."""

from __future__ import annotations

import asyncio
import os
import socket
import threading
from collections import deque
from dataclasses import dataclass, field
from uuid import uuid4

from acp_notebook.agents.launch import resolve
from acp_notebook.batches.conversations import Shared
from acp_notebook.batches.job import Job, Result, Work
from acp_notebook.batches.lanes import Lanes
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
    """Some prompts for a worker, and then what came of them. It is the `Source` of its lanes."""

    waiting: deque[Work]
    allowance: float
    """No more of them is begun once they have cost this much."""
    limit: float
    """What was left under the cost limit when it was sent."""
    worker: str = ""
    results: list[Result] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    warnings: dict[str, None] = field(default_factory=dict)
    failure: AcpError | None = None
    """A failure that every row would share."""

    def take(self) -> Work | None:
        can_pay = (self.usage.cost or 0) < self.allowance
        return self.waiting.popleft() if self.waiting and can_pay else None

    def settle(self, result: Result) -> None:
        self.results.append(result)

    def spent(self, usage: Usage) -> None:
        add_usage(self.usage, usage)

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None

    @property
    def cost_left(self) -> float:
        return self.limit - (self.usage.cost or 0)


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


async def _answer(recipe: Recipe, job: Job, chunk: Chunk) -> None:
    key = os.getpid(), recipe.id
    if key not in _agents:
        _agents[key] = _Started(recipe.connector())
    started = _agents[key]
    if started.timer:
        started.timer.cancel()
    started.chunks += 1
    try:
        await Lanes(Shared(started.connector, job, chunk)).run()
    finally:
        started.chunks -= 1
        if not started.chunks:
            loop = asyncio.get_running_loop()
            started.timer = loop.call_later(
                IDLE_SECONDS, lambda: event_loop.submit(end_agent(recipe))
            )


def answer_chunk(
    recipe: Recipe, job: Job, work: list[Work], allowance: float, limit: float
) -> Chunk:
    """Runs in the worker. Prompts that the allowance does not reach have no result."""
    worker = f"{socket.gethostname()} {os.getpid()} {threading.get_ident()}"
    chunk = Chunk(deque(work), allowance, limit, worker)
    try:
        event_loop.submit(_answer(recipe, job, chunk)).result()
    except AcpError as error:
        chunk.failure = error
    chunk.waiting.clear()
    return chunk
