"""An answer that no longer holds says so on the page, and in the saved file."""

from playwright.sync_api import expect

from tests.browser.test_finished_turns import reload
from tests.browser.test_running_cells import restart_and_run_all
from tests.support.kernel import kernel_env
from tests.support.notebooks import CONNECT

DATA = "import pandas as pd\ndf = pd.DataFrame({'price': [154.8, None, 154.8]})"
PROMPT = """%%prompt
do
python("print(len(df), 'rows')")
tool("insert_cell", source="print(df.price.mean())", run=True)
say("The mean is " + "154.8.")"""


def saved_answer(tab):
    return tab.save().cells[2].outputs[-1]


def test_a_replay_is_calm_until_its_cell_shows_another_number(server, new_tab):
    cells = [f"{CONNECT} --journal j.jsonl", DATA, PROMPT, "df = df.dropna()\nlen(df)"]
    tab = new_tab().open(server.notebook(cells, kernel_env(7)))
    answer = tab.output(2)
    words = answer.get_by_text("The mean is 154.8.")
    tab.run_all()
    expect(answer).to_contain_text("Since this answer, df has been changed by cell [5].")
    conclusion = tab.cell(3).locator(".acp-conclusion")
    expect(conclusion).to_contain_text("The mean is 154.8.")
    expect(conclusion).to_contain_text("Since this answer")
    tab.shoot("out-of-date-first")

    restart_and_run_all(tab)
    expect(answer).to_contain_text("Replayed")
    expect(answer).to_contain_text("Since this answer, df has been changed by cell [5].")
    expect(answer.locator(".acp-bad, .acp-diff:visible, .acp-out-of-date")).to_have_count(0)
    tab.shoot("out-of-date-calm-replay")
    saved = saved_answer(tab).metadata.acp_notebook
    assert saved.changed_since == ["df has been changed by cell [5]"] and "out_of_date" not in saved

    tab.page.evaluate(
        "text => jupyterapp.shell.currentWidget.content.widgets[1].model.sharedModel.setSource(text)",
        DATA.replace("154.8", "175.19"),
    )
    tab.select(1)
    tab.command("notebook:run-cell")
    expect(answer).to_contain_text("Out of date: df has been changed by cell [6].")
    expect(words).to_be_hidden()
    expect(conclusion).to_have_count(0)
    tab.shoot("out-of-date-cell-above")

    restart_and_run_all(tab)
    expect(tab.output(3)).to_have_text("175.19")
    expect(answer).to_contain_text('now shows "175.19" where it showed "154.8"')
    expect(answer).to_contain_text("Since this answer")
    expect(words).to_be_hidden()
    tab.shoot("out-of-date-replay")
    assert "175.19" in saved_answer(tab).metadata.acp_notebook.out_of_date[0]
    answer.get_by_text("Out of date:").click()
    expect(words).to_be_visible()
    tab.shoot("out-of-date-unfolded")


def test_after_a_reload_a_turn_marks_an_earlier_answer_and_its_rewind_button_clears_that(
    server, new_tab
):
    cells = [CONNECT, DATA, "%%prompt\ndo say('It has ' + 'three rows.') # @df"]
    tab = new_tab().open(server.notebook(cells, kernel_env(6)))
    tab.run_all()
    expect(tab.cell(2)).to_contain_text("[3]")  # The live view has the text before the turn ends.
    tab.save()
    reload(tab)
    tab.run("%%prompt\ndo python('df.dropna(inplace=True)')")
    expect(tab.output(2)).to_contain_text("Since this answer, df has been changed by the turn")
    tab.shoot("out-of-date-turn")
    assert "Since this answer" in saved_answer(tab).data["text/plain"]
    tab.button("Rewind").click()
    expect(tab.output(2)).not_to_contain_text("Since this answer")
    assert "changed_since" not in saved_answer(tab).metadata.acp_notebook
