"""A prompt that is asked again during Run All keeps the notebook's order, and adds no copies."""

from playwright.sync_api import expect

from tests.support import until
from tests.support.notebooks import CONNECT

PROMPT = """%%prompt --fresh
do
tool("insert_cell", source="log.append('first')", run=True)
tell(tool("insert_cell", source="log.append('second')", run=True))"""
SHOW = "print(*log)"


def run_all_again_with(server, new_tab, between, prompt=PROMPT):
    """Has the prompt make two cells, puts a cell between them, restarts, and runs all."""
    tab = new_tab(height=1600).open(server.notebook([f"{CONNECT}\nlog = []", PROMPT, SHOW], {}))
    tab.run_all()
    expect(tab.output(4)).to_have_text("first second")
    tab.insert(3, between)
    tab.cell(1).locator(".cm-content").fill(prompt)
    tab.restart()
    tab.command("notebook:clear-all-cell-outputs")
    tab.run_all()
    return tab


def test_the_users_cell_runs_between_the_agents_and_a_rewind_does_not_claim_it(server, new_tab):
    mine = "log.append('mine'); open('mine.txt', 'a').write('once'); kept = 1; print('ran')"
    tab = run_all_again_with(server, new_tab, mine)
    expect(tab.output(5)).to_have_text("first mine second")
    expect(tab.output(3)).to_have_text("ran")
    expect(tab.output(1)).to_contain_text("Run All had queued cell 4 above it, so that ran first.")
    assert [cell.execution_count for cell in tab.save().cells] == [1, 2, 3, 4, 5, 6]
    tab.shoot("run-all-in-order")
    expect(tab.run("%acp rewind\nprint(kept, *log)")).to_contain_text("1 first mine second")
    assert tab.read("mine.txt") == "once"


def test_cells_that_are_asked_for_out_of_order_run_once_and_in_order(server, new_tab):
    head, first, second = PROMPT.rsplit("\n", 2)
    tab = run_all_again_with(server, new_tab, "log.append('mine')", f"{head}\n{second}\n{first}")
    expect(tab.output(5)).to_have_text("first mine second")


def test_a_cell_below_another_prompt_is_left_to_run_all(server, new_tab):
    tab = run_all_again_with(server, new_tab, "%%prompt\ndo python('log.append(\"asked\")')")
    expect(tab.output(5)).to_have_text("first asked second")
    expect(tab.output(1)).to_contain_text("Run All runs it after this turn")


def test_if_the_users_cell_fails_run_all_stops_there_and_the_next_cell_says_why(server, new_tab):
    tab = run_all_again_with(server, new_tab, "log.append('mine'); 1 / 0")
    expect(tab.output(3)).to_contain_text("ZeroDivisionError")
    expect(tab.output(4)).to_contain_text("cell 4, which Run All had queued above it, failed")
    expect(tab.page.get_by_text("[*]")).to_have_count(0)
    tab.shoot("run-all-failed")
    expect(tab.output(5)).to_have_text("")
    expect(tab.run(SHOW)).to_have_text("first mine")


def test_a_redo_after_a_newer_answer_is_refused_and_adds_no_cells(server, new_tab):
    tab = new_tab().open(server.notebook([f"{CONNECT}\nlog = []", PROMPT], {}))
    tab.run_all()
    tab.button("Rewind").click()
    expect(tab.button("Redo")).to_be_visible()
    tab.select(1)
    tab.command("notebook:run-cell")
    until(lambda: len(tab.sources()) == 4)
    expect(tab.button("Rewind")).to_be_visible()
    tab.run(f"%acp redo\n{SHOW}")
    expect(tab.page.locator(".jp-OutputArea").last).to_contain_text("first second")
    assert tab.sources()[2:-1] == ["log.append('first')", "log.append('second')"]
    expect(tab.output(4)).to_contain_text("its cell has a newer answer")
