import pytest

from acp_notebook import UsageError
from tests.support import until
from tests.workspace.test_undo import SETUP

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def agent(puppet, work):
    (work / "a").write_text("one\ntwo\n")
    return puppet(SETUP, allow="all")


def files(work):
    return {
        path.relative_to(work).as_posix(): path.is_dir() or path.read_text()
        for path in work.rglob("*")
    }


@pytest.mark.parametrize(
    ("script", "footer"),
    [
        ("write('a', 'one\\n2\\n3\\n')", ["a: +2 -1 lines"]),
        ("run('echo more >> a; mkdir out; echo x > out/b')", ["a: +1 -0 lines", "out/b: new, 1 line"]),
        ("run('mv a b')", ["a: moved to b", "b: moved from a"]),
        ("by_itself('rm a')", ["a: deleted (2 lines)"]),
        ("by_itself('echo x > a', asks=False)", ["a: +1 -2 lines"]),
        ("write('a', 'x\\n'); run('echo y >> a')", ["a: +2 -2 lines"]),
        ("run('echo y >> a'); write('a', 'x\\n')", ["a: +1 -2 lines"]),
        ("run('cat a; echo x > b; rm b')", []),
    ],
)  # fmt: skip
def test_a_turns_files_are_shown_rewound_and_redone(agent, work, script, footer):
    before = files(work)
    turn = agent.prompt(f"do {script}")
    after = files(work)
    assert list(map(str, turn.changes.files)) == footer
    assert bool(turn.changes) == bool(footer)
    assert agent.rewind().refused == []
    assert files(work) == before
    assert turn.changes.rewound
    agent.redo()
    assert files(work) == after
    assert not turn.changes.rewound
    agent.rewind()
    assert files(work) == before


def test_several_turns_are_rewound_and_the_agent_is_told(agent, work, sent):
    for script in ("write('a', '1')", "say('only looked')", "run('echo 2 > a')"):
        agent.prompt(f"do {script}")
    with pytest.raises(UsageError, match="Only 3 turns"):
        agent.rewind(4)
    report = agent.rewind(3)
    assert (work / "a").read_text() == "one\ntwo\n"
    assert len(report.prompts) == 3
    assert report.irreversible == ["any other effect of the command: echo 2 > a"]
    with pytest.raises(UsageError, match="no turn to rewind"):
        agent.rewind()
    agent.prompt("Next")
    assert "The user rewound your work" in str(sent("session/prompt")[-1])


def test_force_finishes_the_same_rewind_and_one_redo_takes_both_back(agent, work):
    agent.prompt("do write('earlier', 'x')")
    agent.prompt("do write('a', 'x'); write('b', 'x')")
    (work / "a").write_text("mine")
    report = agent.rewind()
    assert (report.restored, report.refused) == (["b (removed)"], ["a: it has changed since"])
    assert agent.rewind(force=True).restored == ["a"]
    assert files(work) == {"a": "one\ntwo\n", "earlier": "x"}
    agent.redo()
    assert files(work) == {"a": "mine", "b": "x", "earlier": "x"}
    assert agent.rewind(2).refused == ["a: it also holds changes that were made after the turn"]
    assert files(work) == {"a": "mine"}
    agent.rewind(force=True)
    assert files(work) == {"a": "one\ntwo\n"}


def test_a_file_that_the_user_saved_during_the_turn_is_not_the_agents(agent, work):
    turn = agent.prompt(
        "do run('echo x > b'); wait_for_the_user(); run('echo y >> a')", background=True
    )
    until((work / "../waiting").exists)
    (work / "notes").write_text("mine")
    (work / "a").write_text("mine\n")
    (work / "../waiting").unlink()
    assert [each.name for each in turn.wait().changes.files] == ["a", "b"]
    assert list(map(str, turn.changes.other_files)) == ["notes: new, 1 line"]
    assert agent.rewind().refused[0].startswith("notes: it changed during the turn")
    assert files(work) == {"a": "mine\n", "notes": "mine"}
    assert agent.rewind(force=True).trashed == ["notes"]
    assert files(work) == {"a": "mine\n"}
    agent.redo()
    agent.rewind()
    assert files(work) == {"a": "mine\n", "notes": "mine"}


def test_undo_and_rewind_can_follow_each_other(agent, work):
    agent.prompt("do write('a', 'x'); run('echo y > b')")
    (work / "b").write_text("mine")
    assert agent.undo().restored == ["a"]
    (work / "b").write_text("y\n")
    report = agent.rewind()
    assert (report.restored, report.refused) == (["b (removed)"], [])
    assert agent.undo().restored == []
    assert agent.redo().restored == ["b"]
    assert agent.redo().restored == ["a"]
    assert files(work) == {"a": "x", "b": "y\n"}


@pytest.mark.parametrize("turns", [0, -1, 1.5, True])
def test_the_number_of_turns_is_checked(agent, turns):
    with pytest.raises(UsageError, match="must be 1 or more"):
        agent.rewind(turns)


def test_trying_the_rest_of_a_redo_again_does_not_mark_the_turn_as_rewound(agent, work):
    turn = agent.prompt("do write('a', 'x'); write('b', 'x')")
    agent.rewind()
    (work / "a").write_text("mine")
    for restored in (["b"], []):
        report = agent.redo()
        assert (report.restored, report.refused) == (restored, ["a: it has changed since"])
        assert not turn.changes.rewound
