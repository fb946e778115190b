"""Which later cells read what a cell sets."""

import pytest

from acp_notebook.workspace.cells.readers import Reader, names_set_by, readers_of


def reading(*later, above=""):
    """Returns the places in `later` of the cells that read `rate`."""
    return [each.cell - 2 for each in readers_of([above, "rate = 2", *later], 1, {"rate"})]


def test_a_reader_is_named_with_what_it_reads_and_the_cells_in_between():
    cells = ["print(rate)", "rate = 2", "tax = n * rate", "", "n", "print(tax)", "%%prompt\n@tax?"]
    assert readers_of(cells, 1, {"rate"}) == [
        Reader(2, ("rate",), (), is_prompt=False),
        Reader(5, ("tax",), (2,), is_prompt=False),
        Reader(6, ("tax",), (2,), is_prompt=True),
    ]


@pytest.mark.parametrize(
    "between",
    [
        "x = rate",
        "x += rate",
        "a, (x, b) = f(rate)",
        "x['a'] = rate",
        "x.fit(rate)",
        "%time x = rate",
        "%%time\nx = rate",
        "x = !echo {rate}",
        "x = df.query('a > @rate')",
        "x = duckdb.sql('from\\nrate')",
        "x = [rate * n for n in y]",
        "x = await f(rate)",
        "x = f'{rate}'",
        "def x(): return rate",
        "if rate: x = 1",
        "for x in rate: pass",
        "with open(rate) as x: pass",
        "try: pass\nexcept E: x = rate",
        "match rate:\n case 1: x = 1",
        "%%prompt -o x\nIs @rate.mean high?",
        "%%prompt --each rate[:3] -o x\n{value}",
    ],
)
def test_a_value_is_followed_through_a_cell(between):
    assert reading(between, "print(x)") == [0, 1]


@pytest.mark.parametrize(
    ("later", "readers"),
    [
        (["rate = 3\nprint(rate)", "rate"], []),
        (["rate = rate + 1", "rate"], [0, 1]),
        (["if c: rate = 3", "rate"], [1]),
        (["if c:\n rate = 3\n print(rate)"], []),
        (["for rate in y: print(rate)", "[rate for rate in y]"], []),
        (["def f(rate): return rate", "f(1)", "x.rate", "f(rate=1)", "'rate' # rate"], []),
        (["class C: rate = 1", "rate"], [1]),
        (["a = rate\nb = 1", "b", "a"], [0, 2]),
        (["import lib\nlib.plot(rate)", "lib.plot(1)"], [0]),
        (["rate +", "%%prompt\nThe rate, me@rate.org"], []),
    ],
)
def test_only_a_real_read_counts(later, readers):
    assert reading(*later) == readers


def test_a_function_from_above_reads_when_it_is_called():
    above = "def tax(n): return n * rate\ntotal = lambda n: n + tax(n)\nearly = tax(1)"
    assert reading("total(1)", "early", above=above) == [0]


def test_a_cell_sets_its_names_its_parts_and_what_the_edit_removed():
    before = "import numpy as np\nimport a as lib\ngone = 1"
    code = "import numpy as np\nimport b as lib\nx = 1\ndf.loc[0, 'a'] = 2\nother.head()"
    assert names_set_by(code, before) == {"lib", "gone", "x", "df"}
