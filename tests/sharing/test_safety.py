"""The policy, the history and the notes, for the work of an agent outside the notebook."""

import re

import nbformat
import pytest

import acp_notebook
from acp_notebook.notebooks.reading import notes_on_loose_code, read_notebook
from tests.support import ROOT
from tests.support.open_notebook import connect_cell

CLEAN = "sales = sales.dropna()"
IMPATIENT = "import acp_notebook.jupyter.lab.link as _link; _link.PING_SECONDS = 0.1"
KEY = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4" * 4


def sources(page):
    return [cell["source"] for cell in page.cells[2:]]


def history(kernel):
    entries = "__import__('acp_notebook').history()"
    return kernel.value(f"[[e.agent, e.prompt, e.changes.rewound] for e in {entries}]")


def test_one_click_takes_back_a_cleaned_frame_a_cell_and_a_file(open_page, project):
    page, agent = open_page()
    before = project.files()
    assert "sales" in agent.call("list_variables")
    assert "5 → 3 rows" in agent.python(f"{CLEAN}\nsales.to_csv('../data/sales.csv')")
    assert "9.0" in agent.call("insert_cell", source="print(sales.price.sum())", run=True)
    note, cell, empty = page.cells[2:]
    assert "depends on code that is in no cell" in note["source"] and CLEAN in note["source"]
    assert (cell["metadata"], cell["outputs"][0]["text"], empty["id"]) == ({}, "9.0\n", "empty")
    page.kernel.until(lambda: "sales.csv" in page.board and "sales.price" in page.board)

    page.click_on_the_board("Rewind")
    page.kernel.until(lambda: "Changes (rewound)" in page.board)
    assert (sources(page), page.kernel.value("len(sales)")) == ([""], 5)
    assert project.files() == before
    assert history(page.kernel) == [["tester", f"{CLEAN} (and 1 more call)", True]]
    assert "The user rewound your work" in agent.call("list_variables")

    page.click_on_the_board("Redo")
    page.kernel.until(lambda: "(rewound)" not in page.board)
    assert sources(page) == [note["source"], cell["source"], ""]
    assert page.kernel.value("len(sales)") == 3


def test_the_usual_policy_asks_in_the_notebook(open_page):
    page, agent = open_page("")
    assert "price" in agent.call("inspect_variable", name="sales")
    call = agent.start("run_python", code=CLEAN)
    agent.until_told("Waiting for the user to allow it")
    page.kernel.until(lambda: page.sharing["question"])
    assert (page.sharing["agent"], page.sharing["state"]) == ("tester", "waiting for you")
    assert "A call of tester is under way" in page.kernel.fail("%acp rewind")
    page.click_on_the_board("Reject")
    assert "Rejected by the user" in agent.result(call).text
    page.kernel.until(lambda: "Allow once" not in page.board)
    call = agent.start("run_python", code=CLEAN)
    page.click_on_the_board("Allow all code for this session")
    assert not agent.result(call).failed
    agent.python("n = 1")
    assert page.kernel.value("len(sales)") == 3


def test_with_nobody_there_the_refusal_names_the_flag(shared, outsider):
    kernel = shared("--deny read", widgets=False, stdin=False)
    agent = outsider()
    assert "nobody to ask. To allow it, add --allow kernel" in agent.fail(
        "run_python", code="x = 1"
    )
    assert "--deny read" in agent.fail("list_variables")
    assert "--deny read" in agent.fail("history")
    kernel.run("%acp share --allow kernel")
    agent.python("x = 1")
    assert history(kernel) == [["tester", "x = 1", False]]


def test_a_question_is_withdrawn_once_the_page_has_gone(open_page):
    page, agent = open_page("")
    page.kernel.run(IMPATIENT)
    page.kernel.page = None
    assert "nobody to ask" in agent.fail("run_python", code=CLEAN)


