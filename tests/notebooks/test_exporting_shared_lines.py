"""An export comments out no more than it must, and follows up on all that it does."""

import nbformat
import pytest

import acp_notebook
from tests.support.notebooks import run_script, written


@pytest.mark.parametrize(
    ("cells", "printed", "listed"),
    [
        (["import os as o, acp_notebook, re", "print(o.sep, re.escape('a'))"], "/ a\n", 1),
        (["import acp_notebook as a", "b = 'é', a.x; n = 0", "n += 100", "print(n)"], "100\n", 2),
        (["import acp_notebook; n = [1,\n2]; b = acp_notebook.x  # c", "print(n)"], "[1, 2]\n", 2),
        (["import acp_notebook as n", "def f():\n    global n\n    n += 1", "f()"], "", 3),
    ],
)
def test_only_the_statement_that_cannot_run_is_commented_out(work, cells, printed, listed):
    done = acp_notebook.export(written(work / "a.ipynb", cells), "out.py")
    assert run_script(done.path) == printed and len(done.left_out) == listed


def test_a_cell_that_can_run_keeps_its_lines(work):
    done = acp_notebook.export(written(work / "a.ipynb", ["a = 1; b = 2"]), "out.ipynb")
    assert nbformat.read(done.path, 4).cells[0].source == "a = 1; b = 2"


def test_the_code_of_a_batch_is_listed_as_missing(work):
    path = written(work / "a.ipynb", ["%%prompt --each [1] --allow kernel\nAdd {}"])
    assert "code that the rows ran" in str(acp_notebook.export(path, "out.py"))
