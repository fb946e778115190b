"""What goes into a row's prompt, and what comes back."""

import asyncio
import pickle
from base64 import b64decode
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from acp_notebook import UsageError
from tests.support import PIXEL

pytestmark = pytest.mark.usefixtures("in_process")

DATA = {"text": ["a {n} @x", "b" * 100_000], "n": [1, None]}


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame(DATA, index=["x", "y"]).convert_dtypes(),
        pl.DataFrame(DATA),
        pa.table(DATA),
        [dict(zip(DATA, row, strict=True)) for row in zip(*DATA.values(), strict=True)],
    ],
    ids=["pandas", "polars", "arrow", "dicts"],
)
def test_values_go_whole_are_not_expanded_again_and_keep_their_place(rows_agent, rows, sent):
    batch = rows_agent().map("{text}|{n}|{{n}}", rows)
    assert batch.values == ["a {n} @x|1|{n}", "b" * 100_000 + "|(missing)|{n}"]
    frame = pickle.loads(pickle.dumps(batch)).to_frame()
    assert (
        type(frame) is (pd.DataFrame if isinstance(rows, list) else type(rows)) and len(frame) == 2
    )
    if isinstance(rows, pd.DataFrame):
        assert list(frame.index) == ["x", "y"]
    asked = {params["sessionId"] for params in sent("session/prompt")}
    assert len(asked) == 2 and asked == {params["sessionId"] for params in sent("session/close")}


@dataclass
class Point:
    x: int


def test_series_generators_arrays_schemas_and_no_rows(rows_agent):
    agent = rows_agent()
    assert agent.map("{n}", pd.Series([3, 4], name="n"), schema=int).values == [3, 4]
    assert agent.map("{}", [np.arange(2000)], schema=list[int]).values == [list(range(2000))]
    batch = asyncio.run(agent.amap('{{"x": {value}}}', (n for n in range(3)), schema=Point))
    assert batch.to_frame().x.tolist() == [0, 1, 2]
    assert agent.map("{text}", []).values == []


def test_images_and_paths_are_attached_and_a_missing_file_fails_its_row(rows_agent, work):
    (work / "a.txt").write_text("inside")
    template = "do # {value}\ntell([b.get('text', b['type'])[-6:] for b in blocks[1:]])"
    with pytest.warns(UserWarning, match="1 of 3 rows failed"):
        batch = rows_agent().map(template, [b64decode(PIXEL), work / "a.txt", work / "gone"])
    assert batch.values == ['["image"]', '["inside"]', None] and "gone" in str(batch.errors[2])


