"""The built-in agent under the hosted providers' rules."""

import base64
import io
import json
import re
import sys
import warnings

import pytest
from PIL import Image
from pydantic_ai.models import infer_model, known_model_names

from acp_notebook import AuthRequired, RpcError, SchemaError
from acp_notebook.client.status import status_of
from tests.agents.provider_rules import images_in
from tests.agents.strict_model import Bill
from tests.builtin.harness import ANTHROPIC, DONE, GOOGLE, OPENAI, notices
from tests.support import PIXEL, ROOT, slow, until

CHAT = "openai-chat:m1"
EVERY_PROTOCOL = (CHAT, OPENAI, ANTHROPIC, GOOGLE)


def png(path, size, mode="RGB"):
    Image.effect_noise(size, 90).convert(mode).save(path, format="png", compress_level=1)
    return path


def test_every_model_that_we_recommend_is_current(builtin):
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/**/*.ipynb")]
    text = "\n".join(path.read_text() for path in (*files, *ROOT.glob("acp_notebook/**/*.py")))
    names = set(re.findall(r"\b(?:anthropic|openai|google):[a-z][\w.-]*\w", text))
    assert {ANTHROPIC, OPENAI} <= names <= set(known_model_names())
    assert [name for name in names if infer_model(name).profile.get("deprecation")] == []


def test_a_retired_model_is_warned_of_at_connect_and_until_another_is_chosen(builtin):
    agent = builtin(model="anthropic:claude-sonnet-4-5")
    (warning,) = status_of(agent).warnings
    assert "claude-sonnet-4-5 was retired on 2026-11-30" in warning
    assert re.search("%acp config model anthropic:claude-", warning)
    agent.configure("model", ANTHROPIC)
    assert status_of(agent).warnings == []


def test_several_calls_a_stop_an_empty_answer_and_a_change_of_provider_break_no_rule(
    builtin, model, work
):
    (work / "empty.txt").touch()
    (work / "a.txt").write_text("needle")
    calls = [["read_file", {"path": "a.txt"}], ["read_file", {"path": "empty.txt"}], ["no", {}]]
    sleep = ["run_command", {"command": "touch began; sleep 600"}]
    agent = builtin(allow="execute")
    for n, name in enumerate(EVERY_PROTOCOL):
        agent.configure("model", name)
        model.script[f"Read {n}"] = [{"thought": "Hm.", "text": ["\n"], "calls": calls}, {}]
        turn = agent.prompt(f"Read {n}")
        assert [call.status for call in turn.tool_calls] == ["completed", "completed", "failed"]
        model.script[f"Sleep {n}"] = [{"calls": [calls[0], sleep, calls[0]]}]
        turn = agent.prompt(f"Sleep {n}", background=True)
        until((work / "began").exists)
        (work / "began").unlink()
        turn.cancel()
        turn.wait()
        model.script[f"Next {n}"] = [DONE]
        assert agent.prompt(f"Next {n}").text == "Done."
    assert model.faults == [] and model.stored == 0


def test_calls_that_share_an_index_stay_apart(builtin, model, work):
    (work / "a.txt").write_text("needle")
    calls = [["read_file", {"path": "a.txt"}], ["list_files", {}], ["list_files", {}]]
    model.script["Look"] = [{"calls": calls, "same_index": True}, DONE]
    turn = builtin().prompt("Look")
    assert [call.status for call in turn.tool_calls] == ["completed"] * 3


def test_a_long_conversation_is_billed_near_the_ideal_and_a_row_pays_for_no_cache(
    builtin, model, work
):
    (work / "a.txt").write_text("Some words in a line.\n" * 300)
    read = {"tool": "read_file", "args": {"path": "a.txt"}}
    model.script["Work"] = [read] * 4 + [DONE]
    model.bill = Bill()
    agent = builtin(model=ANTHROPIC, instructions="Use euros.")
    agent.prompt("Work", png(work / "a.png", (2400, 10)))
    agent.restart()
    agent.prompt("Work")
    assert model.bill.billed < 1.02 * model.bill.ideal < model.bill.uncached / 2

    model.bill = Bill()
    agent.map("Judge {value}", ["word " * 3000, "other " * 3000])
    assert model.bill.billed == model.bill.uncached


