"""A random namespace is changed at random and rewound, and must then behave like its twin."""

import collections
import itertools
import random
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from acp_notebook.snapshots.variables.keepers import bulk
from tests.support import slow
from tests.support.variables import Space

pytestmark = pytest.mark.filterwarnings("ignore")

PRELUDE = """
class Box:
    count = 0
    def __init__(self, item): self.item = item
    def put(self, item): self.item = item; Box.count += 1
class Slim:
    __slots__ = ("item",)
    def __init__(self, item): self.item = item
def counter():
    seen = []
    def note(): seen.append(len(seen))
    return note
"""
MAKERS = {
    "list": ["[1, 2, 3]", "[{any}, {any}]", "collections.deque([{any}])"],
    "dict": ["dict(a={any}, b={n})", "collections.OrderedDict(a={any})", "collections.defaultdict(list, a={any})"],
    "set": ["set(range({n}))"],
    "tuple": ["({any}, {n})"],
    "box": ["Box({any})", "Slim({any})"],
    "array": ["np.arange(12.0)", "{array}[1:]", "{array}[::-1]", "np.arange(24).reshape(6, 4).T[1]"],
    "frame": [
        "pd.DataFrame(dict(x=[1.0, None, 3.0], y=[4, 5, 6], s=list('abc')))",
        "pd.DataFrame(dict(x=[1.0, 2.0], y=pd.array([1, None]), s=pd.Categorical(['a', 'b'])))",
        "pd.DataFrame(dict(x=[1.0, 2.0], y=[1, 2], s=[[{n}], [2]]))",
        "{frame}.copy()",
    ],
    "polars": ["pl.DataFrame(dict(x=[1, 2, 3]))"],
    "arrow": ["pa.table(dict(x=[1, {n}]))"],
    "call": ["counter()", "lambda: {list}.append({n})", "functools.partial({list}.append, {n})"],
    "rng": ["np.random.default_rng({n})", "random.Random({n})"],
}  # fmt: skip
CHANGES = [
    "{list}.append({any})", "{list}.reverse()", "{list}.clear()", "{dict}['k{n}'] = {any}",
    "{dict}.pop('a', None)", "{set}.add({n})", "{set}.clear()", "{box}.item = {any}",
    "Box(1).put({n})", "Box.extra = {n}", "{array}[:2] = {n}", "{array} *= 2", "{array}.sort()",
    "{frame}.dropna(inplace=True)", "{frame}['z{n}'] = {n}", "{frame}.iloc[:1, 0] = {n}",
    "{frame}.sort_values('y', ascending=False, inplace=True)", "{frame}.index.name = 'i{n}'",
    "[each.append(1) for each in {frame}['s'] if type(each) is list]", "{frame} = {frame}.head(2)",
    "{polars}[0, 'x'] = {n}", "{polars}.extend({polars}.head(1))",
    "{arrow} = {arrow}.slice(1)", "{call}()", "{rng}.random()", "new{n} = {any}",
    "{list} = [{any}]", "globals()['{dict}']['dynamic'] = {n}",
    "[each.append(0) for each in {tuple} if type(each) is list]", "gone = {any}; del gone",
    "def counter(): return int",
]  # fmt: skip


class Writer:
    """Fills a template with the names of variables of the right kind."""

    def __init__(self, seed):
        self.random, self.names = random.Random(seed), collections.defaultdict(list)

    def fill(self, template):
        every = list(itertools.chain(*self.names.values())) or ["None"]
        picks = {kind: self.random.choice(names) for kind, names in self.names.items() if names}
        return template.format(any=self.random.choice(every), n=self.random.randrange(9), **picks)

    def setup(self):
        lines = [PRELUDE]
        for number, kind in enumerate([*MAKERS, *self.random.choices(list(MAKERS), k=14)]):
            made = self.names[kind]
            maker = self.random.choice([*MAKERS[kind], f"{{{kind}}}"]) if made else MAKERS[kind][0]
            lines.append(f"{kind}{number} = {self.fill(maker)}")
            made.append(f"{kind}{number}")
        return "\n".join(lines)

    def changes(self):
        return "\n".join(map(self.fill, self.random.choices(CHANGES, k=self.random.randint(1, 4))))


def picture(space):
    """Returns every value, with a number for each object, and which arrays share memory."""
    numbers, arrays, alive = {}, [], []

    def draw(value):
        if isinstance(value, int | float | str | None | types.ModuleType):
            return repr(value)
        if id(value) in numbers:
            return numbers[id(value)]
        numbers[id(value)] = len(numbers)
        alive.append(value)
        return type(value).__name__, contents(value)

    def contents(value):
        match value:
            case dict():
                return [(key, draw(item)) for key, item in value.items()]
            case set():
                return sorted(value)
            case list() | tuple() | collections.deque():
                return list(map(draw, value))
            case np.ndarray():
                arrays.append(value)
                return value.tolist()
            case pd.DataFrame():
                return repr(value), str(value.dtypes)
            case pl.DataFrame() | pa.Table():
                return repr(value)
            case np.random.Generator():
                return value.bit_generator.state
            case random.Random():
                return value.getstate()
            case type():
                return [getattr(value, name, None) for name in ("count", "extra")]
            case types.FunctionType():
                cells = [draw(cell.cell_contents) for cell in value.__closure__ or ()]
                return value.__code__.co_code, cells
        return draw(value.func.__self__ if hasattr(value, "func") else value.item)

    names = sorted(name for name in space.names if not name.startswith("__"))
    values = {name: draw(space.names[name]) for name in names}
    return values, [np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2)]


@pytest.mark.parametrize("first_seed", [0, 50, slow(100), slow(150)])
@pytest.mark.parametrize("fewest_in_bulk", [bulk.FEWEST_ITEMS, 1])
def test_a_rewound_namespace_is_like_its_twin_and_goes_on_like_it(
    monkeypatch, first_seed, fewest_in_bulk
):
    monkeypatch.setattr(bulk, "FEWEST_ITEMS", fewest_in_bulk)
    for seed in range(first_seed, first_seed + 50):
        writer = Writer(seed)
        setup = writer.setup()
        space, untouched, changed = Space(setup), Space(setup), Space(setup)
        turns = [[writer.changes() for _ in range(1 + seed % 2)] for _ in range(1 + seed % 3)]
        for runs in turns:
            space.turn(*runs)
            changed.user("\n".join(runs))
        story = f"seed {seed}:\n{setup}\n{turns}"
        assert picture(space) == picture(changed), story

        reports = [space.rewind() for _ in turns]
        assert picture(space) == picture(untouched), story
        twin = untouched
        if seed % 4 == 0:
            reports += [space.redo() for _ in turns]
            twin = changed
        assert not any(report.refused or report.irreversible for report in reports), story

        later = writer.changes()
        space.user(later)
        twin.user(later)
        assert picture(space) == picture(twin), f"{story}\n{later}"
