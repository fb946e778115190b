"""The "Ask again" button, on an answer that is replayed or out of date."""

import pytest
from playwright.sync_api import expect

from tests.support import slow
from tests.support.notebooks import CONNECT

SETUP = f"{CONNECT} --journal j.jsonl\nprices = [100, 200]"
PROMPT = """%%prompt
do
python('print(sum(prices))')
open('asked', 'a').write('x')
say(f"Answer {len(open('asked').read())}.")"""
ADVICE = "To ask again, add --fresh."


def replayed(server, new_tab, setup=SETUP, **options):
    tab = new_tab(**options).open(server.notebook([SETUP, PROMPT], {}))
    tab.run_all()
    expect(tab.button("Keep as cells")).to_be_visible()
    expect(tab.output(1)).not_to_contain_text("again")
    tab.cell(0).locator(".cm-content").fill(setup)
    tab.restart()
    tab.run_all()
    expect(tab.output(1)).to_contain_text("Replayed")
    return tab


def test_it_asks_once_and_leaves_no_trace_in_the_cell(server, new_tab):
    tab = replayed(server, new_tab)
    expect(tab.button("Ask again")).to_be_visible()
    expect(tab.page.get_by_text(ADVICE)).to_be_hidden()
    tab.shoot("again-replayed")
    tab.button("Ask again").dblclick()
    expect(tab.output(1)).to_contain_text("Answer 2.")
    expect(tab.button("Keep as cells")).to_be_visible()
    expect(tab.button("Ask again")).to_have_count(0)
    saved = tab.save().cells[1]
    assert saved.source == PROMPT and "fresh" not in str(saved.metadata)

    tab.restart()
    tab.run_all()
    expect(tab.output(1)).to_contain_text("Replayed")
    expect(tab.output(1)).to_contain_text("Answer 2.")
    assert tab.read("asked") == "xx"


@pytest.mark.parametrize("dark", [True, slow(False)])
def test_a_saved_answer_that_is_out_of_date_has_it_once_an_agent_is_there(server, new_tab, dark):
    tab = replayed(server, new_tab, SETUP.replace("200", "900"), dark=dark)
    expect(tab.output(1)).to_contain_text("Out of date")
    expect(tab.button("Ask again")).to_be_visible()
    tab.shoot(f"again-out-of-date-{'dark' if dark else 'light'}")
    tab.save()
    tab.restart()
    expect(tab.page.get_by_text(ADVICE)).to_be_visible()
    expect(tab.button("Ask again")).to_have_count(0)
    tab.shoot(f"again-no-agent-{'dark' if dark else 'light'}")

    tab.select(0)
    tab.command("notebook:run-cell")
    tab.button("Ask again").click()
    expect(tab.output(1)).to_contain_text("Answer 2.")
    expect(tab.output(1)).not_to_contain_text("Out of date")


def test_a_journal_that_is_only_replayed_offers_neither_the_button_nor_the_words(server, new_tab):
    tab = replayed(server, new_tab, SETUP.replace("j.jsonl", "j.jsonl --replay-only"))
    expect(tab.button("Keep as cells")).to_be_visible()
    expect(tab.output(1)).not_to_contain_text("again")
