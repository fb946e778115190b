import json

import pytest

from acp_notebook import ConnectionLost, RpcError
from acp_notebook.teaching import diagram
from acp_notebook.teaching.steps import Steps
from acp_notebook.views.text import turn_text
from tests.support import until

V2 = """
import base64
HELLO.clear()
HELLO.update(protocolVersion=2, info={'name': 'Two', 'version': '2'}, capabilities={'session': {'mcp': {'stdio': {}}}})
def accept(params):
    def work():
        update('user_message', messageId='u', content=params['prompt'])
        update('state_update', state='running')
        here.more = {}
        update('state_update', state='idle', **prompt(params), **here.more)
    update('state_update', state='idle')
    later(work)
    return {'messageId': 'u'}
handlers['session/prompt'] = accept
def encoded(data): return base64.b64encode(data).decode()
"""


@pytest.fixture
def agent(puppet):
    return puppet(V2, protocol=2, allow="execute(ls *)")


def test_a_turn_ends_with_its_state_and_messages_are_upserts(agent):
    turn = agent.prompt("""do
time.sleep(0.1); say('draft', messageId='m')
update('agent_message', messageId='m', content=[{'type': 'text', 'text': 'final'}])
update('agent_message', messageId='m'); say('!', messageId='m')
here.more = {'usage': {'inputTokens': 3, 'outputTokens': 1, 'totalTokens': 4}}""")
    assert (turn.text, turn.stop_reason, turn.usage.total_tokens, len(turn._turn.entries)) == (
        "final!",
        "end_turn",
        4,
        1,
    )
    html, text = diagram.draw(list(Steps(100).follow(agent.trace).kept))
    assert (
        "state_update idle" in text
        and "has accepted the prompt" in html
        and "/protocol/v2/" in html
    )


def test_tool_calls_have_terminals_chunks_diffs_and_cleared_fields(agent):
    turn = agent.prompt("""do
update('terminal_output_chunk', terminalId='x', data=encoded(b'caf\\xc3'))
update('tool_call_update', toolCallId='a', title='Run', kind='execute', rawOutput='old', content=[{'type': 'terminal', 'terminalId': 'x'}])
update('terminal_output_chunk', terminalId='x', data=encoded(b'\\xa9'))
update('terminal_update', terminalId='x', exitStatus={'exitCode': 3})
update('tool_call_update', toolCallId='a', rawOutput=None)
patch = 'diff --git a/w/a b/w/a\\n--- a/w/a\\n+++ b/w/a\\n@@ -7 +7 @@\\n-two\\n+2\\n'
changes = [{'operation': 'modify', 'path': '/w/a'}, {'operation': 'delete', 'path': '/w/b'}]
update('tool_call_content_chunk', toolCallId='b', content={'type': 'diff', 'changes': changes, 'patch': {'format': 'git_patch', 'text': patch}})
update('tool_call_content_chunk', toolCallId='b', content={'type': 'content', 'content': {'type': 'text', 'text': 'more'}})""")
    run, edit = turn.tool_calls
    text = turn_text(turn._turn)[0]
    assert "café" in text and "exit code 3" in text and run.raw_output is None
    assert "@@ line 7 @@" in text and edit.paths == ["/w/a", "/w/b"] and len(edit.content) == 3


def test_a_command_is_judged_by_rules_and_files_are_not_offered(agent, work):
    turn = agent.prompt(f"""do
def outcome(**more): return call('session/request_permission', title='May I?', options=OPTIONS, **more)['outcome']['optionId']
answers = [outcome(subject={{'type': 'command', 'command': c, 'cwd': '{work}'}}) for c in ('ls -l', 'rm x')]
tell([*answers, outcome(description='Go on?'), call('fs/read_text_file', path='a')['code']])""")
    assert json.loads(turn.text) == ["yes", "no", "no", -32601]
    assert turn.tool_calls[2].title == "May I?"


def test_a_turn_can_be_cancelled_fail_or_lose_its_agent(agent):
    turn = agent.prompt("do say('x', messageId='m'); cancelled()", background=True)
    until(lambda: turn.text)
    turn.cancel()
    assert turn.wait().stop_reason == "cancelled" and len(turn._turn.entries) == 1
    with pytest.raises(RpcError, match="out of credit"):
        agent.prompt(
            "do here.stop = 'error'; here.more = {'error': {'code': -32603, 'message': 'out of credit'}}"
        )
    with pytest.raises(ConnectionLost):
        agent.prompt("do time.sleep(0.1); os._exit(1)")


@pytest.mark.parametrize(
    "echo",
    [
        "pass",
        "handlers['initialize'] = lambda p: HELLO | {'protocolVersion': p['protocolVersion']}",
    ],
)
def test_it_falls_back_to_v1_with_all_that_v1_offers(puppet, sent, echo):
    assert puppet(echo, protocol=2).prompt("hi").text == "hi"
    first, second = sent("initialize")
    assert first["protocolVersion"] == 2 and second["clientCapabilities"]["terminal"]


def test_what_may_come_next_by_hand_is_named_as_in_v2(kernel):
    sign_in = "HELLO['authMethods'] = [{'methodId': 'web', 'name': 'Browser'}]"
    kernel.connect("--manual", [V2, sign_in])
    params = {"protocolVersion": 2, "info": {"name": "me", "version": "1"}, "capabilities": {}}
    said = kernel.run(f"%acp send initialize {json.dumps(params)}").text
    methods = "session/new, auth/login, session/resume, auth/logout, session/list"
    assert said.endswith(f"May come next  {methods}")
