import subprocess
import sys

import pytest

from acp_notebook import ConnectError, ConnectionLost
from tests.support import NODE_BIN, ROOT, slow, until

SERVERS = {
    "python": [sys.executable, ROOT / "tests/agents/remote_server.py"],
    "typescript": [NODE_BIN / "node", ROOT / "tests/agents/remote_server.js"],
}
TOKEN = {"Authorization": "Bearer right-token"}


@pytest.fixture
def serve(connect):  # After it, so that the servers end before it looks for processes.
    processes = []

    def serve(sdk, port=0, *more):
        processes.append(
            subprocess.Popen([*SERVERS[sdk], str(port), *more], stdout=subprocess.PIPE)
        )
        return processes[-1], int(processes[-1].stdout.readline())

    yield serve
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("scheme", [slow("ws"), "http"])
@pytest.mark.parametrize("sdk", [slow("python"), "typescript"])
def test_a_remote_agent(serve, connect, sdk, scheme):
    server, port = serve(sdk)
    url = f"{scheme}://127.0.0.1:{port}/acp"
    with pytest.raises(ConnectError, match=r"HTTP 401.*--header") as raised:
        connect(url + "?token=in-the-query", headers={"Authorization": "Bearer wrong-token"})
    assert "wrong-token" not in str(raised.value) and "in-the-query" not in str(raised.value)

    agent = connect(url, headers=TOKEN, allow="execute")
    assert agent.prompt("ask").text.split() == ["ask", "yes"]
    assert len(agent.prompt("x" * 10_000_000).text) == 10_000_000

    turn = agent.prompt("hang", background=True)
    until(lambda: turn.text)
    server.kill()
    with pytest.raises(ConnectionLost, match=r"dropped.*%acp restart"):
        turn.wait()
    with pytest.raises(ConnectError, match="could not be reached"):
        agent.restart()
    serve(sdk, port)
    agent.restart()
    assert (agent.prompt("again").text, agent.session.warnings) == ("again", [])
    agent.close()


@pytest.mark.parametrize("scheme", [slow("wss"), "https"])
def test_tls(serve, connect, monkeypatch, work, scheme):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run(
        ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1"],
        check=True,
        capture_output=True,
    )
    url = f"{scheme}://127.0.0.1:{serve('python', 0, 'cert', 'key')[1]}/acp"
    with pytest.raises(ConnectError, match=r"certificate.*self.signed.*SSL_CERT_FILE"):
        connect(url, headers=TOKEN)
    with pytest.raises(ConnectError, match="speaks TLS"):
        connect(f"{scheme}://127.0.0.1:{serve('typescript')[1]}/acp")
    monkeypatch.setenv("SSL_CERT_FILE", str(work / "cert"))
    with connect(url, headers=TOKEN) as agent:
        assert agent.prompt("hi").text == "hi"


def test_a_remote_agent_without_mcp_over_acp_is_told_of_no_tools(serve, kernel):
    url = f"ws://127.0.0.1:{serve('typescript')[1]}/acp"
    kernel.run("%env REMOTE=right-token")
    card = kernel.run(f"%acp connect {url} --header 'Authorization: Bearer $REMOTE'")
    assert "Can use your variables  no" in card.text and "does not offer MCP over ACP" in card.text
    assert "right-token" not in card.html
