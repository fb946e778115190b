"""How `acp-notebook mcp` and `acp-notebook run` find a shared kernel, and who else can."""

import asyncio
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import acp_notebook
from acp_notebook.bridge.setting_up import set_up_lines
from acp_notebook.tools import catalog, running
from tests.support import alive, until
from tests.support.outside import COMMAND, in_a_shell


def test_with_nothing_shared_it_lists_its_tools_and_a_call_says_what_to_type(outsider, kernel):
    kernel.run("%acp status")
    agent = outsider()
    names = {tool["name"] for tool in agent.request("tools/list")["result"]["tools"]}
    assert names == {*running.RUN, "list_notebooks", "history", "rewind"}
    assert running.RUN.keys() == catalog.TOOLS.keys()
    assert catalog.HOW_TO_WORK in agent.hello["result"]["instructions"]
    assert '"%acp share"' in agent.fail("run_python", code="1")
    assert "No notebook is shared" in agent.call("list_notebooks")
    assert "'code' is a required property" in agent.fail("run_python")
    assert agent.request("resources/list")["error"]["code"] == -32601
    agent.process.stdin.write(b"not json\n[3]\n\n")
    assert agent.request("ping")["result"] == {}
    assert agent.replies[None]["error"]["code"] == -32700
    assert agent.close() == 0


def test_the_server_imports_nothing_slow():
    script = "import sys, acp_notebook.bridge.commands; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mcp", "IPython", "pydantic", "acp_notebook.workspace"} & set(imported)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_gets_text_pictures_and_progress(shared, mode, work):
    from mcp import Client, StdioServerParameters

    kernel = shared()
    kernel.run("import os, time\nfrom IPython.display import Image")
    code = "while not os.path.exists('go'): time.sleep(0.01)\nprint('hi'); Image(b'\\x89PNG\\r\\n\\x1a\\n')"

    async def on_progress(progress, total, message):
        (work / "go").write_text(message)

    async def use():
        server = StdioServerParameters(command=COMMAND[0], args=["mcp"])
        async with Client(server, mode=mode) as client:
            assert len((await client.list_tools()).tools) == 12
            return await client.call_tool(
                "run_python", {"code": code}, progress_callback=on_progress
            )

    text, image = asyncio.run(use()).content
    assert "hi" in text.text and image.mime_type == "image/png"
    assert (work / "go").read_text() == "Running in the kernel."


def test_the_nearest_notebook_is_used_and_a_tie_is_never_guessed(shared, outsider, work):
    for name in ("a/one.ipynb", "b/two.ipynb"):
        shared(name=name).run(f"name = {name!r}")
    (work / "b/src").mkdir()
    assert "'b/two.ipynb'" in outsider(cwd=work / "b/src").python("name")
    between = outsider()
    refusal = between.fail("run_python", code="name")
    assert "equally near" in refusal and "one.ipynb" in refusal and "two.ipynb" in refusal
    assert "Give each call" in between.call("list_notebooks")
    assert "'a/one.ipynb'" in between.python("name", notebook="a/one.ipynb")
    assert "equally near" in between.fail("run_python", code="name")
    assert "'b/two.ipynb'" in between.python("name", notebook="two.ipynb")
    pinned = outsider("tester", "--notebook", "b/two.ipynb", cwd=work)
    assert "'b/two.ipynb'" in pinned.python("name")
    assert "alone" in pinned.fail("run_python", code="name", notebook="a/one.ipynb")
    tie = in_a_shell("run", "name")
    assert tie.returncode == 1 and b"--notebook" in tie.stderr
    assert b"'a/one.ipynb'" in in_a_shell("run", "--notebook", "a/one.ipynb", "name").stdout


def test_a_restart_under_a_client_leads_to_no_other_notebook(shared, outsider, work, records):
    near, far = shared(), shared(name="deeper/far.ipynb")
    agent = outsider()
    assert f"This is {work / 'analysis.ipynb'}" in agent.python("x = 1")
    dying = agent.start("run_python", code="import time; open('began', 'w'); time.sleep(99)")
    until((work / "began").exists)
    near.close()
    assert "ended before this call did" in agent.result(dying).text
    until(lambda: not alive(near.process.pid))
    refusal = agent.fail("run_python", code="x = 2")
    assert "analysis.ipynb, which is not shared now" in refusal and "far.ipynb" in refusal
    assert far.value("'x' in globals()") is False
    assert len(records()) == 2
    shared()
    assert "The kernel was restarted" in agent.python("y = 1")
    assert "restarted" not in agent.python("y")


def test_a_notebook_that_is_shared_nearer_by_has_to_be_named(shared, outsider):
    shared(name="deeper/far.ipynb")
    agent = outsider()
    agent.python("x = 1")
    shared()
    assert "is no longer the nearest" in agent.fail("run_python", code="x")
    assert "NameError" in agent.fail("run_python", code="x", notebook="analysis.ipynb")


def test_the_record_of_a_killed_kernel_is_cleared_although_its_fork_lives(shared, records):
    kernel = shared()
    kernel.run("import os, time; child = os.fork() or time.sleep(99)")
    child = kernel.value("child")
    try:
        kernel.process.kill()
        until(lambda: not alive(kernel.process.pid))
        assert b"No notebook is shared" in in_a_shell("run", "1").stderr
        assert records() == []
    finally:
        os.kill(child, signal.SIGKILL)


