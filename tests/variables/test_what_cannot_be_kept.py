"""Whatever a checkpoint cannot keep or restore is named, and the rest is still taken back."""

from acp_notebook import limits
from acp_notebook.snapshots.variables.keepers import arrays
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
    space.turn("a.resize(5)")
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
