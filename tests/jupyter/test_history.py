"""A kernel has one history, whichever agents and sessions made its turns."""

import shlex

import pytest

from tests.support import PUPPET

FORKS_AND_CLOSES = """
CAN["sessionCapabilities"] = {"fork": {}, "close": {}}
handlers.update({"session/fork": lambda params: open_session({}), "session/close": lambda params: {}})
"""
NUMBERS = "[(t.number, t.agent, t.changes.rewound) for t in acp_notebook.history()]"


@pytest.fixture
def two(kernel):
    """Turn 1 is by b, turn 2 by a and turn 3 by b again. The current agent is a."""
    kernel.run("import acp_notebook")
    kernel.connect("--name b --allow all")
    kernel.connect("--name a --allow all", [FORKS_AND_CLOSES])
    for agent, name in ("bx", "ay", "bz"):
        kernel.run(f"%%prompt -a {agent}\ndo python('{name} = 1')")
    return kernel


def names(kernel):
    return "".join(kernel.value("[name for name in 'xyz' if name in globals()]"))


def told(sent):
    return "".join(block.get("text", "") for block in sent("session/prompt")[-1]["prompt"])


def test_a_rewind_takes_back_the_latest_turn_of_any_agent_and_tells_only_that_one(two, sent):
    card = two.run("%acp rewind").text
    assert names(two) == "xy" and "Removed" in card and "(removed)" not in card
    assert two.value(NUMBERS) == [[1, "b", False], [2, "a", False], [3, "b", True]]
    two.run("%%prompt --no-context\nhello")
    assert "rewound" not in told(sent)
    two.run("%%prompt -a b --no-context\nhello")
    assert "rewound your work on \"do python('z = 1')\"" in told(sent)


def test_rewinding_to_a_number_takes_back_that_turn_and_all_after_it(two):
    assert "Would rewind 2 turns" in two.run("%acp rewind --to 2 --dry-run").text
    assert two.value("acp_notebook.rewind(to=2).restored") == ["z (removed)", "y (removed)"]
    rows = two.run("%acp history").text.splitlines()
    assert ["rewound" in row for row in rows if "python(" in row] == [False, True, True]
    assert "rewound already" in two.fail("%acp rewind --to 2")
    assert "no turn 9. Its turns are 1 to 3" in two.fail("%acp rewind --to 9")
    assert "either" in two.fail("%acp rewind 2 --to 1")
    assert "Only 1 turn of this kernel" in two.fail("%acp rewind 2")
    two.run("%acp redo")
    assert names(two) == "xyz" and not any(rewound for *_, rewound in two.value(NUMBERS))


def test_a_session_rewinds_its_own_turns_and_those_that_it_was_forked_with(two, sent):
    two.run("agent = get_ipython().meta['acp_notebook'].current; fork = agent.fork()")
    assert "This session has no turn" in two.fail("agent.new_session().rewind()")
    two.run("fork.rewind()")
    assert names(two) == "xz"
    for session in ("fork", "agent"):
        two.run(f"{session}.prompt('hello');")
        assert "rewound your work" in told(sent)


@pytest.mark.parametrize("command", ["new", "fork", "close", "disconnect b"])
def test_turns_can_be_rewound_after_their_session_has_gone(two, command):
    two.run(f"%acp {command}")
    two.run("%acp rewind 3")
    assert names(two) == ""


def test_all_agents_share_one_budget_so_a_disconnect_leaks_nothing(kernel):
    kernel.run("import numpy; big = numpy.zeros(2**20)")
    for _ in range(3):
        kernel.connect("--allow all --checkpoint-size 12MB")
        kernel.do("python('big += 1'); tell(0)")
        kernel.run("%acp disconnect")
    held = kernel.value("get_ipython().meta['acp_notebook'].host.workspace.budget.held")
    assert 8 * 2**20 <= held <= 12 * 2**20
    kernel.run("%acp rewind")
    assert kernel.value("big[0]") == 2


