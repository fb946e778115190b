import re

import nbformat
from playwright.sync_api import expect

from tests.support import ROOT


def test_the_tutorial_compares_stops_and_goes_on(server, new_tab, tmp_path):
    lesson = nbformat.read(ROOT / "notebooks/rows.ipynb", 4)
    wait = (
        "self.asked = getattr(self, 'asked', 0) + 1\n"
        f"        while self.asked > 60 and not __import__('os').path.exists('{tmp_path}/go'):\n"
        "            await asyncio.sleep(0.1)"
    )
    sources = (cell.source for cell in lesson.cells if cell.cell_type == "code")
    cells = [source.replace("await asyncio.sleep(0.1)", wait) for source in sources]
    tab = new_tab(height=4200).open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.output(4)).to_contain_text("The other 80 rows would take about")
    expect(tab.output(5)).to_contain_text("The rows that differ")
    expect(tab.output(7)).to_contain_text("20 of 20 rows agree")
    expect(tab.output(9)).to_contain_text("40 of 100 rows done, 20 from earlier runs")
    expect(tab.output(9).locator("progress")).to_be_visible()
    tab.shoot("rows-running")
    tab.button("Stop").click()
    expect(tab.output(9)).to_contain_text(re.compile("stopping|Cancelled"))
    (tmp_path / "go").touch()
    expect(tab.output(9)).to_contain_text("The finished rows are kept")
    tab.run_all()
    expect(tab.output(11)).to_contain_text("80 of 80 rows agree")
    expect(tab.output(9)).to_contain_text("100 of 100 rows done, 40 from earlier runs")
    tab.shoot("rows-done")
