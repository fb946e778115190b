"""What the journal and the checkpoints cost."""

import gc
import statistics
import subprocess
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import acp_notebook
from acp_notebook.snapshots.files.taking import Checkpointer
from benchmarks.measure import AGENT, compare, medians, ms, row, timed
from benchmarks.streaming import CONNECT, turn
from tests.support import PUPPET
from tests.support.kernel import Kernel

PROMPT = "prose 100"


def _record(path: Path, rows: int) -> float:
    """Records one prompt for each row, and returns what one of the last turns took."""
    with acp_notebook.connect(AGENT, journal=path, cwd=path.parent) as agent:
        times = [timed(partial(agent.prompt, PROMPT, {"row": n})) for n in range(rows)]
    return statistics.median(times[-200:])


def _next_row(agent: acp_notebook.Agent, *, fresh: bool) -> partial[object]:
    numbers = count()

    def ask() -> None:
        answer = agent.prompt(PROMPT, {"row": next(numbers)}, fresh=fresh)
        assert bool(answer.replayed) != fresh

    return partial(ask)


def journal(folder: Path) -> None:
    (folder := folder / "journals").mkdir()
    large = folder / "large.acp.jsonl"
    small = folder / "small.acp.jsonl"
    name = "10,000 records in the journal against 1,000"
    compare(f"{name}: a new turn", _record(large, 10_000), _record(small, 1000), "2")
    for what, fresh in (("a replay", False), ("`--fresh`", True)):
        with (
            acp_notebook.connect(AGENT, journal=large, cwd=folder) as with_large,
            acp_notebook.connect(AGENT, journal=small, cwd=folder) as with_small,
        ):
            works = (_next_row(agent, fresh=fresh) for agent in (with_large, with_small))
            compare(f"{name}: {what}", *medians(*works, runs=200), "2")
    (seconds,) = medians(lambda: acp_notebook.connect(AGENT, journal=small, replay_only=True))
    size = small.stat().st_size / 1e6
    row(f"Opening a journal of 1,000 turns, {size:.1f} MB", ms(seconds), "", "", "1 s")


def _make_project(root: Path) -> None:
    for number in range(20_000):
        path = root / f"package{number // 1000}" / f"part{number // 20}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"], ["gc"]):
        subprocess.run(
            ["git", "-c", "gc.auto=0", *identity, *words], cwd=root, check=True, capture_output=True
        )
    time.sleep(2)  # Git looks twice at files that are as new as its index.


def checkpoints(folder: Path) -> None:
    root = folder.resolve() / "project"
    _make_project(root)
    status = partial(subprocess.run, ["git", "status"], cwd=root, check=True, capture_output=True)
    edits = count()

    def after_an_edit(checkpointer: Checkpointer) -> None:
        (root / "package0/part0/module0.py").write_text(f"value = {next(edits)}\n")
        checkpointer.take()

    watching = Checkpointer((root,))
    row("The first checkpoint of 20,000 files", ms(timed(watching.take)), "", "", "")
    works = (
        partial(after_an_edit, each) for each in (watching, Checkpointer((root,), watch=False))
    )
    watched, unwatched, git = medians(*works, status)
    compare("A later one, against `git status`", watched, git, "3")
    compare("The same, where changes cannot be watched", unwatched, git, "3")
    with closing(Kernel(root)) as kernel:
        kernel.run(CONNECT)
        times = medians(partial(turn, kernel, "prose 1"), partial(kernel.run, "pass"), runs=200)
    compare("A warm one-chunk turn in that project, against an empty cell", *times, "3")


def _with_ignored_files(root: Path, count: int) -> Path:
    root.mkdir()
    (root / ".gitignore").write_text("data/\n")
    for number in range(count):
        path = root / "data" / f"part{number // 1000}" / f"image{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x")
    return root


def ignored_files(folder: Path) -> None:
    many = _with_ignored_files(folder.resolve() / "many", 100_000)
    few = _with_ignored_files(folder.resolve() / "few", 1)
    command = (
        "do line = 'date +%N > data/part0/image0.png'; ask(rawInput={'command': line}); "
        "os.system(line); update('tool_call_update', toolCallId='t1', status='completed')"
    )

    def find(*words: str) -> None:
        subprocess.run(["find", "data", *words], cwd=many, check=True, capture_output=True)

    def first_command(root: Path) -> float:
        with acp_notebook.connect(PUPPET, cwd=root, allow="all") as agent:
            seconds = timed(partial(agent.prompt, command, quiet=True))
        del agent
        gc.collect()  # The next agent must not find this one's listing.
        return seconds

    first = statistics.median(first_command(many) - first_command(few) for _ in range(5))
    with (
        acp_notebook.connect(PUPPET, cwd=many, allow="all") as large,
        acp_notebook.connect(PUPPET, cwd=few, allow="all") as small,
    ):
        talks = (partial(agent.prompt, "hello", quiet=True) for agent in (large, small))
        name = "100,000 ignored files"
        compare(
            f"{name}: a turn that runs nothing, against one file", *medians(*talks, runs=200), "1.1"
        )
        runs = (partial(agent.prompt, command, quiet=True) for agent in (large, small))
        with_many, with_few, listing, looking = medians(
            *runs, find, partial(find, "-newer", "data")
        )
    compare(
        f"{name}: added to a turn with a command, against `find`",
        with_many - with_few,
        listing,
        "3",
    )
    compare("The same for a kernel's first such turn, against `find`", first, listing, "")
    compare("That first turn, against `find -newer`", first, looking, "3")
