import gc
import weakref

import pytest

from acp_notebook import limits
from acp_notebook.errors import UsageError
from acp_notebook.snapshots.tracking import free_what_the_user_replaced
from acp_notebook.snapshots.variables import memory
from tests.support import until
from tests.support.variables import Space

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

SALES = "sales = pd.DataFrame(dict(price=[1.0, None, 3.0] * 400, region=['n', 's', 'e'] * 400))"
MB = 2**20


@pytest.mark.parametrize(
    ("setup", "code", "footer"),
    [
        (SALES, "sales.dropna(inplace=True); sales['margin'] = 1", ["sales: 1,200 → 800 rows, column margin added"]),
        (SALES, "sales.loc[0, 'price'] = 9", ["sales: column price changed"]),
        (SALES, "sales['price'] = sales.price.astype('float32')", ["sales: column price: float64 → float32"]),
        (SALES, "del sales", ["sales: deleted (DataFrame, 1,200 rows)"]),
        (SALES, "top = sales.head(1)", ["top: new DataFrame, 1 row"]),
        (SALES, "sales.describe(); sales.price.sum(); sales.shape; sales.groupby('region').size()", []),
        (SALES, "import json; from math import pi as _; from os.path import join", []),
        ("", "from sklearn.model_selection import train_test_split", []),
        ("rate = 2", "rate *= 3", ["rate: 2 → 6"]),
        ("rate = 2000", "rate = 1000 + rate // 2", []),
        ("d = dict(a=1)", "d['b'] = 2", ["d: 1 → 2 items, key b added"]),
        ("word = 'hunter2'", "word = 'hunter22'", ["word: 7 → 8 characters"]),
        ("a = np.zeros(4); v = a[:2]", "v += 1", ["v: changed in place", "a: shares its memory with an array that changed"]),
        ("t = pl.DataFrame(dict(x=[1, 2]))", "t = t.head(1)", ["t: 2 → 1 row"]),
        ("t = pa.table(dict(x=[1], y=[2]))", "t = t.drop_columns('y')", ["t: column y removed"]),
    ],
)  # fmt: skip
def test_the_footer_says_what_changed(setup, code, footer):
    assert Space(setup).turn(code) == footer


@pytest.mark.parametrize(
    ("setup", "code", "check"),
    [
        (f"{SALES}; alias = [sales]", "sales.dropna(inplace=True)", "len(sales) == 1200 and alias[0] is sales"),
        ("s = pd.Series([1.0, 2.0])", "s.array[0] = 7", "s.tolist() == [1, 2]"),
        ("a = np.ones((2, 2)); f = pd.DataFrame(a, copy=False)", "a[0, 0] = 5", "f.iloc[0, 0] == 1"),
        (SALES, "sales.columns = ['a', 'b']; sales.attrs['k'] = 1", "list(sales) == ['price', 'region'] and not sales.attrs"),
        (SALES, "sales.loc[0, 'region'] = 'w'", "sales.region[0] == 'n'"),
        ("s = pd.Series(pd.date_range('2020', periods=2, tz='UTC'))", "s[0] = s[1]", "s[0].day == 1"),
        (SALES + "; by = sales.set_index(['region', 'price'])", "by.reset_index(inplace=True)", "by.index.nlevels == 2"),
        ("a = np.arange(6); v = a[::2]", "v[:] = 0", "a.sum() == 15 and v.base is a"),
        ("a = np.ma.array([1, 2], mask=[0, 1])", "a[1] = 3", "a.mask.tolist() == [False, True]"),
        ("s = pl.Series([2, 1]); same = s", "s.sort(in_place=True)", "same.to_list() == [2, 1]"),
        ("log = []\ndef inner(): log.append(1)\ndef outer(): inner()", "outer()", "log == []"),
        ("n = 1\ndef bump():\n global n; n += 1", "bump()", "n == 1"),
        ("def f(x, seen=[]): seen.append(x); return len(seen)", "f(1)", "f(1) == 1"),
        ("def f(): return 1", "def f(): return 2", "f() == 1"),
        ("class A:\n def m(self): return 1\na = A()", "A.m = lambda self: 2", "a.m() == 1"),
        ("@dataclasses.dataclass\nclass P: x: list\np = P([])", "p.x.append(1); p.y = 2", "vars(p) == {'x': []}"),
        ("b = bytearray(b'ab'); c = collections.Counter('aa')", "b += b'c'; c.update('b')", "b == b'ab' and c == {'a': 2}"),
        ("x = [1]", "exec('x.append(2)')", "x == [1]"),
        ("", "import json", "'json' not in globals()"),
    ],
)  # fmt: skip
def test_a_change_is_taken_back(setup, code, check):
    space = Space(setup)
    space.turn(code)
    assert not space.not_kept
    report = space.rewind()
    assert space[check]
    assert report.restored and not report.refused and not report.irreversible


@pytest.mark.parametrize(
    "model",
    [
        "linear_model.SGDRegressor(random_state=0)",
        "ensemble.RandomForestRegressor(3, random_state=0)",
        "ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=1)",
        "pipeline.make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsRegressor(2))",
    ],
)
def test_a_model_that_was_fitted_again_predicts_as_before(model):
    space = Space(
        "from sklearn import ensemble, linear_model, neighbors, pipeline, preprocessing\n"
        f"X = np.arange(20.0).reshape(10, 2) / 9; y = X[:, 0]; model = {model}.fit(X, y); held = [model]"
    )
    before = space["model.predict(X).tolist()"]
    assert space.turn("model.predict(X)") == []
    assert space.turn("model.fit(X * 2, -y)")[0].startswith("model: ")
    assert space["model.predict(X).tolist()"] != before
    assert space.rewind().restored == ["model"]
    assert space["held[0].predict(X).tolist()"] == before