def test_secrets_are_masked_in_results_notes_and_on_the_board(open_page):
    page, agent = open_page()
    page.run(page.add(2, "api_key = 'h8Kq2' + 'Lm9Zr4Tw7Xv'"))
    told = agent.python("print(api_key)") + agent.python(f"token = {KEY!r}")
    told += agent.call("read_notebook") + agent.call("history")
    page.kernel.until(lambda: "Keep as cells" in page.board)
    everything = told + page.board + page.save().read_text()
    assert "h8Kq2Lm9Zr4Tw7Xv" not in everything and KEY not in everything
    page.click_on_the_board("Keep as cells")
    page.kernel.until(
        lambda: any(each.startswith("# A secret is left out") for each in sources(page))
    )
    assert KEY not in page.save().read_text()


def test_damage_is_told_to_the_agent_and_to_the_user(open_page):
    page, agent = open_page()
    told = agent.python("sales['price'] = sales.price.where(sales.price > 2)")
    warning = re.search("Warning: .*?(1 value of price became missing)", told)[1]
    page.kernel.until(lambda: f"<b>Warning:</b> sales: {warning}" in page.board)


def test_entries_end_at_a_cell_another_agent_or_a_pause_and_looking_makes_none(shared, outsider):
    kernel = shared()
    one, two = outsider("one"), outsider("two-mcp-client")
    one.python("a = 1")
    one.call("list_variables")
    one.python("b = 1")
    two.python("c = 1")
    one.python("print(a)")
    kernel.run("import acp_notebook.limits as limits")
    two.python("d = 1")
    kernel.run("limits.PAUSE_SECONDS = 0")
    two.python("e = 1")
    kernel.until(lambda: "still open" not in two.call("history"))
    prompts = [entry[:2] for entry in history(kernel)]
    assert prompts == [["one", "a = 1 (and 1 more call)"], *(["two", f"{n} = 1"] for n in "cde")]


def test_an_agent_rewinds_only_its_own_entries(shared, outsider):
    kernel = shared()
    kernel.connect("--allow kernel")
    one, two = outsider("claude-code"), outsider("claude-code")
    one.python("a = 1")
    two.python("b = 1")
    kernel.do("python('c = 1'); tell(1)")
    listed = one.call("history")
    assert "Entry 1, by you: a = 1" in listed and "Entry 2, by another agent" in listed
    for number in (2, 3):
        assert "is not yours" in one.fail("rewind", number=number)
    assert "no entry 9" in one.fail("rewind", number=9)
    told = one.call("rewind")
    assert "Removed: a" in told and "The user" not in told
    assert "no entry to rewind" in one.fail("rewind")
    assert "rewound already" in one.fail("rewind", number=1)
    two.python("b = 2")
    assert "Restored: b" in two.call("rewind")
    assert kernel.value("[globals().get(name) for name in 'abc']") == [None, 1, 1]


def test_two_agents_at_once_each_get_their_own_results_and_entries(shared, outsider):
    kernel = shared()
    agents = {name: outsider(name) for name in ("one", "two")}
    calls = [
        (
            agent,
            agent.start("run_python", code=f"{name}_{n} = {n}; print('{name}', {n})"),
            f"{name} {n}",
        )
        for n in range(5)
        for name, agent in agents.items()
    ]
    assert all(printed in agent.result(call).text for agent, call, printed in calls)
    entries = "__import__('acp_notebook').history()"
    made = kernel.value(f"[[e.agent, v.name] for e in {entries} for v in e.changes.variables]")
    assert len(made) == 10 and all(name.startswith(agent) for agent, name in made)


def test_kept_code_makes_the_notebook_run_again_in_its_order(open_page):
    page, agent = open_page()
    agent.python("import numpy as np\nsales.shape")
    assert sources(page) == [""]
    agent.python(CLEAN)
    agent.fail("run_python", code="sales['root'] = np.sqrt(sales.price)\nundefined")
    agent.call("insert_cell", source="total = round(sales.root.sum(), 2)", run=True)
    agent.python("text = '''\n```python\n</details>\n```\n'''; double = 2 * total")
    assert [cell["cell_type"] for cell in page.cells[2:-1]] == ["markdown", "code", "markdown"]
    expected = page.kernel.value("[double, text]")
    found = acp_notebook.verify(page.save())
    assert not found and "Cell 3: It shows code that an agent ran in no cell" in str(found)
    assert "Cell 5: It shows code" in str(acp_notebook.export(page.path, "out.py").left_out)

    page.click_on_the_board("Keep as cells")
    page.kernel.until(lambda: "Keep as cells" not in page.board)
    assert {cell["cell_type"] for cell in page.cells} == {"code"}
    kept = page.save().read_text()
    page.click_on_the_board("Rewind")
    page.kernel.until(lambda: "(rewound)" in page.board)
    assert sources(page) == [""]
    page.path.write_text(kept)
    page.notebook = nbformat.read(page.path, 4)
    page.restart()
    page.run_all()
    assert page.kernel.value("[double, text]") == expected


