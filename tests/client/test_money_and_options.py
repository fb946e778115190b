"""Usage and its limit, the model, instructions, --continue, and quiet turns."""

import json
import os
import shutil

import pytest

import acp_notebook
from acp_notebook.engine.last_session import file_for, last_session
from tests.support import ROOT
from tests.support.notebooks import CONNECT, executed, written

COSTS = """
def spend(total): update("usage_update", used=1, size=9, cost=dict(amount=total, currency="USD"))
handlers["session/prompt"] = lambda p: prompt(p) | {"usage": dict(inputTokens=5, outputTokens=2, totalTokens=7)}
"""
MODELS = """
NEW["models"] = dict(currentModelId="a", availableModels=[dict(modelId=m, name=m) for m in "abc"])
handlers["session/set_model"] = lambda p: {}
"""


def test_usage_is_totalled_by_session(kernel):
    kernel.connect("-o agent", setup=[COSTS])
    kernel.run(
        "agent.prompt('do spend(1)'); agent.prompt('do spend(3)')\nagent.new_session().prompt('do spend(0.5)')"
    )
    assert kernel.value("[agent.usage.cost, agent.usage.sessions['s1'].input_tokens]") == [3.5, 10]
    assert kernel.run("%acp usage").text.split()[-6:] == [
        "2",
        "sessions",
        "15",
        "6",
        "3.5000",
        "USD",
    ]


def test_a_limit_stops_the_turn_and_refuses_the_next(puppet, sent):
    agent = puppet(COSTS, max_cost=2)
    with pytest.raises(acp_notebook.LimitExceeded, match="cost limit") as caught:
        agent.prompt("do say('so far'); spend(0.5); cancelled()", max_cost=0.4)
    assert caught.value.turn.text == "so far"
    assert agent.prompt("do say('paid for'); spend(2.5)").text == "paid for"
    with pytest.raises(acp_notebook.LimitExceeded, match="Not sent"):
        agent.new_session().prompt("more")
    assert len(sent("session/prompt")) == 2


def test_a_limit_that_cannot_hold_says_so(kernel):
    assert "holds only if" in kernel.connect("--max-cost 1").text
    assert "reports no cost, so --max-cost cannot hold" in kernel.run("%%prompt\nhello").text


def test_the_model_of_a_connection_and_of_one_turn(puppet, sent):
    agent = puppet(MODELS, model="b", journal="j.jsonl")
    agent.prompt("hello", model="c")
    assert [each["modelId"] for each in sent("session/set_model")] == ["b", "c", "b"]
    again = puppet(MODELS, model="b", journal="j.jsonl")
    assert not again.prompt("hello").replayed
    with pytest.raises(acp_notebook.UsageError, match='"z" is not a value of model'):
        puppet(MODELS, model="z")


def test_instructions_go_once_to_each_session(puppet, sent, work):
    (work / "house.md").write_bytes(b"\xef\xbb\xbfUse polars.\r\n")
    agent = puppet(instructions="house.md")
    for session in (agent, agent, agent.new_session()):
        session.prompt("hello")
    assert ["instructions:\\nUse polars." in str(each) for each in sent("session/prompt")] == [
        True,
        False,
        True,
    ]
    with pytest.raises(acp_notebook.UsageError, match="instructions cannot be read"):
        puppet(instructions="missing.md")


def test_continue_picks_up_this_notebooks_session_and_ids_go_by_prefix(start_kernel, work, sent):
    stored = """
CAN["sessionCapabilities"] = dict(resume={}, list={})
handlers["session/resume"] = open_session
handlers["session/list"] = lambda p: dict(sessions=[dict(sessionId=s, cwd="/") for s in ("abc", "abd")])
"""

    def kernel_of(name):
        kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(written(work / name, []))})
        kernel.metadata = lambda id: {"cellId": name + id}
        return kernel

    first = kernel_of("a.ipynb")
    first.connect(setup=[stored])
    first.run("%acp new\nget_ipython().run_cell_magic('prompt', '', 'hello')")
    assert "no earlier session" in kernel_of("b.ipynb").connect("--continue", setup=[stored]).text
    later = kernel_of("a.ipynb")
    assert "The last conversation goes on" in later.connect("--continue", setup=[stored]).text
    assert sent("session/resume")[-1]["sessionId"] == "s2"
    assert '2 sessions begin with "ab"' in later.fail("%acp resume ab")


def test_a_prefix_and_the_note_of_version_1(connect):
    agent = connect("demo")
    file = file_for(agent.engine.connector)
    file.parent.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/last-session-1.json", file)
    assert last_session(agent.engine.connector) == "s2"
    id = agent.prompt("read").session_id
    agent.session.close()
    assert agent.resume(id[:-2]).id == id


def test_a_quiet_turn_shows_only_questions_and_failures(kernel):
    kernel.connect()
    assert kernel.run("%%prompt --quiet\ndo time.sleep(0.2); say('hello')").text == ""
    cell = kernel.start("%%prompt --quiet\ndo ask()")
    kernel.click("Allow once")
    assert cell.wait().text == ""
    assert "so far" in kernel.start("%%prompt --quiet\ndo say('so far'); 1 / 0").wait().text


@pytest.mark.parametrize("pause", [0, 0.06])
def test_a_loop_folds_into_one_summary(kernel, pause):
    kernel.connect("-o agent")
    count = 30 if pause else 1000
    cell = kernel.run(
        f"for n in range({count}): agent.prompt(f'do time.sleep({pause}); say(\"row {{n}}\")')"
    )
    assert f"{count - 5} more turns" in cell.text and f"row {count - 1}" in cell.text
    assert len(cell.outputs) < 10 and len(json.dumps(cell.outputs)) < 200_000


def test_folded_turns_are_still_verified(work):
    loop = "total = sum(int(agent.prompt(str(n), quiet=True).text) for n in range(20))\nassert total == 190"
    found = acp_notebook.verify(executed(work / "a.ipynb", [f"{CONNECT} -o agent", loop]))
    assert found.ok and not found.skipped, found
