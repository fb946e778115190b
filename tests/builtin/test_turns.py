import json
from base64 import b64decode

import pytest

from acp_notebook import AuthRequired, ConnectError, RpcError, UsageError
from acp_notebook.agents.presets import others
from tests.builtin.harness import ANTHROPIC, DONE, GOOGLE, OPENAI, notices
from tests.support import PIXEL, free_port, slow, until
from tests.support.real_agents import offline_env


@pytest.mark.parametrize(
    "name",
    [
        OPENAI,
        "openai-chat:gpt-4o",
        slow(ANTHROPIC),
        slow(GOOGLE),
    ],
)
def test_each_protocol_streams_thinks_sees_and_uses_tools_under_the_policy(
    builtin, model, work, name
):
    (work / "AGENTS.md").write_text("Use euros.")
    (work / "data.txt").write_text("one\nneedle\n")
    (work / "a.png").write_bytes(b64decode(PIXEL))
    model.script["Work"] = [
        {"thought": "Hmm.", "tool": "read_file", "args": {"path": "data.txt", "limit": 1}},
        {"tool": "search_files", "args": {"pattern": "ne+dle"}},
        {"tool": "write_file", "args": {"path": "new.txt", "content": "made"}},
        {"tool": "edit_file", "args": {"path": "data.txt", "old": "one", "new": "1"}},
        {"tool": "run_command", "args": {"command": "rm data.txt"}},
        {"tool": "read_file", "args": {"file": 3}},
        DONE,
    ]
    agent = builtin(model=name, allow="edit", deny="edit(data.txt)")
    turn = agent.prompt("Work", work / "a.png")
    assert [f"{call.kind} {call.status}" for call in turn.tool_calls] == [
        *["read completed", "read completed", "search completed", "edit completed"],
        *["read completed", "edit failed", "execute failed", "other failed"],
    ]
    assert (work / "new.txt").read_text() == "made" and (
        work / "data.txt"
    ).read_text() == "one\nneedle\n"
    assert turn.text == "Done." and turn._turn.entries[1].text == "Hmm." and not notices(turn)
    assert turn.usage.total_tokens == 770 and turn.usage.cost > 0
    for text in ("Use euros.", "goes on at line 2", "data.txt:2:needle", PIXEL[:20]):
        assert text in model.received


def test_a_first_request_with_the_kernels_tools_is_under_8_kb(start_kernel, model, tmp_path):
    kernel = start_kernel(env=offline_env("builtin", model, tmp_path / "home"))
    kernel.run("%acp connect builtin")
    kernel.run("%%prompt\nHello")
    request = json.dumps(json.loads(model.received)["body"], separators=(",", ":"))
    assert "notebook__insert_cell" in request and len(request) < 8000


def test_it_is_steered_cancelled_and_stopped_when_it_loops(builtin, model, work):
    agent = builtin()
    model.script["Begin"] = [{"text": ["tick"], "until": str(work / "go")}]
    model.script["In euros"] = [{"text": ["Euros."]}]
    turn = agent.prompt("Begin", background=True)
    until(lambda: turn.text)
    turn.steer("In euros")
    until(lambda: len(turn._turn.entries) > 1)
    (work / "go").touch()
    assert turn.wait().text.endswith("Euros.") and not notices(turn)

    model.script["Sleep"] = [{"tool": "run_command", "args": {"command": "touch began; sleep 600"}}]
    turn = agent.prompt("Sleep", allow="execute", background=True)
    until((work / "began").exists)
    turn.cancel()
    assert turn.wait().stop_reason == "cancelled" and not notices(turn)

    model.script["Loop"] = [{"tool": "read_file", "args": {"path": "go"}}]
    turn = agent.prompt("Loop")
    assert (turn.stop_reason, len(turn.tool_calls)) == ("max_turn_requests", 50)


def test_failures_of_the_model_name_the_next_step(builtin, model):
    agent = builtin()
    limit = {"status": 429, "retry_after": 0}
    model.script["Busy"] = [limit, DONE]
    turn = agent.prompt("Busy")
    assert turn.text == "Done." and "rate limit" in notices(turn)[0]
    for trigger, reply, error, said in [
        ("Limited", limit, RpcError, "rate limit.*later"),
        (
            "Wrong",
            {"status": 401, "error": {"message": "Bad dummy-key-for-openai"}},
            AuthRequired,
            "refused the key",
        ),
    ]:
        model.script[trigger] = [reply]
        with pytest.raises(error, match=said) as raised:
            agent.prompt(trigger)
        assert "dummy-key" not in str(raised.value)
    with pytest.raises(RpcError, match="nowhere"):
        agent.configure("model", "nowhere:m")


