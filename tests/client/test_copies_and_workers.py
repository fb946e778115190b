"""Turns and errors can go to another process, and a forked worker can have agents of its own."""

import copy
import pickle
import subprocess
import sys

import pytest

import acp_notebook
from acp_notebook import AcpError, RpcError, UsageError
from tests.support import PUPPET

COPIERS = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
ERRORS = [
    each
    for each in map(
        acp_notebook.__getattribute__, set(acp_notebook.__all__) & set(vars(acp_notebook))
    )
    if isinstance(each, type) and issubclass(each, AcpError)
]


@pytest.mark.parametrize("duplicate", COPIERS)
def test_a_finished_turn_is_copied_whole(puppet, duplicate):
    turn = puppet(allow="execute").prompt("do run('echo hi'); ask(); tell([1])", schema=list[int])
    twin = duplicate(turn)
    assert (twin.text, twin.value, twin.stop_reason) == ("[1]", [1], "end_turn")
    assert [call.title for call in twin.tool_calls] == ["echo hi", "Do it"]
    assert twin.wait() is twin


@pytest.mark.parametrize("duplicate", COPIERS)
def test_every_error_is_copied_with_its_turn(puppet, duplicate):
    with pytest.raises(RpcError) as caught:
        puppet().prompt("do say('so far'); raise Fail(-32000, 'who?')")
    twin = duplicate(caught.value)
    assert (type(twin), twin.code, str(twin)) == (caught.type, -32000, str(caught.value))
    assert twin.turn.text == "so far"
    assert len(ERRORS) == 12
    for kind in ERRORS:
        error = kind(7, "why", [1]) if issubclass(kind, RpcError) else kind("why")
        twin = duplicate(error)
        assert (type(twin), str(twin), vars(twin)) == (kind, "why", vars(error))


def test_a_running_turn_says_why_it_cannot_be_pickled(puppet):
    turn = puppet().prompt("do cancelled()", background=True)
    with pytest.raises(UsageError, match="wait"):
        pickle.dumps(turn)


WORKERS = f"""
import multiprocessing, os, sys, acp_notebook
parent = acp_notebook.connect({PUPPET}, allow="all")
first = parent.prompt("do tell(os.getpid())").text

def work(number):
    try:
        parent.prompt("not yours")
    except acp_notebook.UsageError as error:
        refusal = str(error)
    parent.close()
    with acp_notebook.connect({PUPPET}) as own:
        return own.prompt(f"row {{number}}"), refusal

with multiprocessing.get_context("fork").Pool(2) as pool:
    results = pool.map(work, range(3))
assert [turn.text for turn, _ in results] == ["row 0", "row 1", "row 2"]
assert all("connect() in the worker" in refusal for _, refusal in results)
assert parent.prompt("do tell(os.getpid())").text == first
"""


def test_a_forked_worker_connects_and_leaves_the_parents_agent_alone():
    exiting_child = """
if os.fork() == 0:
    sys.exit()
os.wait()
assert parent.prompt("still here", timeout=30).text == "still here"
"""
    done = subprocess.run([sys.executable, "-c", WORKERS + exiting_child], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_so_does_a_worker_of_a_kernel(kernel):
    kernel.run(WORKERS)
    kernel.run("turn = parent.prompt(\"do say(python('6 * 7'))\")")
    assert kernel.value("turn.text").endswith("42")
