import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from acp_notebook.prompts.values.summaries import summarise

TABLE = {"units": [1.0, None, 5.0], "city": ["Oslo", "Oslo", "Rome"], "password": ["pw1"] * 3}


@dataclass
class Login:
    user: str
    password: str


class Broken:
    def __repr__(self):
        raise RuntimeError("no")


@pytest.mark.parametrize(
    ("value", "facts"),
    [
        (
            pd.DataFrame(TABLE),
            ["shape (3, 3)", "1 missing, min 1, max 5, mean 3", "2 distinct", "Rome"],
        ),
        (
            pl.DataFrame(TABLE),
            ["shape (3, 3)", "1 missing, min 1, max 5, mean 3", "2 distinct", "Rome"],
        ),
        (pd.Series(pd.to_datetime(["2020-01-02"])), ["min 2020-01-02"]),
        (pd.DataFrame([[1, [2]]], columns=["a", "a"]), ["a (int64)", "a (object)", "1 | [2]"]),
        (pd.DataFrame(), ["shape (0, 0)"]),
        (np.array([[1, np.nan], [3, 5]]), ["float64", "min 1, max 5, mean 3, 1 NaN"]),
        ({"a": [1, {"b": 2}], "login": Login("me", "pw1")}, ["'a': [1, {'b': 2}]"]),
        (Login("me", "pw1"), [".user = 'me'", "[secret:password]"]),
        (Broken(), ["raised RuntimeError"]),
        (iter(range(3)), ["range_iterator"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_summary_holds_the_facts_and_no_secret(value, facts):
    text = summarise("x", value).text
    assert [fact for fact in facts if fact not in text] == []
    assert "pw1" not in text


def test_large_values_stay_under_8_kb():
    rows = np.arange(1_000_000)
    frame = pd.DataFrame({"n": rows, "s": rows.astype(str)})
    wide = pd.DataFrame([["€" * 500] * 2000] * 9)
    for value in (frame, pl.DataFrame({"n": rows}), wide, rows, rows.tolist(), "€" * 10**6):
        assert len(summarise("x", value).text.encode()) < 8000
    assert "min 0, max 999999" in summarise("x", frame).text


def test_a_figure_comes_with_its_picture():
    axes = Figure().subplots()
    axes.set_title("Sales")
    summary = summarise("x", axes)
    assert "title 'Sales'" in summary.text and summary.png.startswith("iVBOR")


def test_no_library_is_imported():
    script = """
import sys
from acp_notebook.prompts.values.summaries import summarise
summarise("x", {"a": 1})
sys.exit(bool({"pandas", "polars", "numpy", "matplotlib"} & sys.modules.keys()))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_statistics_miss_no_column_and_no_period():
    array = np.zeros((1_000_000, 10))
    array[:, 3] = 5
    array[-1, -1] = np.nan
    assert "min 0, max 5, mean 0.5, 1 NaN\n" in summarise("x", array).text
    assert "min 0, max 5" in summarise("x", array.T[:, ::3]).text

    days = ["Sat", "Sun"] * 499_999 + ["Sat", None]
    for library in (pd, pl):
        text = summarise("x", library.DataFrame({"day": days})).text
        assert "1 missing, 2 distinct" in text and "in a random sample of 20,000 rows" in text


def test_a_value_that_holds_itself_or_an_object_says_that_it_is_not_whole():
    loop = []
    loop.append(loop)
    for value in (loop, {"handle": object()}):
        assert "This is not the whole value" in summarise("x", value).text
