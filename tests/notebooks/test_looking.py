"""Which code is known to have no effect."""

import collections
import json
import random
import sqlite3
import types

import numpy as np
import pandas as pd
import pytest

from acp_notebook.notebooks.looking import only_looks


class Model:
    def describe(self):
        random.seed(1)


NAMESPACE = {
    "np": np,
    "pd": pd,
    "json": json,
    "random": random,
    "config": types.ModuleType("config"),
    "df": pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}),
    "rows": [{"a": 1}],
    "model": Model(),
    "models": {"best": [Model()]},
    "groups": collections.defaultdict(list),
    "lines": iter("abc"),
    "rng": np.random.default_rng(),
    "connect": sqlite3.connect,
    "max": Model().describe,
}


@pytest.mark.parametrize(
    "code",
    [
        "df.head()",
        "print(df.shape, df.dtypes)\ndf.groupby('b').a.agg(['mean', 'sum']).round(2)",
        "import pandas as pd\npd.crosstab(df.a, df.b)",
        "df[df.a > 1].b.str.upper().value_counts()",
        "df.query('a > 1').apply(lambda column: len(column))",
        "print(f'{np.mean(df.a):.2f}', json.dumps(rows))",
        "sorted((row['a'] for row in rows), key=abs)",
        "not_defined",
    ],
)
def test_code_that_only_looks(code):
    assert only_looks(code, NAMESPACE) and only_looks(code)


@pytest.mark.parametrize(
    "code",
    [
        "np.random.seed(42)",
        "np.random.rand()",
        "random.random()",
        "config.TAX = 0.5",
        "setattr(config, 'TAX', 0.5)",
        "df.sample(1)",
        "df.dropna(inplace=True)",
        "df.dropna(**options)",
        "df.to_sql('t', 'sqlite://')",
        "df.a.map(rows.append)",
        "df.query('@connect(b)')",
        "pd.set_option('display.max_rows', 3)",
        "[0 for config.TAX in [1]]",
        "(x := 1)",
        "x = df.head()",
        "del df",
        "%cd ..",
        "!touch a",
        "await job",
    ],
)
def test_code_whose_text_shows_that_it_may_have_an_effect(code):
    assert not only_looks(code, NAMESPACE) and not only_looks(code)


@pytest.mark.parametrize(
    "code",
    [
        "model.describe()",
        "models['best'][0].describe()",
        "config.describe()",
        "groups['new']",
        "list(lines)",
        "max()",
        "list(map(connect, ['a.db']))",
        "list(map(exec, ['x = 1']))",
        "import numpy as other",
    ],
)
def test_code_that_reaches_more_than_plain_data(code):
    assert not only_looks(code, NAMESPACE)
