import asyncio
import os
import signal
import subprocess
import sys
import threading

import pytest

from acp_notebook import AcpError, AuthRequired, JournalError, LimitExceeded, Unsupported
from acp_notebook.batches import pacing
from tests.batches.conftest import ROWS_AGENT
from tests.support import PUPPET, ROOT, until

pytestmark = pytest.mark.filterwarnings("ignore:.*rows? failed")
RUN = "do\n{}"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_PAUSE", 0.01)


def test_a_row_is_retried_and_then_fails_alone(rows_agent, work):
    rows = [
        "tell(1)",
        "tell(2) if count('a') > 2 else 1 / 0",
        "count('b'); 1 / 0",
        "here.stop = 'refusal'; tell(4)",
        "pass",
    ]
    batch = rows_agent().map(RUN, rows, schema=int)
    assert batch.values == [1, 2, None, None, None] and list(batch.errors) == [2, 3, 4]
    assert (work / "b").read_text() == "xxx" and "refusal" in batch.to_frame().error[3]


def test_a_row_that_takes_too_long_fails(rows_agent):
    batch = rows_agent().map(RUN, ["cancelled()"], timeout=0.2, retries=0)
    assert isinstance(batch.errors[0], TimeoutError)


def test_a_row_that_kills_the_agent_takes_no_other_with_it(rows_agent):
    agent = rows_agent()
    rows = ["time.sleep(0.2); tell(1)"] * 3 + ["os._exit(1)"] + ["tell(1)"] * 3
    batch = agent.map(RUN, rows, retries=0)
    assert list(batch.errors) == [3] and batch.values.count("1") == 6
    assert agent.prompt("still here").text == "still here"


def test_a_rate_limit_slows_all_lanes_and_costs_no_retry(rows_agent):
    limited = """
busy = []
def limited(params):
    busy.append(1)
    try:
        time.sleep(0.03)
        if len(busy) > 2: count('limits'); raise Fail(-32603, '429 Too Many Requests')
        return prompt(params)
    finally: busy.pop()
handlers['session/prompt'] = limited"""
    batch = rows_agent(limited).map("{}", range(40), schema=int, concurrency=16, retries=0)
    assert batch.values == list(range(40)) and 0 < os.path.getsize("limits") < 80


@pytest.mark.parametrize(("code", "error"), [(-32000, AuthRequired), (-32603, AcpError)])
def test_a_failure_that_all_rows_share_stops_the_batch(rows_agent, sent, code, error):
    with pytest.raises(error, match="bad key") as raised:
        rows_agent().map(f"do raise Fail({code}, 'bad key') # {{}}", range(1000))
    assert len(sent("session/prompt")) < 40 and len(raised.value.batch.unfinished) > 980


def test_max_cost_keeps_what_was_paid_for(rows_agent):
    agent = rows_agent()
    with pytest.raises(LimitExceeded, match="raise max_cost") as raised:
        agent.map("do cost(1); tell({})", range(100), schema=int, concurrency=1, max_cost=3)
    batch = raised.value.batch
    assert batch.values[:4] == [0, 1, 2, None] and batch.usage.cost == agent.usage.cost == 3


@pytest.mark.parametrize("whose", ["agent", "batch"])
def test_max_cost_holds_with_many_lanes(rows_agent, whose):
    limits = {"agent": {}, "batch": {}} | {whose: {"max_cost": 5}}
    with pytest.raises(LimitExceeded) as raised:
        rows_agent(**limits["agent"]).map(
            "do cost(1); tell({})", range(99), concurrency=16, **limits["batch"]
        )
    assert raised.value.batch.usage.cost == 5 == 99 - len(raised.value.batch.unfinished)


@pytest.mark.parametrize("step", ["update('tool_call', toolCallId=str(n), title='Look')", "pass"])
def test_max_cost_stops_a_row_that_loops(rows_agent, step):
    wait = "sessions[here.session]['cancelled'].wait(60 if n > 5 else 0)"
    loop = f"for n in range(1, 50):\n cost(n); {step}\n if {wait}: break"
    with pytest.raises(LimitExceeded) as raised:
        rows_agent().map(RUN, [loop] * 4, max_cost=5)
    batch = raised.value.batch
    assert batch.usage.cost <= 6 and (batch.unfinished, batch.errors) == ([0, 1, 2, 3], {})


def test_a_cost_limit_that_cannot_hold_stops_the_batch_after_one_row(rows_agent, sent):
    with pytest.raises(Unsupported, match="reports no cost, so max_cost cannot hold") as raised:
        rows_agent().map("{}", range(60), max_cost=5)
    assert raised.value.batch.values[:2] == ["0", None] and len(sent("session/prompt")) == 1
    assert rows_agent().map("{}", range(60)).replayed == 1


