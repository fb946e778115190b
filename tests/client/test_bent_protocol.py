"""Agents that bend the protocol lose no message, and mix up no turn."""

import json

import pytest

from acp_notebook import AuthRequired, Unsupported
from acp_notebook.agents.presets import GENERIC
from acp_notebook.protocol.v1.form_fields import Field
from acp_notebook.transcript.tool_calls import ToolCall
from tests.support import PUPPET, until

pytestmark = pytest.mark.usefixtures("in_process")

CHUNK = """json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": here.session,
    "update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "kept"}}}})""".replace(
    "\n", ""
)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("'Loading...' + M", "kept"),
        ("'\\ufeff' + M + '\\x1b[0m'", "kept"),
        ("'\\x1b]0;title\\x07{\"id\": oops' + M", "kept"),
        ("M + M", "keptkept"),
        ("f'[{M},{M}]'", "keptkept"),
        ("""'{"id": 2, "level": "info"}\\n' + M""", "kept"),
    ],
)
def test_stray_bytes_cost_no_message(puppet, line, text):
    turn = puppet().prompt(f"do M = {CHUNK}; raw({line} + '\\n')")
    assert (turn.text, turn.stop_reason) == (text, "end_turn")


def test_a_greeting_is_shown_but_is_no_part_of_the_answer(puppet):
    greet = "handlers['session/new'] = lambda p: (setattr(here, 'session', 's1'), say('Welcome!'), open_session(p))[2]"
    turn = puppet(greet).prompt("42", schema=int)
    assert (turn.text, turn.value, turn._turn.entries[0].text) == ("42", 42, "Welcome!")


def test_message_ids_that_are_used_again_stay_in_their_turn(puppet):
    agent = puppet()
    first = agent.prompt("do say('one', messageId='m0')")
    second = agent.prompt(
        "do say('two', messageId='m0'); update('tool_call', toolCallId='t', title='T'); say('three', messageId='m1')"
    )
    assert (first.text, second.text) == ("one", "two\n\nthree")


@pytest.mark.parametrize("order", ["{late}; {own}", "{own}; {late}"])
def test_a_chunk_that_comes_in_the_next_turn_goes_back(puppet, order):
    agent = puppet()
    first = agent.prompt("do say('one', messageId='a')")
    second = agent.prompt(
        "do " + order.format(late="say('!', messageId='a')", own="say('two', messageId='b')")
    )
    assert (first.text, second.text) == ("one!", "two")


def test_tool_call_ids_that_are_used_again_or_come_out_of_order(puppet):
    turn = puppet().prompt("""do
for title in 'AB':
    update('tool_call', toolCallId='t', title=title)
    update('tool_call_update', toolCallId='t', status='completed')
update('tool_call_update', toolCallId='u', status='failed')
update('tool_call', toolCallId='u', title='C', status='pending')""")
    assert [(c.title, c.status) for c in turn.tool_calls] == [
        ("A", "completed"),
        ("B", "completed"),
        ("C", "failed"),
    ]


def test_a_session_id_that_is_used_again_is_refused(puppet):
    agent = puppet("NEW['sessionId'] = 's1'")
    with pytest.raises(Unsupported, match="id of one that is open"):
        agent.new_session()
    assert agent.prompt("still here").text == "still here"


def test_text_that_follows_its_response_stays_in_its_turn(puppet):
    answer_first = """
def reply(**message):
    if 'stopReason' in message.get('result', {}):
        plain(**message); say(here.text)
    else:
        plain(**message)
plain, send = send, reply
handlers['session/prompt'] = lambda p: setattr(here, 'text', p['prompt'][0]['text']) or {'stopReason': 'end_turn'}"""
    agent = puppet(answer_first)
    assert [agent.prompt(str(n), schema=int).value for n in range(3)] == [0, 1, 2]


def test_a_history_that_follows_its_response_is_history(puppet):
    replay_late = """
CAN['loadSession'] = True
def load(params):
    later(lambda: time.sleep(0.02) or say('Q', 'user_message_chunk') or say('A'))
    return open_session(params)
handlers['session/load'] = load"""
    session = puppet(replay_late).load("old")
    assert [(turn.prompt, turn.text) for turn in session.history] == [("Q", "A")]


