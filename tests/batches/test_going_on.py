"""No row is paid for twice, whatever ended the run before."""

import shutil

import pytest

from acp_notebook import AcpError, LimitExceeded
from acp_notebook.batches import pacing
from tests.batches.conftest import ROWS_AGENT
from tests.support.open_notebook import OpenNotebook, connect_cell

pytestmark = pytest.mark.filterwarnings("ignore:.*rows? failed")
PAID = "do cost(1); tell([{}, count('asked')])"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_PAUSE", 0.001)


def asked(work):
    return (work / "asked").stat().st_size


def test_a_call_that_was_stopped_goes_on_and_one_that_was_finished_asks_anew(rows_agent, work):
    with pytest.raises(LimitExceeded):
        rows_agent().map(PAID, range(10), max_cost=4)
    batch = rows_agent().map(PAID, range(10), max_cost=20)
    assert (batch.replayed, batch.usage.cost, asked(work)) == (4, 6, 10)
    assert rows_agent().map(PAID, range(10)).replayed == 0


@pytest.mark.parametrize("journal", [None, "j.jsonl"])
def test_a_fresh_call_that_was_stopped_goes_on_with_no_old_answer(rows_agent, work, journal):
    agent = rows_agent(journal=journal)
    agent.map(PAID, range(6), sample=5)
    with pytest.raises(LimitExceeded):
        agent.map(PAID, range(6), fresh=True, max_cost=2)
    batch = agent.map(PAID, range(6), fresh=True)
    assert sorted(eval(text)[1] for text in batch.values) == [*range(6, 12)]
    assert agent.map(PAID, range(6), fresh=True).replayed == 0


def test_a_sample_is_fixed_estimates_the_rest_and_is_reused_row_for_row(rows_agent, work):
    agent = rows_agent()
    rows = [0, 1] * 50
    small = agent.map(PAID, rows, sample=5)
    assert (len(small), len(small.unfinished)) == (100, 95)
    assert (small.estimate.rows, small.estimate.cost) == (95, 95) and small.estimate.seconds > 0
    assert small.unfinished[:5] != [5, 6, 7, 8, 9]
    assert agent.map("Reworded {}", rows, sample=5).unfinished == small.unfinished
    larger = agent.map(PAID, rows, sample=10)
    whole = agent.map(PAID, rows)
    assert (larger.replayed, whole.replayed, asked(work), whole.estimate) == (5, 10, 100, None)
    assert all(
        tried in (None, text) for tried, text in zip(small.values, whole.values, strict=True)
    )


def test_rows_that_fail_together_stop_nothing_and_only_they_are_asked_again(rows_agent, work):
    template = "do\ncount('asked')\nassert {} >= 40\ntell(1)"
    batch = rows_agent().map(template, range(200), retries=0)
    assert batch.values[40:] == ["1"] * 160 and list(batch.errors) == [*range(40)]
    again = rows_agent().map(template, range(200), retries=0)
    assert (again.replayed, len(again.errors), asked(work)) == (160, 40, 240)


def test_after_a_restart_the_rows_that_always_fail_go_last(rows_agent, work):
    template = "do\ncost(1)\nassert {} % 3\ntell(1)"
    with pytest.raises(LimitExceeded) as stopped:
        rows_agent(journal="j.jsonl").map(template, range(150), max_cost=100, concurrency=1)
    assert len(stopped.value.batch.errors) > 30
    with pytest.raises(LimitExceeded) as stopped:
        rows_agent(journal="j.jsonl").map(template, range(150), max_cost=50, concurrency=1)
    assert stopped.value.batch.values.count("1") == 100
    assert len(rows_agent(journal="j.jsonl").map(template, range(150), retries=0).errors) == 50
    replayed = rows_agent(journal="j.jsonl", replay_only=True).map(template, range(150))
    assert replayed.replayed == 100 and "AssertionError" in str(replayed.errors[0])


def test_a_row_that_may_do_more_is_asked_again(rows_agent):
    agent = rows_agent(journal="j.jsonl")
    assert [agent.map("{}", [1], allow=allow).replayed for allow in ((), "read", ())] == [0, 0, 1]


def test_a_full_journal_takes_no_more_rows_and_still_opens(rows_agent, monkeypatch):
    monkeypatch.setattr("acp_notebook.limits.RECORDED_ROWS_BYTES", 3000)
    with pytest.raises(AcpError, match="would pass") as stopped:
        rows_agent(journal="j.jsonl").map("{}" + "x" * 500, range(20), concurrency=1)
    assert stopped.value.batch.values[0] and rows_agent(journal="j.jsonl").prompt("Hi").text == "Hi"


