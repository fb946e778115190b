"""A prompt cell that runs again, and a rewind that is left in the notebook."""

import re

import pytest

import acp_notebook
from tests.support.notebooks import run_script
from tests.support.open_notebook import OpenNotebook, asking, connect_cell

TAX = "python('price *= 2') if '100' in python('price') else say('The tax is already in.')"


def word(text):
    return re.findall(r"#\w{8}", text)[-1]


@pytest.fixture
def book(start_kernel, work):
    book = OpenNotebook(work / "a.ipynb", start_kernel, connect=connect_cell(), load="price = 100")
    book.run_all()
    return book


def everywhere(book, expression="price"):
    """Returns the value now, once Restart and Run All and verify have given the same."""
    now = book.kernel.value(expression)
    book.sources["check"] = f"assert ({expression}) == {now!r}, {expression}"
    book.sources = {id: source.replace("--fresh", "") for id, source in book.sources.items()}
    book.save()
    assert (found := acp_notebook.verify(book.path)).ok, found
    assert "Out of date" not in "".join(book.restart_and_run_all().values())
    del book.sources["check"]
    return now


def test_a_prompt_that_is_run_twice_applies_its_code_once(book):
    texts = [book.run("tax", asking("python('price *= 2; print(price)')")) for _ in range(3)]
    assert book.kernel.value("price") == 200 and "Out of date" not in "".join(texts)
    assert "once more" not in "".join(book.run_all().values())
    book.run("load", "price = 200")  # It is the value that the turn had left.
    book.run("tax")
    assert book.kernel.value("price") == 400
    book.run("more", "price += 1")
    assert "once more on price" in book.run("tax")


@pytest.mark.parametrize("flags", ["", "-o r"])
def test_a_prompt_that_changes_its_own_attachment_is_not_out_of_date(book, sent, flags):
    source = asking("python('price *= 2')  # @price", flags)
    book.run("tax", source)
    again = book.run("tax")
    assert "Replayed" in again and "Out of date" not in again
    book.run("tax", source.replace("%%prompt", "%%prompt --fresh"))
    assert "100" in str(sent("session/prompt")[-1]["prompt"][1]) and everywhere(book) == 200
    book.run("tax", asking("python('price += 1')  # @price", flags))
    assert "200" in str(sent("session/prompt")[-1]["prompt"][1]) and everywhere(book) == 201
    assert len(sent("session/prompt")) == 3


def test_a_replay_that_fails_leaves_the_variables_as_they_were(book):
    book.run("rate", "rate = 2")
    book.run("tax", asking("python('price *= rate')"))
    book.run("rate", "del rate")
    assert "NameError" in book.start("tax").error and "Out of date" in book.ran["tax"].text
    book.kernel.settle()
    assert book.kernel.value("price") == 200


def test_asking_again_takes_the_old_turn_back(book, work):
    script = f"{TAX}; python('''open('log.txt', 'a').write('x')''')"
    book.run("tax", asking(script))
    for _ in range(2):
        text = book.run("tax", asking(script, "--fresh"))
        assert "taken back first" in text and "already in" not in text
    assert (work / "log.txt").read_text() == "x" and everywhere(book) == 200


def test_a_replay_says_that_its_edits_were_undone_and_repeats_no_passing_remark(book):
    source = asking(
        "python('price *= 2'); call('fs/write_text_file', path=os.path.abspath('f'), content='')",
        "--allow edit",
    )
    book.run("tax", source)
    assert "taken back first" in book.run("tax", source.replace("--allow", "--fresh --allow"))
    book.sources["tax"] = source
    book.kernel.run("%acp undo")
    text = book.restart_and_run_all()["tax"]
    assert "You undid" in text and "taken back first" not in text


def test_a_background_turn_replays_in_its_place_and_makes_way(book):
    for flags in ("", "", "--fresh"):
        book.run("tax", asking("python('price *= 2')", f"--background -o r {flags}"))
        book.kernel.run("r.wait()")
        assert book.kernel.value("price") == 200
    book.run("then", "price += 1")
    assert everywhere(book) == 201


def test_an_undo_that_is_left_in_the_notebook_undoes_its_own_turn_again(book, work):
    book.run("write", asking("""python("open('out.txt', 'w').close()")"""))
    book.run("back", "%acp undo")
    book.restart_and_run_all()
    assert not (work / "out.txt").exists()