def test_an_answer_that_the_model_did_not_finish_never_passes_for_a_whole_one(builtin, model):
    agent = builtin()
    model.script["Total"] = [{"text": ["It is 12", "5."], "cut_off": True}]
    for name in (OPENAI, ANTHROPIC, GOOGLE):
        with pytest.raises(RpcError, match=r"broke off.*Try again") as raised:
            agent.prompt("Total", model=name)
        assert raised.value.turn.text == "It is 12"

    model.script["Reset"] = [{"text": ["It is 12", "5."], "cut_off": "abruptly"}]
    with pytest.raises(RpcError, match="stopped answering"):
        agent.prompt("Reset")

    model.script["Broken"] = [{"text": ["I will"], "finish": "MALFORMED_FUNCTION_CALL"}]
    with pytest.raises(RpcError, match=r"broke off.*MALFORMED_FUNCTION_CALL"):
        agent.prompt("Broken", model=GOOGLE)

    # In this protocol some servers never say that they have finished, so it is only a warning.
    turn = agent.prompt("Total", model="openai-chat:gpt-4o")
    assert turn.text == "It is 12" and "may be cut off" in notices(turn)[0]


def test_a_missing_extra_model_key_or_server_names_the_next_step(builtin, monkeypatch):
    with pytest.raises(RpcError, match="could not be reached"):
        builtin(env={"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}"}).prompt("Hello")
    monkeypatch.delenv("ACP_NOTEBOOK_MODEL")
    with pytest.raises(UsageError, match="Add --model PROVIDER:NAME"):
        builtin()
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(
        AuthRequired, match=r"(?s)no key.*ANTHROPIC_API_KEY.*%acp login anthropic"
    ) as raised:
        builtin(model=ANTHROPIC)
    raised.value.agent.close()
    monkeypatch.setattr(others, "find_spec", lambda name: None)
    with pytest.raises(ConnectError, match=r"acp-notebook\[agent\]"):
        builtin()


def test_a_conversation_that_outgrows_the_context_is_compacted(builtin, model):
    agent = builtin()
    agent.prompt("The first words")
    too_long = {
        "status": 400,
        "error": {"code": "context_length_exceeded", "message": "maximum context length"},
    }
    model.script["Next"] = [too_long, DONE]
    turn = agent.prompt("Next")
    assert turn.text == "Done." and "compacted" in notices(turn)[0]
    agent.prompt("Third")
    last = model.received.splitlines()[-1]
    assert "A summary of the conversation" in last and "The first words" not in last
    assert len(agent.load(agent.session.id).history) == 3


def test_it_searches_and_lists_unasked_and_under_the_denials(builtin, model, project):
    model.script["Look"] = [
        {"tool": "search_files", "args": {"pattern": "north|RATE"}},
        {"tool": "list_files", "args": {"glob": "*.json"}},
        {"tool": "search_files", "args": {"pattern": ".", "path": ".."}},
        {"tool": "run_command", "args": {"command": "grep -r north ."}},
        DONE,
    ]
    turn = builtin(allow="execute(grep *)", deny="read(*.csv)").prompt("Look")
    assert [call.status for call in turn.tool_calls] == ["completed"] * 2 + ["failed"] * 2
    for text in ("src/helpers.py:1:RATE = 1", "results/metrics.json", "outside the roots"):
        assert text in model.received
    assert "north,12.5" not in model.received


def test_in_another_client_it_asks_and_searches_by_itself(builtin, model, project, monkeypatch):
    offer = {"fs": {"readTextFile": True}}
    monkeypatch.setattr(
        "acp_notebook.protocol.v1.agent_requests.client_capabilities", lambda **_: offer
    )
    model.script["Look"] = [
        {"tool": "search_files", "args": {"pattern": "RATE|MODE"}},
        {"tool": "list_files", "args": {"path": ".."}},
        DONE,
    ]
    agent = builtin()
    assert [call.status for call in agent.prompt("Look").tool_calls] == ["completed", "failed"]
    assert "session/request_permission" in [message.method for message in agent.trace]
    assert "src/helpers.py:1:RATE = 1" in model.received and "MODE=test" not in model.received
