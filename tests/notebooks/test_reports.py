"""A report has the results and the code that they need, and gives the same values."""

import subprocess
import sys

import nbformat
from nbclient import NotebookClient

import acp_notebook
from tests.support.notebooks import CONNECT, asking, executed, written

SETUP = """\
import numpy as np, pandas as pd
sales = pd.DataFrame({"region": list("nsnsn"), "amount": [120.0, None, 310.5, 80.25, 99.0]})"""
ANALYSIS = [
    CONNECT,
    SETUP,
    asking(
        "import pandas as pd\nprint(sales.head())",
        "peek = sales.isna().sum()\nfor column in sales:\n    print(column, peek[column])",
        "sales['nope']",
        "sales = sales.dropna()",
        "print(sales.amount.mean())",
        before="say('Let me look first.')",
        after="say('The mean sale is 152.4.')",
    ),
    asking("sales['amount'] = 0", after="say('All amounts are zero.')"),
    "%acp rewind\nimport time\ntime.sleep(1)",
    asking(
        "totals = sales.groupby('region').amount.sum()",
        "totals.describe()",
        "totals.plot.bar();",
        after="say('The north sells most.')",
    ),
    "totals.to_dict()",
]


def printed_by(script):
    return subprocess.check_output([sys.executable, script], text=True)


def last_output(notebook):
    output = notebook.cells[-1].outputs[0]
    return output.get("text") or f"{output.data['text/plain']}\n"


def test_an_analysis_becomes_its_code_its_figure_and_its_conclusions(work, monkeypatch):
    path = executed(work / "a.ipynb", ANALYSIS)
    result = last_output(nbformat.read(path, 4))
    assert result == "{'n': 529.5, 's': 80.25}\n"

    notebook = nbformat.read(acp_notebook.export(path, "r.ipynb", report=True).path, 4)
    nbformat.validate(notebook)
    assert [cell.source for cell in notebook.cells] == [
        SETUP,
        "sales = sales.dropna()",
        "print(sales.amount.mean())",
        "The mean sale is 152.4.",
        "import time\ntime.sleep(1)",
        "totals = sales.groupby('region').amount.sum()",
        "totals.plot.bar();",
        "The north sells most.",
        "totals.to_dict()",
    ]
    assert "image/png" in notebook.cells[6].outputs[0].data
    assert last_output(NotebookClient(notebook).execute()) == result

    done = acp_notebook.export(path, "r.md", report=True)
    (picture,) = done.pictures
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert f"![Figure 1](r_files/{picture.name})\n\nThe north sells" in done.path.read_text()
    assert str(done) == (
        "Wrote r.md, with 9 cells and 1 picture in r_files. Left out 4 pieces of scratch code."
    )

    monkeypatch.setenv("MPLBACKEND", "agg")
    command = [sys.executable, "-m", "acp_notebook", "export", path, "r.py", "--report"]
    assert "scratch code" in subprocess.check_output(command, text=True)
    assert printed_by(work / "r.py") == f"152.4375\n{result}"


HIDDEN_NEEDS = """\
import collections, os, random, sqlite3, sys
import numpy as np, pandas as pd
sys.path.append(os.getcwd())
import settings
frame = pd.DataFrame({"a": [1, 2, 3]})
rows = [3, 1, 2]; alias = rows
counts = collections.defaultdict(int)
stream = iter(range(9))
database = sqlite3.connect(":memory:")
formula = "a > @by_a_string"
class Noisy:
    def head(self): return random.random()
noisy = Noisy()
def later(): return by_a_function"""
RUNS = [
    "np.random.seed(1); random.seed(2)",
    "frame.sample(2)",
    "unused = np.random.rand()",
    "noisy.head()",
    "alias.sort()",
    "same = rows\nsame += [4]",
    "counts['seen']",
    "sum(zip(range(2), stream), ())",
    "frame.drop(index=0, inplace=True)",
    "settings.TAX = 0.5",
    "os.environ['FOR_THE_REPORT'] = 'set'",
    "database.execute('create table t as select 7');",
    "frame.to_csv('frame.csv')",
    "import plugin\nlen(rows)",
    "by_a_function = 5",
    "by_a_string = 2",
    "first = 6",
    "second = first + 1",
    "deleted = 1",
    "in_a_branch = 8",
    "replaced = 'scratch'",
    "import json\nprint('scratch', rows)",
]
RESULTS = """\
del deleted
replaced = 1
if not rows:
    in_a_branch = 0
print(np.random.rand(), random.random(), rows, dict(counts), next(stream), len(frame), settings.TAX,
      os.environ["FOR_THE_REPORT"], database.execute("select * from t").fetchall(), settings.PLUGINS,
      repr(open("frame.csv").read()), later(), len(frame.query(formula)), second, in_a_branch, replaced)"""


def test_no_code_that_a_result_depends_on_is_dropped(work):
    (work / "settings.py").write_text("TAX = 0\nPLUGINS = []")
    (work / "plugin.py").write_text("import settings\nsettings.PLUGINS.append(1)")
    path = executed(work / "a.ipynb", [CONNECT, HIDDEN_NEEDS, asking(*RUNS), RESULTS])
    (work / "frame.csv").unlink()
    script = acp_notebook.export(path, "r.py", report=True).path
    assert printed_by(script).endswith(last_output(nbformat.read(path, 4)))
    assert not any(word in script.read_text() for word in ("scratch", "json", "len(rows)"))


def test_a_variable_stays_if_a_conclusion_names_it_or_any_may_be_read(work):
    cells = [
        CONNECT,
        asking("found = 1"),
        "print(globals()['fo' + 'und'])",
        asking("named = 2", "other = 3", after="say('It is in `named`.')"),
    ]
    script = acp_notebook.export(executed(work / "a.ipynb", cells), "r.py", report=True).path
    assert printed_by(script) == "1\n"
    assert "named = 2" in script.read_text() and "other" not in script.read_text().split("\n", 1)[1]


def test_a_very_long_expression_is_no_obstacle(work):
    path = written(work / "a.ipynb", [" + ".join(["1"] * 400)])
    assert printed_by(acp_notebook.export(path, "r.py", report=True).path) == "400\n"


def test_a_prompt_in_python_is_not_in_a_report(work):
    cells = [
        CONNECT.replace("--allow", "-o agent --allow"),
        'n = 1\nagent.prompt(\'do say("It is " + "fine.")  # my question\');',
        "%%prompt --dry-run\nmy question",
    ]
    done = acp_notebook.export(executed(work / "a.ipynb", cells), "r.md", report=True)
    assert done.path.read_text().endswith("-->\n\n```python\nn = 1\n```\n\nIt is fine.\n")
    assert "is left out, since it needs agent" in str(done)
