import json
import os
import signal

import pytest

from tests.support import alive, until

MISTAKES = {
    "%%prompt\nhello": 'No agent is connected. Run "%acp connect demo"',
    "%%prompt": "The prompt is empty",
    "%%prompt\n  \n": "The prompt is empty",
    "%%prompt hello there\n": "The prompt goes on the lines below",
    "%%prompt --alow edit\nx": 'no flag --alow. Did you mean "--allow"?',
    "%%prompt -o 1x\nx": "name of a variable",
    "%%prompt --timeout soon\nx": "invalid float value",
    "%acp conect demo": 'Did you mean "connect"?',
    "%acp connect": "required: TARGET",
    "%acp connect demo --cdw x": 'Did you mean "--cwd"?',
    "%acp connect gemini --acp": "put the whole command in quotes",
    "%acp connect 'demo": "check the quotes",
    "%acp connect demo --env X": "--env NAME=VALUE",
    "%acp connect no-such-agent": "not found on PATH",
    "%acp restart": "No agent is connected",
    "%acp help conect": 'Did you mean "connect"?',
}


def test_mistakes_get_a_short_error_with_the_next_step(kernel):
    for code, said in MISTAKES.items():
        error = kernel.fail(code)
        assert said in error, code
        assert len(error.splitlines()) == 1, code


def test_help_covers_every_command(kernel):
    from acp_notebook.jupyter.magics.commands import COMMANDS

    listing = kernel.run("%acp help").text
    assert all(f"%acp {name}" in listing for name in COMMANDS)
    assert "--add-dir DIR" in kernel.run("%acp connect --help").text
    assert "--dry-run" in kernel.run("%acp help prompt").text
    assert "No agent is connected" in kernel.run("%acp").text
    assert "npm install" in kernel.run("%env PATH=/absent\n%acp agents").text


def test_the_prompt_arrives_exactly_as_typed(kernel, sent):
    kernel.connect()
    texts = [">>> x = {a}\n... $HOME ${b}\nIn [1]: y?", "    indented\n\n!ls\n%time \\\n'\"\x0c é"]
    for text in texts:
        kernel.run(f"\n%%prompt\n{text}")
    assert [params["prompt"] for params in sent("session/prompt")] == [
        [{"type": "text", "text": text}] for text in texts
    ]


def test_the_same_connect_cell_keeps_the_process_and_takes_a_new_policy(kernel, sent, work):
    card = kernel.connect().text
    assert str(work) in card and "asks for all else" in card
    pid = kernel.do("tell(os.getpid())")
    kernel.run("%reset -f\n%cd ..\n%reload_ext acp_notebook")
    card = kernel.connect("--deny execute").text
    assert "Kept the process and the conversation. The new policy applies." in card
    assert kernel.do("tell([os.getpid(), ask()])") == [pid, "no"]
    assert len(sent("session/new")) == 1


def test_named_agents(kernel):
    for name in "ab":
        kernel.connect(f"--name {name} --env WHO={name}")
    who = "tell(os.environ['WHO'])"
    assert (kernel.do(who), kernel.do(who, "-a a")) == ("b", "a")
    kernel.run("%acp use a")
    assert kernel.do(who) == "a"
    assert "a (idle, current)" in kernel.run("%acp status").text
    pid = kernel.do("os.write(2, b'a remark'); tell(os.getpid())")
    assert "a remark" in kernel.run("%acp log").text
    assert "Prompts now go to b" in kernel.run("%acp disconnect").text
    assert not alive(pid)
    assert "Connected: b" in kernel.fail("%acp use a")


def test_an_unnamed_agent_is_replaced_only_by_one_that_works(kernel):
    kernel.connect()
    pid = kernel.do("tell(os.getpid())")
    kernel.fail("%acp connect no-such-agent")
    assert alive(pid)
    assert "It replaces python" in kernel.run("%acp connect demo").text
    assert not alive(pid)


def test_a_crash_keeps_the_text_and_the_variables(kernel):
    kernel.connect()
    kernel.run("x = 41")
    cell = kernel.start("%%prompt -o r\ndo say('so far'); os.write(2, b'boom'); os._exit(7)")
    assert "exited with code 7" in cell.error and "boom" in cell.error
    assert "so far" in cell.html
    kernel.settle()
    assert "%acp restart" in kernel.fail("%%prompt\nhi")
    kernel.run("%acp restart")
    assert kernel.do("tell(1)") == 1
    assert kernel.value("[x, r.text]") == [41, "so far"]


