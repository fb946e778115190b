"""Running a notebook from the top in a fresh kernel."""

import os
import subprocess
import sys

import nbformat
import pytest

import acp_notebook
from tests.support import ROOT, alive, slow, until
from tests.support.notebooks import CONNECT, executed, without, written

TURN = "%%prompt -o r --schema int\ndo python('x = 20'); python('x += 1'); tell(2)"


def command(*words):
    argv = [sys.executable, "-m", "acp_notebook", *map(str, words)]
    return subprocess.run(argv, capture_output=True, text=True)


@pytest.mark.parametrize("journal", ["", slow("--journal j.jsonl")])
def test_prompts_are_replayed_and_a_deleted_turn_is_caught(work, sent, journal):
    cells = [f"{CONNECT} {journal}", TURN, "assert (x, r.value) == (21, 2)"]
    path = executed(work / "a.ipynb", cells)
    before = len(sent()), {file: file.read_bytes() for file in work.iterdir()}
    found = acp_notebook.verify(path)
    assert (bool(found), found.cells_run, found.skipped) == (True, 3, []), found
    assert (len(sent()), {file: file.read_bytes() for file in work.iterdir()}) == before

    without(path, 1)
    done = command("verify", path)
    assert done.returncode == 1
    assert "Cell 2 (id c2) fails in a fresh kernel: NameError: name 'x'" in done.stdout
    assert "Nothing above that cell defines x" in done.stdout


def test_a_command_that_needs_an_agent_is_passed_over_and_named(work, sent):
    cells = [
        CONNECT,
        "%%prompt --dry-run\nnever run",
        "%acp sessions\n%acp verify\nopen('ran', 'w')",
    ]
    found = acp_notebook.verify(written(work / "a.ipynb", cells))
    assert found.ok and (work / "ran").exists() and sent() == []
    assert found.skipped == ['Cell 3: "%acp sessions" was not run, since it needs the agent.']


def test_the_prompt_kernel_and_prompts_in_a_loop(work):
    loop = (
        "%%py\nagent = get_ipython().meta['acp_notebook'].current\n"
        "for _ in range(2): agent.prompt('do python(\"x *= 2\")')\nassert x == 12"
    )
    path = executed(work / "a.ipynb", [CONNECT.split("\n")[1], "do python('x = 3')", loop], "acp")
    without(path, 0)
    found = acp_notebook.verify(path)
    assert found.ok and not found.skipped, found


@pytest.mark.parametrize(
    ("source", "timeout", "error"),
    [
        ("import time; time.sleep(999)", 1, "Timeout: the notebook was still running after 1 s"),
        ("import os; os._exit(1)", None, "DeadKernel"),
        ("input()", None, "StdinNotImplementedError"),
    ],
)
def test_nothing_hangs(work, source, timeout, error):
    found = acp_notebook.verify(written(work / "a.ipynb", [source]), timeout=timeout)
    assert found.cell == 1 and found.error.startswith(error)


def test_the_magic_leaves_the_live_kernel_alone_and_can_be_stopped(start_kernel, work):
    path = written(work / "a.ipynb", ["x = 'fresh'", "print(only_live)"])
    kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(path)})
    kernel.run("x = only_live = 'live'")
    assert "name 'only_live' is not defined" in kernel.run("%acp verify -o found").text
    assert kernel.value("[x, found.cell]") == ["live", 2]

    written(path, ["import os, time\nprint(os.getpid(), file=open('pid', 'w'))\ntime.sleep(999)"])
    cell = kernel.start("%acp verify")
    kernel.until(lambda: "Verifying: cell 1 of 1" in cell.text)
    pid = int(until(lambda: (work / "pid").exists() and (work / "pid").read_text()))
    kernel.manager.interrupt_kernel()
    assert "Stopped, and ended the fresh kernel" in cell.error and not alive(pid)


def test_the_tool_asks_as_execute_and_says_what_it_does(start_kernel, work):
    path = written(work / "a.ipynb", ["1 / 0"])
    kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(path)})
    kernel.connect("--allow kernel,edit")
    cell = kernel.start("%%prompt\ndo tell(tool('verify_notebook'))")
    kernel.until(lambda: "in a fresh kernel, side effects included" in kernel.live)
    kernel.click("Allow once")
    assert "Cell 1 (id c0) fails in a fresh kernel: ZeroDivisionError" in cell.wait().text
    assert "Rejected" in str(kernel.do("tell(tool('verify_notebook'))", "--deny execute"))


@pytest.mark.parametrize("name", ["saved-by-the-first-release", "saved-turns-1"])
def test_notebooks_of_every_release_verify(work, name):
    found = acp_notebook.verify(ROOT / "tests" / "fixtures" / f"{name}.ipynb")
    assert found.ok and not found.skipped and found.cells_run == 4, found


def test_bad_input_names_the_cause(work):
    (work / "text.ipynb").write_text("print(1)")
    for name, message in [("none.ipynb", "cannot be read"), ("text.ipynb", "is not a notebook")]:
        with pytest.raises(acp_notebook.UsageError, match=message):
            acp_notebook.verify(name)
    done = command("verify", written(work / "a.ipynb", ["1"], "no-such-kernel"))
    assert done.returncode == 2 and '"no-such-kernel" is not installed' in done.stderr

    notebook = nbformat.read(ROOT / "tests" / "fixtures" / "saved-turns-1.ipynb", 4)
    notebook.cells[2].outputs[0].metadata.acp_notebook.version = 2
    nbformat.write(notebook, work / "later.ipynb")
    with pytest.raises(acp_notebook.UsageError, match="saved by a later release"):
        acp_notebook.export("later.ipynb", "out.py")


def test_a_cell_that_loaded_the_extension_twice_gives_no_other_text(work):
    path = executed(
        work / "a.ipynb", ["%load_ext acp_notebook", "%load_ext acp_notebook\nprint(1)"]
    )
    without(path, 0)
    assert acp_notebook.verify(path).changed == {}
