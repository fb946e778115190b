"""Each row, against an agent that is broken in just that way."""

import asyncio
import subprocess
import sys

import pytest

from acp_notebook.agents.launch import resolve
from acp_notebook.check import conformance
from tests.support import PUPPET

GOOD = """
CAN.update(loadSession=True, sessionCapabilities=dict.fromkeys("list resume fork close delete".split(), {}))
def answer(params):
    here.stop = "end_turn"
    say("Hello")
    if "Count" in params["prompt"][0]["text"]:
        on_cancel()
    return {"stopReason": here.stop}
on_cancel = cancelled
handlers.update(dict.fromkeys(["session/resume", "session/close", "session/delete"], lambda p: {}))
handlers["session/prompt"] = answer
handlers["session/load"] = lambda p: say("Hello")
handlers["session/fork"] = lambda p: {"sessionId": "fork"}
handlers["session/list"] = lambda p: {"sessions": [{"sessionId": "s1", "cwd": "/"}]}
"""
BROKEN = {
    "Version negotiation": "handlers['initialize'] = lambda p: HELLO | p",
    "A new session": "handlers['session/new'] = lambda p: 1 / 0",
    "Streaming": "handlers['session/prompt'] = lambda p: answer(p) if 'Count' in str(p) else {'stopReason': 'end_turn'}",
    "Stop reason": "handlers['session/prompt'] = lambda p: answer(p) | {'stopReason': 'cancelled'}",
    "Load replays before it answers": "handlers['session/load'] = lambda p: later(lambda: time.sleep(0.1) or say('x'))",
    "Cancel": "on_cancel = lambda: sessions['s1']['cancelled'].wait()",
    **{
        f"Advertised: session/{verb}": f"del handlers['session/{verb}']"
        for verb in ("list", "resume", "fork", "close", "delete")
    },
    "Unknown methods": "handlers['no/such_method'] = lambda p: {}",
    "Exit when stdin closes": "threading.Thread(target=time.sleep, args=[99]).start()",
    "Valid against the schema": "handlers['session/load'] = lambda p: say(5)",
    "Clean stdout": "raw('Starting up\\n')",
}


def check(*setup, prompt=True):
    launch = resolve([*PUPPET, *setup])
    return asyncio.run(conformance.Check(launch, 5, prompt=prompt).run())


def test_a_good_agent_passes_every_row():
    assert {row.name: row.verdict for row in check(GOOD)} == dict.fromkeys(BROKEN, "pass")


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_agent_fails_just_its_row(name):
    (row,) = (row for row in check(GOOD, BROKEN[name]) if row.verdict == "fail")
    assert row.name == name
    assert row.evidence or name == "Exit when stdin closes"


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("A new session", "handlers['session/new'] = lambda p: {}"),
        ("Load replays before it answers", "handlers['session/load'] = lambda p: {}"),
        ("Advertised: session/list", "handlers['session/list'] = lambda p: {'sessions': []}"),
        ("Advertised: session/list", "handlers['session/list'] = lambda p: {'sessions': 's1'}"),
        ("Advertised: session/fork", "handlers['session/fork'] = lambda p: {'sessionId': 's1'}"),
    ],
)
def test_a_wrong_answer_fails_its_row_as_an_error_does(name, fault):
    (row,) = (row for row in check(GOOD, fault) if row.name == name)
    assert row.verdict == "fail" and row.evidence


def test_no_tokens_are_spent_unasked(sent):
    rows = {row.name: row.verdict for row in check(GOOD, prompt=False)}
    assert [name for name in rows if rows[name] != "pass"] == ["Streaming", "Stop reason", "Cancel"]
    assert not sent("session/prompt")


def test_an_agent_that_dies_gives_a_report_and_an_exit_code():
    command = [sys.executable, "-m", "acp_notebook", "check", *PUPPET, "sys.exit('no ' + 'key')"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "1 failed" in done.stdout and "no key" in done.stdout
