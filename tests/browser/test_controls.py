"""Correcting code, giving a reason and steering, by keyboard alone."""

from playwright.sync_api import expect

from tests.support.notebooks import CONNECT
from tests.support.real_agents import offline_env


def test_by_keyboard_with_opencode(server, new_tab, model, tmp_path):
    model.script["Do the sums"] = [
        {"tool": "insert_cell", "args": {"source": "print(1)", "run": True}},
        {"tool": "run_python", "args": {"code": "drop_everything()"}},
        {"tool": "bash", "args": {"command": "ls -l", "description": "List"}},
        {"text": ["Summed."]},
    ]
    model.script["And in euros"] = [{"text": ["In euros too."]}]
    cells = ['%load_ext acp_notebook\n%acp connect "opencode acp"', "%%prompt\nDo the sums"]
    tab = new_tab().open(server.notebook(cells, offline_env("opencode", model, tmp_path / "home")))
    keys = tab.page.keyboard
    tab.run_all()

    def answer(words, *presses):
        expect(tab.output(1).locator(".acp-asking")).to_contain_text(words)
        expect(tab.status).to_contain_text("waiting for you")
        keys.press("q")
        expect(tab.button("Allow once")).to_be_focused()
        for key in presses:
            keys.press(key)

    tab.select(0)
    answer("print(1)", *["Tab"] * 4, "Enter", "Tab", "Control+End")
    keys.type("\nprint('and mine')")
    tab.shoot("controls-edit")
    keys.press("Shift+Enter")
    expect(tab.output(2)).to_have_text("1\nand mine")

    answer("drop_everything", *["Tab"] * 3, "Enter", "Tab")
    keys.type("a bad idea")
    keys.press("Enter")

    answer("ls -l", *["Tab"] * 4)
    keys.type("And in euros")
    keys.press("Enter")
    expect(tab.output(1)).to_contain_text("queued as the next prompt")
    tab.shoot("controls-steer")
    tab.button("Allow execute(ls *) for this session").click()
    expect(tab.output(1)).to_contain_text("In euros too.")
    assert "print('and mine')" in model.received and "by the user: a bad idea" in model.received
    tab.shoot("controls-done")


def test_a_question_after_the_turn_appears_under_its_cell(server, new_tab):
    script = """
def afterwards():
    while not os.path.exists('go'): time.sleep(0.01)
    say('Then: ' + ask())
    update('tool_call_update', toolCallId='t1', status='completed')
later(afterwards); say('First.')"""
    tab = new_tab().open(
        server.notebook(
            [CONNECT.removesuffix(" --allow all"), f"%%prompt\ndo {script}", "1 + 1"], {}
        )
    )
    tab.run_all()
    expect(tab.output(2)).to_contain_text("2")
    tab.path.with_name("go").touch()
    expect(tab.button("Allow once")).to_be_visible()
    tab.shoot("follow-up")
    tab.button("Allow once").click()
    expect(tab.output(1)).to_contain_text("Then: yes")
    expect(tab.button("Stop")).to_have_count(0)
    assert [o.data["text/plain"][-9:] for o in tab.save().cells[1].outputs] == [
        "First.",
        "Then: yes",
    ]


def test_the_connect_dialog_offers_the_built_in_agent_and_asks_for_its_model(
    server, new_tab, model, tmp_path
):
    tab = new_tab().open(server.notebook(["1"], offline_env("builtin", model, tmp_path / "home")))
    tab.command("acp-notebook:connect")
    dialog = tab.page.locator(".jp-Dialog")
    dialog.get_by_role("button", name="Built-in agent").click()
    expect(dialog.get_by_role("button", name="Connect")).to_be_disabled()
    tab.page.keyboard.type("anthropic:claude-sonnet-4-5")
    tab.shoot("dialog-builtin")
    dialog.get_by_role("button", name="Connect").click()
    expect(tab.output(0)).to_contain_text("Built-in agent")
    expect(tab.output(0)).to_contain_text("claude-sonnet-4-5")


def test_the_main_buttons_take_what_is_typed(server, new_tab):
    script = "say(python('x = 1')); say(python('y = 1')); say(python('z = 1'))"
    cells = [CONNECT.removesuffix(" --allow all"), f"%%prompt\ndo {script}"]
    tab = new_tab().open(server.notebook(cells, {}))
    tab.run_all()
    question = tab.output(1).locator(".acp-asking")

    question.get_by_text("Edit the code first").click()
    question.get_by_label("Code").fill("x = 2")
    question.get_by_text("Edit the code first").click()
    expect(question.get_by_label("Code")).to_be_visible()
    tab.shoot("typed-code")
    tab.button("Allow once").click()

    expect(question).to_contain_text("y = 1")
    question.get_by_text("Reject with a reason").click()
    question.get_by_label("Reason").fill("not y")
    tab.button("Reject").click()

    expect(question).to_contain_text("z = 1")
    tab.button("Allow once").click()
    expect(tab.output(1)).to_contain_text("Rejected by the user: not y")
    expect(tab.run("print(x, z, 'y' in dir())")).to_have_text("2 1 False")
