"""The agent edits a cell, hears which later cells read it, and runs several of them."""

import json

from playwright.sync_api import expect

from tests.support import until
from tests.support.notebooks import CONNECT

TELL = "def told(name, **given): open(name + '.json', 'w').write(json.dumps(tool(name, **given)))"


def told(tab, name):
    path = tab.path.with_name(f"{name}.json")
    result = json.loads(until(lambda: path.exists() and path.read_text()))
    return result["content"][0]["text"], bool(result.get("isError"))


def test_an_edit_names_its_readers_and_one_question_runs_them(server, new_tab):
    script = f"""%%prompt
do
{TELL}
tool("read_notebook")
told("edit_cell", id="c1", source="rate = 3", run=True)
told("run_cell", ids=["c2", "c4"])"""
    first = CONNECT.replace("--allow all", "--journal j.jsonl")
    cells = [first, "rate = 2", "tax = 10 * rate", "print('apart')", "print(tax)", script]
    tab = new_tab(height=1300).open(server.notebook(cells, {}))
    tab.run_all()
    tab.button("Allow once").click()
    turn = tab.output(5)
    expect(turn.locator(".acp-asking")).to_contain_text("Run 2 cells")
    expect(turn.locator(".acp-asking")).to_contain_text("# cell 5 print(tax)")
    expect(turn).to_contain_text(
        "Later cells read what cell 2 sets: cell 3 reads rate; cell 5 reads tax through cell 3."
    )
    expect(turn).to_contain_text("This turn has not run cells 3 and 5 since.")
    text, _ = told(tab, "edit_cell")
    assert "- cell 3 (id c2) reads rate\n- cell 5 (id c4) reads tax through cell 3\n" in text
    tab.shoot("later-cells-asked")

    tab.button("Allow once").click()
    expect(tab.output(4)).to_have_text("30")
    expect(turn).to_contain_text("The agent has run them since.")
    text, failed = told(tab, "run_cell")
    assert "--- cell 5 (id c4)\nThe code ran.\n30" in text and "Later" not in text and not failed
    expect(tab.cell(5)).not_to_contain_text("[*]")
    tab.shoot("later-cells-done")
    lines = [json.loads(line) for line in tab.read("j.jsonl").splitlines()]
    runs = [(line["ran"]["cell"], line["action"]["code"]) for line in lines if "ran" in line]
    assert runs == [("c1", "rate = 3"), ("c2", cells[2]), ("c4", cells[4])]


def test_cells_run_in_the_order_given_until_one_fails(server, new_tab):
    script = f"""%%prompt
do
{TELL}
assert "because of the cell c4" in str(tool("run_cell", ids=["c1", "c4"]))
told("run_cell", ids=["c3", "c2", "c1"])"""
    cells = [f"{CONNECT}\nlog = []", "log += [1]", "assert len(log) < 3", "log += [3]", script]
    tab = new_tab(height=1000).open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.output(4)).to_contain_text("Not run, since cell 3 did not finish: cell 2.")
    expect(tab.output(4)).to_contain_text("Run 3 cells (failed)")
    expect(tab.output(4)).to_contain_text("Run cell 4: log += [3] (done)")
    text, failed = told(tab, "run_cell")
    assert failed and "AssertionError" in text and text.endswith("failed: the ids c1.")
    expect(tab.run("print(log)")).to_have_text("[1, 3, 3]")
    tab.shoot("later-cells-failed")