def test_code_that_runs_twice_on_a_connection_says_so(book):
    book.run(
        "db", "import sqlite3; db = sqlite3.connect(':memory:'); db.execute('create table t (n)')"
    )
    book.run("add", asking("""python("db.execute('insert into t values (1)');")"""))
    assert "once more on db" in book.run("add")
    assert "once more" not in "".join(book.run_all().values())


def test_a_look_at_random_rows_is_not_paid_for_in_every_run(book, sent):
    book.run("frame", "import pandas as pd; df = pd.DataFrame({'n': range(10**5)})")
    book.run("peek", asking("python('df.sample(3)')", "-o r"))
    assert "random sample" in book.restart_and_run_all()["peek"]
    assert len(sent("session/prompt")) == 1


def test_verify_says_that_this_kernel_holds_the_database(book):
    book.run("db", "import duckdb; db = duckdb.connect('shop.duckdb')")
    book.save()
    assert "That process is this kernel" in book.start("v", "%acp verify").wait().text


def test_the_export_keeps_the_code_that_a_rewound_answer_had_taken_over(book, work):
    book.run("tax", asking("python('price *= 2')"))
    book.run("tax", asking("python('price *= 3')"))
    book.kernel.run("%acp rewind")
    book.kernel.until(lambda: "(rewound)" in book.ran["tax"].text)
    book.run("show", "print(price)")
    book.save()
    acp_notebook.export(book.path, work / "out.py")
    assert "200" in str(run_script(work / "out.py")) and everywhere(book) == 200


def test_verify_and_the_export_mark_the_answers_after_one_that_was_asked_again(book, work):
    book.run("a", asking("1")), book.run("b", asking("2")), book.run("c", asking("3"))
    book.run("a", asking("1", "--fresh"))
    book.sources["a"] = asking("1")
    book.save()
    assert acp_notebook.verify(book.path).out_of_date.keys() == {4, 5}
    said, _ = acp_notebook.export(book.path, work / "out.md").left_out
    assert said.startswith("Cell 4") and "an earlier turn has changed" in said


def test_asking_again_under_later_changes_says_what_the_agent_sees(book):
    look = book.start("look", asking("python('price')")).wait()
    book.run("later", "price += 1")
    book.kernel.until(lambda: "Since this answer" in look.text)
    text = book.run("look", asking("python('price')", "--fresh"))
    assert "as it is now: price has been changed" in text


def test_code_that_was_taken_over_is_handed_on_after_a_restart(book):
    book.run("tax", asking("python('price *= 2')"))
    book.run("tax", asking("python('price += 1')"))
    book.restart_and_run_all()
    book.run("tax")
    book.run("tax", asking("python('price += 10')"))
    assert everywhere(book) == 211
    book.kernel.run("%acp rewind")
    book.kernel.until(lambda: "(rewound)" in book.ran["tax"].text)
    assert everywhere(book) == 100


def test_a_turn_that_cannot_be_taken_back_keeps_its_code(book):
    book.run("tax", asking(TAX))
    book.run("later", "price += 1")
    for _ in range(2):
        text = book.run("tax", asking(TAX, "--fresh"))
        assert "already in" in text and "not taken back" in text
    assert book.kernel.value("price") == 201
    book.sources["tax"] = asking(TAX)
    text = book.restart_and_run_all()["tax"]
    assert book.kernel.value("price") == 201 and "already in" in text
    assert 'Out of date: its code now shows "200" where it showed "201"' in text


def test_a_reworded_prompt_keeps_the_old_code_only_while_the_kernel_rests_on_it(book):
    book.run("tax", asking("python('price *= 2')"))
    assert "not taken back" in book.run("tax", asking("python('price += 1')"))
    assert everywhere(book) == 201
    book.run("load")
    assert "not taken back" not in book.run("tax", asking("python('price += 5')"))
    book.run("plot", asking("python('figure = 1')"))
    assert "not taken back" not in book.run("plot", asking("python('figure = 2')"))
    assert everywhere(book, "[price, figure]") == [105, 2]


def test_code_that_an_answer_took_over_goes_with_a_rewind_of_its_own_turn(book):
    book.run("tax", asking("python('price *= 2')"))
    cell = book.start("tax", asking("python('price += 1')")).wait()
    book.kernel.run("%acp rewind 2")
    book.kernel.until(lambda: "not taken back" not in cell.text)
    assert everywhere(book) == 100


