"""What a turn looks like and how it is worked, in JupyterLab."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support import PIXEL, PUPPET, slow
from tests.support.kernel import kernel_env

CONNECT = f"%load_ext acp_notebook\n%acp connect {shlex.join(PUPPET)}"
EVERYTHING = rf'''
say("Let me see.", "agent_thought_chunk")
steps = [("Look", "completed"), ("Fix", "in_progress"), ("Check", "pending")]
update("plan", entries=[dict(content=c, status=s, priority="low") for c, s in steps])
say("## Findings\nIt costs $5 and $10, and $e^{{i\\pi}} + 1 = 0$.\n\n$$\\frac{{a}}{{b}}$$\n\n")
say("| month | units |\n|---|--:|\n| March | 77 |\n\n```python\ndef f(x):\n    return 'a' # b\n```\n")
say("![leak](http://127.0.0.1:9/leak.png) <img src=http://127.0.0.1:9/raw.png onerror=alert(1)>")
update("agent_message_chunk", content=dict(type="image", mimeType="image/png", data="{PIXEL}"))
update("notice", severity="warning", title="Near the rate limit")
update("usage_update", used=50000, size=200000, cost=dict(amount=0.42, currency="USD"))
run("printf '\\033[31mred\\033[0m plain'")
ask("e", title="Edit a.py", kind="edit", content=[dict(type="diff", path="a.py", oldText="a\nb\n", newText="a\nc\n")])
'''


def opened(server, new_tab, *cells, ipykernel=7, **options):
    path = server.notebook([CONNECT, *cells], kernel_env(ipykernel))
    tab = new_tab(**options).open(path)
    tab.run_all()
    return tab


@pytest.mark.parametrize(("dark", "width"), [(False, 1100), slow(True, 620)], ids=["light", "dark"])
def test_every_kind_of_content_is_drawn_live_and_saved(server, new_tab, dark, width):
    cell = f"%%prompt --allow execute\ndo{EVERYTHING}"
    tab = opened(server, new_tab, cell, dark=dark, width=width, height=2000)
    output = tab.output(1)
    expect(tab.button("Reject")).to_be_visible()
    for stage in ("live", "saved"):
        expect(output.locator("math")).to_have_count(2)
        expect(output.locator("math").first).to_be_visible()
        expect(output).to_contain_text("It costs $5 and $10")
        expect(output.locator("td").first).to_have_text("March")
        expect(output.locator(".k").first).to_have_text("def")
        expect(output.get_by_text("Let me see.")).to_be_hidden()
        expect(output.locator(".acp-added")).to_have_text("+c")
        expect(output.locator(".acp-output span")).to_have_css("color", "rgb(231, 92, 88)")
        expect(output.locator("img")).to_have_count(1)
        expect(output.locator("mjx-container")).to_have_count(0)
        assert output.locator(".acp").evaluate("e => e.scrollWidth <= e.clientWidth")
        tab.shoot(f"{stage}-{'dark' if dark else 'light'}")
        if stage == "live":
            tab.button("Reject").focus()
            tab.page.keyboard.press("Enter")
            expect(output.locator(".acp-live")).to_have_count(0)
    expect(output).to_contain_text("Rejected by you.")
    assert not [url for url in tab.requested if "127.0.0.1:9/" in url]


def test_a_double_click_answers_one_question(server, new_tab):
    script = "a, b = start_asking('a'), start_asking('b')\ntell([a(), b()])"
    tab = opened(server, new_tab, f"%%prompt\ndo\n{script}")
    expect(tab.button("Allow once")).to_have_count(2)
    tab.button("Allow once").first.dblclick(delay=120)
    expect(tab.button("Reject")).to_have_count(1)
    tab.button("Reject").click()
    expect(tab.output(1)).to_contain_text('["yes", "no"]')


@pytest.mark.parametrize("ipykernel", [6, slow(7)])
def test_stop_keeps_the_text_and_ends_run_all(server, new_tab, ipykernel):
    cells = "%%prompt\ndo say('so far'); cancelled()", "print('ran on')"
    tab = opened(server, new_tab, *cells, ipykernel=ipykernel)
    expect(tab.output(1)).to_contain_text("silent for")
    tab.button("Stop").click()
    expect(tab.output(1)).to_contain_text("You stopped the turn")
    expect(tab.output(1)).to_contain_text("so far")
    expect(tab.cell(2)).not_to_contain_text("[*]")
    expect(tab.output(2)).to_be_empty()


def test_a_form_is_checked_and_keeps_what_was_typed(server, new_tab):
    script = """
fields = dict(
    name=dict(type="string", title="Name"),
    age=dict(type="integer", title="Age", minimum=0),
    tea=dict(type="boolean", title="Tea"),
    size=dict(type="string", title="Size", enum=["S", "L"]),
)
schema = dict(properties=fields, required=["name"])
tell(call("elicitation/create", mode="form", message="Who?", requestedSchema=schema)["content"])
"""
    tab = opened(server, new_tab, f"%%prompt\ndo{script}")
    form = tab.output(1)
    form.get_by_label("Name").press_sequentially("Ada b")
    form.get_by_label("Age").fill("-1")
    form.get_by_label("Tea").check()
    form.get_by_label("Size").select_option("L")
    tab.button("Submit").click()
    expect(form.locator("form").get_by_role("alert")).to_contain_text("Age: -1 is less than")
    tab.shoot("form")
    form.get_by_label("Age").fill("36")
    form.get_by_label("Age").press("Enter")
    expect(form).to_contain_text('{"name": "Ada b", "age": 36, "tea": true, "size": "L"}')


def test_selectors_set_options(server, new_tab):
    cells = ["%load_ext acp_notebook\n%acp connect demo", "%acp config", ""]
    tab = new_tab().open(server.notebook(cells, {}))
    tab.run_all()
    tab.output(1).get_by_label("Mode", exact=False).last.select_option("read-only")
    expect(tab.output(1)).to_contain_text("%acp config mode read-only")
    tab.output(1).get_by_label("Show thoughts").uncheck()
    expect(tab.output(1)).to_contain_text("%acp config thoughts False")
    tab.shoot("config")
    tab.cell(2).get_by_role("textbox").fill("%acp status")
    tab.command("notebook:run-cell")
    expect(tab.output(2)).to_contain_text("Read only")
    expect(tab.output(1).locator("tr", has_text="thoughts")).to_contain_text("off")
