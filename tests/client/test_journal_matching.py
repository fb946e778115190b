"""A record answers only the same question."""

import asyncio

import numpy as np
import pandas as pd
import polars as pl
import pytest

from acp_notebook import ConnectError, JournalError, UsageError
from acp_notebook.records import file
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("in_process")

RANDOM = "do say(os.urandom(4).hex())"
ECHO = "do tell(blocks[1]['text'][-4:])"
MODELS = """
def options(model):
    choices = [{"value": name, "name": name.title()} for name in ("small", "large")]
    return [{"id": "model", "name": "Model", "type": "select", "currentValue": model, "options": choices}]
NEW["configOptions"] = options("small")
handlers["session/set_config_option"] = lambda params: {"configOptions": options(params["value"])}
"""


@pytest.fixture
def again(puppet, work):
    """Connects anew with the same journal, as a second run of a script does."""
    return lambda *setup, **options: puppet(*setup, journal=work / "a.acp.jsonl", **options)


def classify(agent, rows, *, one_session):
    sessions = (agent if one_session else agent.new_session() for _ in rows)
    return [each.prompt(ECHO, row, schema=str) for each, row in zip(sessions, rows, strict=True)]


@pytest.mark.parametrize("one_session", [True, False])
def test_a_loop_on_other_rows_gets_their_own_answers(again, one_session):
    classify(again(), ["good", "poor", "fair"], one_session=one_session)
    turns = classify(again(), ["good", "fair", "best"], one_session=one_session)
    assert [turn.value for turn in turns] == ["good", "fair", "best"]
    assert [bool(turn.replayed) for turn in turns] == [True, not one_session, False]
    assert not any(turn.stale for turn in turns)
    with pytest.raises(JournalError, match="records, each made with other attachments"):
        classify(again(replay_only=True), ["dire"], one_session=one_session)


def long_file(last):
    with open("data.bin", "wb") as data:
        data.write(b"\0" * 2**21 + last.encode() + b"\0" * 2**21)
    return ROOT.cwd() / "data.bin"


@pytest.mark.filterwarnings("ignore:.*over 200 kB")
@pytest.mark.parametrize(
    "make",
    [
        lambda last: {"review": "x" * 500 + last},
        lambda last: pd.DataFrame({"n": range(90_000), "tags": [["a"]] * 89_999 + [[last]]}),
        lambda last: pl.DataFrame({"text": ["a", "b", "c"] * 90_000 + [last]}),
        lambda last: np.roll(np.arange(200_000) == 50, ord(last)),
        lambda last: [0] * 200_000 + [last],
        long_file,
    ],
    ids=["dict", "pandas", "polars", "numpy", "list", "file"],
)
def test_a_change_that_a_summary_would_not_show_is_another_question(again, make):
    replayed = [bool(again().prompt("Look", make(last)).replayed) for last in "aab"]
    assert replayed == [False, True, False]


def test_an_address_or_the_order_of_a_set_is_no_change(again):
    keep_alive = [object(), object()]
    again().prompt("Look", keep_alive[0], {8, 0})
    assert again().prompt("Look", keep_alive[1], {0, 8}).replayed


def test_sessions_side_by_side_get_their_own_answers(again):
    async def converse(session, name):
        await session.aprompt(f"do time.sleep({len(name) / 20}); say({name!r})")
        return await session.aprompt(RANDOM)

    async def run(agent):
        named = [converse(agent.new_session(), name) for name in ("slower", "a")]
        slowest_first = "do time.sleep(0.6 / int(here.session[1:])); say(os.urandom(4).hex())"
        samples = [agent.new_session().aprompt(slowest_first) for _ in range(3)]
        return await asyncio.gather(*named, *samples)

    first, second = (asyncio.run(run(again())) for _ in range(2))
    assert [turn.text for turn in second] == [turn.text for turn in first]
    assert len({turn.text for turn in first}) == 5
    assert all(turn.replayed and not turn.stale for turn in second)


def test_queued_turns_replay_in_their_order(again):
    def run():
        agent = again()
        return [turn.wait() for turn in [agent.prompt(RANDOM, background=True) for _ in range(3)]]

    first, second = run(), run()
    assert [turn.text for turn in second] == [turn.text for turn in first]


def test_another_model_schema_or_earlier_turn_is_another_question(again):
    def ask(model="", schema=int, earlier="hello", **options):
        agent = again(MODELS, **options)
        agent.prompt(earlier)
        if model:
            agent.configure("model", model)
        return agent.prompt("1", schema=schema)

    ask()
    with pytest.warns(UserWarning, match="the option model changed"):
        assert ask(model="large", replay_only=True).stale
    with pytest.warns(UserWarning, match="the schema changed"):
        assert ask(schema=float, replay_only=True).stale
    for change in ({"model": "Large"}, {"schema": float}, {"earlier": "hello again"}):
        assert not ask(**change).replayed
        assert ask(**change).replayed
    assert ask().replayed


def test_prompts_that_differ_only_in_a_secret_are_two_questions(again, monkeypatch, work):
    for value, is_recorded in (
        ("first-value-1", False),
        ("other-value-2", False),
        ("first-value-1", True),
    ):
        monkeypatch.setenv("DB_PASSWORD", value)
        assert bool(again().prompt(f"Is {value} strong?").replayed) == is_recorded
    assert "value-" not in (work / "a.acp.jsonl").read_text()


def test_a_value_gets_its_secret_back_or_is_not_given(again, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "first-value-1")
    script = "do tell(os.environ['DB_PASSWORD'])"
    assert [again().prompt(script, schema=str).value for _ in range(2)] == ["first-value-1"] * 2
    monkeypatch.setenv("db_password", "in-the-way-2")
    monkeypatch.setenv("DB_PASSWORD", "rotated-value-3")
    assert again().prompt(script, schema=str).value == "rotated-value-3"


def test_a_mistyped_agent_or_option_is_not_confirmed(again, connect, work):
    with pytest.raises(ConnectError, match=r'opncode was not found.*Did you mean "opencode"'):
        connect("opncode", journal=work / "a.acp.jsonl")
    agent = again(MODELS)
    agent.configure("modle", "large")
    with pytest.raises(UsageError, match=r'no option "modle".*Nothing was sent'):
        agent.prompt("hello")
    assert agent.prompt("hello").text == "hello"
    with pytest.raises(UsageError, match=r'had no option "modle".*only model'):
        again(MODELS).configure("modle", "large")


def test_in_a_large_journal_a_replacement_is_appended_and_later_tidied(again, work, monkeypatch):
    monkeypatch.setattr(file, "SMALL_BYTES", 0)
    path = work / "a.acp.jsonl"
    again().prompt("another")
    counts = []
    for _ in range(8):
        latest = again().prompt(RANDOM, fresh=True)
        counts.append(path.read_text().count('"turn"'))
        assert again().prompt(RANDOM).text == latest.text
    assert counts[:3] == [2, 3, 4] and 2 in counts[3:]
    assert again().prompt("another").replayed
