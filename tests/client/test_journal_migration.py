"""A journal of format 1 replays with --replay-only, never passes for current, and loses nothing."""

import json
import shutil

import pytest

from acp_notebook import JournalError
from acp_notebook.records import codec
from acp_notebook.records.file import JournalFile
from acp_notebook.views.text import bundle
from tests.support import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
ECHO = "do say(blocks[1]['text'][-4:])"
FORMAT_1_CELLS = [
    """
import acp_notebook, asyncio, numpy as np, pandas as pd
agent = get_ipython().meta["acp_notebook"].current
SORT_KEY = "created_at"
rows = [{"text": "a long review, " * 9, "token": word} for word in ("one", "two")] + ["three"]
frame = pd.DataFrame({"token": ["a", "b"] * 30_000, "n": np.arange(60_000)})
array = np.arange(5_000_000)
open("notes.py", "w").write("REGION_KEY = 'eu-west'")""",
    """%%prompt -o cell --no-context
do python("column = '" + "created" + "_at'")  # @frame @array @notes.py""",
    """
async def converse(name):
    session = agent.new_session()
    await session.aprompt(name)
    return await session.aprompt("do say(here.session)")
turns = [cell, *await asyncio.gather(converse("do time.sleep(1)"), converse("quick"))]
turns += [agent.prompt("do say(blocks[1]['text'][-4:])", row) for row in rows]""",
]


@pytest.fixture
def path(work):
    return shutil.copy(FIXTURES / "journal-1-attachments.acp.jsonl", work / "a.acp.jsonl")


def write_format_1(path, *turns):
    """Each turn is the fields of its first line, and then its other lines."""
    lines = [{"journal": "acp-notebook", "version": 1}]
    for number, (head, *rest) in enumerate(turns):
        first = {"turn": str(number), "agent": "puppet", "date": "2026-01-01"} | head
        lines += [first, *rest, {"end": str(number), "stop": "end_turn"}]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def said(text):
    return {"message": "agent", "text": text}


def test_format_1_replays_in_the_notebook_that_made_it(kernel, path):
    before = path.read_bytes()
    kernel.connect("--journal a.acp.jsonl --name puppet --replay-only")
    shown = [kernel.run(source).text for source in FORMAT_1_CELLS]
    assert "so frame, array, notes.py could not be checked" in shown[1]
    assert kernel.value("[bool(t.replayed) and t.stale for t in turns]") == [True] * 6
    assert kernel.value("[t.text for t in turns[1:]]") == ["s2", "s3", "ken]", "ken]", "hree"]
    assert kernel.value("column") == "created_at"  # It was masked then, and is no secret now.
    assert path.read_bytes() == before


def test_without_replay_only_the_agent_is_asked_and_the_old_turns_stay(puppet, path):
    old_turns = path.read_text().partition("\n")[2]
    turn = puppet(journal=path, name="puppet").prompt(ECHO, "four")
    assert (turn.text, turn.replayed) == ("four", None)
    assert "could not be checked, so the agent was asked again" in bundle(turn._turn)["text/plain"]
    puppet(journal=path, name="puppet").prompt(ECHO, "four", fresh=True)
    header, _, turns = path.read_text().partition("\n")
    assert '"version": 2' in header and turns.startswith(old_turns)

    again = puppet(journal=path, name="puppet", replay_only=True).prompt(ECHO, "four")
    assert again.text == "four" and again.replayed and not again.stale


def test_only_what_cannot_be_checked_is_marked(puppet, path):
    def ask(text, **options):
        return puppet(journal=path, name="puppet", replay_only=True).prompt(text, **options)

    turn = ask("quick")
    assert turn.replayed and not turn.stale
    with pytest.warns(UserWarning, match="the option model could not be checked"):
        assert ask("quick", model="large").stale
    with pytest.warns(UserWarning, match="the earlier turns changed"):
        assert ask("do say(here.session)").stale
    with pytest.raises(JournalError, match="is not recorded"):
        ask("another text")


def test_a_prompt_that_was_masked_by_the_old_rules_is_found(puppet, path, monkeypatch):
    write_format_1(path, [{"prompt": "Sort by [secret:SORT_KEY]"}, said("Sorted.")])
    monkeypatch.setenv("SORT_KEY", "created_at")
    agent = puppet(journal=path, name="puppet", replay_only=True)
    with pytest.raises(JournalError, match="is not recorded"):
        agent.prompt("Sort by updated_at")
    assert agent.prompt("Sort by created_at").text == "Sorted."


def test_a_real_secret_stays_masked_in_an_old_answer(puppet, path, monkeypatch):
    write_format_1(path, [{"prompt": "Tell"}, said("It is [secret:MY_TOKEN].")])
    monkeypatch.setenv("MY_TOKEN", "t0p-s3cret-value")
    agent = puppet(journal=path, name="puppet", replay_only=True)
    assert agent.prompt("Tell").text == "It is [secret:MY_TOKEN]."


def test_the_value_comes_from_the_second_attempt_at_a_schema(puppet, path):
    notice = {"notice": "info", "title": "The answer does not fit the schema."}
    write_format_1(path, [{"prompt": "Count", "value": True}, said("```"), notice, said("[2]")])
    agent = puppet(journal=path, name="puppet", replay_only=True)
    assert agent.prompt("Count", schema=list[int]).value == [2]


def test_format_2_is_written_back_exactly_as_it_was_read():
    (file := JournalFile(FIXTURES / "journal-2.acp.jsonl")).refresh()
    (record,) = file.records
    written = [json.dumps(line, ensure_ascii=False) for line in codec.encode(record)]
    assert written == file.path.read_text().splitlines()[1:]
    assert (record.query.digest, record.answer_digest) == (
        "ed4b884702972e377d1e",
        "d13f89503ef842e6a3ef",
    )
