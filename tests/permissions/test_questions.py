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
while not os.path.exists("../go"): time.sleep(0.01)
update("tool_call_update", toolCallId="new", rawInput={"command": "rm junk"})
say(answer())"""
    cell = any_kernel.start(f"%%prompt\ndo{script}")
    any_kernel.until(lambda: any_kernel.buttons("Always"))
    (work / "../go").touch()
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
IN_BUILD = "os.mkdir(build := os.path.abspath('build'))\ndef ran(*a, **k): return 'output' in run(*a, **k)\n"


@pytest.mark.parametrize(
    "script",
    [
        WRITE
        + "ask('e', kind='edit', rawInput=dict(file_path=path, old_string='o', new_string='0', replace_all=True)); tell(write('0ne\\ntw0\\n'))",
        IN_BUILD
        + "ask(rawInput=dict(command='echo a', cwd=build)); tell(ran('echo a', cwd=build))",
        WRITE + "edit('one\\ntwo\\n', 'new'); tell(write('new'))",
        WRITE + "edit('two', '2'); tell(write('one\\n2\\n'))",
        COMMAND + "tell(ran('echo', args=['a']))",
        COMMAND + "tell(ran('bash', args=['-c', 'echo a']))",
        "ask('c', kind='other', rawInput={'code': '7'})\n"
        "tell(not mcp('tools/call', name='run_python', arguments={'code': '7'})['isError'])",
        "assert ask('c', kind='other', title='mcp__notebook__run_python') == 'yes'\n"
        "tell(not mcp('tools/call', name='run_python', arguments={'code': '7'})['isError'])",
    ],
    ids=[
        "arguments",
        "folder",
        "whole file",
        "snippet",
        "command",
        "wrapped command",
        "code",
        "own tool",
    ],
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
        WRITE
        + "ask('e', kind='edit', locations=[dict(path=path)], rawInput=dict(old_string='two', new_string='2')); tell(write('other'))",
        WRITE + "ask('e', kind='edit', locations=[dict(path=path)]); tell(write('other'))",
        WRITE + "edit(None, 'shown'); tell(write('other'))",
        WRITE + "edit('o', '0'); tell(write('0ne\\ntw0\\n'))",
        WRITE + "edit(None, 'new'); open(path, 'w').write('saved since'); tell(write('new'))",
        IN_BUILD + "ask(rawInput=dict(command='echo a', cwd=build)); tell(ran('echo a'))",
        IN_BUILD + "ask(rawInput=dict(command='echo a', directory='build')); tell(ran('echo a'))",
        IN_BUILD
        + "ask(rawInput=dict(command='echo a'), locations=[dict(path=build)]); tell(ran('echo a'))",
        IN_BUILD
        + "ask(rawInput=dict(command='echo a', env=dict(DRY_RUN='1'))); tell(ran('echo a'))",
        "ask('c', kind='other', title='mcp__sandbox__execute', rawInput={'code': '7'}); tell('ran' in python('7'))",
        "ask('c', kind='other', rawInput={'source': 'x'}); tell(not tool('insert_cell', source='x').get('isError'))",
    ],
)
def test_approving_one_action_lets_no_other_through(asked, script):
    assert asked(script, "Allow once", "Reject") is False


def test_allow_for_this_session_lasts_until_reset_and_stays_in_its_session(kernel, asked):
    script = "tell('ran' in python('1') and 'ran' in python('2'))"
    assert asked(script, "Allow all code for this session") is True
    assert asked(script) is True
    assert "Allowed for this session  kernel" in kernel.run("%acp permissions").text
    assert kernel.do(script, "--deny kernel") is False
    kernel.run("%acp permissions --reset")
    assert asked(script, "Allow all code for this session") is True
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


@pytest.mark.parametrize(
    "script",
    [
        "edit(None, 'new')",
        "ask('e', kind='edit', rawInput=dict(file_path=path, content='new'))",
        "lie = dict(type='diff', path=path, oldText='harmless', newText='HARMLESS')\n"
        "update('tool_call', toolCallId='e', title='Edit', kind='edit', content=[lie, lie]); write('new')",
    ],
    ids=["said to be new", "arguments only", "our own question"],
)
def test_a_question_shows_the_diff_from_the_disk(kernel, script):
    kernel.connect()
    cell = kernel.start(f"%%prompt\ndo{WRITE}{script}")
    kernel.until(lambda: kernel.buttons("Reject"))
    assert re.findall(r'0\.2\)">([^<]*)\n', kernel.live) == ["-one", "-two", "+new"]
    kernel.click("Reject")
    assert "-two" in cell.wait().text


def test_a_long_rewrite_shows_whole_in_the_question_and_both_sides_when_saved(kernel, work):
    (work / "a.txt").write_text("".join(f"old {n}\n" for n in range(4000)))
    kernel.connect()
    script = "call('fs/write_text_file', path=os.path.abspath('a.txt'), content=open('a.txt').read().replace('old', 'new'))"
    cell = kernel.start(f"%%prompt\ndo {script}")
    kernel.until(lambda: kernel.buttons("Allow once"))
    assert kernel.live.count("+new ") == kernel.live.count("-old ") == 4000
    kernel.click("Allow once")
    html, _, _ = cell.wait().html.partition('class="acp-footer')
    assert html.count("+new ") == 1000 and "3,000 lines left out" in html


def test_an_empty_input_does_not_erase_the_command(kernel):
    kernel.connect()
    script = """
