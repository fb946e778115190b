"""A batch's answers are saved in its output, for `verify` and for an export."""

import json
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import nbformat
import numpy as np
import pytest

import acp_notebook
from acp_notebook import UsageError
from acp_notebook.batches.answers import checksum_of
from tests.support import ROOT
from tests.support.notebooks import CONNECT, executed

LOAD = "import pandas as pd\ndt = 0.1\nrows = pd.concat([pd.read_csv('rows.csv')] * 2)"
TYPED = "import dataclasses, datetime\n@dataclasses.dataclass\nclass Due:\n    day: datetime.date"
CELLS = [
    f"{CONNECT} -o agent",
    LOAD,
    "%%prompt --each rows --schema int --retries 0 -o batch\n{said}",
    "print(batch.join().answer.tolist(), list(batch.errors), dt, batch.errors[1].text[:4])",
    TYPED,
    """table = agent.map('{{"day": "{}"}}', ["2024-03-01"], schema=Due).join()\nprint(table)""",
    "print(batch.compare([1] * 4))",
]
PRINTED = [
    "[4611686018427387905, <NA>, 4611686018427387905, <NA>] [1, 3] 0.1 Your",
    "[{'value': '2024-03-01', 'answer_day': datetime.date(2024, 3, 1)}]",
]


def run(script, cwd):
    """Runs it where acp-notebook cannot be imported."""
    code = f"import runpy, sys; sys.modules['acp_notebook'] = None; runpy.run_path({script!r}, run_name='__main__')"
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)


def test_an_export_reads_the_answers_from_a_file_and_only_for_the_same_rows(work):
    (work / "rows.csv").write_text(f"said\n{2**62 + 1}\nnone\n")
    path = executed(work / "a.ipynb", CELLS)
    assert (found := acp_notebook.verify(path)).ok and not found.changed
    (work / "out").mkdir()
    done = acp_notebook.export(path, work / "out/a.py")
    assert [each.parent.name for each in done.answers] == ["a_files"] * 2
    assert len(done.left_out) == 1 and "batch.compare" in done.left_out[0]
    assert run("out/a.py", work).stdout.splitlines() == PRINTED
    lines = [json.loads(line) for line in done.answers[0].read_text().splitlines()]
    assert lines[1] == {"row": 0, "answer": 2**62 + 1} and "does not fit" in lines[2]["error"]

    report = acp_notebook.export(path, work / "b.md", report=True)
    assert f"(b_files/{report.answers[0].name})" in report.path.read_text()
    done.answers[0].write_text("corrected by hand")
    with pytest.raises(UsageError, match="has been edited"):
        acp_notebook.export(path, work / "out/a.py")

    acp_notebook.export(path, work / "c.py")
    (work / "rows.csv").write_text(f"said\nnone\n{2**62 + 1}\n")
    assert "are for other rows" in run("c.py", work).stderr
    assert "No answer is recorded for 4 rows" in acp_notebook.verify(path).error


def test_the_tutorial_verifies_and_its_export_runs(work):
    cells = nbformat.read(ROOT / "notebooks/rows.ipynb", 4).cells
    path = executed(work / "rows.ipynb", [c.source for c in cells if c.cell_type == "code"])
    assert acp_notebook.verify(path).ok
    assert acp_notebook.export(path, "out.py").answers
    assert run("out.py", work).returncode == 0


def test_saved_answers_keep_opening(work):
    shutil.copy(ROOT / "tests/fixtures/saved-rows-1.ipynb", work / "a.ipynb")
    assert acp_notebook.verify("a.ipynb").ok
    acp_notebook.export("a.ipynb", "out.py")
    assert run("out.py", work).stdout == "[1, None] [1]\n"


def test_an_export_does_not_put_old_answers_under_a_reworded_prompt(work):
    cells = [CONNECT, "%%prompt --each [1] -o batch\nIs {} spam?", "print(batch.values)"]
    notebook = nbformat.read(path := executed(work / "a.ipynb", cells), 4)
    notebook.cells[1].source = notebook.cells[1].source.replace("spam", "urgent")
    nbformat.write(notebook, path)
    assert "the prompt has been edited" in acp_notebook.export(path, "out.py").left_out[0]
    assert "is out of date" in run("out.py", work).stderr
    assert "no saved answers to this prompt" in acp_notebook.verify(path).error


@pytest.mark.parametrize(
    "column",
    [
        [["a"], ["b"]],
        [Decimal(1), Decimal(2)],
        [b"a", b"b"],
        [Path("/cats/1.png"), Path("/dogs/1.png")],
        [np.zeros(5000), np.eye(1, 5000, 2500)],
    ],
    ids=lambda column: type(column[0]).__name__,
)
def test_another_order_of_any_values_has_another_checksum(column):
    assert checksum_of(column, ["value"]) != checksum_of(column[::-1], ["value"])


def test_the_checksum_of_paths_is_the_same_in_a_moved_project():
    here, there = ([Path(top, name) for name in ("a/1.png", "b/1.png")] for top in ("/x", "/y/z"))
    assert checksum_of(here, ["value"]) == checksum_of(there, ["value"])


def test_a_reworded_call_does_not_read_the_old_answers(work):
    cells = [f"{CONNECT} -o agent", "print(agent.map('Is {} spam?', [1]).values)"]
    notebook = nbformat.read(path := executed(work / "a.ipynb", cells), 4)
    notebook.cells[1].source = notebook.cells[1].source.replace("spam", "urgent")
    nbformat.write(notebook, path)
    assert "does not read them" in acp_notebook.export(path, "out.py").left_out[0]
    assert run("out.py", work).stdout == ""
