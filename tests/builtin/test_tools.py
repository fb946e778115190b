"""The agent's own tools and those of MCP servers, in this process."""

import sys
from pathlib import Path

import psutil
import pytest
from acp import RequestError
from pydantic_ai.models.function import DeltaToolCall

from acp_notebook.builtin import tools
from tests.builtin.harness import HANG, call
from tests.support import PIXEL, free_port

SERVER = {
    "name": "my server",
    "command": sys.executable,
    "args": [str(Path(__file__).with_name("mcp_server.py")), PIXEL],
    "env": [{"name": "GREETING", "value": "Ahoy"}],
}
REJECT = {"outcome": {"optionId": "reject"}}


def test_only_the_tools_that_the_client_can_serve_are_offered(inside):
    inside.open({"fs": {"readTextFile": True, "writeTextFile": False}})
    inside.prompt("Go")
    assert set(inside.model.tools) == {"read_file", "search_files", "list_files"}


def test_calls_run_in_order_and_an_edit_must_match_once(inside):
    edits = [call("edit_file", path="a", old=old, new="2") for old in ("x", "", "y", "1")]
    missing = call("edit_file", path="b", old="1", new="2")
    inside.prompt("Go", [call("write_file", path="a", content="x x 1"), *edits, missing])
    assert inside.statuses == ["completed", "failed", "failed", "failed", "completed", "failed"]
    assert inside.files == {f"{inside.cwd}/a": "x x 2"}
    assert "occurs 2 times" in inside.model.results[1]


@pytest.mark.parametrize("answer", [REJECT, {"outcome": {"outcome": "cancelled"}}])
def test_nothing_is_written_or_run_without_permission(inside, answer):
    inside.answers["session/request_permission"] = answer
    inside.prompt("Go", call("write_file", path="a", content=""), call("run_command", command="ls"))
    assert {method for method, _ in inside.requests} == {
        "fs/read_text_file",
        "session/request_permission",
    }
    assert ["not permitted" in result for result in inside.model.results] == [True, True]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (call("delete_all"), "read_file"),
        (call("read_file", line="x"), "path"),
        (DeltaToolCall("read_file", '{"path": '), "Failed"),
        (call("read_file", path="missing"), "No such file"),
    ],
    ids=["unknown tool", "wrong arguments", "broken JSON", "refused by the client"],
)
def test_wrong_calls_are_shown_as_failed_and_never_end_the_turn(inside, wrong, said):
    assert inside.prompt("Go", *[wrong] * 5) == "end_turn"
    assert inside.statuses == ["failed"] * 5 and said in inside.model.results[-1]


def test_a_long_result_is_cut_and_the_model_is_told(inside):
    inside.files[f"{inside.cwd}/a"] = "1\n2\n3\n" + "x" * 50_000
    inside.prompt("Go", [call("read_file", path="a", line=2, limit=1), call("read_file", path="a")])
    page, whole = inside.model.results
    assert page == "2\n[The file goes on at line 3.]"
    assert len(whole) < 31_000 and "left out" in whole


def test_a_commands_output_and_exit_code_reach_the_model_and_a_later_load(inside):
    ending = {"output": "oops", "truncated": True, "exitStatus": {"exitCode": 3}}
    inside.answers["terminal/output"] = ending
    inside.prompt("Go", call("run_command", command="false"))
    assert inside.model.results == ["[The start is left out.]\noops\n[It ended with 3.]"]
    inside.updates.clear()
    inside.ask("session/load")
    assert "oops" in str(inside.updates) and "terminalId" not in str(inside.updates)


def test_a_command_that_runs_too_long_is_stopped(inside, monkeypatch):
    monkeypatch.setattr(tools, "COMMAND_SECONDS", 0)
    inside.answers |= {"terminal/wait_for_exit": HANG, "terminal/output": {"output": "so far"}}
    inside.prompt("Go", call("run_command", command="sleep 9"))
    assert inside.model.results == ["so far\n[It was stopped after 0 s.]"]
    assert inside.requests[-1][0] == "terminal/release"


def test_an_agents_md_that_the_client_refuses_is_reported(inside, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Use euros.")
    inside.answers["fs/read_text_file"] = RequestError(-32603, "Denied")
    inside.prompt("Go")
    assert inside.notices == ["AGENTS.md was not read: Denied"]
    assert "euros" not in inside.model.instructions


def test_an_mcp_server_gives_its_instructions_tools_images_and_errors(inside):
    inside.open(servers=[SERVER])
    echo = call("my_server__echo", text="x" * 50_000)
    inside.prompt("Go", [echo, call("my_server__picture"), call("my_server__fail", text="No.")])
    assert f"Greet with Ahoy in {inside.cwd}." in inside.model.instructions
    assert "my_server__odd_name" in inside.model.tools
    long, (_, image), failed = inside.model.results
    assert len(long) < 31_000 and image.media_type == "image/png" and failed == "Failed: No."
    assert inside.statuses == ["completed", "completed", "failed"]
    assert inside.requests[0][1]["toolCall"]["title"] == "my server/echo"

    inside.answers["session/request_permission"] = REJECT
    inside.prompt("Again", call("my_server__exit"))
    assert "not permitted" in inside.model.results[-1]


def test_an_mcp_server_lasts_as_long_as_its_session(inside):
    inside.open(servers=[SERVER])
    inside.prompt("One", call("my_server__echo"))
    inside.begin("Two", [call("my_server__echo")], HANG)
    inside.cancel()
    inside.prompt("Three", call("my_server__echo"))
    (pid,) = set(inside.model.results)
    inside.ask("session/close")
    assert not psutil.pid_exists(int(pid))


def test_an_mcp_server_that_dies_fails_the_call_and_starts_again_at_the_next_prompt(inside):
    inside.open(servers=[SERVER])
    assert inside.prompt("Go", call("my_server__exit")) == "end_turn"
    assert "The MCP server failed" in inside.model.results[0]
    inside.prompt("Again", call("my_server__echo", text="Back."))
    assert inside.model.results[-1] == "Back."


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_an_mcp_server_that_cannot_be_reached_is_reported_and_the_others_work(inside, transport):
    address = {"url": f"http://127.0.0.1:{free_port()}/", "command": "/no/such/program"}
    inside.open(servers=[{"name": "gone", "type": transport, **address}, SERVER])
    inside.prompt("Go", call("my_server__echo", text="Here."))
    assert inside.model.results == ["Here."] and '"gone" cannot be used' in inside.notices[0]
