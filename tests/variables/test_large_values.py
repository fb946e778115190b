"""Large values are kept without a node for each object in them. `make bench` has the times."""

import pytest

from acp_notebook.snapshots.variables.graph import Graph
from tests.support.variables import Space

LARGE = """
rows = [dict(n=n, tags=[n], at=(n, [n])) for n in range(150_000)]
df = pd.DataFrame({name: pd.Series(list(map(str, range(20_000))), dtype=object) for name in 'ab'})
array = np.ones(10)
"""


@pytest.fixture
def followed(monkeypatch):
    """Collects each object that gets a node."""
    values = []
    node_of = Graph._node_of

    def noting(graph, value, *more):
        values.append(value)
        return node_of(graph, value, *more)

    monkeypatch.setattr(Graph, "_node_of", noting)
    return values


def test_code_that_only_reads_follows_no_data(followed):
    space = Space(LARGE + "n = 0")
    space.turn(
        "len(rows)",
        "n += len(rows)",
        "print(rows[0], rows[-3:], type(rows))",
        "df.head(); df.describe(); array.mean()",
        "count = df.a.nunique()\nfor name in df.columns: print(name, df[name].isna().sum())",
    )
    assert {type(each).__name__ for each in followed} <= {"int", "str", "NoneType"}


@pytest.mark.parametrize(
    ("code", "check"),
    [
        ("rows[5]['n'] = -1", "rows[5]['n'] == 5"),
        ("rows[5]['at'][1].append(rows[6]['tags'].pop())", "rows[5]['at'] == (5, [5]) and rows[6]['tags'] == [6]"),
        ("df['c'] = 1; df.loc[0, 'a'] = 'x'", "list(df) == ['a', 'b'] and df.a[0] == '0'"),
    ],
)  # fmt: skip
def test_a_change_takes_few_nodes_and_is_rewound(followed, code, check):
    space = Space(LARGE.replace("150_000", "2000"))
    assert len(space.turn(code)) == 1
    assert len(space.rewind().restored) == 1 and space[check]
    assert len(followed) < 100


@pytest.mark.parametrize(
    ("setup", "code", "check"),
    [
        ("a = np.ones(2) * 4", "np.sqrt(a, a)", "a[0] == 4"),
        ("a = np.array([3.0, 1, 2])", "np.median(a, overwrite_input=True)", "a[0] == 3"),
        ("lists = [[1]]", "clear = list.clear; list(map(clear, lists))", "lists == [[1]]"),
        ("rows = [1]\ndef len(x): x.clear()", "len(rows)", "rows == [1]"),
        ("class A:\n def drop(self): self.x = 1\ns = pd.Series([A()])", "s[0].drop()", "not vars(s[0])"),
    ],
)  # fmt: skip
def test_code_that_only_seems_to_read_is_rewound(setup, code, check):
    space = Space(setup)
    space.turn(code)
    assert not space[check]
    space.rewind()
    assert space[check]


def test_a_name_that_reading_code_gave_to_an_old_object_does_not_make_it_new():
    space = Space("tables = dict(a=[1])")
    space.turn("part = tables['a']", "part.append(2)")
    space.rewind()
    assert space["tables"] == {"a": [1]}


def test_records_that_refer_to_themselves_or_to_the_namespace_are_kept():
    space = Space(
        "rows = [[n] for n in range(2000)]; rows[0].append(rows); odd = [globals()] * 2000"
    )
    space.turn("rows[1].clear(); odd.pop()")
    space.user("mine = 1")
    assert sorted(space.rewind().restored) == ["odd", "rows"]
    assert space["rows[1], len(odd), mine"] == ([1], 2000, 1)