@pytest.mark.parametrize(("size", "most"), [(1, 25), (20, 50)])
def test_a_schema_that_never_fits_stops_early_and_shows_what_was_said(rows_agent, sent, size, most):
    with pytest.raises(AcpError, match=r"all failed.*does not fit.*It said:") as raised:
        rows_agent().map("Row {}", range(60), schema=bool, batch_size=size)
    assert len(sent("session/prompt")) <= most + 10
    assert all(error.text for error in raised.value.batch.errors.values())


def test_a_spent_quota_is_not_waited_for(rows_agent, sent):
    spent = "do raise Fail(-32603, '429: insufficient_quota') # {}"
    with pytest.raises(AcpError, match="insufficient_quota"):
        rows_agent().map(spent, range(100))
    assert len(sent("session/prompt")) <= 4


def test_a_rate_limit_that_never_eases_stops_the_batch(rows_agent, sent, monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_PAUSE", 0.01)
    with pytest.raises(AcpError, match="rate limit has not eased"):
        rows_agent().map("do raise Fail(-32603, '429 usage limit') # {}", range(100))
    assert len(sent("session/prompt")) < 25


def test_an_interrupt_keeps_the_finished_rows(rows_agent, work):
    agent = rows_agent()
    threading.Thread(
        target=lambda: until((work / "third").exists) and os.kill(os.getpid(), signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        agent.map(
            RUN, ["tell(1)", "tell(2)", "count('third'); cancelled()", "tell(4)"], concurrency=1
        )
    batch = raised.value.batch
    assert (batch.values, batch.errors, batch.unfinished) == (["1", "2", None, None], {}, [2, 3])


def test_a_cancelled_amap_stops_asking(rows_agent, sent):
    agent = rows_agent()
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(agent.amap("do cancelled() # {}", range(100)), 1))
    until(lambda: not agent.engine.connector.running)
    assert len(sent("session/prompt")) <= 4


def test_after_a_kill_only_the_rows_with_no_answer_are_asked_in_any_order(rows_agent, work, sent):
    template = "do\nif {} == 5 and count('stuck') == 1: time.sleep(600)\ntell({})"
    script = f"import acp_notebook; acp_notebook.connect({[*PUPPET, ROWS_AGENT]!r}, journal='j.jsonl').map({template!r}, range(8), concurrency=1)"
    path = work / "j.jsonl"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        try:
            until((work / "stuck").exists)
            until(path.exists)  # A thread writes the answers, while the next rows are asked.
            until(lambda: path.read_text().count('"row"') == 5)
        finally:
            process.kill()
    with path.open("a") as journal:
        journal.write('{"row": "cut of')
    agent = rows_agent(journal="j.jsonl")
    batch = agent.map(template, reversed(range(8)))
    assert (batch.values, batch.replayed, len(sent("session/prompt"))) == (list("76543210"), 5, 9)
    agent.prompt("A turn beside them")
    agent.prompt("Another", fresh=True)
    replaying = rows_agent(journal="j.jsonl", replay_only=True)
    assert replaying.map(template, range(8)).replayed == 8
    for rows, options in (([0, 0], {}), ([0], {"schema": int}), ([0], {"model": "other"})):
        with pytest.raises(JournalError, match="for 1 row"):
            replaying.map(template, rows, **options)


def test_recorded_rows_keep_opening(rows_agent):
    agent = rows_agent(
        name="rows", journal=ROOT / "tests/fixtures/journal-2-rows.jsonl", replay_only=True
    )
    assert agent.map("{}", [2, 1, 1], schema=int).values == [2, 1, 1]


def test_a_file_that_changes_while_its_row_waits_is_recorded_as_it_was_sent(rows_agent, work):
    template = "do # {value}\nopen('b.txt', 'w').write('new'); say(blocks[1]['text'][-3:])"
    rows = [work / "a.txt", work / "b.txt"]
    agent = rows_agent(journal="j.jsonl")

    def run_with(text):
        rows[0].write_text("one")
        rows[1].write_text(text)
        return agent.map(template, rows, concurrency=1)

    assert run_with("old").values == ["one", "new"]
    assert run_with("new").replayed == 2
    assert run_with("old").values == ["one", "old"]


def test_rows_that_time_out_count_against_the_cost_limit(rows_agent, sent):
    rows = ["cost(1); tell(1)"] + ["cancelled()"] * 30
    with pytest.raises(LimitExceeded, match="4 rows that timed out"):
        rows_agent().map(RUN, rows, max_cost=5, timeout=2)
    assert len(sent("session/prompt")) == 5