def test_only_the_holder_of_the_private_record_gets_in(shared, records):
    kernel = shared()
    (path,) = (each for each in records() if each.suffix == ".json")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    record = json.loads(path.read_text())
    connections = getattr(kernel.process, "net_connections", None) or kernel.process.connections
    listening = [c.laddr for c in connections() if c.status == "LISTEN"]
    assert [each.ip for each in listening if each.port == record["port"]] == ["127.0.0.1"]
    request = {
        "tool": "run_python",
        "arguments": {"code": "x = 1"},
        "agent": "a",
        "session": "a",
        "process": 1,
    }
    for line in (json.dumps({"token": "wrong", "request": request}), "{}", "[]", "Host: x"):
        with socket.create_connection(("127.0.0.1", record["port"])) as connection:
            connection.sendall(f"challenge\n{line}\n".encode())
            assert len(connection.makefile().readlines()) == 1
    assert kernel.value("'x' in globals()") is False
    assert record["token"] not in kernel.card.html
    assert record["token"].encode() not in in_a_shell("run", f"open({str(path)!r}).read()").stdout

    assert "no longer shared" in kernel.run("%acp share --stop").text
    assert records() == [] and "no longer shared" in kernel.card.text
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", record["port"]))
    assert "is not shared" in kernel.run("%acp share --stop").text


def test_a_program_that_has_taken_the_port_is_sent_nothing(shared, records):
    shared()
    (path,) = (each for each in records() if each.suffix == ".json")
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as other:

        def answer():
            with other.accept()[0] as connection:
                connection.sendall(b"hello\n")
                heard.extend(connection.makefile())

        (thread := threading.Thread(target=answer)).start()
        record = json.loads(path.read_text())
        path.write_text(json.dumps(record | {"port": other.getsockname()[1]}))
        assert b"Another program has the port" in in_a_shell("run", "1").stderr
        thread.join()
    assert len(heard) == 1 and record["token"] not in heard[0]
    path.write_text(json.dumps(record | {"version": 2, "more": 1}))
    assert b"another release" in in_a_shell("run", "1").stderr


def test_the_python_api_shares_and_a_clean_shutdown_clears_the_record(kernel, records):
    kernel.run("import acp_notebook\nshare = acp_notebook.share(allow='kernel')")
    assert in_a_shell("run", "1 + 1").stdout == b"The code ran.\n2\n"
    assert b"cannot" in in_a_shell("run", "%acp share --allow all").stdout
    kernel.run("share.close()")
    assert records() == []
    kernel.run("acp_notebook.share()")
    kernel.client.shutdown()
    until(lambda: records() == [])
    with pytest.raises(acp_notebook.UsageError, match="Only a Jupyter kernel"):
        acp_notebook.share()


def test_run_prints_the_result_and_the_changes_and_saves_pictures(shared, tmp_path):
    kernel = shared()
    kernel.run("rows = [1, 2]")
    code = "rows.append(3); print('größe')\nimport matplotlib.pyplot as plt\nplt.plot(rows);"
    done = in_a_shell("run", code, env=os.environ | {"TMPDIR": str(tmp_path)})
    printed = done.stdout.decode()
    assert done.returncode == 0 and "größe" in printed and "Changed by this code: rows" in printed
    assert Path(printed.partition("Saved a picture: ")[2].strip()).read_bytes()[1:4] == b"PNG"
    failed = in_a_shell("run", "--name", "aider", "-", input=b"\xef\xbb\xbfn = 1\r\n1 / 0\r\n")
    assert failed.returncode == 1 and b"ZeroDivisionError" in failed.stdout
    kernel.run("import acp_notebook")
    assert kernel.value("[each.agent for each in acp_notebook.history()]") == ["shell", "aider"]


def test_a_call_from_the_kernels_own_cell_is_refused_and_does_not_hang(shared):
    assert "this kernel started the calling program" in shared().run(f"!{COMMAND[0]} run 1").text


@pytest.mark.parametrize("agent", ["Cursor", "Jupyter AI"])
def test_a_set_up_line_adds_to_the_settings_and_keeps_the_rest(agent, work, home):
    line = set_up_lines(work)[agent]
    path = Path(shlex.split(line)[-1]).expanduser()
    other = {"name": "other", "command": "other", "args": []}
    section = {"mcpServers": {"other": other}} if agent == "Cursor" else {"mcp_servers": [other]}
    subprocess.run(line, shell=True, check=True)
    path.write_text(json.dumps(section | {"theme": "dünn"}), encoding="utf-8-sig")
    for _ in range(2):
        subprocess.run(line, shell=True, check=True)
    settings = json.loads(path.read_text())
    servers = settings.get("mcp_servers") or list(settings["mcpServers"].values())
    assert settings["theme"] == "dünn" and servers[0] == other
    assert [[each["command"], *each["args"]] for each in servers[1:]] == [[*COMMAND, "mcp"]]
    for text in ("// mine\n{}", json.dumps(section).replace("other", "notebook"), "[]"):
        path.write_text(text)
        refused = subprocess.run(line, shell=True, capture_output=True, text=True)
        assert refused.returncode == 1 and "yourself" in refused.stderr
        assert path.read_text() == text
