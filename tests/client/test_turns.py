import asyncio
import json
from dataclasses import dataclass

import pydantic
import pytest

from acp_notebook import AgentTimeout, LimitExceeded, SchemaError, UsageError
from acp_notebook.views.text import bundle
from tests.support import slow, until


def test_a_megabyte_on_stderr(puppet):
    agent = puppet()
    assert agent.prompt("do sys.stderr.write('x' * 2**20 + 'end\\n'); say('ok')").text == "ok"
    until(lambda: agent.log.endswith("end\n"))
    assert len(agent.log) <= 200_000


def test_a_ten_megabyte_message_both_ways(puppet):
    text = "é" * 10_000_000
    turn = puppet().prompt(text)
    assert turn.text == text
    assert len(bundle(turn._turn)["text/html"]) < 1_100_000


def test_stray_lines_go_to_the_log(puppet):
    agent = puppet()
    turn = agent.prompt(r"do raw('Update available!\n\n[1]\n{\"a\": 1}\n{broken\r\n'); say('ok')")
    assert turn.text == "ok"
    assert "[stdout, not ACP] Update available!" in agent.log


def test_unknown_updates_content_and_stop_reasons_are_shown(puppet):
    script = "update('hologram', x=1); update('agent_message_chunk', content={'type': 'smell'})"
    turn = puppet().prompt(f"do {script}; say('ok'); here.stop = 'bored'")
    assert (turn.text, turn.stop_reason) == ("ok", "bored")
    for word in ("hologram", "smell", "Stopped: bored"):
        assert all(word in form for form in bundle(turn._turn).values())


def test_an_unknown_request_gets_method_not_found(puppet):
    assert json.loads(puppet().prompt("do tell(call('fs/format_disk'))").text)["code"] == -32601


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("while True: raw('x' * 2**20)", "a message of over 64 MB"),
        slow("while True: say('x' * 2**20)", "over 128 MB of updates"),
        ("while True: update('notice', title='x')", "50,000 items"),
        slow("while True: raw('noise\\n' * 10000)", "not ACP"),
        ("raw('[' * 100000 + '\\n'); cancelled()", "nested over 100 levels"),
        ("tell(1); update('x', a=json.loads('[' * 200 + ']' * 200)); cancelled()", "nested over"),
        (
            "t = call('terminal/create', command='sleep 99')\n"
            "for _ in range(300): start('terminal/wait_for_exit', **t)\ncancelled()",
            "over 256 requests open",
        ),
    ],
)
def test_a_flood_is_refused_and_restart_recovers(puppet, script, said):
    agent = puppet(allow="execute")
    with pytest.raises(LimitExceeded, match=said):
        agent.prompt(f"do\n{script}")
    agent.restart()
    assert agent.prompt("hi").text == "hi"


def test_a_late_chunk_finds_its_turn(puppet):
    agent = puppet()
    first = agent.prompt("do say('a', messageId='m'); later(lambda: time.sleep(1) or say('b'))")
    until(lambda: first.text == "a\n\nb")
    second = agent.prompt(
        "do say('c', messageId='n'); say('!', messageId='m'); say('d', messageId='n')"
    )
    assert (first.text, second.text) == ("a!\n\nb", "cd")


def test_a_timeout_cancels_and_keeps_the_session(puppet, sent):
    agent = puppet()
    with pytest.raises(AgentTimeout, match=r"after 1 s.*--timeout") as raised:
        agent.prompt("do say('a'); cancelled()", timeout=1)
    assert (raised.value.turn.text, raised.value.turn.stop_reason) == ("a", "cancelled")
    assert sent("session/cancel") == [{"sessionId": "s1"}]
    assert agent.prompt("hi").session_id == "s1"


