"""A kernel in the home folder of Windows or macOS. A stand-in marks the cloud's placeholders."""

import os
import sys
from types import SimpleNamespace

import pytest

from acp_notebook import off_limits, searching
from acp_notebook.permissions.paths import DeniedPaths
from acp_notebook.permissions.subjects import Subject
from acp_notebook.prompts.files import folder_tree
from acp_notebook.snapshots.files.store import Saver
from acp_notebook.snapshots.files.taking import Checkpointer

FLAGS = {"darwin": ("Library", 0x40000000), "win32": ("AppData", 0x400000)}


@pytest.fixture(params=FLAGS)
def state(request, home, monkeypatch):
    """Fills the home folder, and returns the folder in it where other programs keep their state."""
    name, flag = FLAGS[request.param]

    def lstat(path):
        flags = flag if "online" in os.path.basename(path) else 0
        return SimpleNamespace(st_flags=flags, st_file_attributes=flags)

    monkeypatch.setattr(off_limits, "SYSTEM", request.param)
    monkeypatch.setattr(off_limits, "os", SimpleNamespace(**vars(os) | {"lstat": lstat}))
    for file in (f"{name}/Mail/inbox.txt", "Drive/online/b.txt", "Drive/online.txt", "Drive/a.txt"):
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text("needle")
    return home / name


def test_a_checkpoint_lists_and_copies_neither(state, home):
    checkpoint = Checkpointer((home,), watch=False).take(with_data=True)
    assert set(checkpoint.folders) == {str(home), str(home / "Drive")}
    assert checkpoint.version_of(home / "Drive/a.txt").text == "needle"
    assert checkpoint.version_of(home / "Drive/online.txt").why_not_saved.endswith("in the cloud")


def test_a_placeholder_that_is_about_to_change_is_saved(state, home):
    with Saver(Checkpointer((home,), watch=False).take().store) as saver:
        assert saver.save(home / "Drive/online.txt").text == "needle"


def test_a_project_in_there_is_listed(state):
    checkpoint = Checkpointer((state,), watch=False).take()
    assert checkpoint.version_of(state / "Mail/inbox.txt").text == "needle"


def test_a_link_is_followed_into_there_only_to_the_users_own_work(state):
    assert off_limits.is_in_programs_state(str(state / "Mail"))
    own = state / ("CloudStorage" if state.name == "Library" else "Local/Temp") / "data"
    assert not off_limits.is_in_programs_state(str(own))
    assert not off_limits.is_in_programs_state(sys.prefix)


def test_a_search_and_a_listing_pass_them_over_and_the_search_says_so(state, home):
    found = searching.Search((home,)).run(home, "needle", "").splitlines()
    assert found[0] == "Drive/a.txt:1:needle" and len(found) == 3
    assert "2 folders of other programs or in the cloud" in found[1]
    assert "1 that are only in the cloud" in found[2]
    tree = folder_tree(home, lambda path: False)
    assert "a.txt" in tree and "b.txt" not in tree and "Mail" not in tree


def test_a_folder_that_was_not_listed_may_hold_a_denied_file(state, home):
    denied = DeniedPaths("*.pem", home)
    assert Subject.of_paths([home], home).may_touch(denied)
    assert not Subject.of_paths([state], home).may_touch(denied)