def test_a_slash_command_goes_as_one_block_with_its_attachment(puppet, sent, work):
    agent = puppet("CAN['promptCapabilities'] = {'embeddedContext': True}")
    agent.prompt(
        "do update('available_commands_update', availableCommands=[{'name': 'review', 'description': ''}]); say('ok')"
    )
    (work / "a.py").write_text("x = 1")
    agent.prompt("/review this", work / "a.py")
    (block,) = sent("session/prompt")[-1]["prompt"]
    assert block["text"].startswith("/review this\n") and block["text"].endswith("x = 1")


def test_a_request_that_we_lack_is_shown_with_what_it_held(puppet):
    turn = puppet().prompt("do tell(call('cursor/create_plan', plan='Step one')['code'])")
    notice = turn._turn.entries[0]
    assert (
        turn.text == "-32601"
        and "cursor/create_plan" in notice.title
        and "Step one" in notice.detail
    )


DEPENDENT = """
now = {'model': 'small', 'effort': 'low'}
def options():
    values = {'effort': ['low', 'max'] if now['model'] != 'small' else ['low'], 'model': ['small', 'big', 'huge']}
    return {'configOptions': [{'id': k, 'name': k, 'type': 'select', 'currentValue': now[k],
        'options': [{'value': v, 'name': v} for v in vs]} for k, vs in values.items()]}
def choose(p):
    now.update({'effort': 'low'} | {p['configId']: p['value']})
    return options()
NEW.update(options()); handlers['session/set_config_option'] = choose"""


def test_the_model_is_set_before_the_options_that_depend_on_it(connect, work):
    entry = {
        "command": PUPPET[0],
        "args": [PUPPET[1], DEPENDENT],
        "default_config_options": {"effort": "max", "model": "big"},
    }
    (work / "acp.json").write_text(json.dumps({"agent_servers": {"mine": entry}}))
    agent = connect("mine", config="acp.json")
    assert json.loads(agent.prompt("do tell(now)", model="huge").text) == {
        "model": "huge",
        "effort": "max",
    }
    assert json.loads(agent.prompt("do tell(now)").text) == {"model": "big", "effort": "max"}


@pytest.mark.parametrize("guarded", ["session/new", "session/prompt"])
def test_a_sign_in_that_holds_only_after_a_restart(puppet, guarded):
    setup = f"""
HELLO['authMethods'] = [{{'id': 'key', 'name': 'Key'}}]
handlers['authenticate'] = lambda p: open('signed', 'w').close()
def refuse(p): raise Fail(-32000, 'Sign in')
if not os.path.exists('signed'): handlers['{guarded}'] = refuse"""
    agent = None
    with pytest.raises(AuthRequired) as raised:
        agent = puppet(setup)
        agent.prompt("hi")
    with agent or raised.value.agent as agent:
        agent.login()
        assert agent.prompt("hi").text == "hi"


def test_a_choice_with_a_comma_can_be_typed():
    def parse(text, *choices):
        return Field("f", {"type": "array", "items": {"enum": list(choices)}}, True).parse(text)

    assert parse("Paris, France,Rome", "Paris, France", "Rome") == ["Paris, France", "Rome"]
    with pytest.raises(ValueError, match="two ways"):
        parse("a, b", "a", "b", "a, b")
    assert parse('["a, b"]', "a", "b", "a, b") == ["a, b"]


def test_a_failed_subagent_shows_as_failed(puppet):
    turn = puppet().prompt(
        "do update('subagent_update', sessionId='c', state={'state': 'idle', 'stopReason': 'error'})"
    )
    assert turn._turn.entries[0].state == "failed"


@pytest.mark.parametrize(
    ("mode", "said"),
    [("yolo", "may act without asking"), ("build", 'if this agent asks in its mode "build"')],
)
def test_the_policy_is_true_of_an_unknown_agents_mode(puppet, mode, said):
    modes = {"currentModeId": mode, "availableModes": [{"id": mode, "name": mode}]}
    assert said in puppet(f"NEW['modes'] = {modes}").permissions()


