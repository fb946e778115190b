"""`--mcp` files, as Claude Code, VS Code, Cursor, Gemini and Zed write them."""

import json
import subprocess
import sys

import pytest

from acp_notebook.agents.launch import resolve

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def offered(puppet, sent, work, monkeypatch):
    monkeypatch.setenv("TEAM", "data")
    (work / "project/bin").mkdir(parents=True)
    (work / "project/bin/serve").write_text("#!/bin/sh\npwd; echo $@")
    (work / "project/bin/serve").chmod(0o755)

    def offered(name, document):
        (path := work / "project" / name).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        agent = puppet(mcp=path)
        return {s["name"]: s for s in sent("session/new")[-1]["mcpServers"]}, agent.session.warnings

    return offered


def output_of(server):
    return subprocess.check_output([server["command"], *server["args"]], text=True).splitlines()


def test_variables_and_relative_commands(offered, work):
    args = ["${TEAM}", "${env:TEAM}", "${UNSET:-plain}", "${workspaceFolderBasename}", "$TEAM"]
    servers, warnings = offered(
        ".mcp.json", {"mcpServers": {"a": {"command": "./bin/serve", "args": args}}}
    )
    assert (
        output_of(servers["a"]) == [str(work / "project"), "data data plain project $TEAM"]
        and not warnings
    )


def test_vs_codes_folder_and_env_file(offered, work):
    (work / "project/.env").write_bytes(b"\xef\xbb\xbfLEVEL='a b'\r\n")
    entry = {
        "command": "${workspaceFolder}/bin/serve",
        "cwd": "bin",
        "envFile": "${workspaceFolder}/.env",
    }
    servers, _ = offered(".vscode/mcp.json", {"servers": {"a": entry}})
    assert output_of(servers["a"])[0] == str(work / "project/bin")
    assert servers["a"]["env"] == [{"name": "LEVEL", "value": "a b"}]


def test_geminis_url_bare_variables_and_exclusions(offered):
    entry = {"httpUrl": "http://127.0.0.1:1/mcp", "headers": {"X-Team": "$TEAM"}}
    servers, _ = offered(
        ".gemini/settings.json",
        {"mcpServers": {"a": entry, "b": entry}, "mcp": {"excluded": ["b"]}},
    )
    headers = [{"name": "X-Team", "value": "data"}]
    assert servers == {
        "a": {"type": "http", "name": "a", "url": entry["httpUrl"], "headers": headers}
    }


def test_an_entry_that_cannot_be_used_is_named_and_skipped(offered):
    good = {"command": sys.executable}
    bad = {
        "unset": good | {"args": ["${NOT_SET}"]},
        "input": good | {"env": {"KEY": "${input:key}"}},
        "missing": {"command": "./nowhere"},
        "empty": {"settings": {}},
        "wrong": 3,
        "limited": good | {"excludeTools": ["rm"]},
        "notebook": good,
    }
    entries = bad | {
        "zed": {"command": {"path": sys.executable, "args": []}},
        "off": good | {"enabled": False},
    }
    servers, warnings = offered("settings.json", {"context_servers": entries})
    assert list(servers) == ["zed"] and [w.split('"')[1] for w in warnings] == list(bad)
    assert "NOT_SET" in warnings[0]


def test_claudes_project_variable_is_the_projects_folder(project, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", "/of/another/project")
    args = ["${CLAUDE_PROJECT_DIR}/a.py", "${CLAUDE_PROJECT_DIR:-.}/b.py"]
    project.write(".mcp.json", json.dumps({"mcpServers": {"s": {"command": "sh", "args": args}}}))
    launch = resolve("demo", cwd=project.top / "notebooks", mcp=project.top / ".mcp.json")
    assert launch.mcp_servers[0]["args"][-2:] == [f"{project.top}/a.py", f"{project.top}/b.py"]
