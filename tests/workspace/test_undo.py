import os
import subprocess

import pytest

from tests.support import until

pytestmark = pytest.mark.usefixtures("in_process")

SETUP = """
def write(name, text):
    call("fs/write_text_file", path=os.path.abspath(name), content=text)
def announce(name, old, new, status="pending"):
    diff = dict(type="diff", path=os.path.abspath(name), oldText=old, newText=new)
    update("tool_call", toolCallId=name, title="Edit", kind="edit", status=status, content=[diff])
def report(kind, *names):
    locations = [dict(path=os.path.abspath(name)) for name in names]
    update("tool_call", toolCallId=kind, title=kind, kind=kind, status="completed", locations=locations)
def wait_for_the_user():
    open("../waiting", "w").close()
    while os.path.exists("../waiting"): time.sleep(0.01)
def by_itself(command, asks=True):
    # As most agents run a command. If it does not ask, we hear of it only afterwards.
    id = f"c{next(ids)}"
    if not asks or ask(id, rawInput=dict(command=command)) == "yes":
        subprocess.run(["bash", "-c", command], capture_output=True)
    update("tool_call", toolCallId=id, kind="execute", status="completed", rawInput=dict(command=command))
def done(name):
    update("tool_call_update", toolCallId=name, status="completed")
"""
ORIGINAL = b"one\r\ntwo\r\n"


@pytest.fixture
def agent(puppet, work):
    (work / "a").write_bytes(ORIGINAL)
    return puppet(SETUP, allow="all")


@pytest.mark.parametrize(
    "script",
    [
        "write('a', 'x'); write('a', 'y')",
        "announce('a', 'two', '2'); ask('a', kind='edit'); open('a', 'w').write('x'); done('a')",
        "open('a', 'w').write('one\\r\\n2\\r\\n'); announce('a', 'two', '2', 'completed')",
        "ask('a', kind='delete', locations=[{'path': 'a'}]); os.remove('a'); done('a')",
        "announce('a', 'two', '2'); ask('a', kind='edit'); open('a', 'w').write('x')",
        "open('a', 'w').write('x'); announce('a', None, 'x', 'completed')",
        "open('a', 'w').write('x'); report('edit', 'a')",
        "os.remove('a'); report('delete', 'a')",
        "open('a', 'w'); announce('a', None, 'x'); ask('other'); open('a', 'w').write('x'); done('a')",
    ],
    ids=[
        "through us",
        "by itself",
        "announced late",
        "deleted",
        "never completed",
        "overwritten late",
        "late with no diff",
        "deleted late",
        "announced in mid-write",
    ],
)
def test_an_edit_is_undone_byte_for_byte(agent, work, script):
    agent.prompt(f"do {script}")
    assert agent.undo().restored == ["a"]
    assert (work / "a").read_bytes() == ORIGINAL
    assert agent.undo().restored == []


def test_later_changes_stay_and_commands_are_listed(agent, work):
    agent.prompt("do write('earlier', 'x')")
    agent.prompt("do write('a', 'x'); write('new', 'x'); run('echo hi')")
    (work / "a").write_text("mine")
    report = agent.undo()
    assert report.restored == ["new (removed)"]
    assert report.refused == ["a: it has changed since"]
    assert report.irreversible == ["any other effect of the command: echo hi"]
    assert {p.name: p.read_text() for p in work.iterdir()} == {"a": "mine", "earlier": "x"}


def test_an_edit_that_was_never_seen_is_not_guessed_at(agent, work):
    agent.prompt("do open('a', 'w').write('2 2'); announce('a', 'two', '2', 'completed')")
    assert agent.undo().refused == [
        "a: it has changes besides the edit that the agent reported, perhaps yours"
    ]
    assert (work / "a").read_text() == "2 2"


