"""What the checkpoints of variables cost, beside Kishu."""

import statistics
import uuid
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import nbformat

from benchmarks.baselines import start_peer
from benchmarks.measure import compare, medians, timed
from tests.support.kernel import Kernel

# Kishu stores arrays that share a dtype object as one unit, so another array would be unfair to it.
DATA = """
import numpy as np, pandas as pd
frame = pd.DataFrame({f"c{n}": np.random.default_rng(n).random(2_500_000) for n in range(10)})
n = 0
"""
CODE = {
    "Added to code that does not reach the frame": ("n += 1", "10 ms"),
    "Added to code that reads the frame's shape": ("n += frame.shape[1]", "0.33"),
    "Added to code that sets one value in it": ("n += 1; frame.iloc[0, 0] = n", "0.33"),
}
# Each run is a turn of its own, so that it has to make its own copy.
OUR_TIMER = """
import statistics, time
from acp_notebook.threads import event_loop
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.activity import ActivityOptions
from acp_notebook.workspace.kernel import kernel_action

def added_to(code, runs=9):
    session = get_ipython().meta["acp_notebook"].current.engine.current

    async def as_an_agents():
        options = ActivityOptions(has_main_thread=True)
        async with session.workspace.activity(session.actor, Transcript(), options) as activity:
            start = time.perf_counter()
            run = await activity.kernel.run(kernel_action(code), id)
            seconds = time.perf_counter() - start
        assert run.ok and not activity.turn.changes.not_kept
        activity.changes.change_set.forget_steps()
        return seconds

    def bare():
        start = time.perf_counter()
        exec(code, globals())
        return time.perf_counter() - start

    added = [event_loop.block(as_an_agents, serve=True) - bare() for _ in range(runs)]
    return statistics.median(added)
"""
SET_ONE_VALUE = CODE["Added to code that sets one value in it"][0]


def connected(folder: Path, setup: str) -> Kernel:
    kernel = Kernel(folder)
    kernel.run(setup)
    kernel.connect("--allow kernel --no-journal")
    kernel.do("tell(python('1'))")  # Until a tool has been used, imports go on beside it.
    return kernel


def rewinding_time(kernel: Kernel) -> float:
    """The cell needs an id of its own, or it counts as one that an earlier kernel has run."""
    return timed(lambda: kernel.start("%acp rewind", cell_id=uuid.uuid4().hex).wait())


def _ours(folder: Path) -> list[float]:
    with closing(connected(folder, DATA + OUR_TIMER)) as kernel:
        times = [kernel.value(f"added_to({code!r})") for code, _ in CODE.values()]
        before = kernel.value("frame.iloc[0, 0]")
        rewinds = []
        for _ in range(5):
            kernel.run(f"%%prompt --no-context\ndo python({SET_ONE_VALUE!r})")
            rewinds.append(rewinding_time(kernel))
            assert kernel.value("frame.iloc[0, 0]") == before
        return [*times, statistics.median(rewinds)]


def _cell_times(run: Callable[[str], None]) -> list[float]:
    return [medians(partial(run, code), runs=5)[0] for code, _ in CODE.values()]


def _kishus(folder: Path) -> list[float]:
    nbformat.write(nbformat.v4.new_notebook(), notebook := folder / "kishu.ipynb")
    env = {"TEST_NOTEBOOK_PATH": str(notebook), "ENV_KISHU_TEST_MODE": "1", "HOME": str(folder)}
    packages = ["kishu==0.3.4", "ipykernel", "numpy", "pandas"]
    manager, client = start_peer(folder, "kishu", packages, "ipykernel_launcher", env)

    def run(code: str) -> None:
        reply = client.execute_interactive(code, output_hook=id, timeout=600)["content"]
        assert reply["status"] == "ok", reply

    try:
        run(DATA)
        without = _cell_times(run)
        run("del frame\nimport kishu\nkishu.init_kishu()")
        run(DATA)
        added = [time - bare for time, bare in zip(_cell_times(run), without, strict=True)]
        checkouts = []
        for _ in range(3):
            run("before = float(frame.iloc[0, 0]); _kishu.commit()")
            run("commit = _kishu._kishu_graph.head()")
            run(SET_ONE_VALUE)
            checkouts.append(timed(partial(run, "_kishu.checkout(commit, skip_notebook=True)")))
            run("assert frame.iloc[0, 0] == before")
        return [*added, statistics.median(checkouts)]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def variables(folder: Path) -> None:
    (folder := folder / "variables").mkdir()
    limits = {name: limit for name, (_, limit) in CODE.items()} | {"Rewinding that change": "1"}
    for name, ours, kishus in zip(limits, _ours(folder), _kishus(folder), strict=True):
        compare(f"{name}, against Kishu", ours, kishus, limits[name])
