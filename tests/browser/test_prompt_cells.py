"""What the extension adds to the notebook's own controls."""

import re
import shlex

from playwright.sync_api import expect

from tests.support import PUPPET, alive, until

PROMPT_CELL = re.compile("acp-prompt-cell")


def test_from_a_failed_cell_to_a_connected_agent_and_its_options(server, new_tab):
    tab = new_tab(dark=True, width=620, height=1000).open(server.notebook(["1 / 0"], {}))
    page = tab.page
    tab.run_all()
    page.get_by_role("button", name="Ask the agent").dblclick()
    asked = "@cell:c0 failed with ZeroDivisionError. Find the cause and fix it."
    expect(tab.cell(1)).to_have_class(PROMPT_CELL)
    expect(tab.cell(1).get_by_role("textbox")).to_be_focused()
    page.keyboard.type(" Be **brief**, and say what else could go wrong with it.")
    assert len(tab.sources()) == 2
    assert tab.sources()[1].startswith(f"%%prompt\n{asked} Be **brief**")
    expect(tab.cell(1).locator(".cm-line span", has_text="brief")).to_have_css("font-weight", "700")
    assert tab.cell(1).locator(".cm-scroller").evaluate("e => e.scrollWidth <= e.clientWidth")
    tab.shoot("ask-dark-narrow")

    page.get_by_role("button", name="Connect", exact=True).click()
    page.locator(".jp-Dialog").get_by_label("Agent").fill("demo")
    page.locator(".jp-Dialog").get_by_role("button", name="Connect").click()
    expect(tab.status).to_contain_text("idle")
    assert tab.sources()[1] == "%load_ext acp_notebook\n%acp connect demo"
    tab.status.click()
    page.locator(".lm-Menu").get_by_text("Mode", exact=True).click()
    tab.shoot("menu-dark-narrow")
    page.locator(".lm-Menu").get_by_text("Read only").click()
    expect(tab.run("%acp status")).to_contain_text("Read only")

    tab.select(0)
    page.keyboard.press("Shift+P")
    expect(tab.cell(0)).to_have_class(PROMPT_CELL)
    expect(page.get_by_role("button", name="Ask the agent")).to_have_count(0)
    page.keyboard.press("Shift+P")
    expect(tab.cell(0)).not_to_have_class(PROMPT_CELL)
    page.keyboard.press("p")
    until(lambda: tab.sources()[:2] == ["1 / 0", "%%prompt\n"])

    tab.cell(0).locator(".jp-InputPrompt").click(button="right")
    page.get_by_role("menuitem", name="Toggle Prompt Cell").click()
    expect(tab.cell(0)).to_have_class(PROMPT_CELL)
    tab.command("apputils:activate-command-palette")
    page.locator(".lm-CommandPalette-input").fill("Toggle Prompt Cell")
    page.locator(".lm-CommandPalette-item", has_text="Toggle Prompt Cell").click()
    expect(tab.cell(0)).not_to_have_class(PROMPT_CELL)


def test_the_prompt_kernel_with_code_buttons_a_notification_and_the_menu(server, new_tab):
    script = r"""do
update("usage_update", used=50, size=200)
say("```python\nprint(6 * 7)\n```\n\n```bash\nls\n```\n")
tool("insert_cell", source="y = 2")
cancelled()"""
    cells = [f"%acp connect {shlex.join(PUPPET)}", script, *["%%py\nx = 1\n\n\n\n\n"] * 12]
    path = server.notebook(cells, {}, kernel="acp")
    tab = new_tab(height=800).open(path)
    page = tab.page
    page.context.grant_permissions(["clipboard-read"])
    expect(tab.cell(1)).to_have_class(PROMPT_CELL)
    expect(tab.cell(2)).not_to_have_class(PROMPT_CELL)
    expect(tab.cell(2).locator(".cm-line span", has_text="=")).to_be_visible()
    tab.run_all()
    expect(tab.status).to_have_text("Puppet · waiting for you · context 25%")
    tab.select(13)
    expect(page.get_by_text("Puppet is waiting for you: Insert a code cell")).to_be_visible()
    tab.shoot("notification")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(tab.button("Allow once")).to_be_in_viewport()
    tab.button("Allow once").click()
    until(lambda: tab.sources()[2] == "%%py\ny = 2")

    tab.status.click()
    page.get_by_role("menuitem", name="Stop the Agent").click()
    expect(tab.output(1)).to_contain_text("You stopped the turn")
    for index in (0, 1):
        tab.output(1).locator("pre.acp-code").nth(index).hover()
        tab.button("Insert as cell").nth(index).click()
    assert tab.sources()[2:4] == ["%%py\nprint(6 * 7)", "%%bash\nls"]
    tab.output(1).locator("pre.acp-code").first.hover()
    tab.shoot("prompt-kernel")
    tab.button("Copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == "print(6 * 7)"

    pid = "do open('pid', 'w').write(str(os.getpid())); say('written')"
    expect(tab.run(pid)).to_contain_text("written")
    before = tab.read("pid")
    tab.status.click()
    page.get_by_role("menuitem", name="Restart the Agent").click()
    until(lambda: not alive(int(before)))
    expect(tab.status).to_contain_text("idle")
    expect(tab.run(pid)).to_contain_text("written")
    assert tab.read("pid") != before


def test_asking_about_cells_connecting_and_inserting_in_order(server, new_tab):
    echo = "handlers['session/prompt'] = lambda p: say(str(p)) or {'stopReason': 'end_turn'}"
    cells = ["[][0]", "%%prompt\nfirst", "print('out' + 'put')", "{}['newer']"]
    tab = new_tab().open(server.notebook(cells, {}))
    page = tab.page
    tab.select(3)
    tab.command("acp-notebook:connect")
    page.locator(".jp-Dialog").get_by_label("Agent").fill(
        shlex.join([*PUPPET, echo, "--acp if 0 else 0"]).replace("{", "{{").replace("}", "}}")
    )
    page.locator(".jp-Dialog").get_by_role("button", name="Connect").click()
    expect(tab.output(1)).to_contain_text("Connected to")
    for index in (0, 3, 4):
        tab.select(index)
        tab.command("notebook:run-cell")
        expect(tab.output(index)).not_to_be_empty()
    page.get_by_role("button", name="Ask the agent").first.click()
    expect(tab.cell(1)).to_have_class(PROMPT_CELL)
    tab.command("notebook:run-cell")
    expect(tab.output(1)).to_contain_text("list index out of range")
    assert "newer" not in tab.output(1).inner_text()

    tab.select(4)
    page.keyboard.press("Shift+ArrowDown")
    tab.command("acp-notebook:ask-about-cells")
    until(lambda: tab.sources()[6:] == ["%%prompt\nAbout @cell:c2 @cell:c3\n"])
    tab.command("notebook:run-cell")
    expect(tab.output(6)).to_contain_text(re.compile("output.*KeyError"))


def test_brackets_among_the_flags_are_not_drawn_as_a_link(server, new_tab):
    source = "%%prompt --schema dict[str, int]\nSee [the docs](docs.md)"
    tab = new_tab().open(server.notebook([source], {}))
    spans = tab.cell(0).locator(".cm-line span")
    expect(spans.filter(has_text="the docs")).to_have_css("text-decoration-line", "underline")
    expect(spans.filter(has_text="str, int")).to_have_css("text-decoration-line", "none")
