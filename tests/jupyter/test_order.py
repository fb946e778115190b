"""Each piece of a turn's code runs once and in its order, or the prompt's cell says why not."""

import json
import shutil
from contextlib import closing

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT
from tests.support.notebooks import CONNECT, written
from tests.support.page import Page
from tests.support.sequences import text_of

START = f"{CONNECT} --journal j.jsonl\nimport random, types\nconfig = types.ModuleType('config')\nlog = []"


def code(token):
    return f"log.append({token!r})"


def python(token):
    return f"python({code(token)!r})"


def cell(token):
    return f"tool('insert_cell', source={code(token)!r}, run=True)"


@pytest.fixture
def start(work):
    pages = []

    def start(*steps, above=(), below=(), last="print(*log)", flags=""):
        """Opens a notebook whose prompt has the id `p`, and runs it all."""
        prompt = f"%%prompt {flags}\ndo\n" + "\n".join(steps)
        pages.append(page := Page(written(work / "n.ipynb", [START, *above, prompt, *below, last])))
        page.cells[1 + len(above)]["id"] = "p"
        page.run_all()
        return page

    yield start
    for page in pages:
        page.close()


def again(page):
    """Restarts and runs all, and returns what the last cell prints."""
    page.restart()
    page.run_all()
    assert "Replayed" in text_of(page.cell("p"))
    return text_of(page.cells[-1]).strip()


def sources(page):
    return [each["source"] for each in page.cells[page.index("p") + 1 : -1]]


def test_code_after_a_cell_gets_a_cell_unless_it_can_only_look(start):
    page = start(
        python("a"),
        cell("b"),
        "python('random.seed(42)'); python('print(len(log))'); python('config.TAX = 0.5')",
        cell("c"),
        python("d"),
        last="print(*log, config.TAX, random.randrange(100))",
    )
    assert sources(page) == [code("b"), "random.seed(42)", "config.TAX = 0.5", code("c"), code("d")]
    assert text_of(page.cells[-1]).strip() == again(page) == "a b c d 0.5 81"
    assert "Out of date" not in text_of(page.cell("p"))


def test_code_that_only_looks_at_a_table_leaves_no_cell(start):
    page = start(
        "tool('insert_cell', source='import pandas as pd\\ndf = pd.DataFrame(dict(a=[1]))', run=True)",
        "python('import pandas as pd\\ndf.describe()'); python('df.nope'); python('1 +')",
        "python('df.plot();'); python('df.sample()')",
    )
    assert sources(page)[1:] == ["df.sample()"]


def test_code_that_failed_halfway_keeps_what_it_did(start):
    halves = [f"{code('b')}\n1 / 0\n{code('no')}", f"{code('c')}\nmissing\n{code('no')}", "missing"]
    page = start(cell("a"), *(f"python({each!r})" for each in halves), python("d"))
    assert len(sources(page)) == 4
    assert text_of(page.cells[-1]).strip() == again(page) == "a b c d"


def test_code_that_mends_a_cell_runs_before_it(start):
    page = start(
        "tool('run_cell', id='c2'); python('rate = 2'); tool('run_cell', id='c2')",
        below=["log.append(rate)"],
    )
    assert sources(page) == ["log.append(rate)"]
    assert text_of(page.cells[-1]).strip() == again(page) == "2"


def test_code_that_needs_a_cell_stays_under_it_when_that_cell_runs_again(start):
    page = start(
        "tool('run_cell', id='c2'); python('log.append(x)'); tool('run_cell', id='c2')",
        below=["x = 1"],
    )
    said = 'The agent ran "log.append(x)" before "x = 1", but the notebook runs them in the other'
    assert said in text_of(page.cell("p")) and sources(page) == ["x = 1", "log.append(x)"]
    assert again(page) == "1" and text_of(page.cell("p")).count(said) == 1


def test_code_goes_under_the_users_cell_that_it_followed(start):
    page = start("tool('run_cell', id='c3')", python("b"), below=["pass", code("a"), code("c")])
    assert sources(page) == ["pass", code("a"), code("b"), code("c")]
    assert text_of(page.cells[-1]).strip() == again(page) == "a b c"


def test_code_after_a_cell_above_the_prompt_needs_no_cell(start):
    edit = "tool('read_notebook'); tool('edit_cell', id='c1', source='x = 2', run=True)"
    page = start(edit, "python('log.append(x)')", above=["x = 1"])
    assert sources(page) == [] and again(page) == "2"
    assert "other order" not in text_of(page.cell("p"))


