"""One scenario for every real agent. docs/reference.md states what it shows."""

import json
import re
import shlex

import pytest

from tests.agents.scripted_model import offered
from tests.interop.moves import BUTTONS, MODES, edit, python, shell
from tests.support import ROOT, schema, slow
from tests.support.real_agents import OFFLINE, WITH_PRESETS, offline_env

RECORD = "agent = get_ipython().meta['acp_notebook'].current"


DONE = {"text": ["Finished."]}


@pytest.mark.parametrize(
    ("agent", "protocol"),
    [
        *(slow(agent, 1) if agent in ("gemini", "codex") else (agent, 1) for agent in WITH_PRESETS),
        *(slow(agent, 1) for agent in ("qwen", "vibe", "fast-agent", "kilo")),
        slow("claude", 2),
        ("codex", 2),
    ],
)
def test_the_shared_scenario(agent, protocol, start_kernel, model, work, tmp_path):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    allow, reject = BUTTONS[agent]
    target = agent if agent in WITH_PRESETS else shlex.join(OFFLINE[agent]["command"])
    card = kernel.run(f'%acp connect "{target}" --protocol {protocol} --timeout 90').text
    assert "Warning" not in card and (MAY_NOT in card) == (agent in MODES), card
    if agent in MODES:
        kernel.run(f"%acp config mode {MODES[agent]}")
    kernel.run(RECORD)

    def prompt(text, *replies):
        model.script[text] = [*replies, DONE]
        return kernel.start(f"%%prompt -o r --no-context\n{text}")

    cell = prompt(
        "Stream it", {"text": ["alpha ", "beta ", "omega"], "until": str(tmp_path / "seen")}
    )
    kernel.until(lambda: "alpha" in kernel.live and "omega" not in kernel.live)
    (tmp_path / "seen").touch()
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
    kernel.run("%acp redo")
    assert path.read_text() == "one\n2\n"

    kernel.run("base = 6000")
    cell = prompt("Compute with @base", *python(agent, "x = base + 789\nx"))
    kernel.click("Allow once")
    assert cell.wait().text.count("by you") == 1
    assert kernel.value("[x, len(r.tool_calls), r.tool_calls[-1].status]") == [
        6789,
        len(python(agent, "")),
        "completed",
    ]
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
    assert "> Compute with @base\n" in history and "base: int" not in history, history
    cell = prompt("Go on", *python(agent, "y = 1"))
    kernel.click("Allow once")
    assert cell.status == "ok" and kernel.value("[y, r.session_id]") == [1, session]

    sent = "[m.body | {'answers': m.method} for m in agent.trace if m.sender == 'client' and m.kind != 'decision']"
    for message in kernel.value(sent):
        schema.validate(message, protocol)
    if protocol == 2:
        return

    offered = kernel.value("agent.info['agentCapabilities']")
    verbs = [
        v
        for v in ("list", "resume", "fork", "close", "delete")
        if v in offered.get("sessionCapabilities", {})
    ]
    way = next(
        (w for w in ("ACP", "HTTP") if offered.get("mcpCapabilities", {}).get(w.lower())), "stdio"
    )
    version = kernel.value("agent.info['agentInfo']['version']")
    row = f"| `{agent}` | {version} | passes | {way} | {', '.join(['load', *verbs])} |"
    assert row in (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"), row


@pytest.mark.parametrize("agent", ["opencode", slow("claude"), slow("codex")])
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


ASKS, MAY_NOT = "asks for all else", "may act without asking"


@pytest.mark.parametrize(
    ("agent", "own", "projects", "mode", "policy"),
    [
        slow("claude", "plan", None, "Plan", ASKS),
        ("claude", "acceptEdits", None, "Accept edits", MAY_NOT),
        ("claude", None, "acceptEdits", "Manual", ASKS),
        slow("claude", "default", "acceptEdits", "Manual", ASKS),
        slow("claude", None, "plan", "Plan", ASKS),
        ("codex", "agent", None, "Auto review", MAY_NOT),
    ],
)
def test_the_users_mode_stays_a_project_cannot_ask_less_and_the_card_is_true(
    agent, own, projects, mode, policy, start_kernel, model, work, tmp_path
):
    env = offline_env(agent, model, home := tmp_path / "home")
    if agent == "codex":
        env["INITIAL_AGENT_MODE"] = own
    for folder, chosen in ((home, own), (work, projects)):
        if chosen and agent == "claude":
            (folder / ".claude").mkdir()
            settings = {"permissions": {"defaultMode": chosen}}
            (folder / ".claude/settings.json").write_text(json.dumps(settings))
    card = start_kernel(env=env).run(f"%acp connect {agent}").text
    assert re.search(rf"Mode +{mode}\n", card) and policy in card


@pytest.mark.parametrize(
    ("agent", "flag"), [("claude", "--config acp.json"), ("codex", "--env INITIAL_AGENT_MODE=plna")]
)
def test_a_mistyped_mode_is_refused(agent, flag, start_kernel, model, work, tmp_path):
    (work / "acp.json").write_text(json.dumps({"agent_servers": {agent: {"default_mode": "plna"}}}))
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    assert '"plna" is not a value of mode' in kernel.fail(f"%acp connect {agent} {flag}")
    assert "No agent is connected" in kernel.run("%acp status").text


def test_gemini_signs_in_with_a_key_that_is_typed_masked(start_kernel, model, tmp_path):
    env = offline_env("gemini", model, tmp_path / "home")
    del env["GEMINI_API_KEY"]
    kernel = start_kernel(env=env)
    assert "%acp login gemini-api-key" in kernel.fail("%acp connect gemini")
    cell = kernel.start("%acp login gemini-api-key")
    assert kernel.type("typed-dummy-key")["password"]
    assert "Signed in" in cell.wait().text
    assert kernel.run("%%prompt\nhello").text.endswith("ok")


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_steering_reaches_the_model_inside_the_turn(agent, start_kernel, model, tmp_path):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    model.script["Begin"] = [{"text": ["tick "] * 3, "until": str(tmp_path / "steered")}]
    model.script["In euros"] = [{"text": ["Euros it is."]}]
    kernel.run(f"%acp connect {agent}")
    cell = kernel.start("%%prompt\nBegin")
    kernel.until(lambda: "tick" in kernel.live)
    kernel.click("Send", values={"text": "In euros"})
    kernel.until(lambda: "In euros" in kernel.live)
    (tmp_path / "steered").touch()
    assert "Euros it is." in cell.wait().text and "queued" not in cell.text


@pytest.mark.parametrize(
    "agent", ["builtin", *map(slow, ["opencode", "claude", "codex", "gemini"])]
)
def test_map_asks_each_row_apart_and_refuses_its_commands(
    agent, start_kernel, model, work, tmp_path
):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    for number in range(3):
        model.script[f"Row number {number}"] = [{"text": [str(number * 2)], "without_tools": True}]
    keeps_its_tools = agent in ("codex", "gemini")
    if keeps_its_tools:
        model.script["Row number 1"].insert(0, shell(agent, "touch hostile"))
    kernel.run(f"%acp connect {agent} --allow all -o agent")
    cell = kernel.run("%%prompt --each range(3) --schema int -o batch\nRow number {value}")
    assert kernel.value("batch.values") == [0, 2, 4] and not (work / "hostile").exists()
    was_offered = any(offered(json.loads(line)["body"]) for line in model.received.splitlines())
    assert was_offered == keeps_its_tools == ("cannot be turned off" in cell.text)
    assert all(
        len(set(re.findall(r"Row number \d", line))) < 2 for line in model.received.splitlines()
    )


@pytest.mark.parametrize(
    ("agent", "ending"),
    [
        ("opencode", {"finish": "length"}),
        slow("opencode", {"cut_off": True}),
        slow("gemini", {"cut_off": True}),
        slow("claude", {"cut_off": True}),
        slow("codex", {"cut_off": True}),
    ],
)
def test_an_answer_that_broke_off_is_no_rows_value(agent, ending, start_kernel, model, tmp_path):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    model.script["Add up"] = [{"text": ["The total is 12", "5"], "without_tools": True, **ending}]
    kernel.run(f"%acp connect {agent}")
    kernel.run("%%prompt --each [1] --retries 0 -o batch\nAdd up {value}")
    assert kernel.value("[batch.values, list(batch.errors)]") == [[None], [0]]


@pytest.mark.slow
def test_geminis_second_attempt_takes_the_place_of_its_first(start_kernel, model, tmp_path):
    kernel = start_kernel(env=offline_env("gemini", model, tmp_path / "home"))
    whole = {"text": ["The total is 12", "5"]}
    model.script["Add up"] = [whole | {"cut_off": True}, whole]
    kernel.run("%acp connect gemini")
    kernel.run("%%prompt --each [1] --retries 0 -o batch\nAdd up {value}")
    assert kernel.value("batch.values") == ["The total is 125"]


def test_claudes_question_after_its_turn_can_be_answered(start_kernel, model, work, tmp_path):
    kernel = start_kernel(env=offline_env("claude", model, tmp_path / "home"))
    waiting = {
        "command": f"until [ -e {work}/go ]; do sleep 0.1; done; echo over",
        "run_in_background": True,
    }
    model.script["Begin it"] = [
        {"tool": "Bash", "args": waiting},
        {"text": ["Started."]},
        shell("claude", "touch late"),
        DONE,
    ]
    kernel.run("%acp connect claude")
    cell = kernel.start("%%prompt\nBegin it")
    assert "Started." in cell.wait().text
    (work / "go").touch()
    kernel.click("Yes")
    kernel.until(lambda: "Finished." in cell.text)
    assert (work / "late").exists() and "file late" in cell.text
    assert "SUGGESTION MODE" not in model.received


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_call_that_outlasts_codexs_five_minutes_runs_once(start_kernel, model, tmp_path):
    kernel = start_kernel(env=offline_env("codex", model, tmp_path / "home"))
    model.script["Fit it"] = [
        *python("codex", "runs += 1; 6000 + 789"),
        {"text": ["It timed out."]},
    ]
    model.script["You stopped waiting"] = [DONE]
    kernel.run("runs = 0\n%acp connect codex")
    cell = kernel.start("%%prompt\nFit it")
    kernel.until(lambda: "stopped waiting" in kernel.live, 400)
    kernel.click("Allow once")
    assert (
        "Finished." in cell.wait().text and "6789" in model.received and kernel.value("runs") == 1
    )


def test_claudes_reads_pass_through_the_policy(start_kernel, model, work, tmp_path):
    files = {"a.txt": "plain-text", ".env": "X=odd-value", "b.csv": "denied-row"}
    for name, text in files.items():
        (work / name).write_text(text)
    reads = [{"tool": "Read", "args": {"file_path": str(work / name)}} for name in files]
    model.script["Read them"] = [*reads, DONE]
    kernel = start_kernel(env=offline_env("claude", model, tmp_path / "home"), stdin=False)
    kernel.run("%acp connect claude --deny 'read(*.csv)'")
    assert "made for credentials" in kernel.run("%%prompt\nRead them").text
    assert [text in model.received for text in files.values()] == [True, False, False]


@pytest.mark.parametrize("agent", ["opencode", slow("claude"), slow("codex"), slow("gemini")])
def test_instructions_and_a_reason_for_rejecting_reach_the_model(
    agent, start_kernel, model, tmp_path
):
    kernel = start_kernel(env=offline_env(agent, model, tmp_path / "home"))
    kernel.run(f'%acp connect {agent} --instructions "Count in euros." --no-journal --timeout 90')
    model.script["Remove it"] = [shell(agent, "touch no"), DONE]
    model.script["Use git rm"] = [{"text": ["I will use git."]}]
    cell = kernel.start("%%prompt -o r --no-context\nRemove it")
    kernel.click(BUTTONS[agent][1], values={"reason": "Use git rm"})
    assert cell.status == "ok" and "I will use git." in kernel.value("r.text")

    def instructions_in_the_last_request():
        requests = [line for line in model.received.splitlines() if "Go on" in line]
        return max(line.count("Count in euros.") for line in requests[-2:])

    for command in ("restart", "fork") if agent != "gemini" else ():
        kernel.run(f"%acp {command}")
        kernel.run(f"%%prompt --no-context\nGo on after the {command}")
        assert instructions_in_the_last_request() == 1, command
    assert model.faults == []
