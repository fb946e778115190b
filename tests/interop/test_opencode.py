"""OpenCode's preset: it must ask, and must not lose a `deny`."""

import json
import time
from http.client import HTTPConnection

import psutil
import pytest

from tests.interop.test_agents import DONE, edit, shell
from tests.support import slow
from tests.support.real_agents import offline_env


@pytest.fixture
def opencode(start_kernel, model, tmp_path):
    def start(config=None, attended=False, **variables):
        env = offline_env("opencode", model, tmp_path / "home") | variables
        if config:
            (tmp_path / "home/.config/opencode/opencode.json").write_text(json.dumps(config))
        return start_kernel(env=env, stdin=attended)

    return start


RULES = {"bash": {"*": "allow", "touch denied*": "deny"}}


@pytest.mark.parametrize(
    ("config", "variables", "others_run"),
    [
        ({"permission": RULES}, {}, True),
        slow({"agent": {"build": {"permission": RULES}}}, {}, True),
        slow({}, {"OPENCODE_PERMISSION": json.dumps(RULES)}, True),
        slow({"agent": {"build": {"permission": "deny"}}}, {}, False),
        slow({"tools": {"bash": False}}, {}, False),
    ],
)
def test_a_deny_holds_and_an_allow_asks(opencode, model, work, config, variables, others_run):
    kernel = opencode(config, **variables)
    assert "Warning" not in kernel.run("%acp connect opencode").text
    for name, flag in (("denied", "--allow all"), ("unasked", ""), ("allowed", "--allow all")):
        model.script[f"Make {name}"] = [shell("opencode", f"touch {name}"), DONE]
        kernel.run(f"%%prompt {flag}\nMake {name}")
    assert [path.name for path in work.iterdir()] == ["allowed"] * others_run


def test_plan_mode_still_denies_edits(opencode, model, work):
    (path := work / "a.txt").write_text("two\n")
    model.script["Edit it"] = [*edit("opencode", path), DONE]
    kernel = opencode()
    kernel.run("%acp connect opencode --allow all\n%acp config mode plan")
    kernel.run("%%prompt\nEdit it")
    assert path.read_text() == "two\n"


def test_a_subagent_neither_hangs_nor_runs_a_command_unasked(opencode, model, work):
    task = {"description": "Delegate", "prompt": "Inner job", "subagent_type": "general"}
    model.script["Outer job"] = [{"tool": "task", "args": task}, DONE]
    model.script["Inner job"] = [shell("opencode", "touch inner"), DONE]
    kernel = opencode()
    kernel.run("%acp connect opencode")
    assert kernel.run("%%prompt\nOuter job").text.endswith("Finished.")
    assert not (work / "inner").exists()


BUSY_MACHINE = """
import psutil, sys, threading
started = []
paused = []

def watch(event, args):
    if event == "subprocess.Popen":
        started.append(args[1][-1])
    if event == "http.client.connect" and not paused:
        paused.extend(c for c in psutil.Process().children() if c.cmdline()[-1] == "acp")
        paused[0].suspend()
        threading.Timer(6, paused[0].resume).start()

sys.addaudithook(watch)
"""


def test_it_is_started_once_even_if_it_is_slow_to_tell_its_rules(opencode):
    kernel = opencode()
    kernel.run(BUSY_MACHINE)
    assert "Warning" not in kernel.run('%acp connect "opencode acp" --timeout 90').text
    assert kernel.value("[len(paused), started.count('acp'), started.count('config')]") == [1, 1, 0]


def test_its_server_gets_a_password_and_tells_of_a_new_rule(opencode, model, work, tmp_path):
    kernel = opencode()
    kernel.run('%acp connect "opencode acp"')
    children = kernel.process.children()
    (agent,) = (child for child in children if child.cmdline()[-1] == "acp")
    assert len(agent.environ()["OPENCODE_SERVER_PASSWORD"]) >= 32

    config = {"permission": {"*": "deny", "read": "allow"}}
    (tmp_path / "home/.config/opencode/opencode.json").write_text(json.dumps(config))
    model.script["Make it"] = [shell("opencode", "touch denied"), DONE]
    kernel.run("%acp restart")
    kernel.run("%%prompt --allow all\nMake it")
    assert not any(work.iterdir())


def test_without_acp_the_error_says_to_add_it(opencode):
    error = opencode().fail('%acp connect "opencode --pure" --timeout 3')
    assert 'try "opencode --pure acp"' in error and "\x1b" not in error


