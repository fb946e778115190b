import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

from acp_notebook import AcpError, ConnectionLost, LimitExceeded
from tests.batches.conftest import ROWS_AGENT
from tests.support import PUPPET

KEY = "sk-the-callers-own-key-1234567890"


def test_threads_share_one_agent_which_gets_no_key_of_the_callers(rows_agent):
    agent = rows_agent(env={"MY_API_KEY": KEY, "LEVEL": "3"})
    template = "do tell([{}, os.getpid(), os.environ.get('MY_API_KEY'), os.environ['LEVEL']])"
    with ThreadPoolExecutor(2) as pool:
        batch = agent.map(template, range(40), schema=list, executor=pool, concurrency=2)
    assert [value[0] for value in batch.values] == list(range(40))
    ((_, key, level),) = {tuple(value[1:]) for value in batch.values}
    assert (key, level) == (None, "3")


def test_a_broken_pool_is_an_error_that_keeps_the_finished_rows(rows_agent):
    rows = ["tell(1)"] * 5 + ["os.kill(os.getppid(), 9)"]
    with (
        ProcessPoolExecutor(1, get_context("fork")) as pool,
        pytest.raises(ConnectionLost, match="executor failed") as raised,
    ):
        rows_agent().map("do {}", rows, executor=pool, concurrency=1)
    assert raised.value.batch.values == ["1"] * 5 + [None]


def test_dask_loses_and_doubles_no_row_when_a_worker_is_killed(work):
    """It runs in a process of its own, since Dask leaves threads and processes behind."""
    script = f"""
import acp_notebook, json
from dask.distributed import Client, LocalCluster
TEMPLATE = "do\\nif {{}} == 30 and count('kills') == 1: os.kill(os.getppid(), 9); os._exit(1)\\ntell([{{}}, os.getpid()])"
if __name__ == "__main__":
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster, Client(cluster) as client:
        agent = acp_notebook.connect({[*PUPPET, ROWS_AGENT]!r}, journal="j.jsonl")
        batch = agent.map(TEMPLATE, range(80), schema=list, executor=client.get_executor(), concurrency=2)
    print(json.dumps(batch.values))"""
    (work / "run.py").write_text(script)
    values = json.loads(subprocess.check_output([sys.executable, "run.py"], timeout=150))
    assert [row for row, _ in values] == list(range(80)) and (work / "kills").read_text() == "xx"
    assert (
        len({process for _, process in values}) <= 3
    )  # Two workers, and one in place of the dead.
    assert (work / "j.jsonl").read_text().count('"row"') == 80


def test_an_interrupt_keeps_every_row_that_dask_has_answered(work):
    """Dask lets a running chunk be cancelled, and then throws its result away."""
    script = f"""
import acp_notebook, os, signal
from dask.distributed import Client, LocalCluster
TEMPLATE = f"do\\nif count('asked') == 6: os.kill({{os.getpid()}}, 2); time.sleep(0.5)\\ntell({{{{}}}})"
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster, Client(cluster) as client:
        try:
            acp_notebook.connect({[*PUPPET, ROWS_AGENT]!r}).map(TEMPLATE, range(400), executor=client.get_executor(), concurrency=1)
        except KeyboardInterrupt as interrupt:
            print(400 - len(interrupt.batch.unfinished))"""
    (work / "run.py").write_text(script)
    finished = int(subprocess.check_output([sys.executable, "run.py"], timeout=150))
    assert finished == (work / "asked").stat().st_size and 6 <= finished < 100


def test_every_worker_is_kept_busy(rows_agent):
    pool = ThreadPoolExecutor(12)
    with pool:
        batch = rows_agent().map(
            "do time.sleep(0.02); tell({})", range(400), schema=int, executor=pool, concurrency=1
        )
    assert batch.values == list(range(400)) and len(pool._threads) == 12


@pytest.mark.parametrize("whose", ["agent", "batch"])
def test_a_cost_limit_holds_for_workers(rows_agent, whose):
    limits = {"agent": {}, "batch": {}} | {whose: {"max_cost": 10}}
    agent = rows_agent(**limits["agent"])
    with ThreadPoolExecutor(8) as pool, pytest.raises(LimitExceeded) as raised:
        agent.map("do cost(1); tell({})", range(1000), executor=pool, **limits["batch"])
    batch = raised.value.batch
    assert batch.usage.cost == 10 and batch.values[:11] == [*"0123456789", None]


def test_rows_that_grow_dearer_pass_the_limit_by_one_row_for_each_chunk(rows_agent):
    prices = [1] + [50] * 999
    with ThreadPoolExecutor(2) as pool, pytest.raises(LimitExceeded) as raised:
        rows_agent().map("do cost({}); tell(0)", prices, executor=pool, concurrency=1, max_cost=100)
    assert 100 <= raised.value.batch.usage.cost < 100 + 4 * 50


@pytest.mark.parametrize("prices", [[0] * 30, [0.01, 5, 0, 3, 9, 0.5] * 5])
def test_rows_that_a_worker_had_no_money_for_are_sent_again_and_asked_once(
    rows_agent, prices, work
):
    rows = [{"n": n, "price": price} for n, price in enumerate(prices)]
    template = "do count('asked'); cost({price}); tell({n})"
    with ThreadPoolExecutor(2) as pool:
        batch = rows_agent().map(
            template, rows, schema=int, executor=pool, concurrency=1, max_cost=1000
        )
    assert batch.values == list(range(30)) and (work / "asked").stat().st_size == 30


def test_a_dear_row_that_fails_has_its_retries_and_no_more(rows_agent, work):
    rows = ["cost(1); tell(1)"] * 20 + ["count('asked'); cost(30); here.stop = 'refusal'"]
    with ThreadPoolExecutor(1) as pool, pytest.warns(match="1 of 21 rows failed"):
        rows_agent().map("do {}", rows, executor=pool, concurrency=1, retries=1, max_cost=1000)
    assert (work / "asked").read_text() == "xx"


def test_workers_stop_early_too_when_every_row_fails(rows_agent, work):
    with ThreadPoolExecutor(2) as pool, pytest.raises(AcpError, match="all failed"):
        rows_agent().map("do count('asked'); 1 / 0 # {}", range(500), executor=pool, concurrency=8)
    assert (work / "asked").stat().st_size < 30


def test_a_key_in_a_workers_answer_is_not_recorded(rows_agent, work):
    """Only the worker's process has seen the answer as it streamed."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        agent = rows_agent(journal="j.jsonl")
        agent.map("do say('{}' + 'Zq3' * 12)", ["ghp_", "plain"], executor=pool)
    recorded = (work / "j.jsonl").read_text()
    assert "plainZq3" in recorded and "ghp_" not in recorded
