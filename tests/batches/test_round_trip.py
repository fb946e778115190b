"""Every common dtype reaches the model as it was meant, and every schema comes back exactly."""

import datetime as dt
import enum
import json
import pickle
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest

from acp_notebook import UsageError
from acp_notebook.batches.rows import Rows
from acp_notebook.batches.template import Template

pytestmark = [pytest.mark.usefixtures("in_process"), pytest.mark.filterwarnings("ignore:.*failed")]
NOON = dt.datetime(2024, 3, 1, 12, 30)
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}
F32 = pa.float32()


def texts(rows, name="value"):
    template = Template(f"={{{name}}}", rows := Rows(rows), lambda path: False)
    return [template.fill(position).prompt[1:] for position in range(len(rows))]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([19.99, None], F32), "19.99"),
        (pa.array([0.1 + 0.2, float("nan")]), "0.30000000000000004"),
        (pa.array([2.0**30, None]), "1073741824.0"),
        (pa.array([True, None]), "True"),
        (pa.array(["é\n", None]), "é\n"),
        (pa.array(["a", None]).dictionary_encode(), "a"),
        (pa.array(["é".encode(), None]), "é"),
        (pa.array([Decimal("1.10"), None]), "1.10"),
        (pa.array([NOON.date(), None]), "2024-03-01"),
        (pa.array([NOON.time(), None]), "12:30:00"),
        (pa.array([NOON, None], pa.timestamp("ns")), "2024-03-01 12:30:00"),
        (pa.array([NOON, None], pa.timestamp("ms", "Europe/Paris")), "2024-03-01 13:30:00+01:00"),
        (pa.array([1, None], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
        (pa.array([[19.99, None], None], pa.list_(F32)), "[19.99, null]"),
        (pa.array([[NOON], None], pa.list_(pa.timestamp("ns"))), '["2024-03-01 12:30:00"]'),
        (pa.array([{"a": b"x", "b": float("nan")}, None]), '{"a": "x", "b": null}'),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_a_dtype_reads_the_same_in_every_library(library, column, text):
    assert texts(LIBRARIES[library](pa.table({"x": column})), "x") == [text, "(missing)"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (np.array(["2024-03-01", "NaT"], "M8[ns]"), ["2024-03-01 00:00:00", "(missing)"]),
        (np.array(["2024-03-01"], "M8[D]"), ["2024-03-01"]),
        (np.array([-60 * 10**9], "m8[ns]"), ["-0:01:00"]),
        (np.array([[19.99, np.nan]], "f4"), ["[19.99, null]"]),
        (np.array([(1, 19.99)], [("a", "i8"), ("b", "f4")]), ['{"a": 1, "b": 19.99}']),
        (np.ma.array([1, 2], mask=[0, 1]), ["1", "(missing)"]),
        (np.array([b"ab"]), ["ab"]),
        (pd.Series([2**62 + 1, None], dtype="Int64"), ["4611686018427387905", "(missing)"]),
        (pd.Series([19.99, None], dtype="Float32"), ["19.99", "(missing)"]),
        (pd.Series([19.99], dtype="float32").astype("category"), ["19.99"]),
        (pd.Series([0.1], dtype="float16"), ["0.1"]),
        (pd.Index([19.99], dtype="float32"), ["19.99"]),
        (pd.Series(pd.period_range("2024-03", periods=1, freq="M")), ["2024-03"]),
        (pl.Series([{"a": 19.99}], dtype=pl.Struct({"a": pl.Float32})), ['{"a": 19.99}']),
        (pa.array([{"a": 19.99}], pa.struct({"a": F32})), ['{"a": 19.99}']),
        ([[pd.NaT, pd.NA, {"b", "a"}]], ['[null, null, ["a", "b"]]']),
        ([{"value": {dt.date(2024, 3, 1): np.float32(19.99)}}], ['{"2024-03-01": 19.99}']),
        ([pd.DataFrame({"a": np.float32([19.99]), "b": [1]})], ['[{"a": 19.99, "b": 1}]']),
    ],
)
def test_arrays_and_nested_values_read_as_they_were_meant(rows, expected):
    assert texts(rows) == expected


def test_a_value_with_no_text_fails_its_row_and_is_not_sent(rows_agent, sent):
    batch = rows_agent().map("={}", [b"\xff\xfe", object(), "fine"])
    assert "neither UTF-8" in str(batch.errors[0]) and "has no text" in str(batch.errors[1])
    assert batch.values == [None, None, "=fine"] and len(sent("session/prompt")) == 1


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Point:
    x: int
    tags: list[str]


class Order(pydantic.BaseModel):
    total: Decimal
    due: dt.date


SCHEMAS = [
    (int, 2**62 + 1, None),
    (int, 10**40, None),
    (bool, False, None),
    (float, 0.1, None),
    (str, "007", None),
    (Literal["a", "b"], "a", None),
    (list[int], [2**62 + 1], None),
    (Decimal, "12345678901234567890.12", Decimal("12345678901234567890.12")),
    (dt.date, "2024-03-01", NOON.date()),
    (dt.datetime, "2024-03-01T13:30:00+01:00", NOON.replace(tzinfo=dt.UTC)),
    (dict[str, int], {"a": 1}, None),
]


def values_of(table, name):
    column = table[name]
    return column.to_pylist() if isinstance(table, pa.Table) else column.to_list()


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_every_schema_comes_back_exactly_beside_a_failed_row(rows_agent, library):
    agent = rows_agent()

    def ask(schema, *answers):
        rows = LIBRARIES[library](pa.table({"x": [*map(json.dumps, answers), "no JSON"]}))
        batch = pickle.loads(pickle.dumps(agent.map("{x}", rows, schema=schema, retries=0)))
        assert type(batch.join()) is type(batch.to_frame()) is type(rows)
        return batch

    for schema, answer, value in SCHEMAS:
        batch = ask(schema, answer)
        for got, missing in (
            values_of(batch.join(), "answer"),
            values_of(batch.to_frame(), "value"),
        ):
            is_too_large = answer == 10**40 and library != "pandas"
            assert got == (str(answer) if is_too_large else value or answer), schema
            assert pd.isna(missing)
    joined = ask(Point, {"x": 2**62 + 1, "tags": ["a"]}).join()
    assert [values_of(joined, f"answer_{n}")[0] for n in ("x", "tags")] == [2**62 + 1, ["a"]]
    frame = ask(Order, {"total": "1.10", "due": "2024-03-01"}).to_frame()
    assert [values_of(frame, n)[0] for n in ("total", "due")] == [Decimal("1.10"), NOON.date()]
    assert values_of(ask(Colour, "red").join(), "answer")[0] in ("red", Colour.RED)
    assert pd.isna(values_of(ask(Point).join(), "answer_x")[0])
    mixed = values_of(ask(int | str | dict, 1, "a", {"k": 1}).join(), "answer")[:3]
    assert mixed == ([1, "a", {"k": 1}] if library == "pandas" else ["1", '"a"', '{"k": 1}'])


def test_join_goes_by_position_and_to_frame_refuses_an_index_with_repeats(rows_agent):
    rows = pd.concat([pd.DataFrame({"n": [1, 2]}), pd.DataFrame({"n": [3, 4]})])
    batch = rows_agent().map("{n}", rows, schema=int)
    rows["n"] = [4, 3, 2, 1]
    joined = batch.join()
    assert joined.answer.tolist() == joined.n.tolist() == [1, 2, 3, 4]
    assert joined.index.tolist() == [0, 1, 0, 1] and list(rows) == ["n"]
    with pytest.raises(UsageError, match=r"repeats.*batch\.join\(\)"):
        batch.to_frame()
    with pytest.raises(UsageError, match='already have a column "n"'):
        batch.join("n")


def test_join_takes_a_series_an_array_and_a_list(rows_agent):
    def joined(rows, template="{}"):
        return rows_agent().map(template, rows, schema=int).join("got")

    assert joined(pd.Series([1], [7], name="n")).to_dict() == {"n": {7: 1}, "got": {7: 1}}
    assert joined(pl.Series([1])).to_dicts() == joined(pa.array([1])).to_pylist() == joined([1])
    assert joined(iter([{"n": 1}]), "{n}") == [{"n": 1, "got": 1}]