def test_code_that_was_tried_and_then_added_as_a_cell_leaves_the_note(open_page):
    page, agent = open_page()
    for code in ("clean = sales.dropna()", "sales['price'] *= 2"):
        agent.python(code)
        agent.call("insert_cell", source=code, run=True)
    clean, note, double, _ = sources(page)
    assert clean == "clean = sales.dropna()" and double in note, "the doubling ran twice"


def test_a_note_of_the_first_format_is_found():
    notebook = read_notebook(ROOT / "tests/fixtures/saved-note-1.ipynb")
    assert [line[:7] for line in notes_on_loose_code(notebook)] == ["Cell 2:"]


@pytest.mark.parametrize("command", ["%acp undo", "sales = sales.head(1)\n%acp rewind"])
def test_the_note_stays_for_as_long_as_its_changes_do(open_page, command):
    page, agent = open_page()
    agent.python(CLEAN)
    for line in command.splitlines():
        page.kernel.run(line)
    assert CLEAN in sources(page)[0]


def test_where_no_note_may_be_added_the_card_has_the_code(open_page):
    page, agent = open_page("--allow kernel --deny cells")
    agent.python(CLEAN)
    assert "--deny cells" in agent.fail("insert_cell", source="1")

    def card():
        return page.cell("share")["outputs"][0]["data"]["text/plain"]

    page.kernel.until(lambda: CLEAN in card())
    assert "depends on code" in card() and sources(page) == [""]
    assert "Cell 1: It shows code" in acp_notebook.export(page.save(), "out.py").left_out[0]
    page.click_on_the_board("Keep as cells")
    page.kernel.until(lambda: CLEAN not in card() and sources(page) == [CLEAN, ""])


@pytest.mark.parametrize("ipykernel", [6, 7])
def test_without_the_extension_a_widget_asks_and_rewinds(shared, outsider, ipykernel):
    kernel = shared("", "analysis.ipynb", ipykernel)
    kernel.run("rows = [1]")
    agent = outsider(wait=kernel.until)
    call = agent.start("insert_cell", source="rows.append(2)", run=True)
    kernel.click("Allow once")
    assert "is not in the notebook" in agent.result(call).text
    kernel.until(lambda: "rows.append(2)" in kernel.card.text)
    assert "The saved file analysis.ipynb" in agent.call("read_notebook")
    kernel.click("Rewind")
    kernel.until(lambda: "rows.append(2)" not in kernel.card.text)
    assert kernel.value("rows") == [1]


def test_an_interactive_output_goes_into_no_cell_of_the_users(shared, outsider):
    kernel = shared()
    cell = kernel.run("from IPython.display import HTML")
    assert "Only a cell can show it" in outsider().python("HTML('<script>draw()</script>')")
    kernel.run("pass")
    assert cell.outputs == []


def test_an_answer_is_marked_when_an_outside_agent_changes_what_it_read(open_page):
    page, agent = open_page()
    page.run(
        page.add(2, connect_cell()), prompt := page.add(3, "%%prompt\ndo\npython('len(sales)')")
    )

    def shown():
        return page.cell(prompt)["outputs"][-1]["data"]["text/plain"]

    agent.python(CLEAN)
    page.kernel.until(lambda: "sales has been changed by tester" in shown())
    agent.call("rewind")
    page.kernel.until(lambda: "has been changed" not in shown())


