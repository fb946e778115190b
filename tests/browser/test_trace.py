import pytest
from playwright.sync_api import expect

from tests.support import slow

CELLS = [
    "%load_ext acp_notebook\n%acp connect demo --allow kernel,edit\n%acp config pace instant",
    "%acp trace --follow",
    "%%prompt --no-context\nProfile",
]


@pytest.mark.parametrize(("dark", "width"), [slow(False, 1100), (True, 620)])
def test_the_diagram_follows_filters_and_steps(server, new_tab, dark, width):
    tab = new_tab(dark=dark, width=width, height=1900).open(server.notebook(CELLS, {}))
    tab.run_all()
    trace = tab.output(1)
    expect(trace).to_contain_text("end_turn")
    trace.get_by_role("searchbox").press_sequentially("tools/call")
    expect(trace.locator("details:visible")).to_have_count(1)
    trace.get_by_role("searchbox").fill("")
    for _ in range(2):
        trace.get_by_role("button", name="Next").click()
    expect(trace.locator("details[open]")).to_contain_text("The agent settles the version")
    trace.get_by_role("button", name="Previous").click()
    expect(trace.locator("details[open]")).to_contain_text("The client proposes")
    tab.page.set_viewport_size({"width": width, "height": 600})
    trace.get_by_role("button", name="Next").scroll_into_view_if_needed()
    for _ in range(12):
        trace.get_by_role("button", name="Next").evaluate("button => button.click()")
    expect(trace.get_by_role("button", name="Next")).to_be_in_viewport()
    row = trace.locator("details[open] > summary").bounding_box()
    assert 0 < row["y"] - trace.get_by_role("button", name="Next").bounding_box()["y"] < 300
    tab.shoot(f"trace-stepping-{width}")
    trace.locator("summary", has_text="end_turn").click()
    tab.shoot(f"trace-{width}")


# Returns the labels that leave their row, or cover its number.
MISPLACED = """trace => [...trace.querySelectorAll(".acp-strip")].filter(strip => {
  const box = selector => strip.querySelector(selector).getBoundingClientRect();
  const [number, label] = [box(".acp-number"), box(".acp-strip-label > span")];
  const row = strip.parentElement.getBoundingClientRect();
  return number.left < row.left || label.left < number.right
    || label.right > row.right + 1 || label.bottom > row.bottom;
}).map(strip => strip.textContent)"""


def test_no_label_is_cut_or_covered_at_any_width(server, new_tab):
    tab = new_tab(height=2400).open(server.notebook([CELLS[0], CELLS[2], "%acp trace"], {}))
    tab.run_all()
    trace = tab.output(2)
    expect(trace.locator(".acp-strip").last).to_contain_text("end_turn")
    for width in (1100, 620, 360):
        tab.page.set_viewport_size({"width": width, "height": 2400})
        tab.page.wait_for_function(f"jupyterapp.shell.currentWidget.node.clientWidth < {width}")
        assert trace.evaluate(MISPLACED) == []
        tab.shoot(f"trace-labels-{width}")
