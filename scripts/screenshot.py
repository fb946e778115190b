"""Makes the manual's pictures in JupyterLab, with real agents on the scripted model.

`python -m scripts.screenshot NAME...` makes only those scenes.
"""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from tests.manual import story
from tests.support import ROOT
from tests.support.lab import Server, Tab, launch_browser
from tests.support.real_agents import Model, offline_env

LOAD = 'import pandas as pd\nsales = pd.read_csv("sales.csv", parse_dates=["day"])'
CONNECT = "%load_ext acp_notebook\n%acp connect opencode"
PLOT = """mean = sales.resample("D", on="day").price.mean()

# The price over time
mean.plot(figsize=(6, 1.6));"""


class Studio:
    """One scene's model, and the notebook that it opens."""

    def __init__(self, browser: Browser, server: Server, home: Path) -> None:
        self._browser, self._server, self._home = browser, server, home
        self.model = Model(home)
        self.model.script |= story.REPLIES

    def env(self, agent: str) -> dict[str, str]:
        return dict(offline_env(agent, self.model, self._home))

    def run(
        self, *cells: str, agent: str = "opencode", width: int = 860, height: int = 1500
    ) -> Tab:
        path = self._server.notebook(cells, self.env(agent))
        story.write_data(path.parent)
        tab = Tab(self._browser, self._server, width=width, height=height)
        tab.open(path).run_all()
        return tab

    def close(self) -> None:
        for context in self._browser.contexts:
            context.close()
        self._server.end_kernels()
        self.model.close()


def save(name: str, view: Locator | Page) -> None:
    """Saves at most the top 800 pixels, with 256 colours, which keeps the file small."""
    page = view if isinstance(view, Page) else view.page
    page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(view.screenshot(animations="disabled"))).convert("RGB")
    picture = picture.crop((0, 0, picture.width, min(picture.height, 800)))
    small = picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    small.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)


def question(studio: Studio) -> None:
    tab = studio.run(CONNECT, LOAD, "%%prompt\nDrop the rows of @sales that have no price.")
    expect(tab.button("Allow once")).to_be_visible()
    save("question", tab.output(2))


def changes(studio: Studio) -> None:
    prompt = "%%prompt\nAdd the region from @stores to @sales, and save it."
    tab = studio.run(CONNECT, story.LOAD, prompt)
    tab.button("Allow once").click()
    expect(tab.button("Rewind")).to_be_visible()
    save("changes", tab.output(2))


def out_of_date(studio: Studio) -> None:
    prompt = "%%prompt\nWhat is the mean price in @sales?"
    tab = studio.run(f"{CONNECT} --allow kernel", LOAD, prompt)
    expect(tab.output(2)).to_contain_text("The mean price is")
    tab.ready()
    data = tab.path.with_name("sales.csv")
    data.write_text("".join(data.read_text().splitlines(keepends=True)[:700]))
    tab.restart()
    tab.run_all()
    expect(tab.output(2)).to_contain_text("Out of date")
    expect(tab.button("Ask again")).to_be_visible()
    save("out-of-date", tab.cell(2))


def in_place(studio: Studio) -> None:
    better = PLOT.replace('"D"', '"W"').replace("1.6))", '1.6), ylabel="EUR")')
    studio.model.script["By week"] = [{"tool": "edit_cell", "args": {"id": "c2", "source": better}}]
    tab = studio.run(f"{CONNECT} --allow kernel", LOAD, PLOT, height=900)
    expect(tab.output(2).locator("img")).to_be_attached()
    tab.select(2)
    tab.page.keyboard.press("Control+k")
    tab.page.get_by_label("Instruction for this cell").fill("By week, and label the axis")
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".cm-deletedLine")).to_have_count(2)
    save("edit", tab.cell(2))


def panel(studio: Studio) -> None:
    tab = studio.run(f"{CONNECT} --allow kernel", LOAD, PLOT, width=1050, height=620)
    expect(tab.output(2).locator("img")).to_be_attached()
    tab.command("acp-notebook:show-panel")
    tab.page.get_by_label("Ask the agent").fill("Why does @sales have gaps?")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_role("button", name="Add to the notebook")).to_be_visible()
    tab.cell(1).evaluate("cell => cell.scrollIntoView()")
    save("panel", tab.page)


def rows(studio: Studio) -> None:
    studio.model.echoes_model = True
    tab = studio.run(
        "%load_ext acp_notebook\n%acp connect builtin --model anthropic:claude-sonnet-5-5",
        story.LOAD,
        "%%prompt --each reviews --schema bool --sample 50 -o batch\n"
        "Is this review about delivery? {text}",
        'batch.compare("checked")',
        agent="builtin",
    )
    expect(tab.output(3)).to_contain_text("rows agree")
    save("rows", tab.output(3))


def sharing(studio: Studio) -> None:
    tab = studio.run("%load_ext acp_notebook\n%acp share", LOAD, width=900, height=620)
    line = tab.page.locator("code", has_text="opencode mcp").inner_text()
    env, folder = studio.env("opencode"), tab.path.parent
    subprocess.run(line, shell=True, check=True, env=env, cwd=folder, input=b"")
    command = ["opencode", "run", "Clean up sales, and plot it"]
    with subprocess.Popen(command, env=env, cwd=folder, stdin=subprocess.PIPE) as agent:
        assert agent.stdin
        agent.stdin.close()
        for code in ("dropna", "sales.plot"):
            asked = tab.page.locator(".acp-asking:not(.acp-at-cell *)")
            expect(asked).to_contain_text(code)
            tab.button("Allow once").click()
    expect(tab.button("Rewind")).to_be_visible()
    tab.select(3)
    tab.output(3).locator("img").scroll_into_view_if_needed()
    save("sharing", tab.page)


def trace(studio: Studio) -> None:
    connect = "%load_ext acp_notebook\n%acp connect demo --allow edit\n%acp config pace instant"
    tab = studio.run(connect, "%%prompt\nWrite a note.", "%acp trace", height=2000)
    row = tab.output(2).locator("summary", has_text="session/request_permission").first
    row.click()
    save("trace", tab.output(2))


SCENES: list[Callable[[Studio], None]] = [
    question,
    changes,
    out_of_date,
    in_place,
    panel,
    rows,
    sharing,
    trace,
]


def main(names: list[str]) -> None:
    known = {scene.__name__: scene for scene in SCENES}
    scenes = [known[name] for name in names or known]
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        closing(Server(Path(folder))) as server,
    ):
        browser = launch_browser(playwright)
        for scene in scenes:
            with closing(Studio(browser, server, Path(folder))) as studio:
                scene(studio)


if __name__ == "__main__":
    main(sys.argv[1:])