def test_the_record_follows_a_rename(open_page):
    page, agent = open_page()
    agent.python("1")
    page.path = page.path.rename(page.path.with_name("final.ipynb"))
    page.reload()
    assert "final.ipynb" in agent.call("list_notebooks")
    assert "5" in agent.python("len(sales)")


def kinds(page):
    return [cell["source"] if cell["cell_type"] == "code" else "note" for cell in page.cells[2:]]


def test_a_note_moves_above_a_cell_that_needs_it_unless_that_changes_another(open_page):
    page, agent = open_page()
    page.run(other := page.add(2, "n = 1"), count := page.add(3, "print(len(sales))"))
    agent.python(CLEAN)
    assert "Warning" not in agent.call("run_cell", id=other) + agent.call("run_cell", id=count)
    assert kinds(page) == ["n = 1", "note", "print(len(sales))", ""]
    agent.python("n += 1")
    told = agent.call("insert_cell", source="print(n)", after="load", run=True)
    assert "Warning: Cell 3 ran after code in no cell had changed n" in told
    page.kernel.until(lambda: "Run All can give another result" in page.board)
    page.click_on_the_board("Rewind")
    page.kernel.until(lambda: kinds(page) == ["n = 1", "print(len(sales))", ""])


def test_a_note_goes_above_the_cells_that_waited_for_its_code(open_page, project):
    page, agent = open_page()
    wait = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    call = agent.start("run_python", code=f"{wait}\nclean = sales.dropna()")
    page.kernel.until((project.top / "notebooks/began").exists)
    cells = [page._execute(page.cell(page.add(2 + n, f"clean.shape[{n}]"))) for n in range(2)]
    project.write("notebooks/go", "")
    assert not agent.result(call).failed and [cell.status for cell in cells] == ["ok", "ok"]
    assert kinds(page) == ["note", "clean.shape[0]", "clean.shape[1]", ""]


def test_queries_and_refused_magics_get_no_note(open_page, project):
    page, agent = open_page()
    page.kernel.run(project.kernel_setup)
    for code in ('duck.sql("select * from t").df()', 'lite.execute("SELECT 1").fetchall()', "%who"):
        agent.python(code)
    assert "cannot prompt an agent, wait for one, rewind" in agent.fail(
        "run_python", code="%acp rewind"
    )
    assert kinds(page) == [""]
    agent.python('duck.execute("create temp table u as select * from t")')
    assert kinds(page) == ["note", ""]


def test_code_that_ran_with_no_window_gets_its_note_when_one_is_back(open_page):
    page, agent = open_page()
    page.kernel.run(IMPATIENT)
    page.kernel.page = None
    agent.python(CLEAN)
    page.kernel.page = page
    page.reload()
    page.kernel.until(lambda: kinds(page) == ["note", ""])
    page.click_on_the_board("Rewind")
    page.kernel.until(lambda: kinds(page) == [""])


def test_a_cell_during_the_first_question_does_not_split_the_entry(open_page):
    page, agent = open_page("")
    call = agent.start("run_python", code=CLEAN)
    agent.until_told("Waiting for the user")
    page.kernel.run("len(sales)")
    page.click_on_the_board("Allow all code for this session")
    agent.result(call)
    agent.python("n = 1")
    assert len(history(page.kernel)) == 1


def test_a_new_policy_withdraws_an_open_question(open_page):
    page, agent = open_page("")
    call = agent.start("run_python", code="del sales")
    agent.until_told("Waiting for the user")
    page.kernel.run("%acp share --deny kernel")
    assert "has changed what is allowed" in agent.result(call).text
    assert page.kernel.value("len(sales)") == 5


def test_a_rewind_that_was_refused_can_be_tried_again(shared, outsider):
    kernel = shared()
    kernel.run("rows = [1]")
    one, two = outsider("one"), outsider("two")
    one.python("rows = [1, 2]")
    two.python("rows.append(3)")
    assert "Took back nothing of entry 1" in one.fail("rewind")
    two.call("rewind")
    assert "Took back all of entry 1" in one.call("rewind")
    assert kernel.value("rows") == [1]
