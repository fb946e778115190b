import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from tests.support import ROOT

COURSE = ROOT / "notebooks" / "course"
LESSONS = sorted(path.name for path in COURSE.glob("*.ipynb"))


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_gives_its_saved_outputs_and_its_solution_is_correct(work, name):
    folder = shutil.copytree(COURSE, work / "course")
    notebook = nbformat.read(folder / name, 4)
    *_, exercise, check, solution = notebook.cells
    assert "exercise" in exercise.metadata.tags and "Not yet" in check.outputs[-1].text

    # The solution runs after the lesson, as it does for a learner, and must print "Correct."
    solved = re.search(r"```python\n(.*)\n```", solution.source, re.DOTALL)[1]
    verdict = check.source.replace('print("Correct."', 'assert "Correct." == ("Correct."')
    assert verdict != check.source
    notebook.cells += [
        nbformat.v4.new_code_cell(source, metadata={"tags": ["nbval-ignore-output"]})
        for source in (solved, verdict)
    ]
    nbformat.write(notebook, folder / name)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--nbval",
        "--nbval-sanitize-with",
        "nbval.cfg",
        name,
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, re.sub(r"<style>.*?</style>", "", done.stdout)[-6000:]
