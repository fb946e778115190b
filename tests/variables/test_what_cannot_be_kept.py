"""Whatever a checkpoint cannot keep or restore is named, and the rest is still taken back."""

import sys

import polars as pl
import pytest

from acp_notebook import limits
from acp_notebook.snapshots.variables.keepers import arrays, frames
from tests.support.variables import Space


def test_a_variable_with_too_many_objects_is_named(monkeypatch):
    monkeypatch.setattr(limits, "VARIABLE_OBJECTS", 50)
    space = Space("many = [[n] for n in range(100)]; few = [1]")
    space.turn("many[0].append(1); few.append(2)")
    assert "too many objects" in space.not_kept["many"]
    report = space.rewind()
    assert space["few"] == [1] and report.irreversible[0].startswith("many: ")


def test_an_array_can_be_resized_and_is_then_named():
    space = Space("a = np.zeros(3)")
    # From Python 3.14 on, numpy takes any global array for one that is referenced elsewhere.
    space.turn(f"a.resize(5, refcheck={sys.version_info < (3, 14)})")
    assert space["a.shape"] == (5,) and "cannot resize" in space.not_kept["a"]


def test_a_write_through_the_base_of_a_view_is_taken_back():
    space = Space("whole = np.zeros(4); part = whole[:2]")
    space.turn("part.base[3] = 7")
    space.rewind()
    assert space["whole.tolist()"] == [0, 0, 0, 0]


def failing(*arguments):
    raise MemoryError


def test_a_copy_that_fails_costs_only_its_own_variable(monkeypatch):
    space = Space("a = np.zeros(3); b = [1]")
    monkeypatch.setattr(arrays.Array, "copy", failing)
    space.turn("a[0] = 1; b.append(2)")
    assert list(space.not_kept) == ["a"]
    assert space.rewind().restored == ["b"] and space["b"] == [1]


def test_a_value_that_cannot_be_written_back_is_not_reported_as_restored(monkeypatch):
    space = Space("a = np.zeros(3); b = [1]")
    space.turn("a[0] = 1; b.append(2)")
    monkeypatch.setattr(arrays.Array, "restore", failing)
    report = space.rewind()
    assert report.restored == ["b"]
    assert report.irreversible == ["a: a part of it could not be put back"]


def test_a_variable_that_shares_data_with_one_that_is_left_is_left_too():
    space = Space("inner = [1]; outer = [inner]")
    space.turn("inner.append(2); outer.append(3)")
    space.user("outer.append(4)")
    assert "inner: it shares data with outer, which is left too" in space.rewind().refused
    assert space["outer"] == [[1, 2], 3, 4]


@pytest.mark.parametrize("method", ["facts", "outline", "references", "size", "copy"])
def test_a_keeper_that_fails_costs_only_its_own_object(monkeypatch, method):
    space = Space("t = pl.DataFrame(dict(x=[1])); b = [1]")
    monkeypatch.setattr(frames.PolarsFrame, method, failing)
    space.turn("t.extend(t); b.append(2)")
    assert set(space.not_kept) <= {"t"}
    assert "b" in space.rewind().restored and space["b"] == [1]


def test_a_comparison_that_fails_costs_only_its_own_object(monkeypatch):
    space = Space("t = pl.DataFrame(dict(x=[1])); b = [1]")
    monkeypatch.setattr(pl.DataFrame, "equals", failing)
    space.turn("t.sum(); b.append(2)")
    assert not space.not_kept
    assert "b" in space.rewind().restored and space["b"] == [1]


FOREIGN = """
class Model:
    def fit(self, rows): self.db = sqlite3.connect(':memory:'); self.rows = rows
    def add(self): self.db.execute('create table mine(x)')
Model.__module__ = 'a_library'
model = Model()
def train(): model.add()
"""


@pytest.mark.parametrize(
    ("users", "why"),
    [
        ("model.fit(2)", "it has changed since"),
        ("model.add()", "you have used it since, and its state cannot be compared"),
        ("train()", "you have used it since, and its state cannot be compared"),
    ],
)
def test_what_cannot_be_watched_is_left_once_the_user_has_used_it(users, why):
    space = Space(FOREIGN)
    space.turn("model.fit(1)")
    space.user(users)
    mine, step = dict(space["vars(model)"]), space.turns[-1]
    assert space.rewind().refused == [f"model: {why}"]
    space.turns.append(step)
    space.rewind(force=True)
    assert space["vars(model)"] == {}
    space.redo()
    assert space["vars(model)"] == mine


def test_a_connection_that_the_turn_made_is_removed_only_if_unused():
    space = Space()
    space.turn("used, unused = sqlite3.connect(':memory:'), sqlite3.connect(':memory:')")
    space.user("used.execute('create table mine(x)')")
    report = space.rewind()
    assert report.removed == ["unused"] and report.refused[0].startswith("used: you have used it")


def test_a_rebound_buffer_or_file_comes_back(tmp_path):
    space = Space(f"""import io
path = {str(tmp_path / "log")!r}
buffer, text, log = io.BytesIO(b'mine'), io.StringIO('mine'), open(path, 'w')
log.write('one'); reader = open(path)
""")
    space.turn(
        "text.write('theirs')\nbuffer = log = reader = None\nwith open(path) as f: seen = f.read()"
    )
    assert space["seen"] == "one"
    assert not space.rewind().irreversible
    space.user("log.write(' two'); log.close()")
    assert space["buffer.getvalue(), text.getvalue(), reader.read()"] == (
        b"mine",
        "mine",
        "one two",
    )
    space.user("reader.close()")


def test_a_buffer_that_the_turn_made_survives_a_rewind_and_a_redo():
    space = Space("import io")
    space.turn("buffer = io.BytesIO(b'made')")
    space.rewind()
    space.redo()
    assert space["buffer.getvalue()"] == b"made"


def test_a_later_variable_that_shares_a_restored_object_is_named():
    space = Space("a = np.zeros(3); rows = [1]")
    space.turn("a += 1; rows.append(2)")
    space.user("part = a[1:]; holder = dict(rows=rows); own = rows[:]")
    assert space.rewind().sharing == ["holder", "part"]
    assert space["holder, own"] == ({"rows": [1]}, [1, 2])
