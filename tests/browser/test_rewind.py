"""The footer and its buttons, with real JupyterLab and real OpenCode."""

from playwright.sync_api import expect

from tests.support.real_agents import offline_env

SETUP = """%load_ext acp_notebook
%acp connect "opencode acp" --allow edit
import sqlite3, pandas as pd
sales = pd.DataFrame({"price": [1.0, None, 3.0] * 400}); db = sqlite3.connect(":memory:")"""
CODE = "sales = sales.dropna().assign(margin=0.2)\nsales.to_csv('clean.csv')\nsales.to_sql('sales', db);"


def test_the_button_rewinds_variables_files_and_cells_and_then_redoes(
    server, new_tab, model, tmp_path
):
    model.script["Clean the sales"] = [
        {"tool": "notebook_run_python", "args": {"code": CODE}},
        {"tool": "notebook_insert_cell", "args": {"source": "sales.plot()"}},
        {"text": ["The table is clean."]},
    ]
    env = offline_env("opencode", model, tmp_path / "home")
    tab = new_tab().open(server.notebook([SETUP, "%%prompt\nClean the sales"], env))
    tab.run_all()
    expect(tab.output(1)).to_contain_text("A rewind could not restore db")
    tab.shoot("rewind-question")
    tab.button("Allow once").click()

    footer = tab.output(1).locator(".acp-changes")
    expect(footer).to_contain_text("sales: 1,200 → 800 rows, column margin added")
    expect(footer).to_contain_text("clean.csv: new, 801 lines")
    assert "Changed by this code: sales: 1,200" in model.received
    footer.locator("summary").last.click()
    expect(footer.locator(".acp-added").last).to_have_text("+sales.plot()")
    expect(tab.button("Rewind")).to_be_visible()
    tab.shoot("rewind-footer")

    tab.button("Rewind").click()
    expect(footer).to_contain_text("Changes (rewound)")
    expect(tab.button("Redo")).to_be_visible()
    tab.shoot("rewind-done")
    assert (len(tab.sources()), tab.read("clean.csv")) == (2, "")
    expect(tab.run("print(sales.shape)")).to_contain_text("(1200, 1)")

    tab.button("Redo").click()
    expect(tab.button("Rewind")).to_be_visible()
    assert tab.sources()[2] == "sales.plot()"
    expect(tab.run("print(sales.shape)")).to_contain_text("(800, 2)")
    assert "column margin added" in tab.save().cells[1].outputs[0].data["text/html"]
    tab.run("%acp rewind")
    expect(tab.page.locator(".acp-card").last).to_contain_text("Rewound 1 turn")
    tab.shoot("rewind-report")
