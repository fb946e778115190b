import json
import shutil

import pytest

from acp_notebook import Trace, UsageError
from acp_notebook.protocol import official
from acp_notebook.protocol.v1.explain import METHODS, UPDATES
from acp_notebook.protocol.v1.updates import FOLDS
from acp_notebook.teaching import diagram
from acp_notebook.teaching.steps import Steps
from scripts import copy_schema
from tests.support import ROOT
from tests.support.schema import definitions


def test_the_diagram_has_lanes_phases_pairs_and_folded_runs(kernel):
    kernel.connect("--allow kernel")
    kernel.run("%%prompt\ndo [say('<b>') for _ in range(50)]; python('1')")
    cell = kernel.run("%acp trace -o trace")
    lines = [" ".join(line.split()).partition(" (answers")[0] for line in cell.text.splitlines()]
    assert lines[1:] == [
        "Initialization",
        "1 client -> agent initialize",
        "2 agent -> client result",
        "Session setup",
        "3 client -> agent session/new",
        "4 agent -> client result",
        "Prompt turn",
        "5 client -> agent session/prompt",
        "6 agent -> client update: agent_message_chunk \u00d750",
        "56 agent -> client update: tool_call",
        "57 agent -> mcp tools/call run_python",
        "58 client .. client allowed: Run in the kernel",
        "59 mcp -> agent result",
        "60 agent -> client update: tool_call_update",
        "61 agent -> client end_turn",
    ]
    assert "end_turn (answers 5, " in cell.text and "&lt;b&gt;" * 50 in cell.html
    assert "protocol/v1/prompt-turn" in cell.html and cell.html.count("<details") == 12
    assert kernel.value("[(m.answers, m.method) for m in trace if m.latency]") == [
        [1, "initialize"],
        [3, "session/new"],
        [57, "tools/call"],
        [5, "session/prompt"],
    ]
    assert kernel.run("%acp trace --filter session/new").html.count("<details") == 2
    assert '"protocolVersion": 1' in kernel.run("%acp trace --step 1").text
    assert "numbered 1 to 61" in kernel.fail("%acp trace --step 99")


def test_it_follows_a_running_turn_and_later_ones_on_request(kernel):
    kernel.connect()
    kernel.run("%%prompt --background -o r\ndo ask()")
    kernel.until(lambda: kernel.buttons("Reject"))
    cell = kernel.run("%acp trace")
    kernel.click("Reject")
    kernel.until(lambda: "end_turn" in cell.text)
    cell = kernel.run("%acp trace --follow")
    kernel.run("%%prompt\nhello")
    kernel.until(lambda: cell.text.count("end_turn") == 2)


def test_an_audit_log_has_the_decisions_and_no_secret(kernel, work, sent):
    kernel.connect("--deny execute")
    kernel.run("api_key = 'sesame\"-1234'")
    kernel.run(
        "%%prompt --no-context\ndo say('sesa'); say('me\"-1' + '234'); ask(rawInput={'password': 'p' + 'w9'})"
    )
    kernel.run("%acp restart\n%acp trace --save audit.jsonl")
    text = (work / "audit.jsonl").read_text()
    token = sent("session/new")[0]["mcpServers"][0]["headers"][0]["value"].split()[1]
    assert [secret for secret in (token, "-1234", "pw9", '"sesa"') if secret in text] == []
    assert json.loads(text.splitlines()[0]) == {"trace": "acp-notebook", "version": 1, "dropped": 0}
    assert "Rejected by --deny execute" in text
    drawn = kernel.run("%acp trace")
    assert token not in drawn.html and "-1234" not in drawn.html
    kernel.run("%acp disconnect")
    assert "rejected: Do it" in kernel.run("%acp trace audit.jsonl").text


def test_memory_is_bounded_and_a_drop_is_reported(kernel):
    kernel.connect()
    kernel.run("%%prompt\ndo [say('x' * 90000) for _ in range(400)]; say('y' * 10**7)")
    cell = kernel.run("%acp trace -o trace")
    assert "were dropped" in cell.text and len(cell.html) < 100_000
    assert kernel.value("sum(len(str(m.body)) for m in trace)") < 33_000_000


def test_a_long_trace_is_drawn_a_page_at_a_time():
    trace = Trace()
    for n in range(1000):
        trace.acp(True, json.dumps({"method": "_ping", "params": {"n": n}}))
    for start, first in ((0, 991), (500, 500)):
        steps = Steps(10, start=start).follow(trace)
        assert [step.message.number for step in steps.kept] == list(range(first, first + 10))


def test_odd_messages_are_drawn_as_text():
    trace = Trace()
    chunk = {
        "method": "session/update",
        "params": {"update": {"sessionUpdate": "a_chunk", "content": 5}},
    }
    for message in ({"id": [], "error": 1}, {"method": "<img src=x>", "params": 1}, chunk, chunk):
        trace.acp(False, json.dumps(message))
    html, text = diagram.draw(list(Steps(9).follow(trace).kept), opened=[1, 2, 3])
    assert "<img" not in html and "<img src=x>" in text


def test_format_1_keeps_opening_as_people_save_it(work):
    data = (ROOT / "tests/fixtures/trace-1.jsonl").read_bytes()
    (work / "t").write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"))
    messages = list(Trace.load("t"))
    assert {m.kind for m in messages} == {"request", "response", "notification", "decision"}
    assert {m.sender for m in messages} == {"client", "agent", "mcp"}
    assert len(messages) == data.count(b"\n") - 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace('"version": 1,', '"version": 2,', 1), "Upgrade"),
        (lambda text: text.replace('{"time"', "{time", 1), "line 2, is damaged"),
        (lambda text: "", "is not a trace"),
    ],
)
def test_a_bad_file_names_the_cause(work, change, said):
    (work / "t").write_text(change((ROOT / "tests/fixtures/trace-1.jsonl").read_text()))
    with pytest.raises(UsageError, match=said):
        Trace.load("t")


def test_saving_never_replaces_another_kind_of_file(work):
    shutil.copy(ROOT / "tests/fixtures/journal-1.acp.jsonl", "j")
    with pytest.raises(UsageError, match="is not a trace"):
        Trace().save("j")


def test_every_stable_message_is_explained_and_our_schema_is_the_official_one():
    assert {d["x-method"] for d in definitions().values() if "x-method" in d} <= METHODS.keys()
    assert FOLDS.keys() == UPDATES.keys()
    assert all(path.read_text() == copy_schema.text(n) for n, path in copy_schema.COPIES.items())
    assert official.side_of("fs/read_text_file") == "client"


def test_a_filter_finds_text_across_chunks_and_holds_for_saving_and_storing(kernel):
    kernel.connect()
    kernel.run("%%prompt --no-context\ndo [say(text) for text in ('a ', 'nee', 'dle', '.')]")
    assert "agent_message_chunk" in kernel.run("%acp trace --filter needle -o found").text
    assert kernel.value("[m.chunk for m in found]") == ["agent_message_chunk"] * 4
    assert "Saved 2 messages" in kernel.run("%acp trace --filter session/new --save t.jsonl").text
