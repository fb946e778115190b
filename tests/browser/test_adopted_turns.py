"""A turn that goes on in a reloaded page keeps its own text, and its charts."""

from playwright.sync_api import expect

from tests.support.notebooks import CONNECT

WAIT = "say('begun ')\nwhile not os.path.exists('go'): time.sleep(0.05)"
CHART = "import plotly.graph_objects as go; go.Figure(go.Bar(y=[1, {}])).show()"
PLOTLY = "application/vnd.plotly.v1+json"


def begun(server, new_tab, saved, typed=None):
    tab = new_tab().open(server.notebook([CONNECT, saved], {}))
    if typed:
        tab.cell(1).get_by_role("textbox").fill(typed)
    tab.run_all()
    expect(tab.page.locator(".acp-live")).to_contain_text("begun")
    return tab


def reload_and_finish(tab):
    tab.page.once("dialog", lambda dialog: dialog.accept())
    tab.page.reload()
    expect(tab.page.locator(".acp-live")).to_contain_text("begun")
    tab.path.with_name("go").touch()
    expect(tab.page.locator(".acp-live")).to_have_count(0)
    return tab.save()


def charts(cell):
    shown = (output.get("data", {}) for output in cell.outputs)
    return [data[PLOTLY]["data"][0]["y"][1] for data in shown if PLOTLY in data]


def test_charts_from_before_and_after_a_reload_are_saved(server, new_tab):
    before, after, in_a_cell = (repr(CHART.format(height)) for height in (2, 3, 4))
    prompt = f"""%%prompt
do
python({before})
{WAIT}
python({after})
tool("insert_cell", source={in_a_cell}, run=True)"""
    tab = begun(server, new_tab, prompt)
    saved = reload_and_finish(tab)
    assert [charts(cell) for cell in saved.cells] == [[], [2, 3], [4]]
    expect(tab.output(1).locator(".js-plotly-plot")).to_have_count(2)
    tab.shoot("adopted-charts")


def test_text_that_was_never_saved_comes_back_with_its_answer(server, new_tab):
    typed = f"%%prompt\ndo\n{WAIT}\nsay('north')"
    tab = begun(server, new_tab, "%%prompt\ndo say('south')", typed)
    saved = reload_and_finish(tab)
    assert [cell.source for cell in saved.cells] == [CONNECT, typed]
    assert "begun north" in saved.cells[1].outputs[0].data["text/plain"]


def test_a_later_edit_is_kept_and_the_answer_gets_a_cell_with_its_own_text(server, new_tab):
    asked, edited = f"%%prompt\ndo\n{WAIT}\nsay('north')", "%%prompt\ndo say('south')"
    tab = begun(server, new_tab, asked)
    tab.cell(1).locator(".cm-content").fill(edited)
    tab.save()
    saved = reload_and_finish(tab)
    assert [cell.source for cell in saved.cells] == [CONNECT, asked, edited]
    assert "begun north" in saved.cells[1].outputs[0].data["text/plain"]
    assert saved.cells[2].outputs == []
    tab.shoot("adopted-edited")
