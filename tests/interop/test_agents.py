"""One scenario for every real agent. docs/agents.md states what it shows."""

import json

import pytest

from tests.support import ROOT, schema
from tests.support.real_agents import OFFLINE, offline_env

RECORD = "agent = get_ipython().meta['acp_notebook'].current"


def shell(agent, command):
    return {
        "opencode": {"tool": "bash", "args": {"command": command, "description": "Run it"}},
        "claude": {"tool": "Bash", "args": {"command": command}},
        "codex": {
            "tool": "exec_command",
            "args": {
                "cmd": command,
                "sandbox_permissions": "require_escalated",
                "justification": "?",
            },
        },
        "gemini": {"tool": "run_shell_command", "args": {"command": command}},
    }[agent]


def edit(agent, path):
    change = {"file_path": str(path), "old_string": "two", "new_string": "2"}
    patch = f"*** Begin Patch\n*** Update File: {path.name}\n@@\n-two\n+2\n*** End Patch"
    return {
        "opencode": [
            {"tool": "edit", "args": {"filePath": str(path), "oldString": "two", "newString": "2"}}
        ],
        "claude": [
            {"tool": "Read", "args": {"file_path": str(path)}},
            {"tool": "Edit", "args": change},
        ],
        "codex": [{"tool": "exec_command", "args": {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"}}],
        "gemini": [{"tool": "replace", "args": change | {"instruction": "Use a digit"}}],
    }[agent]


BUTTONS = {
    "opencode": ("Allow once", "Reject"),
    "claude": ("Yes", "No"),
    "codex": ("Yes, proceed", "No, and tell Codex what to do differently"),
    "gemini": ("Allow", "Reject"),
}
DONE = {"text": ["Finished."]}


@pytest.mark.parametrize("agent", OFFLINE)
def test_the_shared_scenario(agent, start_kernel, model, work, tmp_path):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    allow, reject = BUTTONS[agent]
    assert "Warning" not in kernel.run(f"%acp connect {agent}").text
    kernel.run(RECORD)

    def prompt(text, *replies):
        model.script[text] = [*replies, DONE]
        return kernel.start(f"%%prompt -o r --no-context\n{text}")

    cell = prompt("Stream it", {"text": ["alpha ", "beta ", "omega"], "delay": 0.5})
    kernel.until(lambda: "alpha" in kernel.live and "omega" not in kernel.live)
    assert "alpha beta omega" in cell.wait().text

    cell = prompt("Approve it", shell(agent, "touch yes; echo out$((6 * 7))put"))
    kernel.until(lambda: kernel.buttons(allow))
    assert not (work / "yes").exists()
    kernel.click(allow)
    assert "out42put" in cell.wait().html and (work / "yes").exists()

    cell = prompt("Reject it", shell(agent, "touch no"))
    kernel.click(reject)
    assert cell.status == "ok" and not (work / "no").exists()

    (path := work / "a.txt").write_text("one\ntwo\n")
    cell = prompt("Edit it", *edit(agent, path))
    kernel.until(lambda: kernel.buttons(allow))
    assert "-two" in kernel.live and "+2" in kernel.live and path.read_text() == "one\ntwo\n"
    kernel.click(allow)
    assert cell.wait().text.count("by you") == 1 and path.read_text() == "one\n2\n"
    kernel.run("%acp undo")
    assert path.read_text() == "one\ntwo\n"

    kernel.run("base = 6000")
    cell = prompt(
        "Compute with @base", {"tool": "run_python", "args": {"code": "x = base + 789\nx"}}
    )
    kernel.click("Allow once")
    assert cell.wait().text.count("by you") == 1
    assert kernel.value("[x, len(r.tool_calls), r.tool_calls[0].status]") == [6789, 1, "completed"]
    assert "6789" in model.received and "base: int" in model.received
    assert "Jupyter" in model.received

    cell = prompt("Cancel it", {"text": ["tick "] * 600, "delay": 0.1})
    kernel.until(lambda: "tick" in kernel.live)
    kernel.click("Stop")
    assert "You stopped" in cell.error and "did not confirm" not in cell.text
    kernel.settle()

    session = kernel.value("r.session_id")
    assert "The conversation goes on" in kernel.run("%acp restart").text
    kernel.run("%acp new")
    history = kernel.run(f"%acp load {session}").text
    assert "> Approve it" in history and "alpha beta omega" in history
    cell = prompt("Go on", {"tool": "run_python", "args": {"code": "y = 1"}})
    kernel.click("Allow once")
    assert cell.status == "ok" and kernel.value("[y, r.session_id]") == [1, session]

    sent = "[m.body | {'answers': m.method} for m in agent.trace if m.sender == 'client' and m.kind != 'decision']"
    for message in kernel.value(sent):
        schema.validate(message)

    offered = kernel.value("agent.info['agentCapabilities']")
    verbs = [
        v
        for v in ("list", "resume", "fork", "close", "delete")
        if v in offered.get("sessionCapabilities", {})
    ]
    way = "ACP" if offered["mcpCapabilities"].get("acp") else "HTTP"
    version = kernel.value("agent.info['agentInfo']['version']")
    row = f"| `{agent}` | {version} | passes | {way} | {', '.join(['load', *verbs])} |"
    assert row in (ROOT / "docs" / "agents.md").read_text()


@pytest.mark.parametrize("agent", ["opencode", "claude", "codex"])
def test_sessions_keep_their_own_calls_and_policies(agent, start_kernel, model, tmp_path):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"), stdin=False)
    for name in ("First", "Second"):
        model.script[f"{name} session"] = [
            {"tool": "run_python", "args": {"code": "runs.append(1)"}},
            DONE,
        ]
    model.script["After closing"] = model.script["First session"]
    code = f"""
import acp_notebook, asyncio, json
agent, runs = acp_notebook.connect({agent!r}), []
other = agent.new_session()
turns = await asyncio.gather(
    agent.aprompt("First session", deny="kernel"), other.aprompt("Second session", allow="kernel")
)
listed = len(agent.sessions())
fork = other.fork()
agent.session.close()
turns.append(fork.prompt("After closing", allow="kernel"))"""
    kernel.run(code)
    statuses = kernel.value("[[call.status for call in turn.tool_calls] for turn in turns]")
    assert statuses == [["failed"], ["completed"], ["completed"]]
    assert kernel.value("[len(runs), listed]") == [2, 2]


def test_gemini_creates_a_file_and_warns_of_an_untrusted_folder(
    start_kernel, model, work, tmp_path
):
    env = offline_env("gemini", model, tmp_path / "home")
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    kernel = start_kernel(env=env, stdin=False)
    assert "only in a folder that you trust" in kernel.run("%acp connect gemini").text
    model.script["Create it"] = [
        {"tool": "write_file", "args": {"file_path": str(work / "b"), "content": "x"}},
        DONE,
    ]
    kernel.run("%%prompt --allow edit\nCreate it")
    assert (work / "b").read_text() == "x"


@pytest.mark.parametrize(
    ("agent", "files", "env", "mode"),
    [
        ("claude", {".claude/settings.json": {"permissions": {"defaultMode": "plan"}}}, {}, "Plan"),
        ("codex", {}, {"INITIAL_AGENT_MODE": "agent"}, "Auto review"),
    ],
)
def test_a_mode_that_the_user_chose_stays(agent, files, env, mode, start_kernel, model, tmp_path):
    env = offline_env(agent, model, home := tmp_path / "home") | env
    for name, content in files.items():
        (home / name).parent.mkdir()
        (home / name).write_text(json.dumps(content))
    assert mode in start_kernel(env=env).run(f"%acp connect {agent}").text


def test_gemini_signs_in_with_a_key_that_is_typed_masked(start_kernel, model, tmp_path):
    env = offline_env("gemini", model, tmp_path / "home")
    del env["GEMINI_API_KEY"]
    kernel = start_kernel(env=env)
    assert "%acp login gemini-api-key" in kernel.fail("%acp connect gemini")
    cell = kernel.start("%acp login gemini-api-key")
    assert kernel.type("typed-dummy-key")["password"]
    assert "Signed in" in cell.wait().text
    assert kernel.run("%%prompt\nhello").text.endswith("ok")