def test_an_agent_that_ignores_the_cancel_is_given_up_on(puppet):
    agent = puppet()
    turn = agent.prompt("do say('a'); time.sleep(99)", background=True)
    until(lambda: turn.text)
    turn.cancel()
    assert turn.wait().stop_reason == "cancelled"
    assert "did not confirm the cancel" in bundle(turn._turn)["text/plain"]
    assert agent.prompt("hi").text == "hi"


@pytest.mark.parametrize("text", ["", " \n", None])
def test_an_empty_prompt(puppet, text):
    with pytest.raises(UsageError, match="empty"):
        puppet().prompt(text)


def test_sessions_run_side_by_side_and_one_session_in_order(puppet):
    agent = puppet("meeting = threading.Barrier(2)")
    other = agent.new_session()

    async def both():
        meet = "do meeting.wait(20); say(here.session)"
        return await asyncio.gather(agent.aprompt(meet), other.aprompt(meet), agent.aprompt("next"))

    assert [turn.text for turn in asyncio.run(both())] == ["s1", "s2", "next"]


def test_cancelling_the_awaiting_task_cancels_the_turn(puppet, sent):
    agent = puppet()
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(agent.aprompt("do cancelled()"), 1))
    until(lambda: sent("session/cancel"))


class City(pydantic.BaseModel):
    name: str
    people: int


@dataclass
class Point:
    x: float


@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [
        (
            City,
            'Sure:\n```json\n{"name": "Oslo", "people": 7}\n```\nSee [1].',
            City(name="Oslo", people=7),
        ),
        (Point, 'It is {"x": 1.5}, I think.', Point(1.5)),
        (list[str], '["a", "b"]', ["a", "b"]),
        (int, "42", 42),
        (str, '"See [1] and [2]."', "See [1] and [2]."),
        (list[int], "In [the table] it is [7, 8].", [7, 8]),
        (list[int], "A draft:\n```json\n[1]\n```\nNo, rather:\n```json\n[7, 8]", [7, 8]),
        (list[int], "```json\n[7, 8]\n```\nUse it so:\n```python\nx[0]\n```", [7, 8]),
    ],
)
def test_an_answer_as_a_value(puppet, sent, schema, answer, value):
    assert puppet().prompt(answer, schema=schema).value == value
    assert "JSON Schema" in sent("session/prompt")[0]["prompt"][-1]["text"]


ANSWERS = "handlers['session/prompt'] = lambda p: say(answers.pop(0)) or {'stopReason': 'end_turn'}"


def test_a_wrong_answer_gets_one_repair(puppet, sent):
    turn = puppet("answers = ['[1, \"x\"]', '[1, 2]']", ANSWERS).prompt("go", schema=list[int])
    assert turn.value == [1, 2]
    assert "1: Input should be a valid integer" in sent("session/prompt")[1]["prompt"][0]["text"]


@pytest.mark.parametrize(
    "answer",
    [
        "A draft:\n```json\n[1]\n```\nNo, rather:\n```json\n[7, 8,]\n```",
        "A draft:\n```\n[1]\n```\nNo, rather:\n```\n[7, 8,]\n```",
        "As in [1]:\n```json\n[7, 8",
        "As in [1], it is [7, 8,]",
        "It is [7, 8], as in [1].",
    ],
)
def test_a_draft_or_a_citation_is_never_taken_for_the_answer(puppet, answer):
    agent = puppet(f"answers = [{answer!r}, '[7, 8]']", ANSWERS)
    assert agent.prompt("go", schema=list[int]).value == [7, 8]


def test_a_second_wrong_answer_fails_and_keeps_the_text(puppet):
    with pytest.raises(SchemaError, match="no valid JSON") as raised:
        puppet("answers = ['No.', 'Never.']", ANSWERS).prompt("go", schema=City)
    assert raised.value.turn.text == "No.\n\nNever."


def test_a_schema_that_is_no_type(puppet, sent):
    with pytest.raises(UsageError, match="cannot be a schema"):
        puppet().prompt("go", schema=type("Opaque", (), {}))
    assert not sent("session/prompt")