def tree(folder):
    """All that is in a folder: the bytes and mode of each file, and None for each folder."""
    return {
        str(path.relative_to(folder)): None
        if path.is_dir()
        else (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize(
    "script",
    [
        "os.rename('a', 'b'); report('move', 'a', 'b')",
        "os.rename('a', 'b'); report('move', 'b')",
        "os.rename('a', 'b'); report('move', 'a')",
        "os.rename('a', 'b'); announce('b', None, 'one\\ntwo\\n', 'completed')",
        "ask('m', kind='move', locations=[{'path': 'b'}]); os.rename('a', 'b'); done('m')",
        "os.rename('a', 'src/run.sh'); report('move', 'a', 'src/run.sh')",
        "os.remove('a'); open('b', 'w').write('changed too'); report('move', 'a', 'b')",
        "os.rename('src', 'lib'); report('move', 'src', 'lib')",
        "os.remove('src/run.sh'); os.rmdir('src'); report('delete', 'src')",
        "write('new/deep/x', 'x'); write('new/y', 'y'); write('empty/z', 'z')",
        "os.makedirs('new/deep'); open('new/deep/x', 'w').write('x'); announce('new/deep/x', None, 'x', 'completed')",
    ],
)
def test_undo_and_redo_go_back_and_forth_exactly(agent, work, script):
    for name in ("src", "empty"):
        (work / name).mkdir()
    (work / "src/run.sh").write_text("echo")
    (work / "src/run.sh").chmod(0o755)
    before = tree(work)
    agent.prompt(f"do {script}")
    after = tree(work)
    assert after != before
    for _ in range(2):
        assert agent.undo().refused == []
        assert tree(work) == before
        assert agent.redo().refused == []
        assert tree(work) == after
    assert agent.redo().restored == []


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (
            "open('data/old', 'w').write('x'); announce('data/old', None, 'x', 'completed')",
            "data/old: we did not know beforehand",
        ),
        (
            "open('a.log', 'w').write('x'); announce('a.log', None, 'x', 'completed')",
            "a.log: we did not know beforehand",
        ),
        (
            "open('large', 'w').write('x'); announce('large', None, 'x', 'completed')",
            "large: we did not know beforehand",
        ),
        ("os.rename('data/old', 'b'); report('move', 'b')", "b: it may have been moved here"),
        ("os.rename('data/old', 'b'); report('edit', 'b')", "b: it may have been moved here"),
        ("os.rename('data/old', 'a'); report('move', 'a')", "a: it may have been moved here"),
        (
            "os.remove('data/old'); os.rmdir('data'); report('delete', 'data')",
            "data: there is no copy of what was in this folder",
        ),
    ],
)
def test_what_is_not_covered_is_named_and_never_deleted(agent, work, script, said):
    (work / ".gitignore").write_text("data/\n*.log\n")
    (work / "data").mkdir()
    for name in ("data/old", "a.log", "large"):
        (work / name).write_text("mine")
    os.truncate(work / "large", 17 * 2**20)
    os.utime(work / "data/old", (1e9, 1e9))
    agent.prompt(f"do {script}")
    after = tree(work)
    report = agent.undo()
    assert [*report.refused, *report.irreversible][0].startswith(said)
    assert report.restored == [] and tree(work) == after


def test_an_ignored_file_is_undone_if_the_agent_asked_first(agent, work):
    (work / ".gitignore").write_text("a\n")
    agent.prompt(
        "do announce('a', 'two', '2'); ask('a', kind='edit'); open('a', 'w').write('x'); done('a')"
    )
    assert agent.undo().restored == ["a"] and (work / "a").read_bytes() == ORIGINAL


def edit_by_itself(old, new):
    return f"text = open('a').read(); open('a', 'w').write(text.replace({old!r}, {new!r})); announce('a', {old!r}, {new!r}, 'completed')"


def edit_through_us(old, new):
    return f"write('a', open('a').read().replace({old!r}, {new!r}))"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("pass", edit_through_us("1", "one"), "1\n2\nmine\n4\n5\n"),
        (edit_through_us("1", "one"), edit_through_us("5", "five"), "1\n2\nmine\n4\n5\n"),
        (edit_through_us("1", "one"), "pass", "one\n2\nmine\n4\n5\n"),
        ("pass", edit_by_itself("1", "one"), "one\n2\nmine\n4\n5\n"),
        ("announce('a', '1', 'one')", "pass", "1\n2\nmine\n4\n5\n"),
        (
            "time.sleep(0.1); announce('a', '1', 'one')",
            edit_by_itself("1", "one"),
            "one\n2\nmine\n4\n5\n",
        ),
    ],
    ids=[
        "before",
        "between",
        "after",
        "before a late report",
        "under a call that never ran",
        "after an early report",
    ],
)
def test_what_the_user_saves_during_the_turn_survives_an_undo(agent, work, first, second, expected):
    (work / "a").write_text("1\n2\n3\n4\n5\n")
    turn = agent.prompt(f"do {first}; run('true'); wait_for_the_user(); {second}", background=True)
    until((work.parent / "waiting").exists)
    (work / "a").write_text((work / "a").read_text().replace("3", "mine"))
    (work / "notes").write_text("mine")
    (work.parent / "waiting").unlink()
    turn.wait()
    agent.undo()
    assert [(work / name).read_text() for name in ("a", "notes")] == [expected, "mine"]


def test_the_agent_is_told_once_and_a_redo_outlasts_later_turns(agent, work, sent):
    agent.prompt("do write('a', 'x')")
    agent.undo()
    agent.prompt("one")
    agent.prompt("two")
    told, not_told = (params["prompt"] for params in sent("session/prompt")[-2:])
    assert "The user undid your edits" in told[1]["text"] and told[1]["text"].endswith(": a.")
    assert len(not_told) == 1
    (work / "a").write_text("mine")
    assert agent.redo().refused == ["a: it has changed since"]
    (work / "a").write_bytes(ORIGINAL)
    assert agent.redo().restored == ["a"] and (work / "a").read_text() == "x"


def test_the_users_git_is_not_touched(agent, work):
    subprocess.run(["git", "init", "-q"], check=True)
    before = tree(work)
    agent.prompt("do open('a', 'w').write('x'); report('edit', 'a')")
    agent.undo()
    assert tree(work) == before
