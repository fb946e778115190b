"""A notebook's prompt cells are recorded with no flag, and its saved outputs serve elsewhere."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.notebooks import CONNECT, executed
from tests.support.open_notebook import OpenNotebook, asking, connect_cell

DOUBLE = asking("python('x *= 2')")


def word(text):
    return re.findall(r"#\w{8}", text)[-1]


@pytest.fixture
def notebook(start_kernel, work):
    def notebook(name="a.ipynb", connect=None, **cells):
        first = connect or connect_cell()
        return OpenNotebook(work / name, start_kernel, connect=first, load="x = 10", **cells)

    return notebook


@pytest.fixture
def stores(tmp_path):
    return tmp_path / "jupyter_data_dir" / "acp-notebook" / "notebooks"


def test_restart_and_run_all_asks_nothing(notebook, sent, stores, work):
    book = notebook(a=DOUBLE, b=asking("python('x += 1')", "-o r"))
    first = book.run_all()
    again = book.restart_and_run_all()
    assert len(sent("session/prompt")) == 2 and book.kernel.value("x") == 21
    assert [word(again[id]) for id in "ab"] == [word(first[id]) for id in "ab"]
    assert "Connected to" in again["connect"] and len(sent("session/new")) == 2
    assert "Out of date" not in "".join(again.values())
    assert [each.name for each in work.iterdir()] == ["a.ipynb"]
    assert [each.stat().st_mode & 0o777 for each in stores.iterdir()] == [0o700]


def test_only_prompt_cells_that_a_user_runs_are_recorded(notebook, start_kernel, sent):
    book = notebook(connect=connect_cell("-o agent"), api="agent.prompt('hello')", a=asking(""))
    book.run_all()
    book.restart_and_run_all()
    assert len(sent("session/prompt")) == 3
    for kernel, flags in [(start_kernel(), "--no-journal"), (start_kernel(stdin=False), "")]:
        kernel.connect(flags)
        assert len({word(kernel.start(asking(""), "b").wait().text) for _ in range(2)}) == 2
    assert "either" in book.kernel.fail(connect_cell("--no-journal --journal a.jsonl"))


def test_a_batch_in_a_prompt_cell_is_not_paid_for_twice(notebook, sent):
    book = notebook(rows="%%prompt --each range(3) -o batch\nrow {}")
    book.run_all()
    book.restart_and_run_all()
    assert len(sent("session/prompt")) == 3 and book.kernel.value("len(batch)") == 3


def test_the_record_follows_a_rename_and_neither_a_copy_nor_the_old_name(notebook, work):
    book = notebook("Untitled.ipynb", a=DOUBLE)
    answer = word(book.run_all()["a"])
    book.path = book.path.rename(work / "sales.ipynb")
    other = OpenNotebook(work / "Untitled.ipynb", book._start_kernel, c=connect_cell(), x="x = 1")
    other.run_all()
    assert word(other.run("z", DOUBLE)) != answer
    assert word(book.restart_and_run_all()["a"]) == answer
    copy = notebook("copy.ipynb", a=DOUBLE)
    assert word(copy.run_all()["a"]) != answer
    assert word(book.restart_and_run_all()["a"]) == answer


def test_another_agent_of_the_same_name_is_asked_and_hears_of_no_new_kernel(notebook, sent):
    book = notebook(a=asking(""), b=asking(""))
    first = book.run_all()
    book.run("connect", connect_cell("", ["HELLO['agentInfo']['name'] = 'Other'"]))
    assert word(book.run("b")) != word(first["b"]) and "kernel is new" not in told(sent)


def test_a_new_cell_never_gets_the_answer_of_a_deleted_one(notebook):
    book = notebook(a=asking("1"), old=asking("'go on'"))
    old = word(book.run_all()["old"])
    del book.sources["a"], book.sources["old"]
    book.save()
    book.restart_and_run_all()
    assert word(book.run("new", asking("'go on'"))) != old


def test_a_saved_output_serves_once_its_code_is_approved(notebook, stores, sent):
    book = notebook(a=DOUBLE, talk=asking(""), b=asking("python('x += 1')", "-o r"))
    first = book.run_all()
    book.save()
    shutil.rmtree(stores)
    book.restart()
    book.run("connect"), book.run("load")
    saved, book.ran = book.ran, {}
    book.save()  # Run All has cleared the outputs, and the notebook is saved meanwhile.

    cell = book.start("a")
    book.kernel.until(lambda: book.kernel.buttons("Reject"))
    assert "not approved" in book.kernel.live and "x += 1" in re.sub("<.*?>", "", book.kernel.live)
    book.kernel.click("Reject")
    assert "was not run" in cell.error and word(cell.text) == word(first["a"])
    book.kernel.settle()
    assert book.kernel.value("x") == 10

    cell = book.start("a")
    book.kernel.click("Allow once")
    assert "saved in this notebook" not in cell.wait().text
    texts = cell.text + book.run("talk") + book.run("b")
    assert book.kernel.value("x") == 21 and "Out of date" not in texts
    assert word(book.restart_and_run_all()["b"]) == word(saved["b"].text)
    assert len(sent("session/prompt")) == 3


def test_saved_outputs_outlast_a_run_all_that_ends_early(notebook, stores, sent):
    book = notebook(a=DOUBLE, b=asking(""), bad=asking("python('x = 0')"), back="%acp rewind")
    first = book.run_all()
    del book.sources["bad"]
    book.save()
    shutil.rmtree(stores)
    book.restart()
    book.ran = {}
    book.run("connect"), book.run("load")
    cell = book.start("a")
    book.kernel.click("Reject")
    assert cell.status == "error"
    book.save()
    book.restart()
    book.run("connect"), book.run("load")
    cell = book.start("a")
    book.kernel.click("Allow once")
    assert "skipped" not in cell.wait().text and word(book.run("b")) == word(first["b"])
    assert "Nothing was changed" in book.run("back") and len(sent("session/prompt")) == 3


def test_a_saved_output_answers_only_its_own_text_and_data(notebook, stores):
    book = notebook(a=asking("1"), b=asking("2  # @x"))
    first = book.run_all()
    book.sources |= {"a": asking("3"), "load": "x = 11"}
    book.save()
    shutil.rmtree(stores)
    again = book.restart_and_run_all()
    assert word(again["a"]) != word(first["a"])
    assert word(again["b"]) == word(first["b"]) and "x changed" in again["b"]


def test_an_output_that_nothing_recorded_serves_and_is_not_taken_for_checked(
    start_kernel, work, sent
):
    cells = [CONNECT, "x = 10", asking("1"), asking("2  # @x"), asking("3  # @x", "-o r")]
    book = OpenNotebook(work / "a.ipynb", start_kernel, **{f"c{n}": c for n, c in enumerate(cells)})
    executed(book.path, cells)
    texts = book.run_all()
    assert "Replayed" in texts["c2"] and "Out of date" not in texts["c2"]
    assert "x could not be checked" in texts["c3"] and "Replayed" not in texts["c4"]
    assert len(sent("session/prompt")) == 4


def test_a_later_answer_that_came_with_the_notebook_wins(notebook, stores, tmp_path):
    book = notebook(a=asking(""))
    book.run_all()
    (journal,) = stores.glob("*/journal.jsonl")
    journal.write_text(re.sub(r'"date": "\d+', '"date": "2020', journal.read_text()))
    book.restart(JUPYTER_DATA_DIR=str(tmp_path / "another machine"))
    theirs = word(book.run_all()["a"])
    book.save()
    assert word(book.restart_and_run_all()["a"]) == theirs


def test_the_store_of_version_1_opens(notebook, stores, work, sent):
    shutil.copytree(ROOT / "tests/fixtures/notebook-store-1", stores / "0")
    book = notebook(
        connect=connect_cell("--allow kernel --name fixture"), a=DOUBLE, back="%acp rewind"
    )
    texts = book.run_all()
    assert "Replayed" in texts["a"] and book.kernel.value("x") == 20 and not sent("session/prompt")
    facts = stores / "0" / "notebook.json"
    assert json.loads(facts.read_text())["path"] == str(work / "a.ipynb")
    facts.write_text(facts.read_text().replace('"version": 1', '"version": 2'))
    book.restart()
    assert "Upgrade acp-notebook" in book.start("connect").error


def test_the_stores_are_bounded(notebook, stores):
    small = (
        "import acp_notebook.limits as l; l.STORED_NOTEBOOKS = 2; l.NOTEBOOK_JOURNAL_BYTES = 30_000"
    )
    book = notebook()
    for name in "abc":
        book = OpenNotebook(book.path.with_stem(name), book._start_kernel, **{name: connect_cell()})
        book.kernel.run(small)
        book.run_all()
    paths = [json.loads(each.read_text())["path"] for each in stores.glob("*/notebook.json")]
    assert sorted(Path(each).stem for each in paths) == ["b", "c"]
    texts = [book.run(f"p{n}", asking(f"say('{n}' * 9000)")) for n in range(5)]
    (journal,) = stores.glob("*/journal.jsonl")
    assert "record was full" in "".join(texts) and "4" * 9000 in journal.read_text()
    assert journal.stat().st_size <= 30_000


def test_a_store_that_cannot_be_written_loses_no_answer(notebook, stores):
    book = notebook()
    book.run_all()
    (next(stores.iterdir()) / ".journal.jsonl.lock").mkdir()
    text = book.run("a", DOUBLE)
    assert "could not be recorded" in text and word(text) and book.kernel.value("x") == 20


def told(sent):
    return json.dumps(sent("session/prompt")[-1]["prompt"])


@pytest.mark.parametrize("runs_all", [True, False])
def test_the_conversation_goes_on_and_the_model_hears_of_the_new_kernel(notebook, sent, runs_all):
    book = notebook(a=asking("python('made = 1')"), b=asking(""))
    first = book.run_all()
    book.save()
    book.restart()
    for id in ["connect", "load", *(["a", "b"] * runs_all)]:
        book.run(id)
    book.run("c", asking("'and now?'"))
    assert word(first["a"]) in told(sent) and word(first["b"]) in told(sent)
    holds = told(sent).partition("The kernel is new")[2]
    assert "x: int" in holds and ("made: int" in holds) == runs_all
    book.run("d", asking(""))
    assert "kernel is new" not in told(sent) and word(first["a"]) not in told(sent)
    assert "Out of date" not in "".join(book.restart_and_run_all().values())
    assert len(sent("session/prompt")) == 4


def test_only_a_change_to_an_earlier_turn_makes_an_answer_out_of_date(notebook, sent):
    book = notebook(a=asking("1"), b=asking("2"), c=asking("3"))
    book.run_all()
    book.run("between", asking("4"))
    book.sources = {id: book.sources[id] for id in ("connect", "load", "a", "between", "b", "c")}
    book.save()
    assert "Out of date" not in "".join(book.restart_and_run_all().values())
    book.restart()
    assert "Out of date" not in book.run("connect") + book.run("c")
    book.run("b", asking("'reworded'"))
    book.save()
    texts = book.restart_and_run_all()  # "between" knew the old "b", and the new one knew it.
    assert [id for id in texts if "Out of date" in texts[id]] == ["between", "b", "c"]
    assert 'the earlier turn "do 2' in texts["c"] and len(sent("session/prompt")) == 5


STORED = """CAN["sessionCapabilities"] = dict(resume=dict()); handlers["session/resume"] = open_session"""


def test_continue_works_after_a_plain_connect_a_stopped_turn_and_a_rename(notebook, sent, work):
    book = notebook(connect=connect_cell("", [STORED]), new="%acp new", a=asking(""))
    book.run_all()
    book.restart()
    book.run("connect")
    stopped = book.start("b", asking("say('so far'); cancelled()"))
    book.kernel.click("Stop")
    assert stopped.status == "error"
    book.path = book.path.rename(work / "renamed.ipynb")
    book.restart()
    book.run("connect")
    assert "last conversation goes on" in book.run("connect", connect_cell("--continue", [STORED]))
    assert sent("session/resume")[-1]["sessionId"] == "s2"
    book.run("b", asking(""))
    assert "The kernel is new" in told(sent) and "began earlier" not in told(sent)
