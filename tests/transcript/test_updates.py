import json

import pytest

from acp_notebook.views.text import bundle

pytestmark = pytest.mark.usefixtures("in_process")

SCRIPT = """do
text = lambda t: {"type": "text", "text": t}
say("do", "user_message_chunk")
update("session_info_update", title="A title")
update("usage_update", used=500, size=2000, cost={"amount": 1.5, "currency": "EUR"})
update("notice", severity="warning", title="Slow down", description="Rate limit")
update("compaction_update", compactionId="c", status="in_progress")
update("compaction_summary_chunk", compactionId="c", content=text("The gist"))
update("compaction_update", compactionId="c", status="completed")
update("plan_update", plan={"type": "markdown", "planId": "a", "content": "First draft"})
update("plan_update", plan={"type": "markdown", "planId": "a", "content": "Second draft"})
update("plan_update", plan={"type": "items", "planId": "b", "entries": [{"content": "Dropped"}]})
update("plan_removed", planId="b")
update("tool_call", toolCallId="t", title="make", kind="execute", content=[{"type": "terminal", "terminalId": "x"}])
for data in ("built ", "twice"):
    update("tool_call_update", toolCallId="t", _meta={"terminal_output": {"data": data}})
update("tool_call_update", toolCallId="t", status="completed", _meta={"terminal_exit": {"exit_code": 2}})
update("agent_message_chunk", content={"type": "audio", "mimeType": "audio/wav", "data": "AAAA"})
update("agent_message_chunk", content={"type": "resource_link", "uri": "https://a.example", "name": "Page"})
update("agent_message_chunk", content={"type": "resource", "resource": {"uri": "file:///r", "text": "Inside"}})
say("The answer")
here.stop = "max_tokens"
"""


def test_each_update_is_drawn(puppet):
    agent = puppet()
    turn = agent.prompt(SCRIPT)
    html = bundle(turn._turn)["text/html"]
    expected = [
        "A title",
        "context 25% of 2,000",
        "session cost 1.50 EUR",
        "Slow down",
        "Compacting the context: completed",
        "The gist",
        "Second draft",
        "built twice",
        "exit code 2",
        '<audio controls src="data:audio/wav',
        'href="https://a.example"',
        "Inside",
        "the answer is cut off",
    ]
    assert [text for text in expected if text not in html] == []
    assert [text for text in ("First draft", "Dropped", ">User<") if text in html] == []
    assert (turn.text, agent.session.title, turn.usage.cost) == ("The answer", "A title", 1.5)


def test_a_subagent_works_in_its_parents_turn_under_its_policy(puppet):
    script = """do
parent = here.session
update("tool_call", toolCallId="t1", title="Parent's call")
update("subagent_update", sessionId="child", title="Scout", state={"state": "running"})
update("session_message", messageId="m", content=[{"type": "text", "text": "Go and "}])
update("session_message_chunk", messageId="m", content={"type": "text", "text": "look"})
here.session = "child"
say("Child's words")
answer = ask("t1")
here.session = parent
update("subagent_update", sessionId="child", state={"state": "idle"})
tell(answer)"""
    turn = puppet().prompt(script, allow="execute")
    assert json.loads(turn.text) == "yes"
    assert [(call.title, call.source) for call in turn.tool_calls] == [
        ("Parent's call", ""),
        ("Do it", "Scout"),
    ]
    html = bundle(turn._turn)["text/html"]
    assert all(text in html for text in ("Subagent Scout (idle)", "Go and look", "Scout: Answer"))


def test_tool_call_ids_can_be_reused_and_updated_late(puppet):
    agent = puppet()
    first = agent.prompt("do [update('tool_call', toolCallId=id, title='Old') for id in 'ab']")
    second = agent.prompt(
        "do update('tool_call', toolCallId='a', title='New'); update('tool_call_update', toolCallId='b', status='completed')"
    )
    assert [(c.title, c.status) for c in first.tool_calls] == [
        ("Old", "pending"),
        ("Old", "completed"),
    ]
    assert [c.title for c in second.tool_calls] == ["New"]
