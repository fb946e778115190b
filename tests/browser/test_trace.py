from playwright.sync_api import expect

CELLS = [
    "%load_ext acp_notebook\n%acp connect demo --allow kernel,edit\n%acp config pace instant",
    "%acp trace --follow",
    "%%prompt --no-context\nProfile",
]


def test_the_diagram_follows_filters_and_steps(server, new_tab):
    tab = new_tab(dark=True, width=620, height=1900).open(server.notebook(CELLS, {}))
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
    trace.locator("summary").nth(0).click()
    trace.locator("summary", has_text="end_turn").click()
    tab.shoot("trace")
