"""Exports of a notebook in which the agent has made cells."""

import subprocess
import sys

from playwright.sync_api import expect

from tests.support.notebooks import CONNECT, asking, run_script

SETUP = """\
import numpy as np, pandas as pd
import matplotlib.pyplot as plt
rng = np.random.default_rng(0)
sales = pd.DataFrame({"region": list("nsew") * 5, "amount": rng.normal(150, 30, 20).round(2)})
sales.loc[3, "amount"] = None
sales.head(3)"""
IN_CELLS = """%%prompt
do
python("sales.describe()")
say("I will add two cells.")
tool("insert_cell", source="totals = sales.groupby('region').amount.sum()\\ntotals", run=True)
python("totals.max()")
tool("insert_cell", source="totals.plot.bar(title='Sales by region');", run=True)
tool("insert_cell", source="The regions are close.", cell_type="markdown")
say("The east sells most.")"""


def test_a_report_follows_the_cells_and_what_is_out_of_date(server, new_tab, monkeypatch):
    cleaning = asking(
        "print(sales.isna().sum())",
        "sales = sales.dropna()\nsales.describe()",
        "plt.hist(sales.amount);",
        after="say('One row had no amount, and is gone.')",
    )
    cells = [CONNECT, SETUP, cleaning, IN_CELLS, "print('total', round(totals.sum()))"]
    tab = new_tab(height=2400).open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.output(7)).to_contain_text("total")
    expect(tab.run("%acp export r.md --report")).to_contain_text("2 pictures in r_files")
    report = tab.read("r.md")
    order = ["dropna", "![Figure 1]", "One row had", "plot.bar", "![Figure 2]", "The east sells"]
    assert sorted(order, key=report.index) == order
    assert not any(word in report for word in ("isna", "totals.max", "I will add", "Prompt"))

    expect(tab.run("%acp export r.py --report\n%acp export r.ipynb")).to_contain_text("r.ipynb")
    monkeypatch.setenv("MPLBACKEND", "agg")
    printed = subprocess.check_output([sys.executable, tab.path.with_name("r.py")], text=True)
    assert printed.splitlines()[-1] == tab.output(7).inner_text().strip()

    tab.select(4)
    tab.command("notebook:delete-cell")
    expect(tab.run("%acp export r.md --report")).to_contain_text("since it is out of date")
    assert not any(words in tab.read("r.md") for words in ("east sells", "regions are close"))
    tab.save()
    tab.shoot("export-report")

    notebook = tab.path
    tab.open_instead(notebook.with_name("r.ipynb"))
    before = tab.path.read_bytes()
    tab.run_all()
    expect(tab.page.locator(".jp-InputPrompt", has_text="[7]")).to_be_visible()
    tab.save()
    assert tab.path.read_bytes() != before
    command = [sys.executable, "-m", "acp_notebook", "export", notebook, tab.path]
    assert subprocess.check_output(command, text=True).startswith("Wrote r.ipynb")


def test_the_code_of_a_cell_that_an_undo_removed_is_exported(server, new_tab):
    prompt = "%%prompt\ndo tool('insert_cell', source='x *= 2', run=True)"
    tab = new_tab().open(server.notebook([f"{CONNECT}\nx = 21", prompt, "%acp undo"], {}))
    tab.run_all()
    expect(tab.output(1)).to_contain_text("partly undone")
    expect(tab.run("print(x)")).to_have_text("42")
    expect(tab.run("%acp export out.py")).to_contain_text("Wrote out.py")
    assert run_script(tab.path.with_name("out.py")) == "42\n"