SETUP = ROWS_AGENT.strip().splitlines()
CELL = "%%prompt --each range(8) -o batch --concurrency 1{}\ndo\nif {{}} == 5 and os.path.exists('slow'): count('stuck'); cancelled()\nelse: tell(count('asked'))"
CALL = "batch = agent.map({!r}, range(8), concurrency=1)".format(CELL.format("").split("\n", 1)[1])


def stopped(kernel, work, code):
    (work / "slow").touch()
    (work / "stuck").unlink(missing_ok=True)
    cell = kernel.start(code)
    kernel.until(lambda: (work / "stuck").exists())
    kernel.manager.interrupt_kernel()
    assert "Run it again to go on" in cell.error
    (work / "slow").unlink()
    return cell


@pytest.mark.parametrize("flags", ["", "--no-journal"])
def test_a_stopped_cell_goes_on_and_replaces_no_finished_batch(kernel, work, flags):
    kernel.connect(flags, [ROWS_AGENT])
    stopped(kernel, work, CELL.format(""))
    assert kernel.value("batch.unfinished") == [5, 6, 7]
    kernel.run(CELL.format(""))
    whole = kernel.value("batch.values")
    assert whole == list("12345678")
    assert (
        "batch still holds the earlier one" in stopped(kernel, work, CELL.format(" --fresh")).text
    )
    assert kernel.value("[batch.values, _stopped_batch.values[0]]") == [whole, "9"]
    kernel.fail("%%prompt --each range(50) -o batch\ndo 1 / 0 # {}")
    kernel.run("%%prompt --each range(2) -o batch --retries 0\ndo 1 / 0 # {}")
    assert kernel.value("batch.values") == whole


def test_an_interrupted_call_leaves_a_name_and_goes_on_after_a_restart(start_kernel, work):
    book = OpenNotebook(work / "a.ipynb", start_kernel, c=connect_cell("-o agent", SETUP))
    book.run_all()
    assert "The answers so far are in _batch." in stopped(book.kernel, work, CALL).text
    assert book.kernel.value("_batch.unfinished") == [5, 6, 7]
    book.restart_and_run_all()
    book.run("call", CALL)
    assert book.kernel.value("[batch.replayed, batch.values]") == [5, list("12345678")]
    book.run("call")
    assert book.kernel.value("batch.replayed") == 0


def test_a_copy_of_the_notebook_takes_the_answers_from_its_output(start_kernel, work):
    book = OpenNotebook(work / "a.ipynb", start_kernel, c=connect_cell("", SETUP))
    book.run_all()
    book.run("rows", CELL.format(""))
    book.save()
    book.path = shutil.copy(book.path, work / "copy.ipynb")
    assert "8 from earlier runs" in book.restart_and_run_all()["rows"] and asked(work) == 8
    assert "8 from earlier runs" in book.run("rows", CELL.format("").replace("(8)", "(9)"))


def test_a_call_on_some_of_the_rows_leaves_the_answers_of_the_whole(rows_agent, work):
    agent = rows_agent()
    agent.map(PAID, range(20), sample=16)
    agent.map(PAID, range(10))
    assert agent.map(PAID, range(20)).replayed > 15 and asked(work) == 20
    assert agent.map(PAID, range(10)).replayed == 0


def test_a_sample_that_is_replayed_keeps_its_estimate(rows_agent):
    first, again = (rows_agent(journal="j.jsonl").map(PAID, range(9), sample=3) for _ in range(2))
    assert again.replayed == 3 and again.estimate == first.estimate and again.estimate.cost == 6


def test_a_secret_in_a_row_is_neither_sent_nor_saved_nor_paid_for_again(start_kernel, work, sent):
    keys = [f"ghp_{letter * 4}16C7e42F292c6912E7710c838347Ae17" for letter in "ab"]
    (work / "rows.csv").write_text(
        "text,password\n" + "".join(f"Use {k},hunter two\n" for k in keys)
    )
    book = OpenNotebook(work / "a.ipynb", start_kernel, c=connect_cell("", SETUP))
    book.sources["load"] = "import pandas as pd; rows = pd.read_csv('rows.csv')"
    book.sources["rows"] = "%%prompt --each rows\ndo tell(1) # {text} {password}"
    book.sources["compare"] = "_batch.compare(['2', '2'])"
    assert "Some rows hold a secret" in book.run_all()["rows"]
    book.save()
    assert "2 from earlier runs" in book.restart_and_run_all()["rows"]
    for text in (str(sent("session/prompt")), book.path.read_text()):
        assert not any(secret in text for secret in (*keys, "hunter two"))
