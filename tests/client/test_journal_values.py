"""Data counts in full in a question, wherever it is inside an attached value."""

import shutil
import sqlite3
from collections import OrderedDict, UserDict, deque, namedtuple
from dataclasses import dataclass, field
from types import MappingProxyType, SimpleNamespace
from typing import Any

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
import scipy.sparse
import xarray as xr

from acp_notebook.prompts.attachments import of_value
from acp_notebook.records.portable import PortablePaths
from acp_notebook.replay import queries
from tests.support import ROOT

pytestmark = [
    pytest.mark.usefixtures("in_process"),
    pytest.mark.filterwarnings("ignore:.*over 200 kB"),
]
FIXTURE = ROOT / "tests/fixtures/journal-2-large-values.acp.jsonl"


def numbers(change):
    """Moves one value in the middle, which changes no statistic and neither end."""
    return np.roll(np.arange(120_000) == 60_000, change).astype(int)


def frame(change):
    return pd.DataFrame({"n": numbers(change)})


def in_a_cell(value):
    cells = np.empty(1, object)
    cells[0] = value
    return cells


@dataclass
class Split:
    train: Any = field(repr=False)


class Slotted:
    __slots__ = ("_data",)

    def __init__(self, data):
        self._data = data


class Model(pydantic.BaseModel):
    data: Any


def holding_itself(value):
    items = [value]
    items.append(items)
    return items


HOLDERS = {
    "dict": lambda value: {"train": value},
    "list": lambda value: [1, [value]],
    "list of dicts": lambda value: [{"a": 1}, {"a": value}],
    "namedtuple": namedtuple("Pair", "only"),
    "deque": lambda value: deque([value]),
    "OrderedDict": lambda value: OrderedDict(a=value),
    "UserDict": lambda value: UserDict(a=value),
    "proxy": lambda value: MappingProxyType({"a": value}),
    "values": lambda value: {"a": value}.values(),
    "dataclass": Split,
    "slots": Slotted,
    "namespace": lambda value: SimpleNamespace(a=value),
    "pydantic": lambda value: Model(data=value),
    "attrs": attrs.make_class("Held", ["a"]),
    "object array": in_a_cell,
    "object column": lambda value: pd.DataFrame({"a": in_a_cell(value)}),
    "polars objects": lambda value: pl.Series([Split(value)], dtype=pl.Object),
    "beside a connection": lambda value: {"db": sqlite3.connect(":memory:"), "a": value},
    "cycle": holding_itself,
}
TABLES = {
    "array": numbers,
    "masked": lambda change: np.ma.array(np.ones(120_000), mask=numbers(change)),
    "structured": lambda change: np.rec.fromarrays([numbers(change), numbers(0).astype("i1")]),
    "strings": lambda change: frame(change).astype(str),
    "missing strings": lambda change: frame(change).astype(str).where(frame(change) == 0),
    "objects": lambda change: frame(change).astype(object),
    "nullable": lambda change: frame(change).astype("Int64"),
    "categories": lambda change: frame(change).astype("category"),
    "dates": lambda change: pd.to_datetime(frame(change).n, utc=True),
    "index": lambda change: frame(0).set_index([numbers(0), numbers(change)]),
    "Index": lambda change: pd.Index(numbers(change)),
    "polars": lambda change: pl.DataFrame({"n": numbers(change)}),
    "arrow": lambda change: pa.table({"n": numbers(change)}),
    "arrow lists": lambda change: pa.array(numbers(change).reshape(-1, 2).tolist()),
    "arrow times": lambda change: pa.array(numbers(change), pa.time64("ns")),
    "sparse": lambda change: scipy.sparse.csr_array(numbers(change).reshape(100, -1)),
    "xarray": lambda change: xr.Dataset({"n": ("x", numbers(change))}),
    "set": lambda change: {*range(60_000), 70_000 + change},
}


def digest_of(value, root="", recorded=set):
    return queries.identify(of_value("value", value), PortablePaths(root), recorded).digest


@pytest.mark.parametrize("recorded", [set, None], ids=["prompt", "batch"])
@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_a_frame_counts_in_full_whatever_holds_it(hold, recorded):
    first, same, changed = (digest_of(hold(frame(n)), recorded=recorded) for n in (0, 0, 1))
    assert first == same != changed


@pytest.mark.parametrize("hold", [lambda value: value, HOLDERS["dict"]], ids=["alone", "in a dict"])
@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_each_kind_of_table_counts_in_full(make, hold):
    first, same, changed = (digest_of(hold(make(change))) for change in (0, 0, 1))
    assert first == same != changed


def test_layout_display_options_and_the_folder_are_no_change():
    words = pd.DataFrame({"word": [f"w{n}" for n in range(60_000)]})
    in_pieces = pd.concat([words[:7], words[7:7], words[7:]])
    square = numbers(0).reshape(300, 400)
    here = digest_of([words, square, "/one/place/a.csv"], "/one/place")
    with pd.option_context("display.max_rows", 2):
        assert here == digest_of([in_pieces, np.asfortranarray(square), "/other/a.csv"], "/other")


def test_changed_rows_in_a_dict_are_asked_about(puppet, work):
    turns = [
        puppet(journal=work / "a.acp.jsonl").prompt("Look", {"train": frame(change)})
        for change in (0, 0, 1)
    ]
    assert [bool(turn.replayed) for turn in turns] == [False, True, False]


def test_what_cannot_be_read_is_asked_about_and_fails_no_prompt(puppet, work, monkeypatch):
    class Broken(list):
        def __iter__(self):
            raise RuntimeError("no")

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    deep = []
    for _ in range(5000):
        deep = [deep]
    (work / "big.bin").write_bytes(b"\0" * 2**21)
    monkeypatch.setattr(queries, "_file_digest", refuse)
    for value in (Broken([1]), deep, work / "big.bin"):
        for _ in range(2):
            turn = puppet(journal=work / "a.acp.jsonl").prompt("Look", value)
            assert turn.text and not turn.replayed


def large_values(change):
    return [numbers(change), numbers(change).tolist(), {"rows": numbers(change).tolist()}]


def test_an_older_journal_of_large_values_replays_until_they_change(puppet, work):
    journal = shutil.copy(FIXTURE, work)
    for change, is_recorded in ((0, True), (1, False)):
        for value in [frame(change), *large_values(change)]:
            turn = puppet(name="puppet", journal=journal).prompt("Look", value)
            assert bool(turn.replayed) == is_recorded and not turn.stale
