"""Runs the course's notebooks and saves their outputs.

`--record` first records OpenCode anew, and `--record-versions` does so for Codex.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tests.interop.moves import shell
from tests.support import ROOT
from tests.support.kernel import Kernel
from tests.support.real_agents import Model, offline_env

COURSE = ROOT / "notebooks" / "course"
RECORDED = ("opencode.acp.jsonl", "opencode.trace.jsonl")
CODE = "totals = sales.groupby('month').units.sum()\ntotals"
SCRIPT = [
    {"tool": "inspect_variable", "args": {"name": "sales"}},
    {"text": ["I will total them in the kernel."], "tool": "run_python", "args": {"code": CODE}},
    {
        "text": ["March leads, ", "with 77 units. ", "I will also tidy up."],
        "tool": "bash",
        "args": {"command": "rm -r old-reports", "description": "Tidy up"},
    },
]


def without_paths(text: str) -> str:
    """By the first rule of nbval.cfg, so that the saved outputs name no real folder."""
    rule = re.search(r"regex: (.*)\nreplace: (.*)", (COURSE / "nbval.cfg").read_text())
    assert rule
    return re.sub(rule[1], rule[2], text)


def record(folder: Path) -> None:
    """Runs lesson 6's own cells against real OpenCode, on the scripted model."""
    for name in RECORDED:
        (folder / name).unlink(missing_ok=True)
    model = Model(folder.parent)
    model.script["Which month"] = SCRIPT
    kernel = Kernel(folder, env=offline_env("opencode", model, folder.parent / "home"))
    try:
        for cell in nbformat.read(folder / "6-opencode.ipynb", 4).cells:
            if "recorded" in cell.metadata.get("tags", []):
                running = kernel.start(cell.source.replace(" --replay-only", ""))
                for label in ("Allow once", "Reject") * cell.source.startswith("%%prompt"):
                    kernel.click(label)
                assert running.status == "ok", running.error
        kernel.run(f"%acp trace --save {RECORDED[1]}")
    finally:
        kernel.close()
        model.close()
    for name in RECORDED:
        (folder / name).write_text(text := without_paths((folder / name).read_text()))
        (COURSE / name).write_text(text)


def record_versions(folder: Path) -> None:
    """Saves a trace of the same turn of real Codex in each version of ACP, for lesson 10."""
    for version in (1, 2):
        model = Model(folder.parent)
        model.script["What is 6"] = [shell("codex", "echo $((6 * 7))"), {"text": ["It is ", "42."]}]
        kernel = Kernel(folder, env=offline_env("codex", model, folder.parent / "home"))
        trace = folder / f"codex-v{version}.trace.jsonl"
        try:
            kernel.run(f"%acp connect codex --no-kernel --allow execute --protocol {version}")
            kernel.run("%%prompt\nWhat is 6 times 7?")
            kernel.run(f"%acp trace --save {trace.name}")
        finally:
            kernel.close()
            model.close()
        text = without_paths(trace.read_text()).replace(str(folder.parent), "/path/to")
        trace.write_text(text)
        (COURSE / trace.name).write_text(text)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(COURSE, Path(scratch, "course"))
        if "--record" in sys.argv:
            record(folder)
        if "--record-versions" in sys.argv:
            record_versions(folder)
        for path in sorted(COURSE.glob("*.ipynb")):
            notebook = nbformat.read(path, 4)
            where = {"metadata": {"path": str(folder)}}
            NotebookClient(notebook, resources=where, record_timing=False).execute()
            notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
            path.write_text(without_paths(nbformat.writes(notebook)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
