import os
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from acp_notebook.snapshots.files import store
from acp_notebook.snapshots.files.store import Store
from acp_notebook.snapshots.files.taking import Checkpointer
from acp_notebook.snapshots.files.versions import UNKNOWN

NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "f", "f/a"])
CHANGES = st.tuples(st.sampled_from(["write", "remove", "rename", "link"]), NAMES, NAMES)


def change(root, verb, name, other, text):
    path = root / name
    try:
        if verb == "write":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif verb == "remove":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif verb == "rename":
            path.rename(root / other)
        else:
            os.link(path, root / other)
    except OSError:
        pass  # Not every change is possible in every tree.


def saved_files(checkpointer):
    return {
        os.path.join(name, file_name): folder.saved[file_name].data
        for name, folder in checkpointer.take().folders.items()
        for file_name in folder.files
    }


@settings(max_examples=100)
@given(st.lists(st.lists(CHANGES, max_size=4), max_size=8), st.booleans())
def test_each_checkpoint_holds_just_what_is_on_disk(tmp_path_factory, rounds, watch):
    root = tmp_path_factory.mktemp("root").resolve()
    checkpointer = Checkpointer((root,), watch=watch)
    for number, changes in enumerate(rounds):
        for each in changes:
            change(root, *each, text=str(number))  # Always the same size, in the same instant.
        on_disk = {str(path): path.read_bytes() for path in root.rglob("*") if path.is_file()}
        assert saved_files(checkpointer) == on_disk


def test_a_change_through_a_link_made_from_outside_is_seen(work):
    (work / "a").write_text("old")
    os.link(work / "a", work.parent / "other-name")
    checkpointer = Checkpointer((work,))
    checkpointer.take()
    (work.parent / "other-name").write_text("new")
    assert saved_files(checkpointer) == {str(work / "a"): b"new"}


def test_small_files_come_first_and_the_rest_is_known_not_to_be_saved(work, monkeypatch):
    monkeypatch.setattr("acp_notebook.limits.CHECKPOINT_BYTES", 1000)
    monkeypatch.setattr("acp_notebook.limits.CHECKPOINT_ENTRIES", 20)
    for name in ("many", "env", "src"):
        (work / name).mkdir()
    sizes = {"a": 990, "src/z": 50, "env/pyvenv.cfg": 1} | {f"many/{n}": 1 for n in range(30)}
    for name, size in sizes.items():
        (work / name).write_text("x" * size)
    os.mkfifo(work / "pipe")
    checkpoint = Checkpointer((work,)).take()
    assert checkpoint.version_of(work / "src/z").data == b"x" * 50
    assert not checkpoint.version_of(work / "src/absent/x").exists
    assert "were used up" in checkpoint.version_of(work / "a").why_not_saved
    assert "not a regular file" in checkpoint.version_of(work / "pipe").why_not_saved
    for name in ("many/1", "env/x", "../outside"):
        assert checkpoint.version_of((work / name).resolve()) is UNKNOWN


def test_data_is_listed_only_on_request_and_within_its_limit(project, work, monkeypatch):
    project.link_data()
    checkpointer = Checkpointer((work / "notebooks",))
    sales = (work / "data/sales.csv").resolve()
    assert checkpointer.take().version_of(sales) is UNKNOWN
    assert checkpointer.take(with_data=True).version_of(sales).data == sales.read_bytes()
    monkeypatch.setattr("acp_notebook.limits.DATA_ENTRIES", 11)
    assert str(sales.parent) in Checkpointer((work,)).take(with_data=True).unlisted


def test_the_store_frees_what_nothing_refers_to(monkeypatch):
    monkeypatch.setattr(store, "_SPARE_BYTES", 0)
    contents = Store()
    kept = [contents.put(bytes([n]) * 100) for n in range(10)][3::4]
    contents.compact()
    assert [blob.read() for blob in kept] == [b"\3" * 100, b"\7" * 100]
    assert contents.shared.size == 200
