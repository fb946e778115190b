"""Timing, and the rows of the table."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

AGENT = [sys.executable, str(Path(__file__).with_name("flood_agent.py"))]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works: Callable[[], object], runs: int = 9) -> list[float]:
    """Takes turns between the works, so that a slow moment falls on all of them alike."""
    rounds = [[timed(work) for work in works] for _ in range(runs + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"


def row(*cells: str) -> None:
    print("|" + "|".join(cells) + "|", flush=True)


def compare(name: str, ours: float, baseline: float, limit: str) -> None:
    row(name, ms(ours), ms(baseline), f"{ours / baseline:.2f}", limit)