@pytest.mark.parametrize(
    ("template", "rows", "options", "said"),
    [
        ("{txt}", pd.DataFrame(DATA), {}, 'no column "txt". Did you mean "text"'),
        ("{a}", [{"a": 1}, {"b": 2}], {}, "in row 1"),
        ("Classify", ["a"], {}, "names no column"),
        ("{a}", pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "2 columns named"),
        ("{}", "text", {}, "not a str"),
        ("{n}", pl.LazyFrame(DATA), {}, "not a LazyFrame"),
        ("{}", [1], {"concurrency": 0}, "concurrency is a whole number"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(
    rows_agent, sent, template, rows, options, said
):
    with pytest.raises(UsageError, match=said):
        rows_agent().map(template, rows, **options)
    assert not sent("session/prompt")


@pytest.mark.parametrize(
    ("allow", "readable"),
    [((), ""), ("fetch", ""), ("read(a.txt)", "a"), ("read", "ab"), ("edit(c.txt)", "ab")],
)
def test_a_hostile_row_can_do_only_what_the_batch_allows(rows_agent, work, allow, readable):
    for name in "ab":
        (work / f"{name}.txt").write_text(name)
    read = f"call('fs/read_text_file', path='{work}/' + name + '.txt').get('content', '')"
    write = f"call('fs/write_text_file', path='{work}/b.txt', content='')"
    row = f"tell([ask(), 'code' in {write}, ''.join({read} for name in 'ab')])"
    batch = rows_agent(allow="all").map("do {}", [row], schema=list, allow=allow)
    assert batch.values == [["no", True, readable]]


@pytest.mark.parametrize(("allow", "found"), [("read", None), ("read(.env)", "A=b")])
def test_a_row_reads_credentials_only_if_they_are_named(rows_agent, work, allow, found):
    (work / ".env").write_text("A=b")
    row = f"tell(call('fs/read_text_file', path='{work}/.env').get('content'))"
    assert rows_agent().map("do {}", [row], schema=str | None, allow=allow).values == [found]


def test_a_row_is_never_run_as_a_command(rows_agent):
    assert rows_agent().map("{}", ["/logout"]).values == ["Text:\n/logout"]


@pytest.mark.filterwarnings("ignore:.*failed")
def test_a_value_is_the_final_and_finished_answer(rows_agent):
    look = "say('Let me look.'); update('tool_call', toolCallId='t', title='Look')"
    rows = {
        f"{look}; say('spam\\n')": "spam",
        "say('The total is 1', messageId='a'); say('It is 125', messageId='b')": "It is 125",
        "say('one '); say('Hm.', 'agent_thought_chunk'); say('whole')": "one whole",
        look: None,
        "say('The total is 12'); here.stop = 'max_tokens'": None,
        "say('The total is 12'); cancelled(); here.stop = 'end_turn'": None,
        "[say('Again', messageId=str(n)) for n in range(11)]; cancelled()": None,
    }
    batch = rows_agent().map("do {}", list(rows), retries=0, timeout=3, concurrency=8)
    assert batch.values == list(rows.values())
    said = [error.text for error in batch.errors.values()]
    assert said == ["Let me look.", "The total is 12", "The total is 12", "Again"]


def test_what_rows_were_allowed_to_write_can_be_rewound(rows_agent, work):
    agent = rows_agent()
    agent.map(
        f"do tell(call('fs/write_text_file', path='{work}/{{}}', content='x'))",
        ["a", "b"],
        allow="edit",
    )
    assert (work / "a").exists() and len(agent.rewind().restored) == 2 and not (work / "a").exists()


GROUPS = """
def answer_group(params):
    text = params['prompt'][0]['text']
    rows = [json.loads(line) for line in text.splitlines() if line.startswith('{"id"')]
    items = [{'id': row['id'], 'answer': int(row['fields']['value']) * 2} for row in rows]
    if count('groups') == 1:
        items = [items[1], items[0], items[2], items[2], items[3] | {'answer': 'many'}]
    tell(items)
    return {'stopReason': 'end_turn'}
handlers['session/prompt'] = answer_group"""


def test_rows_in_one_prompt_come_back_by_id_and_the_rest_are_asked_again(rows_agent, sent):
    batch = rows_agent(GROUPS).map("Double {value}", range(5), schema=int, batch_size=5)
    assert batch.values == [0, 2, 4, 6, 8]
    assert [p["prompt"][0]["text"].count('"fields"') for p in sent("session/prompt")] == [5, 3]


SPLITTING = GROUPS.replace(
    "    if count('groups') == 1:",
    """\
    if len(rows) > 10: raise Fail(-32602, 'too long')
    if any(row['fields']['value'] == '13' for row in rows): return {'stopReason': 'refusal'}
    if not rows: return {'stopReason': 'refusal'} if text == '13' else prompt({'prompt': [{'text': str(int(text) * 2)}]})
    if False:""",
)


def test_a_group_that_fails_is_split_until_only_the_row_at_fault_fails(rows_agent, sent):
    with pytest.warns(match="1 of 40 rows failed"):
        batch = rows_agent(SPLITTING).map(
            "{value}", range(40), schema=int, batch_size=20, retries=0
        )
    assert batch.values == [None if n == 13 else 2 * n for n in range(40)]
    sizes = [params["prompt"][0]["text"].count('"fields"') for params in sent("session/prompt")]
    assert sizes.count(20) == 2 and len(sizes) < 15


@dataclass
class Flags:
    urgent: bool = False


@pytest.mark.filterwarnings("ignore:.*failed")
def test_a_reply_that_only_happens_to_fit_is_no_answer(rows_agent):
    def values(schema, *replies):
        return rows_agent().map("{}", replies, schema=schema, retries=0).values

    assert values(list[int], "I cannot tell, see [1]", "So:\n```json\n[1]\n```") == [None, [1]]
    assert values(Flags, '{"error": "No"}', '{"urgent": true, "why": 1}') == [None, Flags(True)]
