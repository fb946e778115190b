"""nbval passes over what differs between a live turn and its replay, and nothing else."""

import re
import subprocess
import sys

import nbformat
from nbclient import NotebookClient

CELLS = [
    "%load_ext acp_notebook\n%acp connect demo --journal a.acp.jsonl",
    "%acp config pace instant",
    "%%prompt\nHello",
    "%acp config thoughts off",  # The agent runs now, but it does not in the replay.
    "%%prompt\nHello again",
    "6 * 7",
]


def failing_cells(notebook, path):
    nbformat.write(notebook, path)
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rA", path.name]
    said = subprocess.run(command, cwd=path.parent, capture_output=True, text=True).stdout
    results = re.findall(r"^(PASSED|FAILED) \S+::Cell (\d+)", said, re.MULTILINE)
    assert len(results) == len(CELLS), said
    return [int(number) for result, number in results if result == "FAILED"]


def test_a_replay_passes_unless_an_answer_an_option_or_another_output_differs(work):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    NotebookClient(notebook, timeout=120).execute()
    option, answer, number = (cell.outputs[-1].data for cell in notebook.cells[3:])
    assert "is set to" in option["text/plain"]
    assert failing_cells(notebook, work / "n.ipynb") == []

    option["text/html"] = option["text/html"].replace("=off", "=on")
    answer["text/html"] = answer["text/html"].replace("<p>", "<p>No. ")
    number["text/plain"] = "41"
    assert failing_cells(notebook, work / "n.ipynb") == [3, 4, 5]
