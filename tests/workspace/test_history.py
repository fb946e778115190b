import pytest

import acp_notebook
from acp_notebook import limits
from tests.support import until
from tests.workspace.test_undo import SETUP


@pytest.fixture
def agent(puppet):
    return puppet(SETUP, allow="all")


def test_a_loop_of_questions_does_not_push_out_a_turn_that_changed_something(
    agent, work, monkeypatch
):
    monkeypatch.setattr(limits, "REWIND_TURNS", 2)
    monkeypatch.setattr(limits, "HISTORY_TALK_TURNS", 3)
    agent.prompt("do write('a', 'x')")
    number = acp_notebook.history()[-1].number
    for _ in range(5):
        agent.prompt("hello")
    assert [turn.number - number for turn in acp_notebook.history()[-4:]] == [0, 3, 4, 5]
    acp_notebook.rewind(to=number)
    assert not (work / "a").exists()


def test_a_rewind_never_reaches_past_work_that_is_no_longer_kept(agent, work, monkeypatch):
    monkeypatch.setattr(limits, "REWIND_TURNS", 2)
    agent.prompt("hello")
    number = acp_notebook.history()[-1].number
    for name in "abc":
        agent.prompt(f"do write('{name}', 'x')")
    with pytest.raises(acp_notebook.UsageError, match=f"no turn {number}"):
        acp_notebook.rewind(to=number)
    assert len(list(work.iterdir())) == 3


def test_an_undo_takes_back_what_a_command_changed_and_says_so_in_the_changes(agent, work):
    turn = agent.prompt("do run('echo x > made')")
    assert acp_notebook.undo().removed == ["made"] and not (work / "made").exists()
    assert turn.changes.taken_back == set(turn.changes.files) and not turn.changes.rewound
    assert acp_notebook.redo().restored == ["made"] and not turn.changes.taken_back


def test_an_edit_after_the_turn_counts_as_that_turns(agent, work):
    late = "later(lambda: (wait_for_the_user(), write('a', 'late')))"
    turn = agent.prompt(f"do write('a', 'early'); {late}")
    until((work.parent / "waiting").exists)
    (work.parent / "waiting").unlink()
    until(lambda: len(turn.changes.files) == 2)
    assert agent.rewind().refused == [] and not (work / "a").exists()
    assert agent.redo().refused == [] and (work / "a").read_text() == "late"


def test_a_turn_shows_only_its_documented_names(agent):
    names = [name for name in dir(agent.prompt("hello")) if not name.startswith("_")]
    assert len(names) == 15 and {"text", "changes", "wait"} < set(names)


def test_force_after_a_rewind_that_left_something_never_goes_on_to_an_earlier_turn(agent, work):
    agent.prompt("do write('a', 'x')")
    (work / "a").write_text("mine")
    agent.prompt("do report('edit')")
    assert agent.rewind().refused == ["edit: it names no file on this machine"]
    assert agent.rewind(force=True).prompts == ["do report('edit')"]
    assert (work / "a").read_text() == "mine"


def test_an_edit_after_a_rewind_is_a_turn_of_its_own(agent, work):
    agent.prompt("do write('a', 'x'); later(lambda: (wait_for_the_user(), write('b', 'late')))")
    until((work.parent / "waiting").exists)
    agent.rewind()
    (work.parent / "waiting").unlink()
    until(lambda: [each.name for each in acp_notebook.history()[-1].changes.files] == ["b"])
    assert agent.rewind().removed == ["b"] and not list(work.iterdir())
