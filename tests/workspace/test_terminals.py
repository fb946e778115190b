import json
import sys

import pytest

from acp_notebook.views.text import bundle
from tests.support import alive, until

TREE = """
t = call("terminal/create", command="setsid sleep 99 & echo $!; sleep 99")
while not (out := call("terminal/output", **t))["output"]: pass
"""


@pytest.fixture
def agent(puppet):
    return puppet(allow="execute")


@pytest.fixture
def told(agent):
    return lambda script: json.loads(agent.prompt(f"do\n{script}").text)


def test_a_line_goes_through_a_shell_and_arguments_never_do(told, work):
    assert told("tell(run('echo a | tr a b; echo c >&2; exit 3'))") == {
        "output": "b\nc\n",
        "truncated": False,
        "exitStatus": {"exitCode": 3, "signal": None},
    }
    assert told("tell(run('echo', args=['$HOME; touch x', '*']))")["output"] == "$HOME; touch x *\n"
    assert not list(work.iterdir())


def test_the_environment_the_folder_and_the_kernels_python(told, work):
    (work / "sub").mkdir()
    env = [{"name": "A", "value": "1"}]
    result = told(f"tell(run('echo $A; pwd; which python; cat', env={env}, cwd='{work}/sub'))")
    assert result["output"].split() == ["1", f"{work}/sub", sys.executable.removesuffix("3")]


def test_the_limit_cuts_the_front_between_characters(told):
    result = told("tell(run('printf aéé€', outputByteLimit=6))")
    assert (result["output"], result["truncated"]) == ("é€", True)
    assert told("tell(run('echo a', outputByteLimit=0))")["output"] == ""


def test_endless_output_is_bounded(agent):
    turn = agent.prompt("do tell(len(run('seq 99999999 | head -c 100000000')['output']))")
    assert turn.text == str(2**20)
    assert len(bundle(turn._turn)["text/html"]) < 1_100_000


@pytest.mark.parametrize("ending", ["kill", "release"])
def test_the_whole_tree_is_ended(told, ending):
    pid, after = told(
        f"{TREE}call('terminal/{ending}', **t)\ntell([out, call('terminal/output', **t)])"
    )
    assert "exitStatus" not in pid and not alive(int(pid["output"]))
    assert (
        after.get("code") == -32002
        if ending == "release"
        else after["exitStatus"]["signal"] == "SIGTERM"
    )


def test_disconnecting_and_cancelling_end_it_too(agent, told):
    kept = int(told(f"{TREE}tell(out)")["output"])
    turn = agent.prompt(f"do{TREE}say(out['output']); cancelled()", background=True)
    pid = int(until(lambda: turn.text))
    turn.cancel()
    turn.wait()
    assert alive(kept) and not alive(pid)
    agent.close()
    assert not alive(kept)


def test_output_stays_in_colour_in_the_call_that_names_it(agent):
    script = r"""
t = call("terminal/create", command=r"printf '10%%\r\033[32mok\033[0m <b>'")
update("tool_call", toolCallId="c", title="Check", content=[{"type": "terminal", **t}])
call("terminal/wait_for_exit", **t); call("terminal/release", **t)"""
    turn = agent.prompt(f"do{script}")
    assert [call.id for call in turn.tool_calls] == ["c"]
    assert (
        '"acp-output"><span style="color:#00a250">ok</span> &lt;b&gt;'
        in bundle(turn._turn)["text/html"]
    )


def test_bad_requests_say_why(agent, told):
    assert "not found" in told("tell(run('no-such-program', args=['a']))")["message"]
    assert "outside the roots" in told("tell(run('pwd', cwd='/'))")["message"]
    assert "list of strings" in told("tell(run('ls', args='-l'))")["message"]
    many = "tell([call('terminal/create', command='true') for _ in range(33)][-1])"
    assert "32 terminals are open" in told(many)["message"]


def test_nothing_runs_without_permission(puppet, work):
    assert "--allow execute" in puppet().prompt("do tell(run('touch x'))").text
    assert not (work / "x").exists()
