"""The side panel's list of turns, and its rewind."""

import re

from tests.support.outside import Outsider

DAMAGE = "%%prompt\ndo python(\"sales['price'] = pd.to_numeric(['a'] * 5, errors='coerce')\")"


def test_it_lists_prompt_cells_asides_and_outside_agents(open_page):
    page = open_page(share="%acp share --allow kernel", talk="%%prompt\nHello", work=DAMAGE)
    page.ended(page.ask("On the side"))
    outsider = Outsider(wait=lambda condition: page.kernel.until(condition))
    try:
        outsider.call("run_python", code="extra = 1")
    finally:
        outsider.process.kill()
        outsider.process.wait()
    page.kernel.until(lambda: "extra</span>" in page.canvas("history"))
    talk, work, aside, outside = re.findall(r'data-entry="(\w+)"', page.canvas("history"))
    assert "Hello" in page.entry(talk) and 'data-cell="talk"' in page.entry(talk)
    assert "became missing" in page.entry(work) and "On the side" in page.entry(aside)
    assert "outside the notebook" in page.entry(outside)
    assert "Would remove" in page.click_in_the_panel(outside, "preview")
    page.click_in_the_panel(outside, "rewind")
    assert page.kernel.value("'extra' in dir()") is False


def test_a_rewind_first_shows_what_it_will_do_and_can_be_redone(open_page):
    page = open_page(one=DAMAGE, two="%%prompt\ndo python('later = 1')")
    page.open_the_panel()
    preview = page.click_in_the_panel("1", "preview")
    assert "and 1 later turn" in preview and re.search("Would remove.*later", preview)
    assert "Would" not in page.click_in_the_panel("1", "cancel")
    assert page.kernel.value("later") == 1
    page.click_in_the_panel("1", "preview")
    assert "rewound" in page.click_in_the_panel("1", "rewind")
    assert page.kernel.value("[int(sales.price.count()), 'later' in dir()]") == [3, False]
    page.click_in_the_panel("1", "redo")
    assert page.kernel.value("later") == 1


def test_a_rewind_that_would_now_do_more_than_was_shown_asks_again(open_page):
    page = open_page(one=DAMAGE)
    page.open_the_panel()
    page.click_in_the_panel("1", "preview")
    page.run(page.add(3, "%%prompt\ndo python('later = 1')"))
    assert "and 1 later turn" in page.click_in_the_panel("1", "rewind")
    assert page.kernel.value("later") == 1


def test_no_rewind_begins_while_a_cell_runs(open_page, keep_busy):
    page = open_page(one=DAMAGE)
    page.open_the_panel()
    end = keep_busy(page)
    assert "Would" not in page.click_in_the_panel("1", "preview")
    assert "A cell is running" in page.notifications[-1][1]
    end()


def test_a_rewinds_notification_fits_and_names_the_data_first(open_page):
    made = "; ".join(f"a_long_name_for_number_{n} = {n}" for n in range(30))
    steps = f"python('import os, json; {made}; sales = sales[:1]'); tool('insert_cell', source='1')"
    page = open_page(one=f"%%prompt\ndo {steps}")
    assert page.click("rewind", "one")
    message = page.notifications[-1][1]
    assert message == "Took back sales, a_long_name_for_number_0, 1 cell and 29 more."


def test_an_entry_has_the_warnings_of_its_turn(open_page):
    edit = "tool('read_notebook'); tool('edit_cell', id='load', source='sales = [1]', run=True)"
    page = open_page(count="len(sales)", one=f"%%prompt\ndo {edit}")
    page.open_the_panel()
    assert "cell 3 reads sales" in page.entry("1")
