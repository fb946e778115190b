"""An export reaches the state that a turn really left, and never passes off an old answer."""

import subprocess
import sys

import nbformat
import pytest

import acp_notebook
from tests.support import ROOT
from tests.support.notebooks import CONNECT, asking, executed, run_script

REDRAWN = "\nimport time; time.sleep(1)"
"""The turn's output is drawn again a moment after it has been taken back."""


def last_output(path):
    return nbformat.read(path, 4).cells[-1].outputs[0].text


@pytest.mark.parametrize("report", [False, True])
def test_a_rewind_that_leaves_some_variables(work, report):
    cells = [
        CONNECT,
        "x = 10; rows = [1]; alias = rows",
        asking("x *= 2; rows.append(x); tmp = 1; y = sum(rows) + tmp", "late = 'never needed'"),
        "y += 100",
        f"%acp rewind{REDRAWN}",
        "print(x, rows, alias is rows, y, {'tmp', 'late'} & set(dir()))",
    ]
    path = executed(work / "a.ipynb", cells)
    assert last_output(path) == "10 [1] True 122 set()\n"
    done = acp_notebook.export(path, "out.py", report=report)
    assert run_script(done.path) == last_output(path)
    assert "\nlate =" not in done.path.read_text() and "did not take back all" in str(done)


def test_an_undo_leaves_the_variables_and_not_the_files(work):
    (work / "data.txt").write_text("mine")
    writing = "n = open('data.txt', 'w').write('lost'); open('new.txt', 'w').close()"
    cells = [
        CONNECT,
        asking(writing, "open('last.txt', 'w').close()"),
        f"%acp undo{REDRAWN}",
        "import glob; print(n, open('data.txt').read(), glob.glob('*.txt'))",
    ]
    path = executed(work / "a.ipynb", cells)
    assert last_output(path) == "4 mine ['data.txt']\n"
    assert run_script(acp_notebook.export(path, "out.py").path) == last_output(path)
    assert "since its changes were taken back" in str(
        acp_notebook.export(path, "r.md", report=True)
    )


def test_what_a_rewind_cannot_restore_stays_and_what_it_removed_goes(work):
    cells = [
        CONNECT,
        "numbers = iter(range(5))",
        asking("first = next(numbers)"),
        asking("letters = iter('ab')", "next(letters)"),
        f"%acp rewind 2{REDRAWN}",
        "print(list(numbers), {'first', 'letters'} & set(dir()))",
    ]
    path = executed(work / "a.ipynb", cells)
    assert last_output(path) == "[1, 2, 3, 4] set()\n"
    script = acp_notebook.export(path, "out.py").path
    assert run_script(script) == last_output(path) and "\nletters =" not in script.read_text()


def test_failed_code_goes_no_further_than_it_did(work):
    cells = [
        CONNECT,
        "import random; n = 0",
        asking("n += 1\nopen('later.txt').read()\nn += 100", "random.seed(1); 1 / 0"),
        asking("%%time\nn += 10\nraise SystemExit", "n += 1000\nreturn"),
        "open('later.txt', 'w').close(); print(n, random.random())",
    ]
    path = executed(work / "a.ipynb", cells)
    assert last_output(path).startswith("11 0.134")
    for report in (False, True):
        script = acp_notebook.export(path, "out.py", report=report).path
        assert run_script(script).endswith(last_output(path))


def test_a_stopped_turn_keeps_the_statements_that_had_ended(work):
    slow = "b = a + 1\nimport time\nfor i in range(600):\n    time.sleep(1)\nb = 0"
    prompt = asking("a = 1", slow, before="say('So far, ')", flags="--timeout 5")
    path = executed(work / "a.ipynb", [CONNECT, prompt, "print(a, b)"], allow_errors=True)
    done = acp_notebook.export(path, "out.py")
    assert run_script(done.path) == last_output(path) == "1 2\n"
    assert "was stopped halfway" in str(done) and "did not finish" in done.path.read_text()
    assert "So far" not in acp_notebook.export(path, "r.md", report=True).path.read_text()


def test_code_that_needs_what_a_batch_made_is_commented_out(work):
    batch = "%%prompt --each [1, 2] --allow kernel\ndo python('made = {}')"
    path = executed(work / "a.ipynb", [CONNECT, batch, "print(made)\nprint('end')"])
    done = acp_notebook.export(path, "out.py")
    assert run_script(done.path) == "end\n" and "it needs made" in str(done)


def test_an_answer_that_is_out_of_date_is_marked_and_never_computed_with(work):
    cells = [
        CONNECT,
        "%%prompt -o r --schema int\ndo tell(300)",
        "print('before')\nopen('invoice.txt', 'w').write(str(r.value))",
    ]
    notebook = nbformat.read(path := executed(work / "a.ipynb", cells), 4)
    (work / "invoice.txt").unlink()
    notebook.cells[1].outputs[0].metadata.acp_notebook["out_of_date"] = ["<b>sales</b> has changed"]
    nbformat.write(notebook, path)

    markdown = acp_notebook.export(path, "out.md").path.read_text()
    assert "**Out of date:** &lt;b&gt;sales&lt;/b&gt; has changed.\n\n**Old answer**" in markdown
    for report in (False, True):
        done = acp_notebook.export(path, "out.py", report=report)
        ran = subprocess.run([sys.executable, done.path], capture_output=True, text=True)
        assert "RuntimeError: The answer in r is out of date" in ran.stderr
        assert (work / "invoice.txt").read_text() == "" and "will raise" in str(done)
    assert "300" not in done.path.read_text().partition("\n")[2]
    assert "A conclusion is left out here, since it is out of date" in done.path.read_text()


def test_a_replay_that_shows_another_number_is_no_conclusion(work):
    prompt = asking("print(sum(sales) / 2)", after="say('The mean is ' + '154.8.')")
    cells = [f"{CONNECT} --journal j.jsonl", "sales = [150, 159.6]", prompt]
    report = acp_notebook.export(executed(work / "a.ipynb", cells), "r.md", report=True).path
    assert report.read_text().endswith("154.8\n```\n\nThe mean is 154.8.\n")
    cells[1] = "sales = [150, 200.38]"
    acp_notebook.export(executed(work / "a.ipynb", cells), report, report=True)
    assert "The mean is" not in report.read_text() and "it is out of date" in report.read_text()


def test_an_answer_to_an_earlier_wording_of_the_prompt_is_out_of_date(work):
    prompts = ["%%prompt\nSum \\@sales\r\n  $5 {x}\n", "%%prompt\nCount"]
    notebook = nbformat.read(path := executed(work / "a.ipynb", [CONNECT, *prompts]), 4)
    notebook.cells[2].source += " again"
    nbformat.write(notebook, path)
    assert acp_notebook.export(path, "out.md").left_out == [
        "Cell 3: The answer is marked as out of date: the prompt has been edited."
    ]


def test_the_saved_effects_of_this_release_keep_exporting(work):
    path = ROOT / "tests" / "fixtures" / "saved-effects-1.ipynb"
    done = acp_notebook.export(path, "out.py", report=True)
    assert run_script(done.path) == last_output(path) and done.scratch == 1
