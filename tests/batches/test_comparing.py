"""`Batch.compare`, with its numbers checked against those of scikit-learn and SciPy."""

import random
from dataclasses import dataclass

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from acp_notebook import UsageError

pytestmark = [pytest.mark.usefixtures("in_process"), pytest.mark.filterwarnings("ignore:.*failed")]


@pytest.mark.parametrize("seed", range(4))
def test_the_numbers_are_those_of_scikit_learn(rows_agent, seed):
    draw = random.Random(seed)
    truth = draw.choices("abcd", [5, 3, 1, 1], k=draw.randint(20, 80))
    said = [each if draw.random() < 0.3 * seed else draw.choice("abce") for each in truth]
    rows = pd.DataFrame({"said": said, "label": truth}, index=range(100, 100 + len(said)))
    found = rows_agent().map("{said}", rows).compare("label")
    classes = sorted({*truth, *said})
    assert found.agreement == metrics.accuracy_score(truth, said)
    assert found.kappa == pytest.approx(metrics.cohen_kappa_score(truth, said))
    assert found.confusion.to_numpy().tolist() == metrics.confusion_matrix(truth, said).tolist()
    assert list(found.confusion.index) == list(found.confusion.columns) == classes
    same = rows.said == rows.label
    wilson = binomtest(same.sum(), len(rows)).proportion_ci(method="wilson")
    assert found.interval == pytest.approx(tuple(wilson))
    assert found.differing.equals(rows[~same].assign(answer=rows.said, truth=rows.label))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_its_tables_are_of_the_rows_own_library(rows_agent, make):
    rows = make({"said": ["true", "false", "true"], "truth": [1, 1, 1]})
    batch = rows_agent().map("{said}", rows, schema=bool)
    found = batch.compare(rows["truth"])
    as_dict = lambda table: pa.table(table).to_pydict()  # noqa: E731
    assert type(found.confusion) is type(found.differing) is type(rows)
    assert as_dict(found.confusion) == {"truth": [False, True], "False": [0, 1], "True": [0, 2]}
    assert as_dict(found.differing)["answer"] == [False] and "_truth" in as_dict(found.differing)
    assert len(batch.compare(batch).differing) == 0


def test_rows_that_lack_an_answer_or_a_truth_are_left_out_and_counted(rows_agent):
    batch = rows_agent().map("{}", ["1", "2", "no", "4"], schema=int, retries=0)
    found = batch.compare([1.0, 3, 3, float("nan")])
    assert (len(found), found.agreement, found.unanswered, found.unlabelled) == (2, 0.5, 1, 1)
    assert "1 row with no answer" in repr(found) and "1 row with no truth" in repr(found)
    assert found.differing == [{"value": "2", "answer": 2, "truth": 3}]


def test_a_series_is_paired_by_its_index_and_never_by_a_guess(rows_agent):
    rows = pd.Series([1, 2, 3], index=["x", "y", "z"])
    batch = rows_agent().map("{}", rows, schema=int)
    assert batch.compare(rows[::-1]).agreement == 1 and len(batch.compare(rows[1:])) == 2
    for truth, said in [
        (rows.reset_index(drop=True), "neither that of the rows"),
        (pd.concat([rows, rows]), "neither that of the rows"),
        ([1, 2], "3 rows and the truth 2"),
        (["1", "2", "3"], "answers are numbers.*truth has texts"),
        ([None] * 3, "No row has both"),
        (rows.to_frame(), "one column"),
    ]:
        with pytest.raises(UsageError, match=said):
            batch.compare(truth)


def test_an_earlier_batch_must_be_about_the_same_rows(rows_agent):
    agent = rows_agent()
    earlier = agent.map("{}", [1, 2, 3, 4], schema=int, sample=2)
    found = agent.map("do tell({})", [1, 2, 3, 4], schema=int).compare(earlier)
    assert (len(found), found.agreement) == (2, 1)
    with pytest.raises(UsageError, match="about other rows"):
        agent.map("{}", [4, 3, 2, 1], schema=int).compare(earlier)


@dataclass
class Verdict:
    label: str
    why: str


def test_one_field_of_a_model_is_compared(rows_agent):
    rows = pd.DataFrame({"said": ["a", "b"], "label": ["a", "a"]})
    batch = rows_agent().map('{{"label": "{said}", "why": ""}}', rows, schema=Verdict)
    assert (
        batch.compare(rows.label).agreement == batch.compare(["a", "a"], "label").agreement == 0.5
    )
    with pytest.raises(UsageError, match=r"field=\. They have label, why"):
        batch.compare(["a", "a"])


def test_the_drawing_keeps_text_as_text_and_says_what_it_leaves_out(rows_agent):
    rows = ["<script>x</script>", "Spam", *map(str, range(30))]
    found = rows_agent().map("{}", rows).compare(["a", "spam", *["b"] * 30])
    html = found._repr_mimebundle_()["text/html"]
    assert "<script>" not in html and "&lt;script&gt;" in html
    for note in ("too many classes", "20 of the 32", "In 1 row, only case or spaces differ"):
        assert note in html


def test_an_index_that_may_have_been_reset_and_a_late_column_are_refused(rows_agent):
    rows = pd.DataFrame({"n": [1, 2, 3, 4], "m": [1, 2, 3, 4]})
    batch = rows_agent().map("{n}", rows, schema=int)
    assert len(batch.compare(rows.m.head(2))) == 2
    with pytest.raises(UsageError, match="only counts from 0"):
        batch.compare(rows.m.tail(2).reset_index(drop=True))
    with pytest.raises(UsageError, match="about other rows"):
        batch.compare(rows_agent().map("{m}", rows[::-1].reset_index(), schema=int))
    with pytest.raises(UsageError, match='no column "late" when the batch ran'):
        batch.compare("late")