def test_images_are_scaled_to_the_providers_limits(builtin, model, work):
    agent = builtin(model=ANTHROPIC)
    wide, heavy = png(work / "wide.png", (9000, 90)), png(work / "heavy.png", (1300, 1300), "RGBA")
    Image.new("RGB", (9, 9)).save(work / "misnamed.png", format="jpeg")
    (work / "broken.png").write_bytes(b"\x89PNG and no more")
    turn = agent.prompt("See", heavy, work / "misnamed.png", work / "broken.png", *[wide] * 20)
    assert model.faults == [] and "cannot be read" in model.last and turn.text == "ok"
    images = images_in(json.loads(model.last))
    assert len(images) == 22
    assert Image.open(io.BytesIO(base64.b64decode(images[-1][1]))).size == (2000, 20)


def test_a_refused_result_becomes_a_note_and_a_refused_prompt_is_not_sent_again(
    builtin, model, work
):
    (work / "a.txt").write_text("a wicked word")
    model.forbidden = "wicked"
    model.script["Read"] = [{"tool": "read_file", "args": {"path": "a.txt"}}, DONE]
    agent = builtin()
    turn = agent.prompt("Read")
    assert turn.text == "Done." and "flagged" in notices(turn)[0] and "refused" in model.last
    with pytest.raises(RpcError, match=r"refused the request.*flagged"):
        agent.prompt("Say something wicked")
    agent.restart()
    assert agent.prompt("Go on").text == "Done." and "Say something" not in model.last


@pytest.mark.parametrize(("name", "finish"), [slow(ANTHROPIC, "refusal"), (CHAT, "content_filter")])
def test_a_prompt_that_the_model_declines_is_dropped_but_not_what_it_did(
    builtin, model, name, finish
):
    run = {"tool": "run_command", "args": {"command": "echo made"}}
    model.script["Wicked"] = [run, {"text": ["I cannot"], "finish": finish}]
    agent = builtin(model=name, allow="execute")
    assert agent.prompt("Wicked").stop_reason == "refusal"
    agent.prompt("Go on")
    assert "Wicked" not in model.last and "echo made" in model.last and not model.faults


def test_a_dropped_connection_is_tried_again(builtin, model):
    agent = builtin()
    for n, name in enumerate((CHAT, ANTHROPIC)):
        model.script[f"Go {n}"] = [{"drop": True}, DONE]
        turn = agent.prompt(f"Go {n}", model=name)
        assert turn.text == "Done." and "connection" in notices(turn)[0]


DAILY = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}],
}
SPENT = {
    OPENAI: (429, {"code": "insufficient_quota", "type": "insufficient_quota", "message": "No."}),
    ANTHROPIC: (
        400,
        {
            "type": "invalid_request_error",
            "message": "Your credit balance is too low to access the Anthropic API.",
        },
    ),
    GOOGLE: (429, {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [DAILY]}),
}


def test_a_spent_quota_is_not_tried_again_and_ends_a_batch(builtin, model):
    agent = builtin()
    for name, (status, error) in SPENT.items():
        model.script[name] = [{"status": status, "error": error, "without_tools": True}]
        with pytest.raises(RpcError, match=r"quota.*is spent") as raised:
            agent.prompt(name, model=name)
        assert "again" not in str(raised.value).lower()
    assert len(model.received.splitlines()) == 3
    with pytest.raises(RpcError, match="is spent"):
        agent.map(GOOGLE + " {value}", range(50), model=GOOGLE, concurrency=2)
    assert len(model.received.splitlines()) <= 5


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        (CHAT, {"finish": "length"}),
        (CHAT, {"cut_off": True}),
        slow(CHAT, {"finish": "content_filter"}),
        slow(ANTHROPIC, {"finish": "max_tokens"}),
    ],
)
def test_an_answer_that_did_not_end_is_no_value(builtin, model, name, ending):
    model.script["Count"] = [{"text": ["12"], "without_tools": True, **ending}]
    agent = builtin(model=name)
    with pytest.raises(SchemaError, match="did not end") as raised:
        agent.prompt("Count", schema=int)
    assert raised.value.turn.value is None and raised.value.turn.text == "12"
    with warnings.catch_warnings(action="ignore"):
        assert len(agent.map("Count {value}", [1], schema=int, retries=0).errors) == 1


