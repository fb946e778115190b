import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from acp_notebook import RpcError
from acp_notebook.builtin.store import default_path
from tests.support import ROOT


def test_two_processes_share_private_sessions_with_no_key_in_them(builtin, model):
    model.script["Leak"] = [{"text": ["It is dummy-key-", "for-openai."]}]
    agents = [builtin(), builtin()]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda agent: [agent.prompt(f"Leak {n}") for n in range(10)], agents))
    first, second = agents
    loaded = second.load(first.session.id)
    fork = loaded.fork()
    fork.prompt("Only here")
    assert len(loaded.history) == 10 and len(first.load(fork.id).history) == 11
    second.delete(first.session.id)
    assert {info.id for info in first.sessions()} == {second.session.id, fork.id}
    for path in default_path().parent.iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert b"dummy-key-" not in path.read_bytes()


def test_format_1_opens_and_a_newer_one_is_refused(builtin, model):
    default_path().parent.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/sessions-format-1.sqlite3", default_path())
    with builtin() as agent:
        session = agent.load("fixture")
        assert [(turn.prompt, turn.text) for turn in session.history] == [
            ("How many lines?", "Two lines.")
        ]
        session.prompt("And now?")
    assert "first line" in model.received
    with closing(sqlite3.connect(default_path())) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(RpcError, match="Upgrade acp-notebook"):
        builtin().prompt("Hello")


def test_ordinary_words_stay_in_a_conversation_whatever_variable_holds_them(builtin, model):
    env = {"SORT_KEY": "customer_id", "PARTITION_KEY": "part_kind", "DB_PASSWORD": "postgres"}
    agent = builtin(env=env)
    agent.prompt("Sort the postgres table by customer_id")
    agent.prompt("And again")
    assert "Sort the postgres table by customer_id" in model.received.splitlines()[-1]