def test_a_cell_that_the_agent_took_back_is_not_missed(start):
    page = start(
        "import re; said = tool('insert_cell', source='x = 1', run=True)['content'][0]['text']",
        "tool('delete_cell', id=re.search(r'the id ([\\w-]+)', said)[1])",
        python("a"),
    )
    assert sources(page) == [] and again(page) == "a"
    assert "Out of date" not in text_of(page.cell("p"))


def test_a_rewind_removes_the_added_cells_and_a_redo_brings_them_back(start):
    page = start(cell("a"), python("b"))
    page.click("rewind", "p")
    assert sources(page) == [] and page.kernel.value("log") == []
    page.click("redo", "p")
    assert sources(page) == [code("a"), code("b")] and again(page) == "a b"


def test_keep_as_cells_also_keeps_what_failed_code_did(start):
    failing = f"{code('b')}; 1 / 0"
    page = start(python("a"), f"python({failing!r})", "python('missing')", python("c"))
    page.click("keep", "p")
    assert len(sources(page)) == 3 and ("keep", "p") not in page.buttons()
    assert again(page) == "a b c" and "Out of date" not in text_of(page.cell("p"))


def test_keep_as_cells_after_a_replay_keeps_only_the_statements_that_ran(start):
    halted = f"{code('a')}\nmissing\n{code('no')}"
    page = start(f"python({halted!r})", python("b"), cell("c"))
    again(page)
    page.click("keep", "p")
    assert sources(page) == [code("a"), code("b"), code("c")] and again(page) == "a b c"


def test_kept_code_that_the_agent_repeats_in_run_all_runs_once(start):
    page = start(python("a"))
    page.click("keep", "p")
    page.edit("p", page.cell("p")["source"] + "\nsay('Another prompt')")
    page.restart()
    page.run_all()
    assert text_of(page.cells[-1]).strip() == again(page) == "a"


def test_merged_split_and_reformatted_cells_run_once_and_calmly(start):
    both = f"{code('c')}\n{code('d')}"
    page = start(cell("a"), python("b"), f"python({both!r})")
    page.merge(page.cells[2]["id"])
    page.edit(page.cells[3]["id"], '# The third.\nlog.append( "c" )')
    page.add(4, code("d"))
    assert again(page) == "a b c d"
    assert "Out of date" not in text_of(page.cell("p")) and "order" not in text_of(page.cell("p"))


def test_a_cell_with_a_secret_is_recognised(start):
    source = "API_KEY = 'sk-proj-' 'x'; token = 'ghp_0123456789abcdefghijABCDEFGHIJ012345'"
    page = start("tool('run_cell', id='c2')", below=[source])
    again(page)
    assert "Out of date" not in text_of(page.cell("p"))
    assert "ghp_0123" not in page.path.with_name("j.jsonl").read_text()


@pytest.mark.parametrize(
    ("change", "values", "said"),
    [
        (lambda page, id: page.delete(id), "b", "the cell with \"log.append('a')\" was deleted"),
        (lambda page, id: page.edit(id, code("x")), "x b", "\"log.append('a')\" was edited"),
        (
            lambda page, id: page.move(id, 3),
            "b a",
            "ran \"log.append('a')\" before \"log.append('b')\"",
        ),
    ],
    ids=["deleted", "edited", "moved"],
)
def test_the_prompt_says_what_has_become_of_a_cell(start, change, values, said):
    page = start(cell("a"), python("b"))
    change(page, page.cells[2]["id"])
    assert again(page) == values and said in text_of(page.cell("p"))


def test_with_cells_denied_the_turn_warns_and_the_replay_fails_until_a_cell_has_the_code(start):
    page = start(
        python("a"),
        "tool('run_cell', id='c2')",
        python("c"),
        below=[code("b")],
        flags="--deny cells",
    )
    assert sources(page) == [code("b")] and "Run All cannot run" in text_of(page.cell("p"))
    page.restart()
    page.run_all()
    assert "Put it in a new cell right under cell 3" in text_of(page.cell("p"))
    assert page.kernel.value("log") == []
    page.add(3, code("c"))
    assert again(page) == "a b c"