@pytest.mark.parametrize("name", [slow(ANTHROPIC), OPENAI, slow(GOOGLE)])
def test_a_wrong_key_can_always_be_put_right(builtin, model, monkeypatch, name):
    provider = name.partition(":")[0]
    variable = f"{provider.upper()}_API_KEY"
    agent = builtin(model=name)
    typed = ["", "mistyped-key-1", "the-right-key-1"]
    monkeypatch.setattr(agent.engine.connector.host, "ask", lambda *_, **__: typed.pop(0))
    model.key = "the-right-key-1"
    with pytest.raises(AuthRequired, match=variable) as raised:
        agent.prompt("Hello")
    assert re.findall(r"%acp login \w+", str(raised.value)) == [f"%acp login {provider}"]
    for _ in range(2):  # The one that is set is kept, and then another wrong one is typed.
        with pytest.raises(AuthRequired, match="refused the key"):
            agent.login(provider)
    assert agent.engine.connector.keys == {}
    agent.login(provider)
    assert agent.prompt("Hello").text == "ok"

    model.key = "the-next-key-2"
    monkeypatch.setenv(variable, model.key)
    agent.restart()
    assert agent.prompt("Hello").text == "ok"


def test_logging_out_forgets_a_typed_key(builtin, model, monkeypatch):
    agent = builtin()
    monkeypatch.setattr(agent.engine.connector.host, "ask", lambda *_, **__: "a-typed-key-1")
    agent.login("openai")
    agent.logout()
    model.key = "dummy-key-for-openai"
    assert agent.prompt("Hello").text == "ok"


def test_standing_instructions_outlast_a_failure_a_compaction_a_fork_and_a_restart(builtin, model):
    agent = builtin(instructions="Use euros.")
    model.script["First"] = [{"status": 404}]
    with pytest.raises(RpcError):
        agent.prompt("First")
    too_long = {"status": 400, "error": {"code": "context_length_exceeded", "message": "Long."}}
    agent.prompt("Second")
    model.script["Third"] = [too_long, DONE]
    for ask in (agent.prompt, lambda text: agent.fork().prompt(text)):
        ask("Third")
        system, *rest = json.loads(model.last)["messages"]
        assert "Use euros." in system["content"]
    agent.restart()
    agent.prompt("Fourth")
    system, *rest = json.loads(model.last)["messages"]
    assert "Use euros." in system["content"] and "Use euros." not in str(rest)


def test_agents_md_is_read_from_the_repositorys_root_down(builtin, model, project):
    project.write("../AGENTS.md", "Not of this repository.")
    project.write("AGENTS.md", "Use euros.")
    project.write("notebooks/AGENTS.md", "Round to cents.")
    model.script["Look"] = [{"tool": "read_file", "args": {"path": "../.gitignore"}}, DONE]
    turn = builtin(cwd=project.top / "notebooks").prompt("Look")
    assert re.search(r"Use euros\..*Round to cents\.", model.last) and "Not of" not in model.last
    assert turn.tool_calls[-1].status == "failed"
    turn = builtin(cwd=project.top / "notebooks", deny="read(AGENTS.md)").prompt("Hello")
    assert "Use euros." not in model.last and "AGENTS.md was not read" in notices(turn)[0]


def test_a_tools_picture_reaches_each_provider_and_breaks_no_rule(builtin, model, work):
    server = {"command": sys.executable, "args": [str(ROOT / "tests/builtin/mcp_server.py"), PIXEL]}
    (work / "mcp.json").write_text(
        json.dumps({"mcpServers": {"s": server | {"env": {"GREETING": "Hi"}}}})
    )
    agent = builtin(mcp=work / "mcp.json", allow="all")
    for n, name in enumerate((*EVERY_PROTOCOL, CHAT), 1):
        model.script[f"Draw {n}"] = [{"calls": [["picture", {}], ["picture", {}]]}, DONE]
        assert agent.prompt(f"Draw {n}", model=name).text == "Done."
        assert len(images_in(json.loads(model.last))) == 2 * n and model.faults == []
