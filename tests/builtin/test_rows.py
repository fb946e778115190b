"""What the built-in agent sends to its model for a row."""

import json
from base64 import b64decode
from dataclasses import dataclass
from typing import Any

import pytest

from acp_notebook.builtin.rows import RowTerms, unwrapped
from acp_notebook.builtin.store import default_path
from acp_notebook.prompts.answers import Answer
from tests.agents.scripted_model import offered
from tests.agents.strict_model import Bill, Local
from tests.builtin.harness import ANTHROPIC, GOOGLE, OPENAI
from tests.support import PIXEL, slow

pytestmark = pytest.mark.filterwarnings("ignore:.*failed")


def bodies(model):
    return [json.loads(line)["body"] for line in model.received.splitlines()]


def says(text, **more):
    return {"text": [text], "without_tools": True, **more}


def test_a_row_has_only_the_tools_that_are_allowed_and_is_never_stored(builtin, model, work):
    (work / "AGENTS.md").write_text("Project rules")
    agent = builtin(allow="all")
    for allow, tools in [((), []), ("read(docs/**)", ["read_file"]), ("execute", ["run_command"])]:
        agent.map("Judge {}", ["a private row"], allow=allow)
        assert [tool["name"] for tool in offered(bodies(model)[-1])] == tools
    assert "Project rules" not in model.received
    assert not any(b"private row" in path.read_bytes() for path in default_path().parent.glob("*"))


def test_a_request_is_small_and_suits_a_local_model_without_tools(builtin, model, capsys):
    model.local = Local("ollama", takes_tools=False)
    model.script["Judge"] = [says('{"value": true}')]
    assert builtin().map("Judge {}", [1], schema=bool).values == [True]
    request = next(body for body in bodies(model) if "messages" in body)
    assert len(json.dumps(request, separators=(",", ":"))) - len("Judge 1") <= 500
    assert "acp-notebook:" not in capsys.readouterr().err


@dataclass
class Node:
    name: str
    children: list[str]


@pytest.mark.parametrize("name", ["openai-chat:m1", ANTHROPIC, slow(OPENAI), slow(GOOGLE)])
def test_the_providers_structured_output_is_used(builtin, model, name):
    model.script["Judge"] = [says('{"value": {"name": "a", "children": []}}')]
    assert builtin(model=name).map("Judge {}", [1], schema=Node).values == [Node("a", [])]
    (body,) = bodies(model)
    formats = ("response_format", "output_config", "text", "generationConfig")
    assert '"children"' in json.dumps([body.get(key) for key in formats]) and not model.faults


@pytest.mark.parametrize("schema", [dict[str, int], list[Any], tuple[int, str], list[dict]])
def test_a_schema_that_strict_mode_would_change_is_only_described(schema):
    class Model:
        profile, model_id = {"supports_json_schema_output": True}, "m"

    assert RowTerms([], Answer(list[int | None]).json_schema).output_format(Model)
    assert RowTerms([], Answer(schema).json_schema).output_format(Model) is None


def test_only_the_wrapper_is_taken_off_an_answer():
    assert (
        unwrapped('```json\n{"value": 12345678901234567890.10}\n```') == "12345678901234567890.10"
    )
    for text in ("true", '{"value": 1, "why": 2}', '{"value": 12'):
        assert unwrapped(text) == text


def test_a_server_that_refuses_the_format_is_asked_without_it_from_then_on(builtin, model):
    model.forbidden = "json_schema"
    model.script["Judge"] = [says("true")]
    assert builtin().map("Judge {}", range(3), schema=bool, concurrency=1).values == [True] * 3
    assert ["response_format" in body for body in bodies(model)] == [True, False, False, False]


def test_the_text_that_all_rows_share_is_read_from_the_cache(builtin, model):
    model.bill = Bill()
    rubric = "A rule of the rubric.\n" * 1000
    builtin(model=ANTHROPIC).map(rubric + "Judge: {}", range(20), concurrency=1)
    assert model.bill.billed < 0.2 * model.bill.uncached and not model.faults
    assert "".join(b["text"] for b in bodies(model)[-1]["messages"][0]["content"]).endswith(": 19")


def test_a_row_is_never_answered_without_its_image(builtin, model):
    model.local = Local("llama.cpp")
    batch = builtin().map("Judge {}", [b64decode(PIXEL), b"\x89PNG and no more"])
    assert "takes no images" in str(batch.errors[0]) and "cannot be read" in str(batch.errors[1])


def test_a_request_that_is_cancelled_counts_for_what_it_has_used(builtin, model, tmp_path):
    model.script["Judge"] = [says("a", until=str(tmp_path / "never"))]
    batch = builtin(model=ANTHROPIC).map("Judge {}", [1], timeout=3, retries=0)
    (tmp_path / "never").touch()
    assert isinstance(batch.errors[0], TimeoutError) and batch.usage.cost > 0
