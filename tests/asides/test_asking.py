"""Questions in the side panel."""

import pytest

DROP = "do python('sales = sales.dropna()'); say('Dropped.')"


def sources(page):
    return [cell["source"] for cell in page.cells[2:]]


def notes(page):
    return [cell["id"] for cell in page.cells if "in no cell" in cell["source"]]


def test_a_question_leaves_no_cell_and_is_in_the_conversation_of_the_cells(open_page, prompts):
    page = open_page(first="%%prompt\ndo say(here.session)")
    entry = page.ended(page.ask("do say(here.session + ' <b>again</b>') # @sales"))
    assert "s1 &lt;b&gt;again" in entry and "Attached: sales" in entry
    assert len(page.cells) == 3 and "notebook://variables/sales" in prompts()[-1]
    assert "Rewind to here" not in entry


def test_after_a_restart_the_agent_is_told_of_the_prompt_cells(open_page, prompts):
    page = open_page(first="%%prompt\nThe password is swordfish")
    page.save()
    page.restart()
    page.run("connect")
    page.ended(page.ask("What did I say?"))
    assert "swordfish" in prompts()[-1]


def test_it_is_answered_while_a_cell_runs_unless_it_needs_the_kernel(open_page, keep_busy):
    page = open_page()
    end = keep_busy(page)
    mention = page.ask("Describe @sales")
    assert "Hello" in page.ended(page.ask("Hello @README.md"))
    assert page.complete("See @sa") == ["sales"] and page.complete("@sales.p") == []
    code = page.ask("do say(python('print(len(sales) * 111)'))")
    for id in (mention, code):
        page.tell(id, act="sync")
        page.kernel.until(lambda id=id: "waiting for your cell" in page.canvas(id))
    end()
    assert "Attached: sales" in page.ended(mention) and "555" in page.ended(code)
    assert "sales.price" in page.kernel.until(lambda: page.complete("@sales.p"))


def test_a_prompt_cell_that_waits_for_it_lets_it_use_the_kernel(open_page):
    page = open_page("")
    aside = page.ask("do say(python('print(6 * 7)'))")
    page.question(aside)
    queued = page.start(page.add(2, "%%prompt\nNext"))
    page.kernel.until(lambda: len(page._status["turns"]) == 2)
    page.answer(aside)
    assert "42" in page.ended(aside) and queued.status == "ok"


@pytest.mark.parametrize("text", ["Describe @sales", "do say('So far'); python('x = 1')"])
def test_stop_ends_it_while_it_waits_and_leaves_the_users_cell_running(open_page, keep_busy, text):
    page = open_page()
    end = keep_busy(page)
    aside = page.ask(text)
    page.tell(aside, act="sync")
    page.kernel.until(lambda: "waiting for your cell" in page.canvas(aside))
    page.tell(aside, act="stop")
    entry = page.ended(aside)
    assert "You stopped the turn" in entry and "Add to the notebook" not in entry
    end()
    assert page.kernel.value("'x' in dir()") is False


def test_a_bad_mention_is_an_entry_that_keeps_the_question(open_page):
    page = open_page()
    entry = page.ended(page.ask('Read @"no such.csv"'))
    assert "There is no file" in entry and "Read @" in entry


def test_its_code_gets_a_note_until_it_is_kept_as_cells(open_page):
    page = open_page()
    aside = page.ask(DROP)
    assert "depends on code that is in no cell" in page.ended(aside)
    assert len(notes(page)) == 1
    page.click_in_the_panel(aside, "keep")
    page.kernel.until(lambda: "in no cell" not in page.entry(aside))
    assert sources(page) == ["sales = sales.dropna()"]
    page.click_in_the_panel(aside, "preview")
    page.click_in_the_panel(aside, "rewind")
    assert sources(page) == [] and page.kernel.value("len(sales)") == 5


@pytest.mark.parametrize("keeps_first", [False, True])
def test_added_to_the_notebook_it_replays_once_in_run_all(open_page, prompts, keeps_first):
    page = open_page()
    steps = [
        "python('sales.price *= 2')",
        "tool('insert_cell', source='n = sales.price.sum()', run=True)",
    ]
    text = f"do {'; '.join(steps)}; python('n += 1'); say('Doubled.') # @sales"
    page.ended(aside := page.ask(text))
    if keeps_first:
        page.click_in_the_panel(aside, "keep")
    assert "Add to the notebook" not in page.click_in_the_panel(aside, "add")
    kept = ["sales.price *= 2"] * keeps_first
    assert sources(page) == [f"%%prompt\n{text}", *kept, "n = sales.price.sum()", "n += 1"]
    assert "Doubled." in page.cells[2]["outputs"][0]["data"]["text/plain"]
    page.save()
    page.restart()
    page.run_all()
    shown = page.cells[2]["outputs"][0]["data"]["text/plain"]
    assert "Replayed" in shown and "Doubled." in shown and "Out of date" not in shown
    assert page.kernel.value("float(n)") == 19 and len(prompts()) == 1


def test_once_added_it_is_a_prompt_cell_like_any_other(open_page, prompts):
    page = open_page()
    page.ended(aside := page.ask("do python('sales.price *= 2'); say('Doubled.')"))
    page.click_in_the_panel(aside, "add")
    cell = page.cells[2]["id"]
    page.run(cell)
    assert page.kernel.value("float(sales.price.sum())") == 18 and len(prompts()) == 1
    page.ask_again(cell)
    assert page.kernel.value("float(sales.price.sum())") == 18 and len(prompts()) == 2


def test_an_answer_says_when_what_it_read_has_changed(open_page):
    page = open_page()
    page.ended(aside := page.ask("Describe @sales"))
    page.kernel.run("pass")
    page.run(page.add(2, "sales = sales.head(1)"))
    page.kernel.until(lambda: page._catch_up() or "sales has been changed" in page.entry(aside))


def test_turns_survive_a_reload_and_a_running_one_can_be_answered(open_page):
    page = open_page("")
    page.ended(first := page.ask("An old question"))
    second = page.ask(DROP)
    page.question(second)
    page.reload()
    page.open_the_panel()
    assert "An old question" in page.entry(first)
    page.answer(second)
    assert "5 → 3 rows" in page.ended(second) and len(notes(page)) == 1


def test_no_secret_is_shown(open_page):
    page = open_page(key="api_key = 'sk-' + 'a1B2c3D4' * 5")
    aside = page.ask("do say(python('print(api_key)'))")
    assert "[secret:api_key" in page.ended(aside) and "a1B2c3D4a1" not in page.canvas("history")


@pytest.mark.parametrize("action", ["keep", "add"])
def test_it_warns_of_a_cell_above_that_has_since_run_on_its_change(open_page, action):
    page = open_page(count="len(sales)", other="1 + 1")
    page.ended(aside := page.ask(DROP))
    page.run("count", "other")
    page.click_in_the_panel(aside, action)
    page.kernel.until(lambda: "Run All will differ in cell 3, " in page.entry(aside))
    assert "changed sales" in page.kernel.until(lambda: page.notifications)[-1][1]


def test_code_is_asked_about_at_once_while_a_cell_runs(open_page, keep_busy):
    page = open_page("")
    end = keep_busy(page)
    page.question(aside := page.ask(DROP))
    page.tell(aside, act="sync")
    page.kernel.until(lambda: "once your cells have ended" in page.canvas(aside))
    page.answer(aside)
    end()
    assert "5 → 3 rows" in page.ended(aside)
