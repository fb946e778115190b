"""Makes the README's pictures: OpenCode at work in place, and on a shared kernel."""

import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, expect, sync_playwright

from tests.support import ROOT
from tests.support.lab import Server, Tab, launch_browser
from tests.support.real_agents import Model, offline_env

SALES = """import numpy as np, pandas as pd
days = pd.date_range("2026-01-01", periods=1200, freq="6h")
sales = pd.DataFrame({"price": 20 + np.random.default_rng(1).normal(size=1200).cumsum() / 5}, days)
sales.iloc[:396] = None"""
PLOT = """mean = sales.price.resample("D").mean()

# The price over time
mean.plot(figsize=(6, 1.6));"""


def in_place(browser: Browser, server: Server, home: Path) -> None:
    model = Model(home)
    model.script["Drop the rows"] = [
        {
            "tool": "insert_cell",
            "args": {"source": "sales = sales.dropna()", "after": "c1", "run": True},
        },
        {"text": ["The first 396 rows had no price. I dropped them in a new cell."]},
    ]
    better = PLOT.replace('"D"', '"W"').replace("1.6))", '1.6), ylabel="EUR")')
    model.script["By week"] = [{"tool": "edit_cell", "args": {"id": "c2", "source": better}}]
    cells = ["%load_ext acp_notebook\n%acp connect opencode --allow kernel,cells", SALES, PLOT]
    tab = Tab(browser, server, width=1150, height=680)
    tab.open(server.notebook(cells, offline_env("opencode", model, home))).run_all()
    expect(tab.output(2).locator("img")).to_be_attached()
    tab.command("acp-notebook:show-panel")
    tab.page.get_by_label("Ask the agent").fill("Drop the rows of @sales that have no price")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_role("button", name="Rewind to here")).to_be_visible()
    tab.select(3)
    tab.page.keyboard.press("Control+k")
    tab.page.get_by_label("Instruction for this cell").fill("By week, and label the axis")
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".cm-deletedLine")).to_have_count(2)
    tab.cell(2).evaluate("cell => cell.scrollIntoView()")
    tab.page.screenshot(path=ROOT / "docs" / "screenshot.png")
    tab.page.close()
    model.close()


def from_a_terminal(browser: Browser, server: Server, home: Path) -> None:
    model = Model(home)
    plot = "sales.plot(figsize=(7, 1.5));"
    model.script["Clean"] = [
        {"tool": "run_python", "args": {"code": "sales = sales.dropna()"}},
        {"tool": "insert_cell", "args": {"source": plot, "run": True}},
        {"text": ["Done."]},
    ]
    share = "%load_ext acp_notebook\n%acp share --allow kernel,cells"
    tab = Tab(browser, server, width=900, height=640).open(server.notebook([share, SALES], {}))
    tab.run_all()
    line = tab.page.locator("code", has_text="opencode mcp").inner_text()
    env = offline_env("opencode", model, home)
    for command in (line, "opencode run Clean"):
        subprocess.run(command, shell=True, check=True, env=env, cwd=tab.path.parent, input=b"")
    expect(tab.button("Rewind")).to_be_visible()
    tab.select(3)
    tab.output(3).locator("img").scroll_into_view_if_needed()
    tab.page.screenshot(path=ROOT / "docs" / "sharing.png")
    model.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Server(Path(folder))
        try:
            browser = launch_browser(playwright)
            in_place(browser, server, Path(folder))
            from_a_terminal(browser, server, Path(folder))
        finally:
            server.close()


if __name__ == "__main__":
    main()