GIVE_UP = """
def give_up(code, when):
    update('tool_call', toolCallId='first', title='notebook_run_python', rawInput={'code': code})
    later(lambda: mcp('tools/call', name='run_python', arguments={'code': code}))
    while not os.path.exists(when): time.sleep(0.01)
    update('tool_call_update', toolCallId='first', status='failed')
SLOW = "import os, time; runs += 1; open('began', 'w').close()\\nwhile not os.path.exists('go'): time.sleep(0.01)\\n6 * 7"
"""


def test_a_call_that_is_repeated_after_the_agents_deadline_runs_once(kernel):
    kernel.connect("--allow kernel", [GIVE_UP])
    kernel.run("runs = 0")
    told = kernel.do("give_up(SLOW, 'began'); open('go', 'w').close(); tell(python(SLOW))")
    assert "did not run again" in told and "42" in told and kernel.value("runs") == 1


def test_a_question_outlasts_the_agents_deadline_and_the_result_reaches_it(kernel, work, sent):
    kernel.connect("", [GIVE_UP])
    cell = kernel.start("%%prompt\ndo give_up('6 * 7', 'asked')")
    kernel.until(lambda: kernel.buttons("Allow once"))
    (work / "asked").touch()
    kernel.until(lambda: "stopped waiting" in kernel.live)
    kernel.click("Allow once")
    assert cell.status == "ok"
    assert "The code ran.\n42" in sent("session/prompt")[-1]["prompt"][0]["text"]


def test_a_question_after_the_turn_can_be_answered_and_rewound(kernel, work):
    kernel.connect()
    cell = kernel.run("""%%prompt
do
def afterwards():
    while not os.path.exists('go'): time.sleep(0.01)
    update('tool_call', toolCallId='t1', title='Write it', kind='execute', rawInput={'command': 'touch made'})
    if ask() == 'yes': open('made', 'w').close()
    update('tool_call_update', toolCallId='t1', status='completed'); say('Afterwards.')
later(afterwards); say('First.')""")
    (work / "go").touch()
    kernel.until(lambda: "made" in kernel.live)
    kernel.click("Allow once")
    kernel.until(lambda: "Afterwards." in cell.text)
    assert (
        "First." in cell.text and "went on working" in cell.text and until((work / "made").exists)
    )
    kernel.run("%acp rewind")
    assert not (work / "made").exists()


CODE = {"code": "1"}


@pytest.mark.parametrize(
    ("fields", "is_ours"),
    [
        ({"title": "notebook/run_python", "kind": "execute", "raw_input": CODE}, True),
        (
            {"title": "{}", "meta": {"toolName": "mcp__notebook__run_python"}, "raw_input": CODE},
            True,
        ),
        ({"title": "run_python (notebook MCP Server)"}, True),
        ({"title": "notebook-run_python"}, True),
        ({"title": "run_python", "raw_input": CODE}, False),
        ({"title": "my_notebook_run_python", "raw_input": CODE}, False),
        ({"title": "notebook/run_python", "kind": "execute"}, False),
        ({"title": "notebook_run_python", "raw_input": {"command": "rm x"}}, False),
        ({"title": "notebook_run_python", "meta": {"toolName": "eval"}, "raw_input": CODE}, False),
    ],
)
def test_our_tools_are_known_by_any_spelling_and_look_alikes_are_not(fields, is_ours):
    assert GENERIC.own_tool(ToolCall("id", **fields)) == ("run_python" if is_ours else None)


def test_a_call_with_another_sessions_token_goes_to_the_session_that_announces_it(kernel):
    kernel.connect("--allow kernel -o agent")
    kernel.run("agent.new_session()")
    told = kernel.do("""
sessions['s1']['mcpServers'] = sessions['s2']['mcpServers']
later(lambda: time.sleep(0.6) or update('tool_call', toolCallId='t', title='notebook_run_python', rawInput={'code': '6 * 7'}))
tell(mcp('tools/call', name='run_python', arguments={'code': '6 * 7'})['content'][0]['text'])""")
    assert told == "The code ran.\n42"
