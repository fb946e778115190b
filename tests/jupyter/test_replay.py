"""Replaying in a kernel: its code, and which cell gets which answer."""

import json
import os
import subprocess
import sys

import nbformat
import pytest

from tests.support import ROOT

JOURNAL = "--journal a.acp.jsonl"
RANDOM = "%%prompt --no-context\ndo say(os.urandom(4).hex())"
WORK = """%%prompt -o r {}
do
python("import matplotlib.pyplot as plt; log = [base]; plt.plot(log);")
python("log.append(2); 1 / 0")
run("kernel", args=["log.append(3)"])
say("Done")"""


@pytest.fixture
def recorded(start_kernel):
    kernel = start_kernel(widgets=False, stdin=False)
    kernel.connect(f"{JOURNAL} --allow kernel")
    kernel.run("base = 1")
    kernel.run(WORK.format(""))
    kernel.run("%%prompt --deny kernel\ndo python('rejected = 1')")
    return kernel


def test_code_runs_again_unless_it_was_rejected(recorded, start_kernel):
    kernel = start_kernel(widgets=False, stdin=False)
    kernel.connect(f"{JOURNAL} --replay-only")
    kernel.run("base = 7")
    cell = kernel.run(WORK.format(""))
    assert "<img" in cell.html and "ZeroDivisionError" in cell.html and "Replayed" in cell.html
    assert "Rejected by" in kernel.run("%%prompt --allow all\ndo python('rejected = 1')").text
    assert kernel.value("[log, r.text, 'rejected' in dir()]") == [[7, 2, 3], "Done", False]


def test_code_that_now_fails_fails_the_cell_and_a_denial_holds(recorded):
    recorded.run("del base, log")
    recorded.connect(JOURNAL)
    error = recorded.fail(WORK.format(""))
    assert "worked when this turn was recorded has now failed: NameError" in error
    recorded.run("base = 1")
    for at_connect, in_turn in (("", "--deny kernel"), ("--deny all", ""), ("--no-kernel", "")):
        recorded.connect(f"{JOURNAL} {at_connect}")
        assert "Not run again" in recorded.run(WORK.format(in_turn)).text
        assert recorded.value("'log' in dir()") is False


def test_code_runs_in_the_order_in_which_it_was_approved(kernel):
    kernel.connect(JOURNAL)
    kernel.run("log = []")
    source = "%%prompt\ndo [r() for r in [start('terminal/create', command=f'kernel log.append({n})') for n in (1, 2)]]; time.sleep(0.5)"
    cell = kernel.start(source, "one")
    kernel.until(lambda: len(kernel.buttons("Allow once")) == 2)
    kernel.send(**kernel.buttons("Allow once")[1])
    kernel.until(lambda: "(done)" in kernel.live)
    kernel.click("Allow once")
    cell.wait()
    assert kernel.value("log") == [2, 1]
    kernel.run("log = []")
    assert "Replayed" in kernel.start(source, "one").wait().text
    assert kernel.value("log") == [2, 1]


def test_a_replay_can_be_stopped(kernel, work):
    kernel.connect(f"{JOURNAL} --allow kernel")
    source = (
        "%%prompt\ndo python('import os\\nprint(6 * 7)\\nwhile os.path.exists(\"loop\"): pass')"
    )
    kernel.start(source, "one").wait()
    (work / "loop").touch()
    cell = kernel.start(source, "one")
    kernel.until(lambda: ">42" in kernel.live)
    kernel.click("Stop")
    assert "You stopped" in cell.error


def test_each_cell_keeps_its_own_answer(start_kernel, work):
    def answer(kernel, cell, flags=""):
        text = kernel.start(RANDOM.replace("\n", f" {flags}\n"), cell).wait().text
        return text.removesuffix("\n\nTo ask again, add --fresh.")[-8:]

    kernel = start_kernel()
    kernel.connect(JOURNAL)
    a, b = answer(kernel, "a"), answer(kernel, "b")
    assert a != b and [answer(kernel, cell) for cell in "bab"] == [b, a, b]
    a = answer(kernel, "a", "--fresh")

    (work / "n.ipynb").write_text(json.dumps({"cells": [{"id": "b"}, {"id": "moved"}]}))
    kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(work / "n.ipynb")})
    kernel.connect(JOURNAL)
    assert answer(kernel, "moved") == a
    assert (new := answer(kernel, "new")) not in (a, b)
    assert answer(kernel, "b") == b

    without_ids = start_kernel(widgets=False, stdin=False)
    for _ in range(2):
        without_ids.connect(f"{JOURNAL} --replay-only")
        assert [answer(without_ids, ""), answer(without_ids, "")] == [a, new]


def test_the_tutorial_records_and_then_replays_under_papermill(work):
    notebook = nbformat.read(ROOT / "notebooks/journal.ipynb", 4)
    notebook.cells[1].source += " {mode}"
    notebook.cells.insert(
        0, nbformat.v4.new_code_cell('mode = ""', metadata={"tags": ["parameters"]})
    )
    nbformat.write(notebook, work / "n.ipynb")
    for more, said in (
        ([], "recorded on: None"),
        (["-y", 'mode: "--replay-only"'], "(replay only)"),
    ):
        command = [sys.executable, "-m", "papermill", "n.ipynb", "out.ipynb", *more]
        subprocess.run(command, check=True, capture_output=True)
        assert said in (work / "out.ipynb").read_text()
