"""What `map` and the built-in agent cost."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import psutil

import acp_notebook
from benchmarks.measure import compare, medians, row, timed
from tests.support import ROOT
from tests.support.real_agents import Model, offline_env

AGENT = [sys.executable, str(Path(__file__).with_name("row_agent.py"))]
TEMPLATE = "Is row {value} about delivery?"
LANES = 16


def _map(agent: acp_notebook.Agent, rows: int) -> None:
    batch = agent.map(TEMPLATE, range(rows), schema=bool, concurrency=LANES)
    assert all(batch.values)


def _megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def lanes(folder: Path) -> None:
    with acp_notebook.connect([*AGENT, "0.2"], cwd=folder) as agent:
        (seconds,) = medians(partial(_map, agent, 1000), runs=3)
    compare("1,000 rows of 200 ms in 16 lanes, against the ideal", seconds, 200 / LANES, "1.1")


def processor_time(folder: Path) -> None:
    def each_row(agent: acp_notebook.Agent) -> float:
        before = time.process_time()
        _map(agent, 5000)
        return (time.process_time() - before) / 5000

    with acp_notebook.connect([*AGENT, "0"], cwd=folder) as agent:
        seconds = statistics.median(each_row(agent) for _ in range(5))
    row("Our CPU time for a row, with an instant agent", f"{seconds * 1000:.2f} ms", "", "", "1 ms")


def journals(folder: Path) -> None:
    def run(name: str, rows: int) -> float:
        with acp_notebook.connect([*AGENT, "0"], cwd=folder, journal=folder / name) as agent:
            return timed(partial(_map, agent, rows))

    run("warm-up", 30_000)  # It fills the trace, which is bounded.
    small = run("small", 10_000)
    before = _megabytes(psutil.Process())
    with acp_notebook.connect([*AGENT, "0"], cwd=folder, journal=folder / "large") as agent:
        large = timed(partial(_map, agent, 100_000))
        growth = _megabytes(psutil.Process()) - before
    compare("100,000 instant rows against 10,000, with a journal", large, small, "12")
    row("Growth over those 100,000 rows", f"{growth:.0f} MB", "", "", "")
    with acp_notebook.connect([*AGENT, "0"], cwd=folder) as agent:
        asking = timed(partial(_map, agent, 10_000))
    compare(
        "Resuming 10,000 rows, against asking an instant agent",
        run("small", 10_000),
        asking,
        "0.33",
    )


@contextmanager
def _offline_model(folder: Path) -> Iterator[None]:
    """Runs the scripted model in a process of its own, and points the environment at it alone."""
    script = folder / "script.json"
    script.write_text(
        json.dumps({"Is row": [{"text": ["true"], "delay": 0.2, "without_tools": True}]})
    )
    command = [sys.executable, ROOT / "tests/agents/scripted_model.py", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        model = SimpleNamespace(url=server.stdout.readline().strip())
        try:
            with patch.dict(os.environ, offline_env("builtin", model, folder / "home"), clear=True):
                yield
        finally:
            server.terminate()


async def _bare_loop(rows: int) -> None:
    from openai import AsyncOpenAI

    positions = iter(range(rows))

    async def lane(client: AsyncOpenAI) -> None:
        for position in positions:
            messages = [{"role": "user", "content": TEMPLATE.format(value=position)}]
            stream = await client.chat.completions.create(
                model="m1", messages=messages, stream=True
            )
            assert [chunk async for chunk in stream]

    async with AsyncOpenAI() as client:
        await asyncio.gather(*(lane(client) for _ in range(LANES)))


def request_size(folder: Path) -> None:
    with (
        closing(Model(folder)) as model,
        patch.dict(os.environ, offline_env("builtin", model, folder / "home"), clear=True),
        acp_notebook.connect("builtin", cwd=folder) as agent,
    ):
        model.script["Is row"] = [{"text": ["true"], "without_tools": True}]
        for what, schema in (("a text", None), ("a boolean", bool)):
            agent.map(TEMPLATE, [0], schema=schema)
            body = json.dumps(json.loads(model.last), separators=(",", ":"))
            size = len(body) - len(TEMPLATE.format(value=0))
            name = f"The built-in agent's request for {what}, beyond the row's own prompt"
            row(name, f"{size} bytes", "", "", "500 bytes")


def builtin(folder: Path) -> None:
    with _offline_model(folder), acp_notebook.connect("builtin", cwd=folder) as agent:
        times = medians(partial(_map, agent, 480), lambda: asyncio.run(_bare_loop(480)), runs=3)
        compare(
            "The built-in agent on 480 rows, against a bare loop on OpenAI's SDK", *times, "1.3"
        )
        process = psutil.Process(agent.engine.connector.connection.peer.transport.process.pid)
        before = _megabytes(process)
        for _ in range(100):
            agent.new_session().prompt("Hello")
        each = (_megabytes(process) - before) / 100
    row("A further session of the built-in agent, after one turn", f"{each:.2f} MB", "", "", "1 MB")
