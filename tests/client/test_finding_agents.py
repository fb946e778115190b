import json
import os
import shlex
import sys

import pytest

from acp_notebook import ConnectError, UsageError
from acp_notebook.agents import presets, registry
from acp_notebook.agents.launch import resolve
from acp_notebook.agents.settings_files import user_agents_path
from tests.support import PUPPET
from tests.support.folder_server import FolderServer

ENTRY = {"command": PUPPET[0], "args": PUPPET[1:], "env": {"WHO": "mine"}}
CLEAN = json.dumps({"agent_servers": {"My Agent": ENTRY}}, indent=2)
COMMENTED = "// agents\n" + CLEAN.replace('"mine"', '"mine", /* https://x */').replace("]", ",]")


@pytest.mark.parametrize(
    "data",
    [CLEAN.encode(), COMMENTED.encode(), CLEAN.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["clean", "comments", "bom-crlf"],
)
def test_the_users_own_agents_as_people_save_them(connect, data):
    user_agents_path().parent.mkdir()
    user_agents_path().write_bytes(data)
    assert connect("my agent").prompt("do say(os.environ['WHO'])").text == "mine"


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'{\n"agent_servers": {\n"a" 1}}', "line 3"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"[]", "JSON object"),
        (b'{"agents": {}}', 'no "agent_servers"'),
        (b'{"agent_servers": {"a": {"command": "x", "args": "y z"}}}', '"args" must be a list'),
        (b'{"agent_servers": {"a": {}}}', 'needs a "command"'),
    ],
)
def test_a_bad_file_names_the_cause(connect, work, data, said):
    (work / "agents.json").write_bytes(data)
    with pytest.raises(UsageError, match=said):
        connect("a", config="agents.json")


def test_a_file_in_the_working_folder_counts_only_when_named(connect, work):
    (work / "acp.json").write_text(json.dumps({"agent_servers": {"demo": ENTRY}}))
    assert connect("demo").title == "Demo agent"
    assert connect("demo", config="acp.json").title == "Puppet"


def test_default_options_of_an_entry_apply(connect, work):
    entry = {"default_mode": "read-only", "default_config_options": {"thoughts": False}}
    (work / "a.json").write_text(json.dumps({"agent_servers": {"demo": entry}}))
    config = connect("demo", config="a.json").session.config
    assert (config["mode"].value, config["thoughts"].value) == ("read-only", False)


def test_the_users_mcp_servers_are_passed_on(puppet, sent, work):
    servers = {
        "local": {"command": sys.executable, "args": ["-V"], "env": {"N": 1, "UNSET": None}},
        "web": {"url": "http://127.0.0.1:1/mcp", "headers": {"A": "b"}},
        "old": {"type": "sse", "url": "http://127.0.0.1:1/sse"},
    }
    (work / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    assert '"old" was left out' in puppet(mcp="mcp.json").session.warnings[0]
    assert sent("session/new")[0]["mcpServers"] == [
        {
            "name": "local",
            "command": sys.executable,
            "args": ["-V"],
            "env": [{"name": "N", "value": "1"}],
        },
        {
            "name": "web",
            "type": "http",
            "url": servers["web"]["url"],
            "headers": [{"name": "A", "value": "b"}],
        },
    ]


@pytest.mark.parametrize(
    ("argv", "name"),
    [
        ([r"C:\npm\opencode.CMD", "acp"], "opencode"),
        (["npx", "-y", "opencode-ai@1.2", "acp"], "opencode"),
        (["npx", "@google/gemini-cli", "--acp"], "gemini"),
        (["ssh", "host", "opencode", "acp"], ""),
        (["python", "opencode.py"], ""),
    ],
)
def test_a_command_line_is_recognised(argv, name):
    assert presets.by_command(argv).name == name


def test_a_command_that_runs_elsewhere_gets_a_remote_folder_and_none_of_our_files(
    connect, sent, work
):
    (ssh := work / "ssh").write_text('#!/bin/sh\nshift; exec "$@"')
    ssh.chmod(0o755)
    agent = connect([ssh, "host", *PUPPET], cwd="/srv/project")
    assert sent("session/new")[0]["cwd"] == "/srv/project"
    assert sent("initialize")[0]["clientCapabilities"]["terminal"] is False
    assert "-32601" in agent.prompt("do tell(call('fs/read_text_file', path='/etc/hosts'))").text


@pytest.fixture
def registry_server(tmp_path, monkeypatch):
    archive = {
        "archive": "https://example.com/b.tar.gz",
        "cmd": "./b",
        "args": ["acp"],
        "env": {"A": "1"},
    }
    targets = [f"{system}-{cpu}" for system in ("linux", "darwin") for cpu in ("x86_64", "aarch64")]
    agents = [
        {
            "id": "noder",
            "name": "Noder",
            "version": "1",
            "distribution": {"npx": {"package": "noder@1"}},
        },
        {
            "id": "pyer",
            "name": "Pyer",
            "version": "1",
            "distribution": {"uvx": {"package": "p", "args": ["x"], "env": {"A": "1"}}},
        },
        {
            "id": "bin",
            "name": "Bin",
            "version": "2",
            "distribution": {"binary": dict.fromkeys(targets, archive)},
        },
    ]
    (tmp_path / "registry.json").write_text(json.dumps({"version": "1.0.0", "agents": agents}))
    server = FolderServer(tmp_path)
    monkeypatch.setenv("ACP_REGISTRY_URL", f"{server.url}/registry.json")
    yield server.close
    server.close()


def test_the_registry_is_cached_and_clear_when_offline(registry_server):
    assert list(registry.fetch()[0]) == ["noder", "pyer", "bin"]
    registry_server()
    assert registry.fetch()[1] == ""
    os.utime(cache := registry._location()[1], (1e9, 1e9))
    assert "This is the copy from 2001" in registry.fetch()[1]
    assert resolve("pyer").argv == ("uvx", "p", "x")
    with pytest.raises(UsageError, match=r"Download and unpack https://example.com/b\.tar\.gz"):
        resolve("bin")
    cache.unlink()
    with pytest.raises(ConnectError, match=r"could not be read.*ACP_REGISTRY_URL"):
        registry.fetch()


def test_a_registry_entry_keeps_its_env_however_it_is_got(registry_server, work, monkeypatch):
    registry.fetch()
    assert resolve("pyer", env={"B": "2"}).env == {"A": "1", "B": "2"}
    with pytest.raises(UsageError, match=r'%acp connect "./b acp" --env A=1'):
        resolve("bin")
    (work / "pyer").touch(0o755)
    monkeypatch.setenv("PATH", str(work))
    entries = {"agent_servers": {"pyer": {"type": "registry", "env": {"B": "2"}}}}
    (work / "zed.json").write_text(json.dumps(entries))
    assert resolve("pyer", config=work / "zed.json").env == {"A": "1", "B": "2"}


def test_a_registry_entry_runs_only_once_confirmed(registry_server, start_kernel, work, sent):
    (npx := work / "npx").write_text(f"#!/bin/sh\nexec {shlex.join(PUPPET)}")
    npx.chmod(0o755)
    kernel = start_kernel(env=os.environ | {"PATH": f"{work}:{os.defpath}"})
    assert "npx --yes noder@1" in kernel.run("%acp agents --registry").text
    cell = kernel.start("try:\n    %acp connect noder\nexcept Exception as e:\n    print(e)")
    assert "npx --yes noder@1" in kernel.type("n")["prompt"]
    assert "Not started" in cell.wait().text and not sent()
    cell = kernel.start("%acp connect noder")
    kernel.type("y")
    assert "Connected to noder" in cell.wait().text
