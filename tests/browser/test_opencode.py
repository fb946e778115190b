"""The main job, end to end: real JupyterLab, real OpenCode."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support import slow
from tests.support.kernel import kernel_env
from tests.support.real_agents import offline_env

CONNECT = '%load_ext acp_notebook\n%acp connect "opencode acp"'


@pytest.mark.parametrize("ipykernel", [slow(6), 7])
def test_run_all_streams_asks_and_reads_the_same_when_reopened(
    server, new_tab, model, tmp_path, ipykernel
):
    command = {"command": "echo made > effect.txt; echo written", "description": "Make a file"}
    model.script["Make the file"] = [
        {
            "thought": "A shell will do.",
            "text": ["I will ", "**make** it."],
            "tool": "bash",
            "args": command,
        },
        {"text": ["Done. ", "It cost $5 and $10."], "delay": 0.05},
    ]
    cells = [
        CONNECT,
        "%%prompt -o r\nMake the file",
        "import ipykernel\nprint(ipykernel.version_info[0], r.stop_reason, open('effect.txt').read())",
    ]
    env = offline_env("opencode", model, tmp_path / "home") | kernel_env(ipykernel)
    tab = new_tab().open(path := server.notebook(cells, env))
    tab.run_all()

    expect(tab.output(0)).to_contain_text("scripted/Scripted")
    expect(tab.button("Allow once")).to_be_visible()
    expect(tab.output(1).locator("strong")).to_have_text("make")
    expect(tab.output(1).locator("pre")).to_contain_text(command["command"])
    tab.shoot("question")
    assert not (path.parent / "effect.txt").exists()
    expect(tab.cell(2)).to_contain_text("[*]")

    tab.button("Allow once").click()
    expect(tab.output(2)).to_contain_text(f"{ipykernel} end_turn made")
    expect(tab.output(1)).to_contain_text("Allowed by you.")
    expect(tab.button("Rewind")).to_be_visible()
    before, saved = tab.output(1).inner_text().removesuffix("Rewind"), tab.save()
    assert "It cost $5 and $10." in before
    (output,) = saved.cells[1].outputs
    assert set(output.data) == {"text/html", "text/markdown", "text/plain"}

    server.end_kernels()
    tab.page.close()
    reopened = new_tab()
    reopened.page.route(
        "**/api/sessions?*", lambda r: r.abort() if r.request.method == "POST" else r.continue_()
    )
    reopened.open(path, kernel=False)
    expect(reopened.output(1)).to_have_text(before, use_inner_text=True)
    assert server.api("kernels") == []

    saved.metadata.changed = "so that it is no longer trusted"
    nbformat.write(saved, untrusted := path.with_name("untrusted.ipynb"))
    stranger = reopened.open_instead(untrusted)
    expect(stranger.output(1).locator("style")).to_have_count(0)
    for text in ("It cost $5 and $10.", "Allowed by you", "written"):
        expect(stranger.output(1)).to_contain_text(text, use_inner_text=True)
    stranger.shoot("untrusted")


def test_the_agent_works_on_a_frame_that_exists_only_in_the_kernel(
    server, new_tab, model, tmp_path
):
    code = "totals = sales.groupby('month').units.sum()\ntotals.plot.bar(figsize=(4, 2))\ntotals.to_frame()"
    model.script["Total @sales"] = [
        {"tool": "inspect_variable", "args": {"name": "sales"}},
        {"tool": "run_python", "args": {"code": code}},
        {"text": ["March leads."]},
    ]
    cells = [
        CONNECT,
        "import pandas as pd\nsales = pd.DataFrame({'month': [2, 3, 3], 'units': [41, 50, 27]})",
        "%%prompt\nTotal @sales by month and plot it",
        "print('March:', totals[3])",
    ]
    tab = new_tab().open(server.notebook(cells, offline_env("opencode", model, tmp_path / "home")))
    tab.run_all()
    expect(tab.output(2).locator(".acp-asking pre")).to_contain_text("sales.groupby('month')")
    tab.button("Allow once").click()
    expect(tab.output(3)).to_contain_text("March: 77")
    expect(tab.output(2).locator("img")).to_have_count(1)
    expect(tab.output(2).locator("table")).to_contain_text("77")
    expect(tab.output(2).locator(".acp-decision")).to_have_count(1)
    tab.shoot("kernel")
    assert "data:image/png;base64" in model.received
    assert "min 27, max 50" in model.received
