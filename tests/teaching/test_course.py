import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from tests.support import ROOT, slow
from tests.teaching.answers import answers_for

COURSE = ROOT / "notebooks" / "course"
LESSONS = sorted(path.name for path in COURSE.glob("*.ipynb"))


@pytest.mark.parametrize("name", [name if name[0] == "9" else slow(name) for name in LESSONS])
def test_a_lesson_gives_its_saved_outputs_and_its_check_tells_right_from_wrong(work, name):
    folder = shutil.copytree(COURSE, work / "course")
    notebook = nbformat.read(folder / name, 4)
    *_, exercise, check, solution = notebook.cells
    assert "exercise" in exercise.metadata.tags and "Not yet" in check.outputs[-1].text

    # The answers run after the lesson, as they do for a learner.
    solved = re.search(r"```python\n(.*)\n```", solution.source, re.DOTALL)[1]
    wrong, right = answers_for(int(name.partition("-")[0]), solved)
    for answers, comparison in ((wrong, "!="), ([solved, *right], "==")):
        verdict = check.source.replace(
            'print("Correct."', f'assert "Correct." {comparison} ("Correct."'
        )
        assert verdict != check.source and len(answers) > 1
        notebook.cells += [
            nbformat.v4.new_code_cell(source, metadata={"tags": ["nbval-ignore-output"]})
            for answer in answers
            for source in (answer, verdict)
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
