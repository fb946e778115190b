"""Questions, with somebody there to answer them."""

import json
import re

import pytest


@pytest.fixture
def asked(kernel):
    """Runs a script, clicks each label in turn, and returns what the puppet told."""
    kernel.connect()

    def asked(script, *labels):
        cell = kernel.start(f"%%prompt -o r\ndo\n{script}")
        for label in labels:
            kernel.click(label)
        assert len(re.findall("(?:Allowed|Rejected) by you", cell.wait().html)) == len(labels)
        return json.loads(kernel.value("r.text"))

    return asked


def test_a_request_for_an_unannounced_call_is_updated_while_open(any_kernel, work):
    any_kernel.connect()
    script = """
answer = start_asking("new", title="Tidy")
while not os.path.exists("go"): time.sleep(0.01)
update("tool_call_update", toolCallId="new", rawInput={"command": "rm junk"})
say(answer())"""
    cell = any_kernel.start(f"%%prompt\ndo{script}")
    any_kernel.until(lambda: any_kernel.buttons("Always"))
    (work / "go").touch()
    any_kernel.until(lambda: "junk" in any_kernel.live)
    any_kernel.click("Always")
    assert cell.wait().text.endswith("Allowed by you: Always\n\nalways")


def test_two_questions_answered_in_reverse_with_a_double_click(kernel, sent):
    kernel.connect()
    cell = kernel.start(
        "%%prompt\ndo a, b = start_asking('a'), start_asking('b'); tell([a(), b()])"
    )
    kernel.until(lambda: len(kernel.buttons("Reject")) == 2)
    second = kernel.buttons("Reject")[1]
    kernel.send(**second)
    kernel.send(**second | {"value": "0"})
    kernel.until(lambda: len(kernel.buttons("Reject")) == 1)
    kernel.click("Allow once")
    assert cell.wait().text.endswith('["yes", "no"]')
    assert [message["id"] for message in sent() if "answers" in message] == [1, 0]


def test_a_click_after_a_cancel_does_nothing(kernel, sent):
    kernel.connect()
    cell = kernel.start("%%prompt\ndo say(ask()); time.sleep(0.5); say(ask('again'))")
    button = kernel.until(lambda: kernel.buttons("Allow once"))[0]
    kernel.click("Stop")
    kernel.send(**button)
    assert "You stopped" in cell.error
    assert [m["result"] for m in sent() if "answers" in m] == [
        {"outcome": {"outcome": "cancelled"}}
    ] * 2


def test_the_agent_can_take_a_question_back(asked):
    script = """
reply = start("session/request_permission", toolCall={"toolCallId": "a"}, options=OPTIONS)
send(method="$/cancel_request", params={"requestId": reply.id})
tell(reply()["code"])"""
    assert asked(script) == -32800


WRITE = """
path = os.path.abspath("a.txt")
open(path, "w").write("one\\ntwo\\n")
def write(text, path=path): return call("fs/write_text_file", path=path, content=text) == {}
def edit(old, new): ask("e", kind="edit", content=[dict(type="diff", path=path, oldText=old, newText=new)])
"""
COMMAND = "ask(rawInput={'command': 'echo a'})\ndef ran(*a, **k): return 'output' in run(*a, **k)\n"


@pytest.mark.parametrize(
    "script",
    [
        WRITE + "edit('one\\ntwo\\n', 'new'); tell(write('new'))",
        WRITE + "edit('two', '2'); tell(write('one\\n2\\n'))",
        COMMAND + "tell(ran('echo', args=['a']))",
        COMMAND + "tell(ran('bash', args=['-c', 'echo a']))",
        "ask('c', kind='other', rawInput={'code': '7'})\n"
        "tell(not mcp('tools/call', name='run_python', arguments={'code': '7'})['isError'])",
        "assert ask('c', kind='other', title='mcp__notebook__run_python') == 'yes'\n"
        "tell(not mcp('tools/call', name='run_python', arguments={'code': '7'})['isError'])",
    ],
    ids=["whole file", "snippet", "command", "wrapped command", "code", "own tool"],
)
def test_one_action_asks_once(asked, script):
    assert asked(script, "Allow once") is True


@pytest.mark.parametrize(
    "script",
    [
        WRITE + "edit('two', '2'); tell(write('something else'))",
        WRITE + "edit('two', '2'); tell(write('one\\n2\\n', path + '.other'))",
        WRITE + "edit('two', '2'); write('one\\n2\\n'); tell(write('2'))",
        COMMAND + "tell(ran('echo a; echo b'))",
        COMMAND + "ran('echo a'); tell(ran('echo a'))",
        COMMAND + "tell(ran('echo a', env=[{'name': 'BASH_ENV', 'value': 'x.sh'}]))",
        COMMAND + "os.mkdir('sub'); tell(ran('echo a', cwd=os.path.abspath('sub')))",
        COMMAND + "tell('ran' in python('1'))",
        "ask('c', kind='other', rawInput={'code': '7'}); tell('ran' in python('8'))",
        "python('7'); tell('ran' in python('7'))",
        "ask('a'); tell(ask('b', title='notebook_run_python') == 'yes')",
    ],
)
def test_approving_one_action_lets_no_other_through(asked, script):
    assert asked(script, "Allow once", "Reject") is False


def test_allow_for_this_session_lasts_until_reset_and_stays_in_its_session(kernel, asked):
    script = "tell('ran' in python('1') and 'ran' in python('2'))"
    assert asked(script, "Allow kernel for this session") is True
    assert asked(script) is True
    assert "Allowed for this session  kernel" in kernel.run("%acp permissions").text
    assert kernel.do(script, "--deny kernel") is False
    kernel.run("%acp permissions --reset")
    assert asked(script, "Allow kernel for this session") is True
    kernel.run("%acp new")
    assert asked(script, "Reject") is False


def test_a_file_that_changes_during_the_question_is_not_overwritten(kernel, work):
    kernel.connect()
    cell = kernel.start(f"%%prompt\ndo{WRITE}tell(write('new'))")
    kernel.until(lambda: "+new" in kernel.live)
    (work / "a.txt").write_text("mine")
    kernel.click("Allow once")
    assert "changed while the user was asked" in cell.wait().text
    assert (work / "a.txt").read_text() == "mine"


def test_a_url_needs_consent_and_shows_its_real_host(kernel):
    kernel.connect()
    script = """
url = "https://bank.example@\u0430pple.example/x"
tell(call("elicitation/create", mode="url", message="Sign in", elicitationId="e", url=url))
send(method="elicitation/complete", params={"elicitationId": "e"})"""
    cell = kernel.start(f"%%prompt\ndo{script}")
    kernel.click("Open xn--pple-43d.example")
    assert '{"action": "accept"}' in cell.wait().text
    assert "Completed." in cell.text


@pytest.mark.parametrize("label", ["Decline", "Cancel"])
def test_a_form_can_be_refused(kernel, label):
    kernel.connect()
    cell = kernel.start(
        "%%prompt\ndo tell(call('elicitation/create', mode='form', message='?', requestedSchema={}))"
    )
    kernel.click(label)
    assert cell.wait().text.endswith(f'{{"action": "{label.lower()}"}}')