def test_no_idle_connection_is_closed_under_a_request(opencode, model):
    """A request that meets such a close is lost, and OpenCode then waits for ever."""
    kernel = opencode()
    kernel.run("%acp connect opencode --allow execute")
    (agent,) = (child for child in kernel.process.children() if child.cmdline()[-1] == "acp")
    (its_server,) = (s.laddr for s in agent.net_connections() if s.status == psutil.CONN_LISTEN)
    our_port = kernel.value(
        "get_ipython().meta['acp_notebook'].current.engine.connector.connection.endpoints[0].port.number"
    )
    connections = [HTTPConnection(*its_server), HTTPConnection("127.0.0.1", our_port)]
    for idle_seconds in (0, 7):
        time.sleep(idle_seconds)
        for connection in connections:
            connection.request("GET", "/config")
            with connection.getresponse() as response:
                response.read()
                assert response.status == 401 and not response.will_close

    model.script["Show it"] = [shell("opencode", "echo preload=$BUN_INSPECT_PRELOAD."), DONE]
    assert "preload=." in kernel.run("%%prompt\nShow it").text


def write(path, content):
    return {"tool": "write", "args": {"filePath": str(path), "content": content}}


def test_its_always_is_not_offered_and_after_ours_undo_and_deny_still_work(opencode, model, work):
    (path := work / "a.txt").write_text("mine\n")
    for word in ("first", "second", "third"):
        model.script[f"Write the {word}"] = [write(path, word), DONE]
    kernel = opencode(attended=True)
    kernel.run("%acp connect opencode")
    cell = kernel.start("%%prompt\nWrite the first")
    kernel.until(lambda: kernel.buttons("Reject"))
    assert "Always" not in kernel.live
    kernel.click("Allow edit(*.txt) for this session")
    cell.wait()
    assert "Allowed for this session" in kernel.run("%%prompt\nWrite the second").text
    assert path.read_text() == "second"
    kernel.run("%acp undo")
    assert path.read_text() == "first"
    assert "Rejected by --deny edit" in kernel.run("%%prompt --deny edit\nWrite the third").text
    assert path.read_text() == "first" and "The user undid your edits" in model.received
    assert (
        "allows edit(*.txt), reading in its folders, adding" in kernel.run("%acp permissions").text
    )


def test_a_save_during_its_question_and_the_files_secrets_survive(opencode, model, work):
    kernel = opencode(attended=True)
    kernel.run("%acp connect opencode")
    for number, indent in enumerate(("", "    ")):  # It sends no diff for an indented edit.
        lines = [f"{indent}{word}\n" for word in ("one", "two", "three", "four")]
        (path := work / f"{number}.txt").write_text("".join(lines))
        model.script[f"Edit number {number}"] = [*edit("opencode", path), DONE]
        cell = kernel.start(f"%%prompt\nEdit number {number}")
        kernel.until(lambda: kernel.buttons("Allow once"))
        path.write_text(saved := path.read_text().replace("four", "mine"))
        kernel.click("Allow once")
        assert "both your changes and the agent's" in cell.wait().text
        assert path.read_text() == saved.replace("two", "2")
        assert len(cell.wait().text.split("[edit]")) == 2

    (path := work / "settings.yaml").write_text("password: real-value-1\nport: 1\n")
    model.script["Change the port"] = [write(path, "password: [secret:password]\nport: 2\n"), DONE]
    text = kernel.run("%%prompt --allow edit\nChange the port in @settings.yaml").text
    assert path.read_text() == "password: real-value-1\nport: 2\n"
    assert "real-value" not in text + model.received


def test_its_reads_and_fetches_pass_through_the_policy(opencode, model, work):
    files = {"a.txt": "plain-text", "app/.env": "X=odd-value", "raw/b.txt": "denied-row"}
    for name, text in files.items():
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).write_text(text)
        model.script[f"Read {name}"] = [{"tool": "read", "args": {"filePath": name}}, DONE]
    model.script["Find it"] = [{"tool": "grep", "args": {"pattern": "row"}}, DONE]
    page = {"url": f"{model.url}/page", "format": "text"}
    model.script["Fetch it"] = [{"tool": "webfetch", "args": page}, DONE]
    kernel = opencode()
    assert "its subagents read" in kernel.run("%acp connect opencode --deny 'read(raw)'").text
    for prompt, said in {
        "Read a.txt": "a.txt (done)\n",
        "Read app/.env": ".env is made for credentials",
        "Read raw/b.txt": "Rejected by --deny read(raw).",
        "Find it": "It is not clear whether --deny read(raw) applies.",
        "Fetch it": "add --allow fetch",
    }.items():
        assert said in kernel.run(f"%%prompt\n{prompt}").text
    assert [text in model.received for text in files.values()] == [True, False, False]


def test_a_read_outside_the_roots_asks_once(opencode, model, tmp_path):
    (path := tmp_path / "beside.txt").write_text("from-beside")
    model.script["Read it"] = [{"tool": "read", "args": {"filePath": str(path)}}, DONE]
    kernel = opencode(attended=True)
    kernel.run("%acp connect opencode")
    cell = kernel.start("%%prompt\nRead it")
    kernel.click("Allow once")
    assert cell.wait().text.endswith("Finished.") and "from-beside" in model.received
