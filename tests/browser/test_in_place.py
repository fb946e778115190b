"""Editing a cell with a diff, questions at their cells, and the view that follows the agent."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import until
from tests.support.notebooks import CONNECT
from tests.support.real_agents import offline_env

ASKS = CONNECT.removesuffix(" --allow all")
OLD = "total = sum(prizes)\n\nlimit = 1\n\nprint(total)"
NEW = "total = sum(prices)\n\nlimit = 1\n\nprint('total:', total)"


def at_cell(tab, name):
    return tab.page.locator(".acp-at-cell").get_by_role("button", name=name, exact=True)


def test_fix_with_opencode_takes_one_hunk_by_keyboard_and_is_rewound(
    server, new_tab, model, tmp_path
):
    model.script["Fix the NameError"] = [
        {"tool": "edit_cell", "args": {"id": "c2", "source": NEW, "run": True}},
        {"text": ["It is called prices."]},
    ]
    cells = ["%load_ext acp_notebook\n%acp connect opencode --allow all", "prices = [40, 2]", OLD]
    tab = new_tab().open(server.notebook(cells, offline_env("opencode", model, tmp_path / "home")))
    keys = tab.page.keyboard
    tab.run_all()
    tab.page.get_by_role("button", name="Fix", exact=True).click()
    expect(tab.cell(2).locator(".cm-deletedLine")).to_have_count(2)
    expect(tab.cell(2).locator(".jp-InputArea")).to_be_hidden()
    assert tab.save().cells[2].source == OLD and "'prizes' is not defined" in model.received
    tab.shoot("edit-diff")

    for _ in range(6):
        keys.press("Tab")
    expect(at_cell(tab, "Reject this change").last).to_be_focused()
    keys.press("Enter")
    expect(at_cell(tab, "Accept this change")).to_be_focused()
    assert tab.sources() == cells
    for _ in range(3):
        keys.press("Tab")
    expect(at_cell(tab, "Accept and run")).to_be_focused()
    keys.press("Enter")
    expect(tab.output(2)).to_have_text("42")
    expect(tab.cell(2)).to_contain_text("It is called prices.")
    assert tab.sources() == [*cells[:2], OLD.replace("prizes", "prices")]
    assert "did not take all of your change" in model.last
    tab.shoot("edit-done")

    tab.button("Rewind to here").click()
    tab.button("Rewind").click()
    expect(tab.output(2)).to_contain_text("NameError")
    assert tab.sources() == cells


@pytest.mark.parametrize("app", ["lab", "notebooks"])
def test_the_shortcut_a_selection_a_further_instruction_and_a_reload(server, new_tab, app):
    tab = new_tab(dark=True, width=620, height=800)
    tab.open(server.notebook([ASKS, "x = 1\nprint(x)"], {}), app=app)
    keys, line = tab.page.keyboard, tab.page.get_by_label("Instruction for this cell")
    tab.run_all()
    expect(tab.output(1)).to_have_text("1")
    tab.save()
    tab.cell(1).locator(".cm-line").first.click()
    keys.press("Shift+Home")
    keys.press("Control+k")
    expect(line).to_be_focused()
    edit = "tool('edit_cell', id='c1', source='x = %s\\nprint(x)')"
    line.fill(f"do say(str(blocks[2])[-40:]); said = {edit % 2}; {edit % 3}; say(str(said))")
    keys.press("Enter")
    expect(tab.cell(1).locator(".cm-changedLine")).to_have_text("x = 2")
    expect(tab.cell(1)).to_contain_text("part:\\nx = 1")
    tab.shoot(f"edit-dark-narrow-{app}")
    keys.type("make it three")
    keys.press("Enter")
    expect(tab.cell(1).locator(".cm-changedLine")).to_have_text("x = 3")

    tab.page.reload()
    expect(tab.cell(1).locator(".cm-changedLine")).to_have_text("x = 3")
    line.press("Shift+Enter")
    expect(tab.output(1)).to_have_text("3")
    expect(tab.cell(1)).to_contain_text("your proposal: make it three")
    expect(tab.button("Rewind to here")).to_be_visible()
    keys.press("Escape")
    expect(line).to_have_count(0)
    expect(tab.cell(1)).to_be_focused()


def test_rejecting_every_hunk_rejects_it_and_the_turns_button_keeps_a_choice(server, new_tab):
    edit = f"say(str(tool('edit_cell', id='c2', source={NEW!r})['isError']))"
    script = f"tool('read_notebook'); {edit}; {edit}"
    tab = new_tab().open(server.notebook([ASKS, f"%%prompt\ndo {script}", OLD], {}))
    tab.select(0)
    tab.command("notebook:run-cell-and-select-next")
    tab.command("notebook:run-cell")
    for left in (2, 1):
        expect(at_cell(tab, "Reject this change")).to_have_count(left)
        at_cell(tab, "Reject this change").first.click()
    expect(tab.output(1)).to_contain_text("Rejected by you")
    expect(at_cell(tab, "Reject this change")).to_have_count(2)
    at_cell(tab, "Reject this change").first.click()
    tab.button("Allow once").click()
    until(lambda: tab.sources()[2] == NEW.replace("prices", "prizes"))


def test_a_choice_outlasts_a_move_and_the_last_hunk_applies_it(server, new_tab):
    old, new = "a = 1\n\n\nb = 1\n\n\nc = 1", "a = 2\n\n\nb = 2\n\n\nc = 2"
    tab = new_tab().open(server.notebook([ASKS, old, "3"], {}))
    line = tab.page.get_by_label("Instruction for this cell")
    tab.run_all()
    expect(tab.output(2)).to_contain_text("3")
    tab.select(1)
    tab.cell(1).get_by_role("button", name="Edit This Cell with the Agent").click()
    line.fill(f"do tool('edit_cell', id='c1', source={new!r}); ")
    line.press("Escape")
    tab.page.keyboard.press("Control+k")
    line.press_sequentially("tool('edit_cell', id='c1', source='d = 1')")
    line.press("Enter")
    at_cell(tab, "Reject this change").first.click()
    tab.command("notebook:move-cell-down")
    for left in (2, 1):
        expect(tab.cell(2).locator(".cm-deletedLine")).to_have_count(left)
        at_cell(tab, "Accept this change").first.click()
    until(lambda: tab.sources()[2] == new.replace("a = 2", "a = 1"))

    expect(tab.cell(2).locator(".cm-changedLine")).to_have_text("d = 1")
    tab.select(2)
    tab.page.keyboard.press("Enter")
    tab.page.keyboard.type("x")
    expect(at_cell(tab, "Accept")).to_be_disabled()
    tab.shoot("edit-outdated")
    tab.restart()
    expect(tab.cell(2)).to_contain_text("The kernel ended before this turn did.")
    expect(tab.cell(2)).not_to_contain_text("waiting for you")


def test_the_view_follows_until_the_user_scrolls_and_the_conclusion_comes_last(server, new_tab):
    tall = "tool('insert_cell', source='print(*range(%d, %d), sep=chr(10))', run=True)"
    steps = "; ".join(tall % (n, n + 40) for n in (100, 200, 300, 400))
    cells = [ASKS, f"%%prompt\ndo say('First I look.'); {steps}; say('So it **holds**.')"]
    tab = new_tab(height=700).open(server.notebook(cells, {}))
    tab.run_all()
    tab.button("Allow once").click()
    expect(tab.cell(2).locator(".acp-new-cell")).to_contain_text("range(200")
    expect(at_cell(tab, "Allow once")).to_be_in_viewport()
    tab.shoot("question-at-cell")
    at_cell(tab, "Allow once").click()
    expect(tab.cell(3).locator(".acp-new-cell")).to_contain_text("range(300")
    expect(at_cell(tab, "Allow once")).to_be_in_viewport()

    tab.page.mouse.wheel(0, -5000)
    expect(tab.cell(0)).to_be_in_viewport()
    at_cell(tab, "Allow once").evaluate(
        "button => { button.dispatchEvent(new MouseEvent('click', {bubbles: true})); button.dispatchEvent(new WheelEvent('wheel', {bubbles: true})) }"
    )
    until(lambda: len(tab.sources()) >= 5)
    expect(tab.output(1).locator(".acp-asking")).to_contain_text("range(400")
    expect(tab.status).to_contain_text("waiting for you")
    expect(tab.cell(0)).to_be_in_viewport()

    tab.page.keyboard.press("q")
    expect(at_cell(tab, "Allow once")).to_be_focused()
    tab.page.keyboard.press("Enter")
    conclusion = tab.cell(5).locator(".acp-conclusion")
    expect(conclusion).to_contain_text("So it holds.")
    expect(conclusion).to_be_in_viewport()
    expect(conclusion).not_to_contain_text("First I look")
    tab.shoot("conclusion")
    tab.select(1)
    expect(tab.output(1).get_by_text("holds", exact=True)).to_be_hidden()
    assert "So it **holds**." in tab.save().cells[1].outputs[0].data["text/markdown"]
    tab.button("Rewind").click()
    expect(tab.output(1).get_by_text("holds", exact=True)).to_be_visible()


def test_q_opens_a_collapsed_output_and_a_restart_leaves_no_open_question(server, new_tab):
    tab = new_tab().open(server.notebook([ASKS, "%%prompt\ndo say('So far'); python('x = 1')"], {}))
    tab.run_all()
    expect(tab.button("Allow once")).to_be_visible()
    tab.select(1)
    tab.command("notebook:hide-cell-outputs")
    expect(tab.button("Allow once")).to_be_hidden()
    tab.page.keyboard.press("q")
    expect(tab.button("Allow once")).to_be_focused()
    tab.restart()
    expect(tab.output(1)).to_contain_text("The kernel ended")
    saved = tab.save().cells[1].outputs[0].data["text/plain"]
    assert "So far" in saved and "(not answered)" in saved
    assert not any(words in saved for words in ("needs permission", "working", "Reject"))


def test_an_agent_that_waits_for_our_code_is_not_called_silent(server, new_tab):
    wait = "import os, time\\nwhile not os.path.exists('go'): time.sleep(0.01)"
    script = f'python("{wait}"); cancelled()'
    tab = new_tab().open(server.notebook([CONNECT, f"%%prompt\ndo {script}"], {}))
    tab.run_all()
    expect(tab.output(1).locator(".acp-working")).to_be_visible()
    skip_ahead = (
        "() => { const now = performance.now; performance.now = () => now.call(performance) + 9e4 }"
    )
    clock = tab.output(1).locator(".acp-clock")
    tab.page.evaluate(skip_ahead)
    expect(clock).to_have_text(re.compile(r"^ · 9\d s$"))
    tab.path.with_name("go").touch()
    expect(tab.output(1)).to_contain_text("(done)")
    tab.page.evaluate(skip_ahead)
    expect(clock).to_contain_text("silent for")
    tab.page.close()
