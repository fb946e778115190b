"""The life of `Agent` and `Session` objects: what they keep, and what ends with them."""

import gc
import weakref

import pytest

import acp_notebook
from acp_notebook import UsageError
from acp_notebook.snapshots.files.taking import checkpointer_of
from tests.support import PUPPET, until

pytestmark = pytest.mark.usefixtures("in_process")

ENDLESS = "do say('begun'); time.sleep(600)"


def test_a_session_that_was_never_opened_is_freed_with_its_handle(puppet):
    agent = puppet(journal="a.acp.jsonl")
    session = agent.new_session()
    state = weakref.ref(session.engine)
    del session
    gc.collect()
    assert state() is None


def test_a_session_keeps_its_recorded_conversation_while_nobody_holds_it(puppet, sent):
    puppet(journal="a.acp.jsonl").prompt("one")
    agent = puppet(journal="a.acp.jsonl")
    assert agent.prompt("one").replayed
    gc.collect()
    agent.prompt("two")
    assert "## User\\none" in str(sent("session/prompt")[-1])


def test_a_session_of_another_agent_cannot_be_made_current(puppet):
    agent, other = puppet(), puppet()
    with pytest.raises(UsageError, match="belongs to another agent"):
        agent.session = other.session


def test_a_fork_is_told_the_turns_that_the_agent_lost_in_a_restart(puppet, sent):
    forks = "CAN['sessionCapabilities'] = {'fork': {}}; handlers['session/fork'] = open_session"
    agent = puppet(forks.replace("open_session", "lambda _: open_session({})"), journal="a.jsonl")
    agent.prompt("one")
    agent.restart()
    agent.fork().prompt("two")
    assert "## User\\none" in str(sent("session/prompt")[-1])


def test_closing_an_agent_cancels_a_turn_whose_session_is_still_opening(puppet, sent):
    agent = puppet("handlers['session/new'] = lambda _: time.sleep(600)", journal="a.acp.jsonl")
    turn = agent.new_session().prompt("one", background=True)
    until(lambda: sent("session/new"))
    agent.close()
    assert (turn.stop_reason, turn.error) == ("cancelled", None)


def test_a_rewind_waits_for_an_agent_that_was_closed_and_restarted(puppet):
    agent = puppet()
    agent.close()
    puppet()
    agent.restart()
    agent.engine.connector.cancel_seconds = 0.1
    turn = agent.prompt(ENDLESS, background=True)
    until(lambda: turn.text)
    with pytest.raises(UsageError, match="still running"):
        acp_notebook.undo()


def test_a_closed_agent_is_freed_with_its_copies_of_files(work):
    (work / "a").write_text("x")
    with acp_notebook.connect(PUPPET, allow="edit") as agent:
        turn = agent.prompt("do call('fs/write_text_file', path=os.path.abspath('a'), content='y')")
        assert turn.changes.files
    held = weakref.ref(agent), weakref.ref(checkpointer_of((work,)))
    del agent
    until(lambda: gc.collect() is not None and not any(each() for each in held))