def test_what_the_user_changed_since_is_left_unless_forced():
    space = Space("a = [1]; b = [1]; c = 1")
    space.turn("a.append(2); b.append(2); c = 2")
    space.user("a.append('mine'); c = 3")
    step = space.turns[-1]
    report = space.rewind()
    assert report.restored == ["b"]
    assert report.refused == ["a: it has changed since", "c: it has changed since"]
    assert space["a, b, c"] == ([1, 2, "mine"], [1], 3)
    space.turns.append(step)
    assert space.rewind(force=True).restored == ["a", "c"]
    assert space["a, c"] == ([1], 1)
    space.redo()
    assert space["a, c"] == ([1, 2, "mine"], 3)


def test_a_resource_is_named_and_costs_its_neighbours_nothing():
    space = Space(
        "state = dict(db=sqlite3.connect(':memory:'), rows=[1]); numbers = (n for n in range(3))\n"
        "lock = threading.Lock()"
    )
    space.turn("state['rows'].append(next(numbers))")
    assert space.not_kept == {
        "state": "it holds a sqlite3 Connection, whose state cannot be kept",
        "numbers": "it is a generator, whose state cannot be kept",
    }
    report = space.rewind()
    assert report.restored == ["state (in part)"]
    assert len(report.irreversible) == 2
    assert space["state['rows'], next(numbers), state['db'].execute('select 1').fetchone()"] == (
        [1],
        1,
        (1,),
    )


def test_a_checkpoint_runs_none_of_the_users_code():
    space = Space("""
calls = []
class Lazy:
    def __getattr__(self, name): calls.append(name); raise AttributeError(name)
    def __eq__(self, other): calls.append('eq')
    def __len__(self): calls.append('len')
    def __repr__(self): calls.append('repr')
    def __reduce__(self): calls.append('reduce')
    @functools.cached_property
    def heavy(self): calls.append('heavy')
class Loud(list):
    def __iter__(self): calls.append('iter')
values = [Lazy(), Loud([1]), pl.LazyFrame(dict(x=[1])).map_batches(calls.append)]
lazy = values[0]
""")
    space.turn("values.pop(); lazy.x = 1")
    space.rewind()
    assert space["calls, len(values)"] == ([], 3)


def test_what_is_past_the_budget_is_named_and_the_rest_is_kept():
    space = Space("big = np.zeros(2**20); small = [1]", size=MB)
    space.turn("big += 1; small.append(2)")
    assert space.not_kept == {"big": "it is too large for --checkpoint-size"}
    report = space.rewind()
    assert report.restored == ["small"]
    assert report.irreversible == ["big: it is too large for --checkpoint-size"]


def test_the_oldest_checkpoint_goes_first():
    space = Space("a, b, c = (np.zeros(2**17) for _ in 'abc')", size=int(2.5 * MB))
    for name in "abc":
        space.turn(f"{name} += 1")
    assert space.budget.held <= 2.5 * MB
    reports = [space.rewind() for _ in "abc"]
    assert [report.restored for report in reports] == [["c"], ["b"], []]
    assert "made way for later ones" in reports[-1].irreversible[0]


def test_code_that_only_reads_or_does_not_reach_keeps_no_copy():
    space = Space("a = np.zeros(2**20); other = 1")
    space.turn("a.sum()", "other += 1")
    assert space.budget.held < 10_000


def test_checkpoints_are_dropped_when_memory_runs_short(monkeypatch):
    space = Space("a = np.zeros(5 * 2**20)")
    space.turn("a += 1")
    assert space.budget.held >= 40 * MB
    monkeypatch.setattr(memory, "free_memory", lambda: limits.MEMORY_RESERVE_BYTES - 1)
    until(lambda: not space.budget.held)
    assert space.rewind().irreversible == ["a: its checkpoint was dropped as memory ran short"]


def test_a_value_that_the_user_deletes_is_freed():
    space = Space()
    space.turn("made = np.zeros(10)")
    made = weakref.ref(space["made"])
    space.user("del made")
    free_what_the_user_replaced(space.budget, space.names)
    gc.collect()
    assert made() is None


@pytest.mark.parametrize(
    ("group", "folder", "files"),
    [
        ("0::/pod/box", "sys/fs/cgroup/pod", ("memory.max", "memory.current", "inactive_file")),
        ("4:memory:/pod", "sys/fs/cgroup/memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)  # fmt: skip
def test_a_containers_limit_counts(tmp_path, group, folder, files):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"2:cpu:/\n{group}\n")
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / files[0]).write_text("1000\n")
    (tmp_path / folder / files[1]).write_text("700\n")
    (tmp_path / folder / "memory.stat").write_text(f"anon 5\n{files[2]} 50\n")
    assert memory.free_in_container(tmp_path) == 350


def test_sizes_are_read_as_people_type_them():
    sizes = [memory.parse_size(size) for size in ("0", 12, "500MB", "1.5 GiB", "2g", None)]
    assert sizes == [0, 12, 500 * MB, 1536 * MB, 2048 * MB, None]
    with pytest.raises(UsageError, match='"lots" is not a size'):
        memory.parse_size("lots")
