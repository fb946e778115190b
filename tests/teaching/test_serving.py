import os
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import psutil
import pytest

from acp_notebook import ConnectError, ConnectionLost, RpcError
from tests.client.test_journal import STORE
from tests.support import NODE_BIN, PUPPET, ROOT, alive, until
from tests.teaching.test_cell_agents import ECHO, HELLO

TOKEN = {"Authorization": "Bearer right-token"}
LISTS = """
CAN["sessionCapabilities"] = {"list": {}}
handlers["session/list"] = lambda p: {"sessions": [{"sessionId": n, "cwd": "/"} for n in os.listdir()]}
"""


@pytest.fixture
def served(connect):
    command = [sys.executable, "-m", "acp_notebook", "serve", *PUPPET, STORE, LISTS]
    env = os.environ | {"ACP_SERVE_TOKEN": "right-token"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        lines = [server.stdout.readline() for _ in range(2)]
        assert "right-token" not in str(lines) and "127.0.0.1" in lines[0]
        server.urls = dict(zip(("ws", "http"), (line.split()[2] for line in lines), strict=True))
        yield server
        server.terminate()


@pytest.mark.parametrize("scheme", ["ws", "http"])
def test_serving_from_a_shell(served, connect, scheme, monkeypatch, tmp_path):
    url = served.urls[scheme]
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "another user"))
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        with pytest.raises(ConnectError, match="401"):
            connect(url, headers=headers)
    assert psutil.Process(served.pid).children() == []

    mine, theirs = (connect(url, headers=TOKEN, allow="execute") for _ in range(2))
    pid = int(mine.prompt("do assert ask() == 'yes'; tell(os.getpid())").text)
    assert len(theirs.prompt("x" * 5_000_000).text) == 5_000_000
    assert [session.id for session in mine.sessions()] == [mine.session.id]
    with pytest.raises(RpcError, match="no such session"):
        theirs.load(mine.session.id)

    mine.restart()
    until(lambda: not alive(pid))
    assert len(mine.session.history) == 1 and mine.session.warnings == []
    with pytest.raises(ConnectionLost, match=r"(?s)exited with code 1.*%acp restart"):
        mine.prompt("do os._exit(1)")

    pid = int(theirs.prompt("do tell(os.getpid())").text)
    served.terminate()
    served.wait(30)
    assert not alive(pid)


@pytest.mark.parametrize("scheme", ["ws", "http"])
def test_the_official_typescript_client_can_use_it(served, scheme):
    client = [NODE_BIN / "node", ROOT / "tests/agents/remote_client.js", served.urls[scheme]]
    said = subprocess.run([*client, "right-token", "do say(ask())"], capture_output=True, text=True)
    assert said.stdout.split() == ["yes", "end_turn"], said.stderr


def test_the_printed_line_connects_and_holds_no_token(kernel):
    cell = kernel.run("%acp serve demo -o server")
    assert kernel.value("__import__('os').environ['ACP_SERVE_TOKEN']") not in cell.html
    for line in cell.text.splitlines()[1:3]:
        assert "Demo agent" in kernel.run(line).text
    assert "Stopped serving demo" in kernel.run("%acp serve --stop").text
    assert "could not be reached" in kernel.fail("%acp restart")
    assert "not found on PATH" in kernel.fail("%acp serve absent-agent")
    assert "URL already" in kernel.fail("%acp serve ws://127.0.0.1:1")


def test_without_a_token_a_web_page_is_refused(kernel):
    kernel.run("%acp serve demo --no-token -o server")
    assert "Demo agent" in kernel.run("%acp connect {server.url}").text
    request = urllib.request.Request(
        kernel.value("server.http_url"), b"{}", {"Origin": "http://a.example"}
    )
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(request)


def test_the_printed_line_works_in_a_second_notebook_with_tracebacks(start_kernel):
    first, second = start_kernel(), start_kernel()
    first.run(ECHO.replace('print("heard")', "1 / 0"))
    card = first.run("%acp serve echo")
    assert first.value("__import__('os').environ['ACP_SERVE_TOKEN']") not in card.html
    for line in card.text.splitlines()[1:3]:
        second.run(line)
        assert 'File "<%%agent echo>", line 12' in second.fail(HELLO)


@pytest.mark.parametrize("url", ["url", "http_url"])
def test_an_agent_that_fails_as_it_starts_gives_its_reason(kernel, work, url):
    connect = f"%acp connect {{server.{url}}}"
    kernel.run("%%agent early\nx = 1\nimport absent_module")
    kernel.run("%acp serve early -o server")
    error = kernel.fail(connect)
    assert "exited with code 1" in error and '"<%%agent early>", line 3' in error
    assert "absent_module" in error and "%acp restart" not in error

    kernel.run("%%agent early\nimport os, sys\nsys.exit('Bad key ' + os.environ['MY_API_KEY'])")
    kernel.run("%acp serve early --env MY_API_KEY=k3y-0f-the-s3rver-12345 -o server")
    error = kernel.fail(connect)
    assert "Bad key" in error and "s3rver" not in error

    (work / "gone").mkdir()
    kernel.run("%acp serve early --cwd gone -o server")
    (work / "gone").rmdir()
    assert "On the server: " in kernel.fail(connect)


def test_serving_again_keeps_the_port_unless_it_is_taken(kernel):
    kernel.run("%acp serve demo -o server")
    port = kernel.value("server.port")
    kernel.run("%acp connect {server.url}")
    kernel.run("%acp serve demo -o server")
    assert kernel.value("server.port") == port
    assert "Demo agent" in kernel.run("%acp restart").text
    kernel.run("%acp serve --stop")
    with socket.create_server(("127.0.0.1", port)):
        assert f"Port {port} is taken" in kernel.run("%acp serve demo -o server").text
        assert kernel.value("server.port") != port
        assert "Cannot listen" in kernel.fail(f"%acp serve demo --port {port}")


def test_an_edited_cell_says_that_its_clients_run_the_old_code(kernel):
    kernel.run(ECHO)
    kernel.run("%acp serve echo -o server")
    kernel.run("%acp connect {server.url} --no-journal")
    assert "old code" not in kernel.run(ECHO).text
    assert "still run the old code" in kernel.run(ECHO.replace("upper", "lower")).text
    kernel.run("%acp restart")
    assert "hello" in kernel.run(HELLO).text