@pytest.mark.parametrize("how", ["shutdown", "kill"])
def test_no_process_outlives_the_kernel(kernel, how):
    kernel.connect("--allow all")
    script = """
child = subprocess.Popen(["sleep", "99"], start_new_session=True)
terminal = call("terminal/create", command="echo $$; exec sleep 99")
while not (out := call("terminal/output", **terminal)["output"]): pass
threading.Thread(target=time.sleep, args=[99], daemon=False).start()
tell([os.getpid(), child.pid, int(out)])"""
    pids = kernel.do(script)
    kernel.run("import os, time; forked = os.fork() or time.sleep(99)")  # It may print a warning.
    forked = kernel.value("forked")
    # ipykernel's shutdown waits 29 s for a child that nobody reaps.
    kernel.run(
        f"import threading; threading.Thread(target=os.waitpid, args=[{forked}, 0], daemon=True).start()"
    )
    assert all(map(alive, pids))
    if how == "kill":
        os.kill(kernel.process.pid, signal.SIGKILL)
    else:
        kernel.client.shutdown()
    until(lambda: not any(map(alive, pids)))
    if alive(forked):
        os.kill(forked, signal.SIGKILL)


def test_sessions_and_options_through_the_magic(kernel):
    assert "Scripted" in kernel.run("%acp connect demo --allow edit").text
    assert "pace is set to instant" in kernel.run("%acp config pace instant").text
    assert "Undid" in kernel.run("%%prompt\nfirst note").text + kernel.run("%acp undo").text
    assert "/tour" in kernel.run("%acp commands").text
    assert "demo-2" in kernel.run("%acp fork").text
    assert "demo-3" in kernel.run("%acp new").text
    assert "first note" in kernel.run("%acp sessions").text
    loaded = kernel.run("%acp load demo-1").text
    assert "> first note" in loaded and "+- You asked: first note" in loaded
    for line in ("resume demo-2", "close", "delete demo-2"):
        kernel.run(f"%acp {line}")
    assert "demo-2" not in kernel.run("%acp sessions").text


def test_a_sign_in_that_sends_the_user_to_a_page(kernel):
    setup = """
HELLO["authMethods"] = [{"id": "web", "name": "Browser"}]
new = handlers["session/new"]
def refuse(params): raise Fail(-32000, "Sign in")
def authenticate(params):
    call("elicitation/create", mode="url", message="Go", elicitationId="e", requestId=2, url="https://a.example")
    handlers["session/new"] = new
handlers.update({"session/new": refuse, "authenticate": authenticate})"""
    kernel.run(f"open('setup.py', 'w').write({setup!r})")
    with pytest.raises(AssertionError, match="%acp login web"):
        kernel.connect(setup=['exec(open("setup.py").read())'])
    kernel.settle()
    assert "%acp login web" in kernel.complete("%acp login ")
    cell = kernel.start("%acp login")
    kernel.click("Open a.example")
    assert "Signed in" in cell.wait().text
    assert kernel.do("tell(1)") == 1


def test_a_schema_can_be_typed_without_quotes(kernel):
    kernel.connect()
    kernel.run('%%prompt --schema dict[str, int] -o r\n{"a": 1}')
    assert kernel.value("r.value") == {"a": 1}
    assert "Define the type" in kernel.fail("%%prompt --schema NoWindow\nx")


def test_completion(kernel, work):
    for name in ("sales.csv", "sales 2.csv", "sample.log", ".gitignore", "sub/a.log", "sub/b.md"):
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).write_text("*.log\n")
    kernel.run("sales = 1\n%acp connect demo")
    expected = {
        "%acp conn": ["%acp connect"],
        "%acp connect op": ["%acp connect opencode"],
        "%acp connect demo --no": [
            "%acp connect demo --no-journal",
            "%acp connect demo --no-kernel",
        ],
        "%acp permissions --allow edit,ex": ["%acp permissions --allow edit,execute"],
        "%acp config pa": ["%acp config pace"],
        "%acp config mode re": ["%acp config mode read-only"],
        "%%prompt -a ": ["%%prompt -a demo"],
        "%%prompt\n/pro": ["%%prompt\n/profile"],
        "%%prompt\nsee @sub/": ["%%prompt\nsee @sub/b.md"],
        '%%prompt\n@"sales ': ['%%prompt\n@"sales 2.csv"'],
        "%%prompt\n@sa": [f"%%prompt\n@{end}" for end in ('"sales 2.csv"', "sales", "sales.csv")],
    }
    assert {code: sorted(kernel.complete(code)) for code in expected} == expected
    assert "import" in kernel.complete("impor")


def test_a_dry_run_shows_what_is_then_sent(kernel, sent):
    kernel.connect()
    kernel.run("numbers = [1, 2]")
    shown = kernel.run("%%prompt --dry-run\nSum @numbers").text
    assert not sent("session/prompt")
    kernel.run("%%prompt\nSum @numbers")
    assert json.dumps(sent("session/prompt")[0]["prompt"], indent=2) in shown


def test_a_new_session_keeps_the_chosen_options(kernel):
    kernel.run("%acp connect demo\n%acp config mode read-only\n%acp new")
    assert "Read only" in kernel.run("%acp status").text


def test_tab_offers_no_python_in_prose_and_looks_into_an_ignored_folder(kernel, work):
    (work / ".gitignore").write_text("data/\n")
    (work / "data").mkdir()
    (work / "data" / "a.csv").touch()
    assert kernel.complete("%%prompt\nPlease pri") == ["%%prompt\nPlease pri"]
    assert kernel.complete("%%prompt\n@data/") == ["%%prompt\n@data/a.csv"]
