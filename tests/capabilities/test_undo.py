import pytest

SETUP = """
def write(name, text):
    call("fs/write_text_file", path=os.path.abspath(name), content=text)
def announce(name, old, new, status="pending"):
    diff = dict(type="diff", path=os.path.abspath(name), oldText=old, newText=new)
    update("tool_call", toolCallId=name, title="Edit", kind="edit", status=status, content=[diff])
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
    ],
    ids=["through us", "by itself", "announced late", "deleted", "never completed"],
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
    assert report.irreversible == ["command: echo hi"]
    assert {p.name: p.read_text() for p in work.iterdir()} == {"a": "mine", "earlier": "x"}


def test_an_edit_that_was_never_seen_is_not_guessed_at(agent, work):
    agent.prompt("do open('a', 'w').write('2 2'); announce('a', 'two', '2', 'completed')")
    assert agent.undo().refused == ["a: the agent had changed it before it said so"]
    assert (work / "a").read_text() == "2 2"
