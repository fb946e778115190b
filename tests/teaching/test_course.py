import re
import shutil
import subprocess
import sys

import pytest

from tests.support import slow
from tests.teaching.answers import COURSE

LESSONS = sorted(path.name for path in COURSE.glob("*.ipynb"))


@pytest.mark.parametrize("name", [name if name[0] == "9" else slow(name) for name in LESSONS])
def test_a_lesson_gives_its_saved_outputs(work, name):
    folder = shutil.copytree(COURSE, work / "course")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-sanitize-with", "nbval.cfg"]
    done = subprocess.run([*command, name], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, re.sub(r"<style>.*?</style>", "", done.stdout)[-6000:]


def test_the_course_lists_and_counts_the_lessons_that_it_has():
    index = (COURSE / "README.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"\((\S+\.ipynb)\)", index)) == LESSONS
    numbers = [
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
    ]
    texts = [index, *((COURSE / name).read_text(encoding="utf-8") for name in LESSONS)]
    counts = re.findall(rf"\b({'|'.join(numbers)}) (?:\w+ )?lessons", " ".join(texts).lower())
    assert {numbers.index(count) + 2 for count in counts} == {len(LESSONS)}
