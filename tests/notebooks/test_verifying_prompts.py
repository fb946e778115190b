"""A prompt that `verify` cannot replay is a failure, and what has changed is named."""

import os
import shutil

import nbformat
import pytest

import acp_notebook
from acp_notebook.notebooks.unanswered import unanswered_prompts
from acp_notebook.notebooks.verification import Verification
from acp_notebook.records.saved import to_save
from acp_notebook.transcript.turn import Transcript
from tests.notebooks.test_verifying import command
from tests.support import ROOT
from tests.support.notebooks import CONNECT, executed, written

SAVE = "from pathlib import Path\nPath('out.txt').write_text(str(data));"
RECORDED = "%%prompt\nShow every kind of line"
ROWS = "%%prompt --each [1, 2]\nSay {value}"


def edited(path, index, old, new):
    notebook = nbformat.read(path, 4)
    notebook.cells[index].source = notebook.cells[index].source.replace(old, new)
    nbformat.write(notebook, path)


def test_a_corrected_prompt_fails_before_anything_runs(work):
    load = f"data = [1, None]\n{SAVE}"
    path = executed(work / "a.ipynb", [CONNECT, load, "%%prompt\ndo python('data.pop()')", SAVE])
    edited(path, 2, "do ", "do  # Clean it.\n")
    done = command("verify", path)
    assert done.returncode == 1 and (work / "out.txt").read_text() == "[1]"
    assert done.stdout.startswith("Cell 3 (id c2) cannot be replayed, so nothing was run.")
    assert "has been changed since it was answered. Run the cell" in done.stdout


def test_each_prompt_with_no_answer_is_named(work):
    found = acp_notebook.verify(written(work / "a.ipynb", [CONNECT, "%%prompt\nnew", ROWS]))
    assert (bool(found), found.cell, found.cells_run) == (False, 2, 0)
    assert 'The prompt "new" has no saved answer' in found.headline
    assert "Cell 3 cannot be replayed either. Its rows have no saved answers" in str(found)


@pytest.mark.parametrize(
    ("first", "prompt", "is_found"),
    [
        (f"{CONNECT} --journal journal-2.acp.jsonl", RECORDED, False),
        (f"{CONNECT} --journal='journal-2.acp.jsonl'", f"{RECORDED}!", True),
        (f"{CONNECT} --journal journal-2.acp.jsonl", RECORDED.replace("\n", " --fresh\n"), True),
        (f"{CONNECT} --journal journal-2.acp.jsonl", ROWS, True),
        (f"{CONNECT} --journal journal-2-rows.jsonl", ROWS, False),
        (f"{CONNECT} --journal journal-2-rows.jsonl", ROWS.replace("\n", " --fresh\n"), True),
        (f"{CONNECT} --journal absent.jsonl", RECORDED, True),
        (f"{CONNECT}\n# %acp connect demo --journal journal-2.acp.jsonl", RECORDED, True),
        ("acp_notebook.connect('demo', journal='journal-2.acp.jsonl')", RECORDED, False),
        ("acp_notebook.connect('demo', journal='absent.jsonl')", RECORDED, True),
        # Only the run can tell which journal these mean.
        (f"{CONNECT} --journal {{path}}", RECORDED, False),
        (f"%cd ..\n{CONNECT} --journal absent.jsonl", RECORDED, False),
        ("acp_notebook.connect('demo', journal=folder / 'j.jsonl')", RECORDED, False),
        ("%run setup.py", RECORDED, False),
    ],
)
def test_only_a_prompt_that_no_journal_can_answer_is_found_first(work, first, prompt, is_found):
    for name in ("journal-2.acp.jsonl", "journal-2-rows.jsonl"):
        shutil.copy(ROOT / "tests/fixtures" / name, work)
    notebook = nbformat.read(written(work / "a.ipynb", [first, prompt]), 4)
    assert list(unanswered_prompts(notebook, work, None)) == [2] * is_found


@pytest.mark.parametrize(
    ("stop_reason", "tags", "is_found"),
    [
        ("end_turn", [], False),
        ("cancelled", [], True),
        ("error", [], True),
        ("error", ["raises-exception"], False),
        ("error", ["skip-execution"], False),
    ],
)
def test_a_turn_that_did_not_finish_is_no_answer(work, stop_reason, tags, is_found):
    turn = Transcript("Use [secret:KEY] on\ndf")
    turn.finish(stop_reason)
    cells = [CONNECT, "%%prompt\r\nUse hunter2 on\r\n>>> df\r\n"]
    notebook = nbformat.read(written(work / "a.ipynb", cells), 4)
    output = nbformat.v4.new_output("display_data", metadata={"acp_notebook": to_save(turn)})
    notebook.cells[1].update(outputs=[output], metadata={"tags": tags})
    assert list(unanswered_prompts(notebook, work, None)) == [2] * is_found


@pytest.mark.parametrize(
    "call",
    [
        "agent.prompt('new')",
        "try: agent.prompt('new')\nexcept Exception: pass",
        "try: agent.map('Say {value}', [1])\nexcept Exception: pass",
    ],
)
def test_a_call_with_no_answer_stops_the_run_at_its_cell(work, call):
    cells = [f"{CONNECT} -o agent", call, f"data = 1\n{SAVE}"]
    found = acp_notebook.verify(written(work / "a.ipynb", cells))
    assert found.headline.startswith("Cell 2 (id c1) cannot be replayed, so no later cell was run")
    assert not found and not (work / "out.txt").exists()


def test_the_tool_answers_its_own_prompt_where_cells_have_no_ids(start_kernel, work):
    prompt = "%%prompt\ndo python('x = 1'); tell(tool('verify_notebook'))"
    path = written(work / "a.ipynb", [CONNECT, prompt, "assert x == 1"])
    kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(path)})
    kernel.connect("--allow all")
    assert "The notebook runs from the top: 3 code cells." in kernel.run(prompt).text


def test_the_headline_names_other_text_and_answers_that_are_out_of_date(work):
    cells = [
        f"{CONNECT} --journal j.jsonl",
        "mean = float(open('mean.txt').read())\nshown = display('so far', display_id=True)",
        "%%prompt\ndo python('print(mean)'); say('The mean is 154.8')",
        "print('mean', mean)",
        "%time object()",
        "import warnings; warnings.warn(str(mean)); shown.update('done')",
        "mean * 2",
    ]
    (work / "mean.txt").write_text("154.8")
    path = executed(work / "a.ipynb", cells)
    assert str(acp_notebook.verify(path)) == "The notebook runs from the top: 7 code cells."

    (work / "mean.txt").write_text("175.19")
    found = acp_notebook.verify(path)
    assert found.ok and found.headline == (
        "The notebook runs from the top: 7 code cells. Cells 4 and 7 now give other text than the "
        "saved one. The answer in cell 3 is out of date."
    )
    assert found.changed[4] == 'now shows "mean 175.19" where it showed "mean 154.8"'
    assert "175.19" in found.out_of_date[3]


def test_a_headline_counts_the_cells_that_it_has_no_room_for():
    found = Verification(30, changed=dict.fromkeys(range(1, 31), "differs"))
    assert "Cells 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and 20 more now give" in found.headline
    assert len(found.details) == 30
