"""How fast turns are, and what they leave behind."""

import time
import uuid
from functools import partial
from pathlib import Path

from acp_notebook.shapes import counted
from acp_notebook.views import markdown
from benchmarks import baselines
from benchmarks.measure import AGENT, compare, medians, ms, row
from tests.support.kernel import Kernel

CONNECT = f"%acp connect {' '.join(AGENT)}"


def turn(kernel: Kernel, prompt: str) -> None:
    """Each is in a new cell, so that it is asked and recorded."""
    kernel.cells.clear()
    cell = kernel.start(f"%%prompt --no-context\n{prompt}", uuid.uuid4().hex)
    assert cell.status == "ok", cell.error


def speed(kernel: Kernel, folder: Path) -> None:
    def of(prompt: str) -> partial[None]:
        return partial(turn, kernel, prompt)

    with baselines.bare() as bare, baselines.sdk() as sdk, baselines.peer(folder) as peer:
        others = (partial(other, "prose 10000") for other in (bare, sdk, peer))
        ours, floor, by_sdk, by_peer = medians(of("prose 10000"), *others)
        (peers_warm,) = medians(partial(peer, "prose 1"), runs=3)
    compare("10,000 chunks, against a bare read", ours, floor, "3")
    compare("The same, against a minimal SDK client that draws nothing", ours, by_sdk, "")
    compare("The same, against agent-client-kernel", ours, by_peer, "")
    for shape in ("prose", "paragraph", "code"):
        times = medians(of(f"{shape} 100000"), of(f"{shape} 10000"), runs=3)
        compare(f"100,000 chunks against 10,000: {shape}", *times, "12")
    compare("1,000 tool calls against 100", *medians(of("tools 1000"), of("tools 100")), "12")
    warm, empty = medians(of("prose 1"), partial(kernel.run, "pass"), runs=200)
    compare("A warm one-chunk turn, against an empty cell", warm, empty, "3")
    compare("The same, against agent-client-kernel", warm, peers_warm, "")
    for shape in ("prose", "paragraph"):
        before = kernel.live_bytes
        turn(kernel, f"{shape} 25000 2500")
        sent = kernel.live_bytes - before
        name = f"Live bytes for 200 kB over 10 s: {shape}"
        row(name, f"{sent / 1000:.0f} kB", "200 kB", f"{sent / 200_000:.2f}", "5")
    (drawing,) = medians(partial(kernel.run, "%acp trace -o trace"), runs=3)
    row(f"Drawing a trace of {kernel.value('len(trace)'):,} messages", ms(drawing), "", "", "")


def cpu_seconds(kernel: Kernel) -> float:
    process = kernel.process
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def footprint(kernel: Kernel) -> None:
    process = kernel.process

    def after(turns: int) -> tuple[int, int, int]:
        for _ in range(turns):
            turn(kernel, "prose 10")
        time.sleep(2)  # IPython writes its history in the background.
        return process.memory_info().rss, process.num_threads(), process.num_fds()

    memory, threads, files = (b - a for a, b in zip(after(100), after(1000), strict=True))
    counts = (
        counted(threads, "thread"),
        counted(files, "descriptor"),
        counted(len(kernel.comms), "comm"),
    )
    left = f"{memory / 1e6:.1f} MB, {', '.join(counts)}"
    row("Growth over 1,000 turns, with their trace and IPython's history", left, "", "", "")


def idleness(kernel: Kernel, unconnected: Kernel) -> None:
    before = [cpu_seconds(each) for each in (kernel, unconnected)]
    time.sleep(20)
    used = (cpu_seconds(kernel) - before[0], cpu_seconds(unconnected) - before[1])
    row("CPU time in 20 idle seconds, against a kernel with no agent", *map(ms, used), "", "")


def markdown_growth() -> None:
    shapes = {
        "an unclosed `$$`": lambda count: "$$\n" + "a line of words\n" * count,
        "many openers": lambda count: "\\[ a $b \\(\n" * count,
        "reference links": lambda count: "".join(
            f"See [it][{n}].\n\n[{n}]: http://example.org/{n}\n" for n in range(count)
        ),
    }
    for name, make in shapes.items():
        texts = make(10_000), make(1000)
        times = medians(*(partial(_drawn, text) for text in texts), runs=3)
        compare(f"Drawing 10,000 lines against 1,000: {name}", *times, "12")


def _drawn(text: str) -> None:
    markdown.to_html(text)
    markdown.to_safe_markdown(text)
