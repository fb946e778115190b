"""A default model counts in a question as one that was named does."""

import sys

import pytest

from acp_notebook.agents.launch import resolve
from acp_notebook.builtin_terms import MODEL_VARIABLE


def test_another_default_model_is_another_question(builtin, monkeypatch, work):
    def ask(**options):
        agent = builtin(journal=work / "a.acp.jsonl", **options)
        turn, batch = agent.prompt("Hello"), agent.map("Say {value}", ["a"])
        return bool(turn.replayed), batch.replayed

    assert ask() == (False, 0)
    assert ask() == ask(model="openai-chat:m1") == (True, 1)
    monkeypatch.setenv(MODEL_VARIABLE, "openai-chat:m2")
    assert ask() == (False, 0)
    assert ask(env={MODEL_VARIABLE: "openai-chat:m1"}) == (True, 1)


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("builtin", "a:default"),
        ("acp-notebook agent", "a:default"),
        ("uvx acp-notebook agent --model=a:named", "a:named"),
        ([sys.executable, "-m", "acp_notebook", "agent", "--model", "a:named"], "a:named"),
        ("ssh host acp-notebook agent", None),
        ("demo", None),
    ],
)
def test_the_default_is_found_however_the_agent_is_started(command, model, monkeypatch):
    monkeypatch.setenv(MODEL_VARIABLE, "a:default")
    assert resolve(command).settings.get("model") == model
