"""Makes the README's picture: the demo agent at work in JupyterLab."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support import ROOT
from tests.support.lab import Server, Tab, launch_browser

CELLS = [
    "%load_ext acp_notebook\n%acp connect demo --allow kernel\n\n"
    'import pandas as pd\nsales = pd.DataFrame({"units": [41, 47, 12, 55, 61, 58]})',
    "%%prompt\nProfile @sales and write a note",
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Server(Path(folder))
        try:
            tab = Tab(launch_browser(playwright), server, width=900, height=1600)
            tab.open(server.notebook(CELLS, {})).run_all()
            tab.button("Allow once").click()
            expect(tab.button("Rewind")).to_be_visible()
            expect(tab.output(1).locator("img")).to_be_visible()
            tab.cell(1).screenshot(path=ROOT / "docs" / "screenshot.png")
        finally:
            server.close()


if __name__ == "__main__":
    main()
