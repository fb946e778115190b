"""Nothing counts as told merely because it was sent."""

import pytest

from acp_notebook import RpcError
from tests.support import PUPPET


def has_instructions(sent):
    return "Use euros." in str(sent("session/prompt")[-1])


@pytest.mark.parametrize(
    "script",
    [
        "here.stop = 'cancelled'",
        "here.stop = 'refusal'",
        "update('compaction_update', compactionId='c', status='completed')",
        "update('usage_update', used=10, size=1000)",
    ],
)
def test_instructions_go_again_after_a_turn_that_may_have_lost_them(connect, sent, script):
    agent = connect(PUPPET, instructions="Use euros.")
    with pytest.raises(RpcError):
        agent.prompt("do raise Fail(-32603, 'Down')")
    agent.prompt("do here.stop = 'cancelled'")
    if "update" in script:
        agent.prompt("do update('usage_update', used=900, size=1000)")
    agent.prompt(f"do {script}")
    agent.prompt("Next")
    assert has_instructions(sent)
    agent.prompt("And next")
    assert not has_instructions(sent)


def test_an_agent_that_takes_a_system_prompt_gets_them_there(connect, sent):
    offer = "CAN['sessionCapabilities'] = dict(systemPrompt=dict())"
    connect([*PUPPET, offer], instructions="Use euros.").prompt("Hello")
    given = sent("session/new")[0]["systemPrompt"]
    assert given["mode"] == "append" and given["content"][0]["text"].endswith("Use euros.")
    assert not has_instructions(sent)


def test_news_outlasts_a_prompt_that_nothing_came_of(connect, sent):
    agent = connect(PUPPET, allow="edit")
    agent.prompt("do call('fs/write_text_file', path=os.path.abspath('a.txt'), content='1')")
    agent.rewind()
    agent.prompt("do here.stop = 'cancelled'")
    for is_told in (True, False):
        agent.prompt("Next")
        assert ("notebook://news" in str(sent("session/prompt")[-1])) == is_told
