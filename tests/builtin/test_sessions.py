"""Sessions, content and keys, in this process."""

import pytest
from acp import RequestError

from acp_notebook.builtin.store import PAGE, Store
from tests.support import PIXEL


def test_a_key_is_stored_nowhere_even_if_it_was_streamed_in_pieces(inside, tmp_path):
    inside.prompt("Use dummy-key-4f9a81c2e7", ["It is dummy-key-", "4f9a81c2e7."])
    assert not any(b"4f9a81c2e7" in path.read_bytes() for path in tmp_path.glob("sessions.*"))
    inside.updates.clear()
    inside.ask("session/load")
    assert inside.text == "It is [SERVICE_API_KEY]."
    assert inside.ask("session/list")["sessions"][0]["title"] == "Use [SERVICE_API_KEY]"


def test_a_prompt_is_plain_text_unless_it_has_an_image(inside):
    blocks = [
        {"type": "text", "text": "See"},
        {"type": "resource", "resource": {"uri": "var:df", "text": "3 rows"}},
        {"type": "resource_link", "uri": "file:///a.csv", "name": "a.csv"},
        {"type": "audio", "data": "", "mimeType": "audio/wav"},
    ]
    inside.prompt(blocks)
    inside.prompt([blocks[0], {"type": "image", "data": PIXEL, "mimeType": "image/png"}])
    text, (words, image) = inside.model.seen("user-prompt")
    assert text.startswith("See\n\n[var:df]\n3 rows\n\n[A link to file:///a.csv]")
    assert "audio was left out" in text
    assert words == "See" and image.data.startswith(b"\x89PNG")


def test_a_fork_goes_its_own_way_and_outlasts_its_source(inside):
    inside.prompt("Shared")
    fork = inside.ask("session/fork")["sessionId"]
    inside.prompt("Only in the source")
    inside.ask("session/delete")
    with pytest.raises(RequestError, match="no session"):
        inside.ask("session/resume")
    inside.id = fork
    inside.prompt("Only in the fork")
    assert inside.model.seen("user-prompt") == ["Shared", "Only in the fork"]


def test_sessions_are_listed_by_folder_and_in_pages(inside):
    for _ in range(PAGE + 1):
        inside.ask("session/fork")
    first = inside.ask("session/list")
    second = inside.ask("session/list", cursor=first["nextCursor"])
    assert len({each["sessionId"] for each in first["sessions"] + second["sessions"]}) == PAGE + 1
    assert "nextCursor" not in second
    assert inside.ask("session/list", cwd="/elsewhere") == {"sessions": []}


def test_a_chosen_model_is_kept_with_the_session(inside):
    inside.ask("session/set_config_option", configId="model", value="test:other")
    inside.prompt("Go")
    inside.ask("session/close")
    assert inside.ask("session/resume")["configOptions"][0]["currentValue"] == "test:other"


@pytest.mark.parametrize(
    ("method", "params", "said"),
    [
        ("session/resume", {"cwd": "relative"}, "absolute path"),
        ("session/prompt", {"sessionId": "other"}, "no open session"),
        ("session/set_config_option", {"configId": "mode"}, "only option"),
        ("session/set_config_option", {"configId": "model", "value": "m"}, "no provider"),
        ("authenticate", {"methodId": "other"}, "agent's environment"),
        ("session/unheard_of", {}, "not found"),
    ],
)
def test_a_wrong_request_is_refused_and_leaves_the_session_as_it_was(inside, method, params, said):
    with pytest.raises(RequestError, match=said):
        inside.ask(method, **params)
    assert inside.prompt("Go") == "end_turn"
    assert f"The working folder is {inside.cwd}." in inside.model.instructions


def test_a_client_without_notices_gets_them_as_text(inside):
    inside.open({}, [{"name": "gone", "command": "/no/such/program"}])
    inside.prompt("Go")
    assert '_The MCP server "gone" cannot be used' in inside.text and not inside.notices


def test_a_damaged_store_names_the_next_step(tmp_path):
    (path := tmp_path / "damaged.sqlite3").write_text("Not a database. " * 100)
    with pytest.raises(RequestError, match="move that file away"):
        Store(path).find("any")
