"""Each check judges the learner's last attempt, whatever came before it."""

import re
import shutil

import nbformat
import pytest

from acp_notebook.teaching.exercises import EXERCISES
from tests.support import slow
from tests.teaching.answers import COURSE, RIGHT, WRONG

QUICK = (1, 4, 6, 10)


class Learner:
    def __init__(self, number, kernel):
        self.kernel = kernel
        notebook = nbformat.read(next(COURSE.glob(f"{number}-*.ipynb")), 4)
        *lesson, exercise, check, solution = notebook.cells
        assert "exercise" in exercise.metadata.tags
        assert check.outputs[-1].text.startswith("Not yet. ")
        self.lesson = [cell.source for cell in lesson if cell.cell_type == "code"]
        self.exercise, self.check = exercise.source, check.source
        self.solution = re.search(r"```python\n(.*)\n```", solution.source, re.DOTALL)[1]

    def changed(self, old, new):
        assert old in self.solution
        return self.solution.replace(old, new)

    def verdict_after(self, *cells):
        """The learner's cells may fail. The check may not."""
        for cell in cells:
            self.kernel.start(cell).wait()
            self.kernel.settle()
        outputs = self.kernel.run(self.check).outputs
        return "".join(each["text"] for each in outputs if each.get("name") == "stdout").strip()


@pytest.fixture
def learner(work, start_kernel, number):
    shutil.copytree(COURSE, work, dirs_exist_ok=True)
    return Learner(number, start_kernel(widgets=False, stdin=False))


@pytest.mark.timeout(600)  # In lessons 2, 3 and 7 each attempt starts an agent.
@pytest.mark.parametrize("number", [n if n in QUICK else slow(n) for n in EXERCISES])
def test_a_check_judges_the_last_attempt(learner, number):
    def is_not_yet(*cells, advice=""):
        verdict = learner.verdict_after(*cells)
        assert verdict.startswith("Not yet. ") and advice in verdict, (cells, verdict)

    def is_correct(*cells):
        assert learner.verdict_after(*cells) == "Correct.", cells

    is_not_yet(advice="from the top")
    for cell in learner.lesson:
        learner.kernel.run(cell)
    is_not_yet()
    is_not_yet(learner.exercise)
    is_not_yet(learner.exercise, learner.exercise)
    for old, new, advice in WRONG[number]:
        is_not_yet(learner.changed(old, new), advice=advice)
        is_correct(learner.solution)
    is_correct(learner.solution, learner.solution)
    is_correct("an_unrelated_mistake")
    is_not_yet(learner.exercise)
    is_correct(*(learner.changed(old, new) for old, new, _ in WRONG[number]), learner.solution)
    for old, new in RIGHT[number]:
        is_correct(learner.changed(old, new))
    assert learner.verdict_after("%acp disconnect").startswith(("Correct.", "Not yet. No agent"))


@pytest.mark.parametrize("number", [4])
def test_a_rule_counts_only_once_a_prompt_has_met_it(learner):
    rule, prompt = learner.solution.splitlines()
    assert "Now send the prompt" in learner.verdict_after(*learner.lesson, rule)
    assert learner.verdict_after(prompt) == "Correct."
    assert "No rule allows" in learner.verdict_after("%acp permissions --reset")
    assert "no session/prompt" in learner.verdict_after("%acp connect asker --manual", rule)
