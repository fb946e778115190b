"""How long it takes to get going."""

import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from acp_notebook.prompts.values.summaries import summarise
from benchmarks.baselines import lines_of
from benchmarks.measure import compare, medians, ms, row, timed
from tests.support.kernel import Kernel
from tests.support.real_agents import Model, offline_env


def connecting(folder: Path) -> None:
    model = Model(folder)
    env = offline_env("opencode", model, folder / "home") | {
        "OPENCODE_SERVER_PASSWORD": "for-a-test"
    }
    rounds = []
    for _ in range(10):
        start = time.perf_counter()
        with lines_of(
            ["opencode", "acp"], env=env, cwd=folder, stderr=subprocess.DEVNULL
        ) as request:
            request("initialize", {"protocolVersion": 1})
            request("session/new", {"cwd": str(folder), "mcpServers": []})
            bare = time.perf_counter() - start
        kernel = Kernel(folder, env=env)
        try:
            first = timed(lambda kernel=kernel: kernel.run("%acp connect opencode"))
            kernel.run("%acp disconnect")
            again = timed(lambda kernel=kernel: kernel.run("%acp connect opencode"))
            rounds.append((bare, first, again, kernel.load_seconds))
        finally:
            kernel.close()
    model.close()
    bare, first, again, load = map(statistics.median, zip(*rounds[1:], strict=True))
    row("`%load_ext`", ms(load), "", "", "200 ms")
    compare(
        "A kernel's first `%acp connect opencode`, against a bare handshake", first, bare, "1.25"
    )
    compare("A later one", again, bare, "1.25")


def summary() -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((1_000_000, 10)))
    for name in "abcde":
        frame[name] = random.integers(0, 1000, len(frame)).astype(str)
    (seconds,) = medians(lambda: summarise("x", frame))
    row("Inspecting a million rows of 15 columns", ms(seconds), "", "", "1 s")