def test_an_undo_is_a_rewind_that_leaves_the_variables(kernel, work):
    kernel.connect("--allow all --journal turns.jsonl")
    turn = kernel.run("""%%prompt\ndo python("x = 1; open('made', 'w').close()")""")
    card = kernel.run("%acp undo").text
    assert "x: only a rewind takes variables back" in card
    assert names(kernel) == "x" and not (work / "made").exists()
    assert '"rewound"' not in (work / "turns.jsonl").read_text()
    kernel.until(lambda: "[Changes (partly undone)]" in turn.text)
    kernel.run("%acp rewind")
    assert names(kernel) == "" and '"rewound"' in (work / "turns.jsonl").read_text()
    kernel.until(lambda: "[Changes (rewound)]" in turn.text)
    kernel.run("%acp redo")
    kernel.run("%acp redo")
    assert names(kernel) == "x" and (work / "made").exists()
    kernel.until(lambda: "[Changes]" in turn.text)


def test_no_rewind_begins_while_any_agent_works(two):
    two.run("%%prompt -a b --background -o slow\ndo time.sleep(60)")
    assert "A turn of b is still running" in two.fail("%acp rewind")
    assert names(two) == "xyz"


def test_the_magics_know_an_agent_that_a_program_connected(kernel, sent):
    connect = f"acp_notebook.connect({shlex.join(PUPPET)!r}, name='own', allow='all')"
    kernel.run(f"import acp_notebook; first = {connect}")
    kernel.do("python('x = 1'); tell(0)")
    kernel.connect("--name magic")
    kernel.run(f"second = {connect}")
    status = kernel.run("%acp status").text
    assert "magic (idle, current)" in status and "own (idle)" in status and "own-2 (idle)" in status
    kernel.run("%acp disconnect own-2")
    assert kernel.value("[first.connected, second.connected]") == [False, True]
    kernel.run("second.close()")
    assert "own" not in kernel.run("%acp status").text.replace("owns", "").split()
    kernel.run("%acp rewind")
    assert names(kernel) == ""


def test_what_force_took_and_a_redo_brought_back_needs_force_again(kernel, work):
    kernel.run("z = 0")
    kernel.connect("--allow all")
    kernel.run("""%%prompt\ndo python("z = y = 1; open('z', 'w').close()")""")
    kernel.run("z = 99; open('z', 'w').write('mine')")
    for command in ("rewind --force", "redo", "rewind"):
        card = kernel.run(f"%acp {command}").text
    assert "--force" in card and names(kernel) == "z"
    assert (kernel.value("z"), (work / "z").read_text()) == (99, "mine")
    assert "--force" not in kernel.run("%acp rewind --force").text
    assert kernel.value("z") == 0 and not (work / "z").exists()


@pytest.mark.parametrize(
    ("before", "after", "commands"),
    [
        ("v = 1; open('v', 'w').write('1')", "pass", ["2"]),
        ("other = 1", "python('v += 1000')", ["", ""]),
    ],
)
def test_turns_that_overlap_are_rewound_to_the_start(kernel, work, before, after, commands):
    kernel.run("v = 0")
    kernel.connect("--name slow --allow all")
    kernel.connect("--name quick --allow all")
    wait = "open('../waiting', 'w').close()\nwhile os.path.exists('../waiting'): time.sleep(0.01)"
    script = f"do\npython({before!r})\n{wait}\n{after}"
    kernel.run(f"%%prompt -a slow --background -o turn\n{script}")
    kernel.until((work.parent / "waiting").exists)
    kernel.run("""%%prompt\ndo python("v = 50; open('v', 'w').write('50')")""")
    (work.parent / "waiting").unlink()
    kernel.run("turn.wait();")
    for count in commands:
        kernel.run(f"%acp rewind {count}")
    assert kernel.value("v") == 0 and not (work / "v").exists()


def test_rewinding_to_a_turn_takes_what_its_own_rewind_had_to_leave(two):
    two.run("%%prompt -a b\ndo python('y = 2')")
    two.run("agent = get_ipython().meta['acp_notebook'].current")
    assert two.value("agent.rewind().refused") == ["y: it has changed since"]
    two.run("%acp rewind --to 2")
    assert names(two) == "x"
    two.run("%acp redo")
    assert two.value("y") == 2
    assert [rewound for *_, rewound in two.value(NUMBERS)] == [False, True, False, False]


def test_the_history_and_a_report_show_no_secret(kernel):
    kernel.run("import acp_notebook; api_key = 'sk-' + 'x7Qp2Lm9Zt4Rw8Yb3Nc6' * 2")
    kernel.connect("-o agent")
    kernel.run("agent.prompt('Use ' + api_key, quiet=True);")
    shown = kernel.run("print(acp_notebook.history(), acp_notebook.rewind())").text
    assert shown.count("Use [secret:") == 2 and "x7Qp2" not in shown
