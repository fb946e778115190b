"""An agent's write meets the user's unsaved changes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_notebook.workspace.files.merging import merge

BASE = "a\nb\nc\n"


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("A\nb\nc\n", "a\nB\nc\n", "A\nB\nc\n"),
        ("b\nc\n", "a\nb\nc\nd\n", "b\nc\nd\n"),
        ("A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"),
        ("a\nX\nc\n", "a\nY\nc\n", None),
        ("a\nc\n", "a\nY\nc\n", None),
        (BASE + "x\n", BASE + "y\n", None),
        ("a\nb\nc", BASE + "d\n", None),
    ],
)
def test_changes_are_joined_unless_they_clash(ours, theirs, merged):
    assert merge(BASE, ours, theirs) == merge(BASE, theirs, ours) == merged


@given(st.lists(st.sampled_from(["keep", "ours", "theirs", "add ours", "add theirs"]), max_size=12))
def test_no_new_line_is_lost_and_no_replaced_line_comes_back(plan):
    def version(*sides):
        return "".join(
            f"{step} {n}\n" if step in sides else f"{n}\n" + f"added {n}\n" * (step[4:] in sides)
            for n, step in enumerate(plan)
        )

    merged = merge(version(), version("ours"), version("theirs"))
    assert merged == version("ours", "theirs")
