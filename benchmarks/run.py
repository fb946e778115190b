"""Prints the figures of docs/performance.md. Each is the median of several runs."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.kernel import Kernel

AGENT = [sys.executable, str(Path(__file__).with_name("flood_agent.py"))]


def median(work: Callable[[], object], runs: int = 7) -> float:
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def bare_read(prompt: str) -> float:
    """The floor: a loop that only parses the same agent's lines."""
    with subprocess.Popen(AGENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        assert agent.stdin and agent.stdout
        stdin, stdout = agent.stdin, agent.stdout
        request = {"id": 1, "method": "session/prompt", "params": {"prompt": [{"text": prompt}]}}

        def turn() -> None:
            stdin.write(json.dumps(request).encode() + b"\n")
            stdin.flush()
            for line in stdout:
                if "id" in json.loads(line):
                    break

        return median(turn)


def compare(name: str, ours: float, baseline: float) -> None:
    print(f"| {name} | {ours * 1000:,.1f} ms | {baseline * 1000:,.1f} ms | {ours / baseline:.1f} |")


def streaming(kernel: Kernel) -> None:
    def turn(prompt: str, runs: int = 7) -> float:
        return median(lambda: kernel.run(f"%%prompt --no-context\n{prompt}"), runs)

    kernel.run(f"%acp connect {' '.join(AGENT)}")
    compare("10,000 chunks, against a bare read", turn("prose 10000"), bare_read("prose 10000"))
    for shape in ("prose", "paragraph", "code"):
        many, few = turn(f"{shape} 100000", 3), turn(f"{shape} 10000")
        compare(f"100,000 chunks against 10,000: {shape}", many, few)
    compare("1,000 tool calls against 100", turn("tools 1000"), turn("tools 100"))
    seconds = median(lambda: kernel.run("%acp trace -o trace"), 3)
    held = kernel.value("len(trace)")
    print(f"| Drawing a trace of {held:,} messages | {seconds * 1000:,.0f} ms | | |")
    empty = median(lambda: kernel.run("pass"), 100)
    compare("A one-chunk turn against an empty cell", turn("prose 1", 100), empty)
    before = kernel.live_bytes
    kernel.run("%%prompt --no-context\nprose 25000 2500")
    print(f"| Live bytes for 200 kB over 10 s | {(kernel.live_bytes - before) / 1000:.0f} kB | | |")


def summary() -> None:
    import numpy as np
    import pandas as pd

    from acp_notebook.capabilities.summaries import summarise

    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((1_000_000, 10)))
    for name in "abcde":
        frame[name] = random.integers(0, 1000, len(frame)).astype(str)
    seconds, size = median(lambda: summarise("x", frame)), len(summarise("x", frame).text.encode())
    print(
        f"| Inspecting a million rows of 15 columns | {seconds * 1000:.0f} ms, {size:,} bytes | | |"
    )


def journal(folder: Path) -> None:
    import acp_notebook

    path = folder / "turns.acp.jsonl"
    with acp_notebook.connect(AGENT, journal=path) as agent:
        for n in range(1000):
            agent.prompt(f"tools 3 {1e6 + n}" if n % 2 else f"prose 200 {1e6 + n}")
    seconds = median(lambda: acp_notebook.connect(AGENT, journal=path, replay_only=True))
    size = path.stat().st_size / 1e6
    print(f"| Opening a journal of 1,000 turns, {size:.1f} MB | {seconds * 1000:.0f} ms | | |")


def main() -> None:
    print("| Measure | Ours | Baseline | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        kernel = Kernel(folder)
        try:
            streaming(kernel)
        finally:
            kernel.close()
        journal(Path(folder))
    summary()


if __name__ == "__main__":
    main()