def test_the_code_of_a_stopped_first_attempt_is_not_lost_or_doubled(book, work):
    source = asking(f"{TAX}\nif not os.path.exists('../go'): say('so far'); cancelled()")
    cell = book.start("tax", source)
    book.kernel.until(lambda: "so far" in book.kernel.live)
    book.kernel.click("Stop")
    assert cell.status == "error"
    book.kernel.settle()
    (work.parent / "go").touch()
    book.run("tax")
    assert everywhere(book) == 200


@pytest.mark.parametrize("ending", ["cancelled()", "1 / 0"])
def test_an_attempt_that_is_stopped_or_fails_leaves_the_old_answer(book, work, sent, ending):
    script = f"python('price *= 2')\nif os.path.exists('../bad'): python('price = 0'); say('so far'); {ending}"
    old = word(book.run("tax", asking(script, "-o r")))
    (work.parent / "bad").touch()
    cell = book.start("tax", asking(script, "-o r --fresh"))
    if ending == "cancelled()":
        book.kernel.until(lambda: "so far" in book.kernel.live)
        book.kernel.click("Stop")
    assert cell.status == "error" and "so far" in cell.text
    assert "earlier answer stays" in cell.text and old in cell.text.partition("answer stays")[2]
    book.kernel.settle()
    assert old in book.kernel.value("r.text") and everywhere(book) == 200
    assert len(sent("session/prompt")) == 2


TOTAL = "%%prompt -o r --schema int\ndo python('runs += 1'); say(python('price * 3').split()[-1])"


def test_a_value_is_asked_for_again_once_its_code_shows_something_else(book):
    book.run("runs", "runs = 0")
    book.run("total", TOTAL)
    book.sources["load"] = "price = 1000"
    text = book.restart_and_run_all()["total"]
    assert book.kernel.value("[r.value, r.stale, r.replayed, runs]") == [3000, False, None, 1]
    assert "Asked again, since" in text and "Out of date" not in text
    assert everywhere(book, "r.value") == 3000


def test_a_value_under_an_old_answer_is_asked_for_only_once(book, sent):
    book.run("look", asking("python('price')"))
    book.run("runs", "runs = 0")
    book.run("total", TOTAL)
    book.sources["load"] = "price = 1000"
    for _ in range(2):
        texts = book.restart_and_run_all()
        assert "Out of date" in texts["look"] and book.kernel.value("r.value") == 3000
    assert len(sent("session/prompt")) == 3 and "Do not rely" in str(sent("session/prompt")[-1])


def test_an_old_value_cannot_be_read_from_a_journal_that_is_only_replayed(book):
    book.run("connect", connect_cell("--allow kernel --journal a.jsonl"))
    book.run("runs", "runs = 0")
    book.run("total", TOTAL)
    book.sources["connect"] += " --replay-only"
    book.sources["load"] = "price = 1000"
    assert "Out of date" in book.restart_and_run_all()["total"]
    assert "is out of date" in book.kernel.fail("r.value")


@pytest.mark.parametrize("command", ["%acp rewind", "acp_notebook.rewind()"])
@pytest.mark.parametrize("then", ["keeps", "deletes", "asks again"])
def test_a_rewind_that_is_left_in_the_notebook_takes_back_no_good_turn(book, sent, command, then):
    book.run("good", asking("python('price *= 2')"))
    book.run("bad", asking("python('price += 1')"))
    book.run("back", f"import acp_notebook\n{command}")
    if then == "deletes":
        del book.sources["bad"]
    if then == "asks again":
        assert "Replayed" not in book.run("bad")
    price = 201 if then == "asks again" else 200
    asked = len(sent("session/prompt"))
    book.run("back")
    assert book.kernel.value("price") == price
    book.run_all()
    assert everywhere(book) == price and len(sent("session/prompt")) == asked
    book.run("new", "%acp rewind")
    assert book.kernel.value("price") < price


def test_a_rewind_in_an_unattended_run_takes_back_no_recorded_turn(book, start_kernel, work):
    book.run("connect", connect_cell("--allow kernel --journal a.jsonl"))
    book.run("good", asking("python('price *= 2')"))
    book.run("bad", asking("python('price += 1')"))
    book.run("back", "%acp rewind")
    recorded = (work / "a.jsonl").read_text()
    assert "price += 1" in recorded
    for left_out in ("", "bad"):
        kernel = start_kernel(widgets=False, stdin=False)
        for id in [id for id in book.sources if id != left_out]:
            kernel.run(book.sources[id])
        assert kernel.value("price") == 200 and (work / "a.jsonl").read_text() == recorded