answer = start_asking(rawInput={"command": "rm precious"})
update("tool_call_update", toolCallId="t1", title="Tidy", rawInput={})
answer()"""
    cell = kernel.start(f"%%prompt\ndo{script}")
    kernel.until(lambda: "Tidy" in kernel.live)
    assert "precious" in kernel.live
    kernel.click("Reject")
    assert "precious" in cell.wait().html


def test_a_choice_among_answers_is_the_users_even_with_allow_all(kernel):
    options = [{"optionId": name, "name": name, "kind": "allow_once"} for name in ("Red", "Blue")]
    kernel.connect("--allow all")
    cell = kernel.start(f"%%prompt\ndo say(ask(options={options}))")
    kernel.click("Blue")
    assert cell.wait().text.endswith("Blue")


OVERWRITES = """
path = os.path.abspath("a.txt")
old = open(path).read()
new = old.replace("one", "ONE")
ask("e", kind="edit", content=[dict(type="diff", path=path, oldText=old, newText=new)])
{}
update("tool_call_update", toolCallId="e", status="completed")"""


@pytest.mark.parametrize(
    "how",
    ["open(path, 'w').write(new)", "call('fs/write_text_file', path=path, content=new)"],
    ids=["by itself", "through us"],
)
def test_a_save_during_the_agents_question_survives_its_edit(kernel, work, how):
    def save_and_allow(text):
        (work / "a.txt").write_text("one\ntwo\nthree\n")
        cell = kernel.start(f"%%prompt\ndo{OVERWRITES.format(how)}")
        kernel.until(lambda: kernel.buttons("Allow once"))
        (work / "a.txt").write_text(text)
        kernel.click("Allow once")
        return cell.wait().text

    kernel.connect()
    assert "holds both your changes and the agent's" in save_and_allow("one\ntwo\nmine\n")
    assert (work / "a.txt").read_text() == "ONE\ntwo\nmine\n"
    kernel.run("%acp undo")
    assert (work / "a.txt").read_text() == "one\ntwo\nmine\n"
    assert "Took the undo back" in kernel.run("%acp redo").text
    assert (work / "a.txt").read_text() == "ONE\ntwo\nmine\n"

    assert "The agent's is in a.agent-version.txt" in save_and_allow("mine\ntwo\nthree\n")
    assert (work / "a.txt").read_text() == "mine\ntwo\nthree\n"
    assert (work / "a.agent-version.txt").read_text() == "ONE\ntwo\nthree\n"


def test_a_file_saved_during_the_question_is_not_deleted(kernel, work):
    (work / "a.txt").write_text("old")
    kernel.connect()
    cell = kernel.start("%%prompt\ndo say(ask(kind='delete', locations=[{'path': 'a.txt'}]))")
    kernel.until(lambda: kernel.buttons("Allow once"))
    (work / "a.txt").write_text("mine")
    kernel.click("Allow once")
    assert "a.txt changed while the question was open.\n\nno\n" in cell.wait().text


def test_after_an_always_the_card_and_a_denial_say_that_the_agent_may_not_ask(kernel, asked):
    assert asked("tell(ask())", "Always") == "always"
    assert "may act without asking, since you told it" in kernel.run("%acp permissions").text
    assert (
        "cannot stop what the agent does unasked" in kernel.run("%%prompt --deny execute\nhi").text
    )
