"""The side panel, and the connect dialog."""

import pytest
from playwright.sync_api import expect

from tests.support.notebooks import CONNECT
from tests.support.real_agents import offline_env

WAIT = "while not os.path.exists('go'): time.sleep(0.01)"


def in_panel(tab, name):
    return tab.page.locator(".acp-panel").get_by_role("button", name=name, exact=True)


def connect(tab, target, level=""):
    dialog = tab.page.locator(".jp-Dialog")
    dialog.get_by_label("Agent").fill(target)
    if level:
        dialog.get_by_label(level).check()
    dialog.get_by_role("button", name="Connect").click()


@pytest.mark.parametrize("app", ["lab", "notebooks"])
def test_a_question_is_completed_allowed_added_and_rewound_by_keyboard(server, new_tab, app):
    cells = [CONNECT.removesuffix(" --allow all"), "prices = [1, 2, 3]"]
    tab = new_tab(dark=True, width=720, height=900).open(server.notebook(cells, {}), app=app)
    keys, panel = tab.page.keyboard, tab.page.locator(".acp-panel")
    tab.run_all()
    expect(tab.cell(1)).to_contain_text("[2]")
    tab.select(1)
    keys.press("Shift+Q")
    expect(panel.get_by_label("Ask the agent")).to_be_focused()
    keys.type("do python('prices.pop()'); say('Took one.') # @pri")
    expect(panel.get_by_role("option")).to_have_text(["prices"])
    keys.press("Tab")
    keys.press("Enter")
    in_panel(tab, "Allow once").press("Enter")
    expect(panel).to_contain_text("depends on code that is in no cell")
    expect(tab.cell(2)).to_contain_text("depends on code that is in no cell")
    tab.shoot(f"panel-dark-narrow-{app}")

    tab.save()
    tab.page.reload()
    tab.ready()
    expect(tab.status).to_contain_text("idle")
    tab.command("acp-notebook:show-panel")
    expect(panel).to_contain_text("Attached: prices")
    in_panel(tab, "Add to the notebook").press("Enter")
    expect(tab.output(2)).to_contain_text("Took one.")
    assert tab.sources()[2].startswith("%%prompt\ndo python") and len(tab.sources()) == 3

    expect(in_panel(tab, "Add to the notebook")).to_have_count(0)
    in_panel(tab, "Rewind to here").press("Enter")
    expect(in_panel(tab, "Cancel")).to_be_focused()
    expect(panel).to_contain_text("Would restore")
    tab.page.set_viewport_size({"width": 1100, "height": 900})
    expect(in_panel(tab, "Send")).to_be_in_viewport(ratio=1)
    tab.shoot(f"panel-preview-{app}")
    keys.press("Shift+Tab")
    keys.press("Enter")
    expect(tab.output(2)).to_contain_text("Changes (rewound)")
    expect(tab.run("print(prices)")).to_have_text("[1, 2, 3]")
    in_panel(tab, "Go to cell").click()
    expect(tab.cell(2)).to_be_focused()

    tab.restart()
    panel.get_by_text("Before the kernel ended").click()
    expect(panel.get_by_text("Took one.", exact=True)).to_be_visible()
    expect(in_panel(tab, "Demo")).to_be_visible()
    tab.page.close()


def test_it_offers_what_is_installed_and_a_question_connects_first(
    server, new_tab, model, tmp_path
):
    env = offline_env("opencode", model, tmp_path / "home")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/codex-acp").touch(mode=0o755)
    tab = new_tab().open(server.notebook(["1"], env | {"PATH": str(tmp_path / "bin")}))
    panel = tab.page.locator(".acp-panel")
    tab.command("acp-notebook:show-panel")
    offered = ["codex", "Demo", "Built-in agent", "Another agent…", "Share the kernel"]
    expect(panel.locator(".acp-panel-start button")).to_have_text(offered)
    tab.shoot("panel-offers")
    panel.get_by_label("Ask the agent").fill("Just count")
    tab.page.keyboard.press("Enter")
    connect(tab, "demo", "Run code and cells freely")
    expect(panel).to_contain_text("1 2 3")
    assert tab.sources() == ["%load_ext acp_notebook\n%acp connect demo --allow kernel,cells", "1"]
    in_panel(tab, "Stop").click()
    expect(panel).to_contain_text("You stopped the turn")


def test_connecting_changes_the_one_line_and_a_typo_changes_nothing(server, new_tab):
    mixed = f"{CONNECT} --deny edit\nprices = []\nprint('loaded')"
    cells = ["1", mixed, "prices.append(1)"]
    tab = new_tab().open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.cell(2)).to_contain_text("[3]")
    tab.select(0)
    tab.command("acp-notebook:connect")
    expect(tab.page.get_by_label("Allow all")).to_be_checked()
    connect(tab, "dmeo")
    expect(tab.page.locator(".jp-Dialog")).to_contain_text("dmeo was not found")
    assert tab.sources() == cells
    expect(tab.output(1)).to_contain_text("Puppet")
    tab.shoot("connect-typo")
    connect(tab, "demo", "Ask for everything")
    expect(tab.output(1)).to_contain_text("Connected to demo")
    expect(tab.output(1)).to_contain_text("loaded")
    expect(tab.output(1).locator(".acp-card")).to_have_count(1)
    line = "%acp connect demo --deny edit"
    assert tab.sources()[1] == f"%load_ext acp_notebook\n{line}\nprices = []\nprint('loaded')"
    expect(tab.run("print(prices)")).to_have_text("[1]")


def test_what_is_being_added_to_a_turn_outlasts_it_with_the_focus(server, new_tab):
    tab = new_tab().open(server.notebook([CONNECT, f"%%prompt\ndo\n{WAIT}\nsay('Done.')"], {}))
    tab.run_all()
    tab.page.get_by_label("Add to this turn").click()
    tab.page.keyboard.type("And in")
    tab.path.with_name("go").touch()
    box = tab.page.get_by_label("Ask the agent")
    expect(box).to_be_focused()
    tab.page.keyboard.type(" euros")
    expect(box).to_have_value("And in euros")
    expect(tab.output(1)).to_contain_text("Done.")
    assert "not sent" not in tab.output(1).inner_text()
