"""Fails when the official schema gains a stable method or update that we do not handle."""

import json

import pytest

from acp_notebook.protocol.v1.updates import FOLDS
from tests.support import until
from tests.support.schema import definitions

pytestmark = pytest.mark.usefixtures("in_process")


def test_every_stable_update_is_folded():
    variants = definitions()["SessionUpdate"]["oneOf"]
    assert {variant["properties"]["sessionUpdate"]["const"] for variant in variants} == set(FOLDS)


def stable_methods(side):
    return {
        each["x-method"]: name.endswith("Request")
        for name, each in definitions().items()
        if each.get("x-side") == side and not name.endswith("Response")
    }


def test_every_stable_request_of_an_agent_is_answered(puppet):
    requests = [method for method, is_request in stable_methods("client").items() if is_request]
    assert len(requests) >= 9
    script = f"tell({{m: call(m).get('code') for m in {[*requests, 'no/such']}}})"
    codes = json.loads(puppet().prompt(f"do {script}").text)
    assert [method for method, code in codes.items() if code == -32601] == ["no/such"]


def test_every_stable_method_of_an_agent_is_sent(puppet, sent):
    offers = """
        CAN.update(loadSession=True, auth={"logout": {}})
        CAN["sessionCapabilities"] = dict.fromkeys(["list", "resume", "close", "delete"], {})
        HELLO["authMethods"] = [{"id": "key", "name": "Key"}]
        NEW["modes"] = {"currentModeId": "a", "availableModes": [{"id": "a", "name": "A"}]}
        NEW["configOptions"] = [{"id": "fast", "name": "Fast", "type": "boolean", "currentValue": False}]
        for method in ("list", "close", "delete", "set_mode", "set_config_option"):
            handlers[f"session/{method}"] = lambda params: {}
        handlers["session/load"] = handlers["session/resume"] = open_session
        handlers["authenticate"] = handlers["logout"] = lambda params: {}
    """
    agent = puppet(offers)
    agent.login()
    agent.configure("mode", "a")
    agent.configure("fast", True)
    turn = agent.prompt("do say('started'); cancelled()", background=True)
    until(lambda: turn.text)
    turn.cancel()
    turn.wait()
    agent.sessions()
    agent.load("one")
    agent.resume("two").close()
    agent.delete("one")
    agent.logout()
    assert set(stable_methods("agent")) - {message.get("method") for message in sent()} == set()