def test_with_no_extension_all_code_stays_with_the_prompt(start_kernel):
    for _ in range(2):
        kernel = start_kernel(widgets=False, stdin=False)
        kernel.run(START)
        shown = kernel.run(f"%%prompt\ndo {python('a')}; {cell('b')}; {python('c')}").text
        assert kernel.value("log") == ["a", "b", "c"]
    assert "Replayed" in shown


def test_nbclient_leaves_the_code_to_the_cells(start, work):
    page = start(python("a"), cell("b"), python("c"), "python('print(log)')")
    notebook = nbformat.read(page.save(), 4)
    NotebookClient(notebook, resources={"metadata": {"path": work}}).execute()
    assert "Replayed" in text_of(notebook.cells[1]) and text_of(notebook.cells[-1]) == "a b c\n"


def test_the_agent_can_verify_before_its_code_has_a_cell(start):
    page = start(
        python("a"),
        cell("b"),
        python("c"),
        "say(tool('verify_notebook')['content'][0]['text'])",
        last="assert log == ['a', 'b', 'c']",
    )
    assert "The notebook runs from the top" in text_of(page.cell("p"))
    assert sources(page) == [code("b"), code("c")]


def recorded(name, work):
    """Returns the cell that connects to a copy of the journal, and its prompts."""
    shutil.copy(ROOT / "tests/fixtures" / name, work / "j.jsonl")
    lines = map(json.loads, (work / "j.jsonl").read_text().splitlines())
    prompts = [f"%%prompt --no-context\n{line['prompt']}" for line in lines if "turn" in line]
    return f"{CONNECT} --name puppet --journal j.jsonl --replay-only", *prompts


def test_an_older_journal_with_code_after_a_cell_fails_until_a_cell_has_it(work, start_kernel):
    connect, looks, seeds = recorded("journal-2-code-after-cells.acp.jsonl", work)
    cells = [connect, looks, seeds, "import random", "print(b, random.randrange(100))"]
    with closing(Page(written(work / "n.ipynb", cells))) as page:
        page.add(2, "b = a + 1")
        page.run_all()
        assert "Replayed" in text_of(page.cells[1]) and "Out of date" not in text_of(page.cells[1])
        assert 'The agent ran "random.seed(42)" after one of' in text_of(page.cells[3])
        assert "Put it in a new cell right under cell 5" in text_of(page.cells[3])
        page.add(5, "random.seed(42)")
        page.restart()
        page.run_all()
        assert text_of(page.cells[-1]) == "2 81\n"

    unattended = start_kernel(widgets=False, stdin=False)
    for source in (connect, looks):
        unattended.run(source)
    assert "Ask the agent again in JupyterLab" in unattended.fail(seeds)


def test_a_journal_knows_that_the_agent_deleted_its_own_cell(work):
    cells = recorded("journal-2-replaced-cell.acp.jsonl", work)
    with closing(Page(written(work / "n.ipynb", cells))) as page:
        page.run_all()
        assert "Replayed" in text_of(page.cells[1]) and "Out of date" not in text_of(page.cells[1])


def test_asking_again_says_when_it_works_on_top_of_a_cell_that_run_all_ran(start):
    page = start(cell("a"))
    page.ask_again("p")
    assert "had already run" not in text_of(page.cell("p"))
    again(page)
    page.ask_again("p")
    assert "The earlier answer's cells had already run on log." in text_of(page.cell("p"))


def test_a_prompt_that_runs_twice_sees_what_it_saw_and_leaves_what_its_cells_did(start):
    page = start("python('print(log)')  # @log", cell("a"))
    page.run("p", page.cells[-1]["id"])
    assert "Out of date" not in text_of(page.cell("p")) and text_of(page.cells[-1]) == "a\n"


def test_a_value_cannot_be_read_once_a_cell_above_has_changed_what_it_read(start):
    page = start(
        "python('n'); say('7')", above=["n = 1"], flags="-o r --schema int", last="r.value"
    )
    page.edit("c1", "n = 2")
    page.run("c1")
    page.kernel.until(lambda: "Out of date" in text_of(page.cell("p")))
    page.run(page.cells[-1]["id"])
    assert "is out of date: n has been changed" in text_of(page.cells[-1])


def test_a_prompt_that_was_deleted_counts_as_gone_before_the_notebook_is_saved(start):
    page = start("say('two')", above=["%%prompt\none"])
    page.save()
    page.delete("c1")
    again(page)
    assert 'the earlier turn "one" has changed, or is gone' in text_of(page.cell("p"))
