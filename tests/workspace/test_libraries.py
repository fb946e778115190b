"""What a model is told of other libraries' objects, and that looking changes nothing."""

import sqlite3
from collections import defaultdict
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from acp_notebook.prompts.mentions import mentioned
from acp_notebook.prompts.values.summaries import summarise

FRAME = pd.DataFrame({"price": [731.5, 2.0], "town": ["Oslo", "Bergen"]})


def text_of(value):
    text = summarise("x", value).text
    assert "raised" not in text, text
    return text


def explode(*args):
    raise AssertionError("it was computed")


def test_connections_show_their_tables_and_keep_their_state():
    import duckdb

    lite = sqlite3.connect(":memory:")
    lite.execute("create table sales(price real)")
    lite.execute("insert into sales values (1)")
    assert "sales(price REAL)" in text_of(lite) and lite.in_transaction
    duck = duckdb.connect().execute("create table sales(price double); select 42")
    assert "main.sales(price DOUBLE)" in text_of(duck) and duck.fetchall() == [(42,)]


@pytest.mark.parametrize("pool", ["SingletonThreadPool", "StaticPool", "QueuePool"])
def test_sqlalchemy_shows_no_address_and_rolls_nothing_back(pool):
    import sqlalchemy

    url = "sqlite:///hidden.db" if pool == "QueuePool" else "sqlite://"
    engine = sqlalchemy.create_engine(url, poolclass=getattr(sqlalchemy.pool, pool))
    with engine.connect() as connection:
        connection.exec_driver_sql("create table sales(price real)")
        connection.commit()
        connection.exec_driver_sql("insert into sales values (1)")
        for text in (text_of(engine), text_of(connection)):
            assert "sales(price REAL)" in text and "hidden" not in text
        assert connection.exec_driver_sql("select count(*) from sales").scalar() == 1


def test_lazy_tables_are_not_computed():
    import dask.dataframe
    import duckdb
    import ibis

    table = ibis.table({"price": "float"}, name="t")
    tables = [
        pl.LazyFrame({"price": [1.0]}).map_batches(explode),
        dask.dataframe.from_pandas(FRAME).map_partitions(explode, meta=FRAME),
        duckdb.sql("select error('it was computed') as price from range(1)"),
        table.filter(table.price > 1),
    ]
    for value in tables:
        assert "  price (" in text_of(value) and "not been computed" in text_of(value)
    assert "not the whole value" in text_of({"tables": tables})
    reader = pa.Table.from_pandas(FRAME).to_reader()
    assert "price (double)" in text_of(reader) and reader.read_all().num_rows == 2


def test_arrays_models_and_charts():
    import altair
    import plotly.express
    import scipy.sparse
    import xarray
    from sklearn.linear_model import Ridge

    assert "a ('t',): float64" in text_of(xarray.Dataset({"a": ("t", np.ones(3))}))
    assert "3 stored values" in text_of(scipy.sparse.eye(3, format="csr"))
    model = Ridge(alpha=7)
    assert "not fitted\n  alpha = 7" in text_of(model)
    assert "fitted, on ['price']" in text_of(model.fit(FRAME[["price"]], [1, 2]))
    bars = altair.Chart(pd.concat([FRAME] * 5000)).mark_bar().encode(x="town", y="price")
    for chart in (plotly.express.bar(FRAME, x="town", y="price"), bars | bars):
        text = text_of(chart)
        assert '"bar"' in text and "price" in text and "Oslo" not in text and "731" not in text
    assert len(bars.data) == 10_000


def test_a_class_gives_its_own_summary():
    class Cohort:
        def _acp_summary_(self):
            return "12 patients"

    assert text_of(Cohort()).endswith("Cohort\n12 patients")


def test_a_part_is_found_with_no_call(work):
    class Lazy:
        costly = property(explode)
        __getattr__ = explode

    config = SimpleNamespace(db={"host": "h", "password": "hunter-22"}, lazy=Lazy())
    variables = {"df": FRAME, "config": config, "counts": defaultdict(explode), "Out": {12: [5]}}
    text = '@df.price, @df["town"] @config.db.host. @config.db.password @Out[12][0]?'
    found, warnings = mentioned(text, variables, work)
    assert [each.name for each in found] == [
        "df.price",
        'df["town"]',
        "config.db.host",
        "config.db.password",
        "Out[12][0]",
    ]
    assert not warnings and "Oslo" not in found[0].text and "hunter" not in found[3].text
    (work / "notes.md").touch()
    _, warnings = mentioned("@df.prise @counts[1] @config.lazy.costly @ntoes.md", variables, work)
    assert ['Did you mean "price"' in warnings[0], '"notes.md"' in warnings[3]] == [True, True]


def test_folders_notebooks_and_large_tables(work):
    (work / "src" / "build").mkdir(parents=True)
    (work / "src" / "a.py").touch()
    (work / ".gitignore").write_text("build/")
    cells = [nbformat.v3.new_code_cell("old = 1")]
    nbformat.write(
        nbformat.v3.new_notebook(worksheets=[nbformat.v3.new_worksheet(cells=cells)]),
        work / "old.ipynb",
    )
    large = pd.concat([FRAME] * 20_000).assign(password="hunter-22")
    large.to_csv("a.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    large.to_parquet("a.parquet", index=False)
    tree, notebook, csv, parquet = (
        each.text for each in mentioned("@src @old.ipynb @a.csv @a.parquet", {}, work)[0]
    )
    assert tree.endswith("files:\n  a.py") and notebook.endswith("\nold = 1")
    assert (
        "\nprice;town;password\n731.5;Oslo;" in csv
        and "40,000 rows" in parquet
        and "price (double)" in parquet
    )
    assert "731.5 | Oslo" in parquet and "hunter" not in csv + parquet


def test_sources_from_cells_and_completion(kernel):
    kernel.connect()
    kernel.run(
        "import dataclasses\n@dataclasses.dataclass\nclass Point:\n    x: int  # across\ndef f():\n    return 1  # one"
    )
    kernel.run("p = Point(1); 42")
    sent = kernel.run("%%prompt --dry-run --no-context\n@Point and @f").text
    assert (
        "@dataclasses.dataclass\\nclass Point:\\n    x: int  # across" in sent and "# one" in sent
    )
    assert kernel.complete("%%prompt\n@p.") == ["%%prompt\n@p.x"]
    assert (
        kernel.do("tell(tool('inspect_variable', name='p.x'))")["content"][0]["text"]
        == "p.x: int\n1"
    )
