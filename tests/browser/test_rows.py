import nbformat
from playwright.sync_api import expect

from tests.support import ROOT


def test_the_tutorial_shows_progress_stops_and_goes_on_from_its_journal(server, new_tab):
    lesson = nbformat.read(ROOT / "notebooks/rows.ipynb", 4)
    cells = [cell.source for cell in lesson.cells if cell.cell_type == "code"]
    tab = new_tab(height=2200).open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.output(4)).to_contain_text("40 rows would take 40 prompts")
    expect(tab.output(5)).to_contain_text("s left")
    expect(tab.output(5).locator("progress")).to_be_visible()
    tab.shoot("rows-running")
    tab.button("Stop").click()
    expect(tab.output(5)).to_contain_text("The finished rows are kept")
    tab.run_all()
    expect(tab.output(7)).to_contain_text("(40, True, {})")
    expect(tab.output(5)).to_contain_text("from the journal")
    tab.shoot("rows-done")
