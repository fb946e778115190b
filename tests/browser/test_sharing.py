"""Sharing the kernel from JupyterLab, with agents in a terminal."""

import subprocess

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.outside import Outsider
from tests.support.project import Project
from tests.support.real_agents import offline_env

SALES = "import pandas as pd\nsales = pd.DataFrame({'price': [1.0, None, 3.0, None, 5.0]})"
SHARE = "%load_ext acp_notebook\n%acp share"
CLEAN = "sales = sales.dropna()"
PLOT = "sales.plot(figsize=(5, 1.5));"


@pytest.fixture
def env(model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return offline_env("opencode", model, tmp_path / "home")


@pytest.fixture
def agent(env):
    agent = Outsider()
    yield agent
    agent.close()


def from_the_menu(tab, label):
    tab.status.click()
    tab.page.locator(".lm-Menu").get_by_text(label, exact=True).click()


def test_opencode_cleans_a_frame_and_adds_a_plot_and_one_click_takes_both_back(
    server, new_tab, model, env, tmp_path
):
    path = server.notebook(["", SALES], {"HOME": env["HOME"]}, "notebooks/analysis.ipynb")
    project = Project(path.parents[1], tmp_path)
    notebook = nbformat.read(path, 4)
    notebook.cells[0].source = project.kernel_setup
    nbformat.write(notebook, path)
    tab = new_tab().open(path)
    tab.run_all()
    tab.select(1)
    from_the_menu(tab, "Share the Kernel")
    expect(tab.status).to_have_text("Shared")
    sources = [project.kernel_setup, SHARE, SALES]
    assert tab.sources() == sources
    terminal = {"env": env, "cwd": project.top, "stdin": subprocess.DEVNULL}
    line = tab.page.locator("code", has_text="opencode mcp").inner_text()
    subprocess.run(line, shell=True, check=True, timeout=90, **terminal)

    model.script["Clean and plot"] = [
        {"tool": "run_python", "args": {"code": CLEAN}},
        {"tool": "insert_cell", "args": {"source": PLOT, "run": True}},
        {"text": ["Finished."]},
    ]
    board = tab.page.locator(".acp-board")
    with subprocess.Popen(["opencode", "run", "Clean and plot"], **terminal) as opencode:
        try:
            for code in (CLEAN, PLOT):
                expect(board.locator(".acp-asking")).to_contain_text(code, timeout=90_000)
                expect(tab.status).to_have_text("Shared · opencode · waiting for you")
                tab.button("Allow once").click()
            expect(tab.output(4).locator("img")).to_be_visible()
            assert opencode.wait(60) == 0
        finally:
            opencode.kill()
    expect(board).to_contain_text("sales: 5 → 3 rows")
    expect(tab.cell(3)).to_contain_text("This notebook depends on code that is in no cell")
    tab.shoot("shared")

    tab.button("Rewind").click()
    expect(board).to_contain_text("Changes (rewound)")
    assert tab.sources() == sources
    expect(tab.run("len(sales)")).to_contain_text("5")
    from_the_menu(tab, "Stop Sharing the Kernel")
    expect(tab.status).to_have_text("No agent")
    expect(tab.output(1)).to_have_text("This kernel is no longer shared.", use_inner_text=True)


def test_a_flood_of_widget_updates_hides_neither_the_last_nor_the_next_question(
    server, new_tab, env, agent
):
    bar = "import ipywidgets\nbar = ipywidgets.IntText()\nbar"
    tab = new_tab().open(server.notebook([SHARE, bar], {"HOME": env["HOME"]}))
    tab.run_all()
    expect(tab.output(1).locator("input")).to_have_value("0")
    agent.start("run_python", code="for bar.value in range(20_001): pass")
    call = agent.start("run_python", code="bar.value + 1")
    tab.button("Allow once").click()
    expect(tab.page.locator(".acp-asking")).to_contain_text("bar.value + 1")
    expect(tab.output(1).locator("input")).to_have_value("20000")
    tab.button("Allow once").click()
    assert "20001" in agent.result(call).text


def test_cells_go_to_the_window_that_the_user_works_in(server, new_tab, env, agent):
    cells = [f"{SHARE} --allow cells", "x = 1"]
    tab = new_tab().open(path := server.notebook(cells, {"HOME": env["HOME"]}))
    tab.run_all()
    expect(tab.status).to_have_text("Shared")
    other = new_tab().open(path)
    expect(other.status).to_have_text("Shared")
    agent.call("insert_cell", source="first")
    other.cell(1).click()
    # The click has reached the kernel once a later message of that page has.
    other.page.evaluate(
        "jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestKernelInfo().then(() => {})"
    )
    agent.call("insert_cell", source="second")
    assert (tab.sources(), other.sources()) == ([*cells, "first"], [*cells, "second"])


def test_a_reloaded_page_answers_and_stops_and_a_note_outlasts_a_restart(
    server, new_tab, env, agent
):
    tab = new_tab().open(server.notebook([SHARE, SALES], {"HOME": env["HOME"]}))
    tab.run_all()
    expect(tab.status).to_have_text("Shared")
    call = agent.start("run_python", code=CLEAN)
    expect(tab.button("Allow once")).to_be_visible()
    tab.save()
    tab.page.reload()
    tab.button("Allow all code for this session").click()
    assert not agent.result(call).failed

    board = tab.page.locator(".acp-board")
    expect(board).to_contain_text("5 → 3 rows")
    board.locator(".acp-board-close").click()
    call = agent.start("run_python", code="import time; time.sleep(99)")
    expect(tab.status).to_have_text("Shared · tester · working")
    from_the_menu(tab, "Stop the Agent")
    assert "The user stopped this call" in agent.result(call).text
    expect(board).to_be_hidden()
    from_the_menu(tab, "Show What Outside Agents Did")
    expect(board).to_contain_text("KeyboardInterrupt")

    tab.restart()
    expect(board).to_be_hidden()
    assert "No notebook is shared" in agent.fail("list_variables")
    tab.cell(2).get_by_role("button", name="Keep as cells").click()
    assert tab.sources() == [SHARE, SALES, CLEAN]
    tab.run_all()
    expect(tab.status).to_have_text("Shared")
    told = agent.call("inspect_variable", name="sales")
    assert "The kernel was restarted" in told and "0 missing" in told
