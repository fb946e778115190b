"""How answers and rows look: live, saved and untrusted."""

import json

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support import ROOT, slow, until
from tests.support.notebooks import CONNECT
from tests.support.real_agents import offline_env

CASES = json.loads((ROOT / "tests/fixtures/markdown.json").read_bytes())["cases"]
LINES = "cell => { const r = new Range(); r.selectNodeContents(cell); return r.getClientRects().length }"
FORMULAS = sum(len(case["formulas"]) for case in CASES)


@pytest.mark.parametrize(("dark", "width"), [slow(False, 1100), (True, 620)], ids=["light", "dark"])
def test_the_corpus_is_drawn_live_saved_and_untrusted(server, new_tab, dark, width):
    script = """%%prompt
do
for n in range(6): python(f"# Look at part {n}\\n{n} / {n}")
say("A table:")
python("import pandas as pd\\npd.DataFrame({'a': [1, 9]}).style.background_gradient()")
for line in open("answer.md", encoding="utf-8"): say(line); time.sleep(0.01)
ask(kind="other", options=OPTIONS[1:])"""
    path = server.notebook([CONNECT, script], {})
    path.with_name("answer.md").write_text("\n\n".join(case["text"] for case in CASES), "utf-8")
    tab = new_tab(dark=dark, width=width, height=3000).open(path)
    tab.run_all()
    expect(tab.button("Reject")).to_be_visible()
    for stage in ("live", "saved", "untrusted"):
        output = tab.output(1)
        drawn = output.locator(".acp-math > math:visible, mjx-container:visible")
        expect(drawn).to_have_count(FORMULAS)
        expect(output.locator(".acp-tex:visible")).to_have_count(0)
        expect(output.locator(".acp-steps > summary")).to_have_text("6 steps, 1 failed")
        expect(output.locator("td", has_text="9").first).to_have_css(
            "background-color", "rgb(2, 56, 88)"
        )
        assert output.get_by_text("华东地区").evaluate(LINES) == 1
        assert output.locator(".acp").evaluate("e => e.scrollWidth <= e.clientWidth")
        tab.shoot(f"corpus-{stage}-{width}")
        if stage == "live":
            tab.button("Reject").click()
            expect(output.locator(".acp-live")).to_have_count(0)
        elif stage == "saved":
            saved = tab.save()
            saved.metadata.changed = "so that it is no longer trusted"
            nbformat.write(saved, untrusted := path.with_name("untrusted.ipynb"))
            tab.open_instead(untrusted)


def test_opencodes_edits_show_true_lines_and_a_stopped_command_says_so(
    server, new_tab, model, tmp_path
):
    env = offline_env("opencode", model, tmp_path / "home")
    path = server.notebook(
        ['%load_ext acp_notebook\n%acp connect "opencode acp"', "%%prompt\nMend it"], env
    )
    (file := path.with_name("a.py")).write_text("".join(f"    x{n} = {n}\n" for n in range(1, 99)))

    def edit(old):
        return {
            "tool": "edit",
            "args": {"filePath": str(file), "oldString": old, "newString": "new = 0"},
        }

    model.script["Mend it"] = [
        {"tool": "read", "args": {"filePath": str(file)}},
        edit("x50 = 50"),
        edit("x70 = 70"),
    ]
    model.script["Wait a bit"] = [
        {"tool": "bash", "args": {"command": "touch begun; sleep 99", "description": "Wait"}}
    ]
    tab = new_tab().open(path)
    tab.run_all()
    for line, answer in [(47, "Allow once"), (67, "Reject")]:
        asking = tab.output(1).locator(".acp-asking")
        expect(asking).to_contain_text(f"@@ line {line} @@")
        assert "filePath" not in asking.text_content()
        tab.shoot(f"edit-question-{line}")
        tab.button(answer).click()
    expect(tab.page.locator(".acp-live")).to_have_count(0)
    expect(tab.output(1).locator(".acp-tool .acp-diff")).to_contain_text(["line 47", "line 67"])
    expect(tab.output(1).locator(".acp-tool .acp-title")).to_contain_text(["a.py"] * 3)

    output = tab.run("%%prompt --allow execute --no-context\nWait a bit")
    until(path.with_name("begun").exists)
    tab.button("Stop").click()
    expect(output).to_contain_text("(stopped)")
    tab.shoot("edits-done")
