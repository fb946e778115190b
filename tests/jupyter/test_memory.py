"""The kernel outlives an agent's code that would use up the memory."""

import os
from pathlib import Path

import pytest

from tests.support import slow

LIMIT = 900 * 2**20
DATA = """
import numpy as np, pandas as pd, polars as pl
hours = [1]
wide = pd.DataFrame(dict(key=np.arange(30_000) % 2, x=1.0)); fast = pl.from_pandas(wide)
"""
AS_IN_A_CONTAINER = f"""
import psutil
from acp_notebook.snapshots.variables import memory
memory.free_in_container = lambda: {LIMIT} - psutil.Process().memory_info().rss
"""
# Each stops by itself at twice the limit, should the guard fail where no system enforces it.
GROWING = {
    "arrays": "parts = []\nfor _ in range(200): parts.append(np.ones(2**20))",
    "objects": "len([(a, b) for a in range(5000) for b in range(5000)])",
    "caught": "parts = []\nfor _ in range(200):\n try: parts.append(np.ones(2**20))\n except Exception: pass",
}
JOINS = {
    "cross": ("wide.merge(wide, how='cross')", "900,000,000"),
    "many to many": ("wide.merge(wide, on='key')", "450,000,000"),
    "polars cross": ("fast.join(fast, how='cross')", "900,000,000"),
    "polars many to many": ("fast.join(fast, on='key')", "450,000,000"),
}


def control_group():
    """Returns the folder of this process's memory group, and the name of its limit's file."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if "memory" in controllers.split(","):
            return Path(f"/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup"), "memory.max"


@pytest.fixture(params=["simulated", slow("enforced")])
def limited(request, start_kernel):
    """Gives a kernel with a limit. To have the system enforce it takes root."""
    kernel = start_kernel()
    kernel.connect("--allow kernel")
    if request.param == "simulated":
        kernel.run(AS_IN_A_CONTAINER + DATA)
        yield kernel
        return
    parent, limit = control_group()
    (group := parent / f"acp-notebook-test-{os.getpid()}").mkdir()
    try:
        (group / limit).write_text(str(LIMIT))
        (group / "cgroup.procs").write_text(str(kernel.process.pid))
        kernel.run(DATA)
        yield kernel
    finally:
        for pid in (group / "cgroup.procs").read_text().split():
            (parent / "cgroup.procs").write_text(pid)
        group.rmdir()


def told_after(kernel, code):
    kernel.run(f"%%prompt -o turn\ndo\nsay(python({code!r}))")
    return kernel.value("turn.text")


def test_code_that_keeps_growing_is_stopped_and_the_model_is_told_why(limited):
    for code in GROWING.values():
        told = told_after(limited, f"hours.append(2)\n{code}\nhours.append(3)")
        assert "MemoryError: The code had taken" in told and "variables are kept" in told
        assert limited.value("hours") == [1, 2]
        assert "The code ran" in told_after(limited, "parts = None")
        report = limited.run("%acp rewind 2 --force").text
        assert limited.value("hours") == [1], report


def test_a_join_that_cannot_fit_is_not_begun(limited):
    for code, rows in JOINS.values():
        told = told_after(limited, code)
        assert f"MemoryError: A join of 30,000 and 30,000 rows gives {rows}, which needs" in told
    limited.run("notes = pd.DataFrame(dict(text=pd.array(['x' * 5000] * 500, 'string[pyarrow]')))")
    assert "gives 250,000, which needs 2.3 GB" in told_after(limited, "notes.merge(notes, 'cross')")
    assert "90000" in told_after(limited, "len(wide.merge(wide.head(3), how='cross'))")
    assert limited.value("[len(wide), hours]") == [30_000, [1]]


def test_a_notebook_runs_again_without_the_join_that_was_refused(start_kernel):
    code = f"hours.append(2); pairs = {JOINS['cross'][0]}; hours.append(3)"
    for flags in ("", "--replay-only"):
        kernel = start_kernel()
        kernel.run(DATA)
        kernel.connect(f"--allow kernel --journal j.jsonl {flags}")
        cell = kernel.run(f"%%prompt\ndo python({code!r}); say('Too large.')")
        assert "MemoryError" in cell.text and "Out of date" not in cell.text
        assert kernel.value("hours") == [1, 2]
