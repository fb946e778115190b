"""The state outside the variables is listed, rewound and redone like a variable."""

import importlib.util
import os
import sys

import pytest

from tests.support.variables import Space

SETUP = "import importlib, os, sys, warnings, matplotlib.pyplot as plt"
MODULE = """
import functools
TAX = 0.2
SEEN = []
def rate(): return TAX
def bump():
    global TAX
    TAX += 1
"""


@pytest.fixture
def space(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "own_config.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("OLD_SETTING", "1")
    importlib.invalidate_caches()
    yield Space(SETUP)
    sys.modules.pop("own_config", None)


@pytest.mark.parametrize(
    ("code", "line", "state"),
    [
        ("os.chdir('data')", "working folder: changed to data", "os.getcwd()"),
        ("os.environ['NEW_SETTING'] = 'x'; del os.environ['OLD_SETTING']", "os.environ: NEW_SETTING added, OLD_SETTING removed", "dict(os.environ)"),
        ("sys.path.insert(0, 'data')", "sys.path: 1 entry added", "sys.path[:]"),
        ("warnings.simplefilter('ignore', BytesWarning)", "warning filters: 1 entry added", "warnings.filters[:]"),
        ("random.seed(1)", "random state: changed", "random.getstate()"),
        ("np.random.seed(1); np.random.rand()", "numpy's random state: changed", "np.random.get_state()[1].tolist()"),
        ("np.set_printoptions(precision=2)", "numpy's print options: precision changed", "np.get_printoptions()"),
        ("pd.set_option('display.max_rows', 3)", "pandas' options: display.max_rows changed", "pd.options.display.max_rows"),
        ("plt.rcParams['figure.dpi'] = 7", "rcParams: figure.dpi changed", "plt.rcParams['figure.dpi']"),
        ("pl.Config.set_tbl_rows(1)", "os.environ: POLARS_FMT_MAX_ROWS added", "str(pl.Series(range(9)))"),
    ],
)  # fmt: skip
def test_a_setting_is_listed_rewound_and_redone(space, code, line, state):
    before = space[state]
    assert space.turn(code) == [line]
    after = space[state]
    assert after != before
    assert space.rewind().restored == [line.partition(":")[0]]
    assert space[state] == before
    space.redo()
    assert space[state] == after
    assert not space.rewind().refused and space[state] == before


def test_a_setting_that_the_user_changed_since_is_left_and_other_keys_do_not_count(space):
    space.turn("os.environ['OLD_SETTING'] = '2'; sys.path.append('theirs'); os.chdir('data')")
    space.user("os.environ['OLD_SETTING'] = 'mine'; sys.path.insert(0, 'mine')")
    step = space.turns[-1]
    report = space.rewind()
    assert report.refused == ["os.environ: it has changed since"]
    assert sys.path[0] == "mine" and "theirs" not in sys.path and os.path.isdir("data")
    space.turns.append(step)
    space.rewind(force=True)
    assert os.environ["OLD_SETTING"] == "1"
    space.redo()
    assert os.environ["OLD_SETTING"] == "mine"


def test_draws_are_taken_back_unlisted_unless_the_user_has_drawn_since(space):
    assert space.turn("drawn = np.random.rand()") == ["drawn: new float, " + str(space["drawn"])]
    drawn = space["drawn"]
    space.rewind()
    assert space["np.random.rand()"] == drawn
    space.turn("np.random.rand()")
    mine = space["np.random.rand()"]
    assert not space.rewind().refused
    assert mine not in space["np.random.rand(2).tolist()"]


def test_what_a_library_sets_while_it_is_imported_is_not_the_turns(space, tmp_path):
    (library := tmp_path / "site-packages").mkdir()
    (library / "noisy.py").write_text("import os, sys\nos.environ['OLD_SETTING'] = 'noisy'")
    sys.path.append(str(library))
    assert space.turn("import noisy") == []
    space.rewind()
    assert os.environ["OLD_SETTING"] == "noisy"
    del sys.modules["noisy"]
    space.turn("np.random.seed(1)\n__import__('noisy'), np.random.rand()")
    assert space.rewind().restored == ["numpy's random state"]
    del sys.modules["noisy"]


def test_a_warning_filter_is_taken_out_after_others_have_been_reordered(space):
    space.user("warnings.simplefilter('ignore', BytesWarning)")
    space.turn("warnings.simplefilter('error', UnicodeWarning)")
    space.user("warnings.simplefilter('ignore', BytesWarning)")
    assert space.rewind().restored == ["warning filters"]
    assert UnicodeWarning not in [each[2] for each in space["warnings.filters"]]


@pytest.mark.parametrize(
    ("imports", "code", "line"),
    [
        ("import own_config", "own_config.TAX = 0.5", "module own_config: TAX changed"),
        ("from own_config import bump", "bump()", "module own_config: TAX changed"),
        ("import own_config", "own_config.SEEN.append(1)", "own_config: changed in place"),
        ("import own_config as _", "import own_config as c; c.SEEN.append(1)", "c: changed in place"),
        ("import own_config as _", "from own_config import SEEN; SEEN += [1]", "SEEN: changed in place"),
    ],
)  # fmt: skip
def test_a_global_of_the_users_module_is_rewound(space, imports, code, line):
    space.user(imports)
    assert space.turn(code) == [line]
    space.rewind()
    assert (sys.modules["own_config"].rate(), sys.modules["own_config"].SEEN) == (0.2, [])


def test_a_reload_is_rewound(space, tmp_path):
    space.user("import own_config; own_config.SEEN.append('mine')")
    (tmp_path / "own_config.py").write_text("SEEN = []\nNEW = 1\ndef rate(): return 'new'")
    assert space.turn("importlib.reload(own_config)") == ["module own_config: reloaded"]
    space.rewind()
    assert space["own_config.rate(), own_config.SEEN, 'NEW' in dir(own_config)"] == (0.2, ["mine"], False)  # fmt: skip
    space.redo()
    assert space["own_config.rate()"] == "new"


def test_a_first_import_is_forgotten_unless_the_user_has_made_it_too(space):
    space.turn("import own_config; own_config.SEEN.append(1)")
    space.rewind()
    assert "own_config" not in sys.modules
    space.redo()
    assert space["sys.modules['own_config'] is own_config and own_config.SEEN"] == [1]
    space.user("from own_config import rate")
    space.rewind()
    assert "own_config" in sys.modules


@pytest.mark.parametrize("decorator", ["functools.cache", "functools.lru_cache(4)"])
def test_a_cached_value_is_put_back(decorator):
    space = Space(f"@{decorator}\ndef load(name): return dict(rows=[name])\nload('a')")
    space.turn("load('a')['rows'].clear()")
    assert space.rewind().restored == ["load"]
    assert space["load('a')"] == {"rows": ["a"]}


@pytest.mark.parametrize(
    ("setup", "is_back"),
    [("cache\ndef tax(x): return x * rate\ntax(1)", True), ("lru_cache\ndef tax(x): return x * rate", True), ("lru_cache\ndef tax(x): return x * rate\ntax(1)", False)],
)  # fmt: skip
def test_a_value_that_the_turn_cached_is_forgotten_or_else_named(setup, is_back):
    space = Space(f"rate = 1\n@functools.{setup}")
    entries = space["tax.cache_info().currsize"]
    space.turn("rate = 5; tax(2)")
    report = space.rewind()
    assert space["tax.cache_info().currsize"] == entries + (not is_back)
    assert space["tax(2)"] == 2 if is_back else "cache_clear" in report.irreversible[0]


def test_a_table_that_is_dropped_from_duckdbs_default_connection_is_named():
    space = Space(
        "import duckdb; duckdb.sql('create table gone(x int); create table other(x int)')"
    )
    space.turn(
        "duckdb.execute('select 42'); answer = duckdb.fetchall()",
        "duckdb.sql('drop table gone'); duckdb.sql('create or replace table other(y int)')",
    )
    assert space["answer"] == [(42,)]
    assert space.rewind().irreversible == [
        "DuckDB's table gone: it was dropped or renamed",
        "DuckDB's table other: it was replaced or altered",
    ]
    space.user("duckdb.sql('drop table other; create temp table scratch(x int)')")
    space.turn("duckdb.sql('DROP TABLE scratch; drop table if exists never')")
    assert space.not_kept == {"DuckDB's table scratch": "it was dropped or renamed"}


def test_a_lazy_module_is_not_woken(space, tmp_path):
    (tmp_path / "sleepy.py").write_text("import os; os.environ['OLD_SETTING'] = 'awake'")
    spec = importlib.util.spec_from_file_location("sleepy", tmp_path / "sleepy.py")
    sys.modules["sleepy"] = module = importlib.util.module_from_spec(spec)
    importlib.util.LazyLoader(spec.loader).exec_module(module)
    space.turn("x = 1")
    del sys.modules["sleepy"]
    assert os.environ["OLD_SETTING"] == "1"


def test_what_the_user_has_set_to_the_same_value_is_left(space):
    code = "rate = 0.7; made = 3; os.environ['OLD_SETTING'] = '2'; random.seed(1)"
    space.user("rate = 0.5")
    space.turn(f"{code}; other = 1; os.chdir('data')")
    space.user(f"{code}; [other for other in 'ab']; print(os.getcwd())")
    report = space.rewind()
    names = ["rate", "made", "os.environ", "random state"]
    assert sorted(report.refused) == sorted(f"{name}: you have set it since" for name in names)
    assert report.restored == ["other (removed)", "working folder"]
