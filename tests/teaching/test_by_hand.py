import pytest

START = '%acp send initialize {"protocolVersion": 1}'
NEW = '%acp send session/new {"cwd": $cwd, "mcpServers": $mcpServers}'


def prompt(text, flags=""):
    return f'%acp send {flags} session/prompt {{"sessionId": "$sessionId", "prompt": [{{"type": "text", "text": "{text}"}}]}}'


def test_the_lifecycle_by_hand_with_the_policy_in_force(kernel, sent, work):
    assert "Nothing has been sent" in kernel.connect("--manual").text and not sent()
    assert "This connection is manual" in kernel.fail("%%prompt\nhello")
    said = kernel.run(START).text
    assert '"name": "Puppet"' in said and "Initialized, with no session" in said
    assert "May come next  session/new" in said
    assert "Ready for a prompt in s1" in kernel.run(NEW).text
    cell = kernel.start(prompt("do say(python('6 * 7'))", "-o reply"))
    kernel.click("Allow once")
    assert "42" in cell.wait().text and "agent -> mcp" in cell.text and "Warning" not in cell.text
    assert kernel.value("reply") == {"result": {"stopReason": "end_turn"}}
    assert sent("initialize") == [{"protocolVersion": 1}]
    assert sent("session/new")[0]["cwd"] == str(work)

    assert "A prompt turn is running" in kernel.run(prompt("do cancelled()", "--no-wait")).text
    said = kernel.run('%acp send session/cancel {"sessionId": $sessionId}').text
    assert "client cancelled" in said and "Ready for a prompt" in said
    assert kernel.do("tell(here.session)") == "s1"


def test_json_is_sent_exactly_as_typed(kernel, sent):
    kernel.connect("--manual")
    kernel.run("x = 1")
    kernel.run(
        '%acp send --notify _a {"t": "{x} $x $HOME # \\\\ \'q\' --request", "n": [1.5, null]}'
    )
    kernel.run("%acp send _b")
    kernel.run('%acp send $/cancel_request {"requestId": $requestId}')
    assert sent() == [
        {
            "jsonrpc": "2.0",
            "method": "_a",
            "params": {"t": "{x} $x $HOME # \\ 'q' --request", "n": [1.5, None]},
        },
        {"jsonrpc": "2.0", "id": 0, "method": "_b"},
        {"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": 0}},
    ]
    assert "not JSON" in kernel.fail("%acp send _c {'a': 1}")


@pytest.fixture
def demo(kernel):
    kernel.run("%acp connect demo --manual")
    return lambda line: kernel.run(line if line.startswith("%") else f"%acp send {line}").text


def test_wrong_messages_are_sent_and_explained(demo):
    early = demo('session/new {"cwd": "$cwd", "mcpServers": []}')
    assert "initialize must come first, to agree" in early and "error -32600" in early
    demo(START)
    mistakes = {
        START: "initialized only once",
        'session/new {"cwd": ".", "mcpServers": []}': '"." is a relative path',
        'session/new {"cwd": "$cwd"}': "'mcpServers' is a required property",
        "logout {}": "never advertised auth.logout",
        "session/nwe {}": 'Did you mean "session/new"',
        "fs/read_text_file {}": "for the agent to send",
        '--request session/cancel {"sessionId": "x"}': "is a notification",
        'session/prompt {"sessionId": "x", "prompt": []}': 'No session "x" is open',
        'session/prompt {"sessionId": "x", "prompt": [{"type": "audio"}]}': "promptCapabilities.audio",
        'session/prompt {"sessionId": "x", "prompt": [{"type": "text"}]}': "params.prompt.0: 'text' is a",
    }
    for line, said in mistakes.items():
        text = demo(line)
        assert said in text and "client -> agent" in text, line


def test_a_load_by_hand_shows_the_replay_and_the_session_goes_on(demo):
    for line in (START, NEW, prompt("read"), "session/list {}"):
        demo(line)
    assert "no session" in demo('session/close {"sessionId": $sessionId}')
    loaded = demo(
        'session/load {"sessionId": $sessions.0.sessionId, "cwd": $cwd, "mcpServers": []}'
    )
    assert "user_message_chunk" in loaded and "Ready for a prompt in demo-1" in loaded
    assert demo("%%prompt\nread").count("I am the") == 1


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_replay_is_not_added_to_the_turn_that_it_repeats(demo, kernel, is_closed):
    for line in (START, NEW):
        demo(line)
    turn = kernel.run("%%prompt -o turn\nread")
    if is_closed:
        demo('session/close {"sessionId": $sessionId}')
    demo('session/load {"sessionId": $sessionId, "cwd": $cwd, "mcpServers": []}')
    assert kernel.value("turn.text").count("I am the") == turn.text.count("I am the") == 1
