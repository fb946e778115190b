"""A script prints and computes what its notebook did."""

import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

import acp_notebook
from tests.support.notebooks import executed, run_script, written

CELLS = [
    "x = 2\nx * 21  # é",
    "'text'",
    "None",
    "x; # hidden",
    "y = 'é'; y, x",
    "(x +\n 1)",
    "print(_)",
    "if x:\n    x",
    "%%capture\nprint('hidden')\nz = '''a\n  b'''\nz",
    "print(repr(z))",
    "%%capture out --no-stderr\n%%time\nprint('held')",
    "print(out.stdout.splitlines()[0])",
    "%%capture\n!echo hidden",
    "n = 1\nfrom __future__ import annotations\ndef f(a: Missing): return a\nf(n)",
    "from __future__ import division; n / 2",
    "global n\nn = 5",
    's = """\n%time y\n%%time\n!ls\nfrom __future__ import braces\n"""\nprint(s)',
    "%%capture\nt = %time x + 1\nfor i in range(2):\n    %time t += 10",
    "t",
    "import functools\n@functools.cache\ndef g(): return 1\ng()",
]


def shown_in(path):
    outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.outputs]
    return "".join(each.get("text") or f"{each.data['text/plain']}\n" for each in outputs)


def test_a_script_prints_what_the_notebook_showed(work):
    path = executed(work / "a.ipynb", CELLS)
    done = acp_notebook.export(path, "out.py")
    assert run_script(done.path) == shown_in(path) and "42\n" in shown_in(path)
    assert done.left_out == ['Cell 13: "!echo hidden" is commented out, since it needs IPython.']
    exported = nbformat.read(acp_notebook.export(path, "out.ipynb").path, 4)
    assert [cell.source for cell in exported.cells] == CELLS


@pytest.mark.parametrize(
    ("cells", "listed"),
    [
        (["%time 1"], ""),
        (["%%time  # how long?\nx = 1\nx"], ""),
        (["%%prun\nx = 1", "x"], ""),
        (["%timeit f()\n1"], "needs IPython"),
        (["print(Out[1], _3)\n1"], "IPython's history"),
        (["In = 1\nIn"], ""),
        (["return 2\n1"], "not valid Python: 'return' outside function"),
        (["%acp trace -o t", "%%time\nt.save()\n%time t.save()\n1"], "needs t"),
    ],
)
def test_ipythons_syntax_never_breaks_a_script(work, cells, listed):
    done = acp_notebook.export(written(work / "a.ipynb", cells), "out.py")
    assert run_script(done.path) == "1\n"
    assert bool(done.left_out) == bool(listed) and all(listed in line for line in done.left_out)


def test_each_cell_draws_on_a_figure_of_its_own(work, monkeypatch):
    cells = [
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        "plt.plot([2, 1])\nprint(len(plt.gca().lines))",
    ]
    script = acp_notebook.export(executed(work / "a.ipynb", cells), "out.py").path
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert subprocess.check_output([sys.executable, script], text=True) == "1\n"


def test_an_error_stops_the_export_only_if_it_stopped_the_notebook(work):
    path = written(work / "a.ipynb", ["x = 1\n1 / 0\nx = 2", "x", "assert x == 2", "print('paid')"])
    notebook = nbformat.read(path, 4)
    unrun = notebook.cells.pop()
    NotebookClient(notebook, allow_errors=True).execute()
    notebook.cells.append(unrun)
    nbformat.write(notebook, path)
    script = acp_notebook.export(path, "out.py").path
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert ran.stdout == "ZeroDivisionError('division by zero')\n1\n"
    assert "AssertionError" in ran.stderr
    cells = nbformat.read(acp_notebook.export(path, "out.ipynb").path, 4).cells
    assert [cell.metadata.get("tags") for cell in cells] == [["raises-exception"], None, None, None]
