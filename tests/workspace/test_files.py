import json
import os
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_notebook import RpcError
from acp_notebook.textfiles import in_style_of, normalised
from acp_notebook.workspace.roots import Roots

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def agent(puppet):
    return puppet(allow="edit")


@pytest.fixture
def fs(agent):
    def fs(verb, path, **params):
        request = f"call('fs/{verb}_text_file', path={str(path)!r}, **{params})"
        reply = json.loads(agent.prompt(f"do tell({request})").text)
        return reply.get("content", reply)

    return fs


def test_line_and_limit(fs, work):
    (path := work / "a.txt").write_text("1\n2\x0c\n3\n4")
    assert fs("read", path, line=2, limit=2) == "2\x0c\n3\n"
    assert (fs("read", path, line=4), fs("read", path, line=9), fs("read", path, limit=0)) == (
        "4",
        "",
        "",
    )
    assert "whole number" in fs("read", path, line=-1)["message"]


def test_no_path_leaves_the_roots(fs, work, tmp_path):
    (outside := tmp_path / "work-other").mkdir()
    (outside / "a").write_text("private")
    (work / "link").symlink_to(outside)
    (work / "dangling").symlink_to(outside / "new")
    for path in (outside / "a", work / "../work-other/a", work / "link/a", work / "dangling"):
        assert "outside the roots" in fs("read", path)["message"]
        assert "outside the roots" in fs("write", path, content="x")["message"]
    assert "must be absolute" in fs("read", "a")["message"]
    assert [(p.name, p.read_text()) for p in outside.iterdir()] == [("a", "private")]


def test_what_cannot_be_read_says_why(fs, work):
    os.mkfifo(work / "pipe")
    files = {"binary": b"a\0b", "latin": "café".encode("latin-1"), "large": b"x\n" * 2**23 + b"x"}
    for name, data in files.items():
        (work / name).write_bytes(data)
    for name, said in [
        ("binary", "is binary"),
        ("latin", "not UTF-8"),
        ("large", "limit is 16 MB"),
        ("pipe", "not a regular file"),
        (".", "a folder"),
    ]:
        assert said in fs("read", work / name)["message"]
        assert said in fs("write", work / name, content="x")["message"]
    assert fs("read", work / "large", limit=1) == "x\n"
    assert fs("read", work / "absent")["code"] == -32002


def test_a_write_makes_folders_keeps_the_mode_and_follows_a_link(fs, work):
    path = work / "a/b/run.sh"
    assert fs("write", path, content="one") == {}
    path.chmod(0o751)
    (work / "link").symlink_to(path)
    fs("write", work / "link", content="two")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("two", 0o751)
    assert os.listdir(path.parent) == ["run.sh"]
    path.chmod(0o444)
    assert "read-only" in fs("write", path, content="three")["message"]


@pytest.mark.parametrize(
    "data", [b"a\r\nb\r\nc\r\n", b"\xef\xbb\xbfa\nb\nc\n", b"a\r\nb\nc\r", b"a\rb\rc\r"]
)
def test_a_file_reads_clean_and_keeps_its_untouched_bytes(fs, work, data):
    (path := work / "a.txt").write_bytes(data)
    assert fs("read", path) == "a\nb\nc\n"
    fs("write", path, content="a\nb\nc\nd")
    assert path.read_bytes() == data + b"d"


@given(st.text("ab\r\n\ufeff"))
def test_writing_back_what_was_read_changes_nothing(original):
    if not original.startswith("\ufeff\ufeff"):
        assert in_style_of(original, normalised(original)) == original


def test_a_masked_secret_survives_an_edit(fs, work, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correct-horse")
    (path := work / "run.sh").write_text("P=correct-horse\n")
    fs("write", path, content=fs("read", path) + "Q=1\n")
    assert path.read_text() == "P=correct-horse\nQ=1\n"


def test_an_invalid_notebook_is_not_written(fs, work):
    valid, path = nbformat.writes(nbformat.v4.new_notebook()), work / "a.ipynb"
    assert fs("write", path, content=valid) == {}
    for content in (valid[:-1], "{}", "[]", valid.replace("[]", '[{"cell_type": "code"}]')):
        assert "valid notebook" in fs("write", path, content=content)["message"]
    assert path.read_text() == valid


def test_the_policy_holds_though_the_agent_never_asks(agent, fs, work):
    (path := work / "a.txt").write_text("one")
    agent.permissions(deny="edit,read")
    assert "--deny edit" in fs("write", path, content="two")["message"]
    assert "--deny read" in fs("read", path)["message"]
    assert path.read_text() == "one"


@given(st.lists(st.sampled_from(["..", ".", "", "in", "out", "up", "loop", "root", "root2", "\0"])))
def test_no_path_escapes_the_roots(tmp_path_factory, parts):
    base = tmp_path_factory.getbasetemp().resolve() / "paths"
    if not base.exists():
        (base / "root/in").mkdir(parents=True)
        (base / "root2").mkdir()
        for name, target in (("out", "../root2"), ("up", ".."), ("loop", "loop")):
            (base / "root" / name).symlink_to(target)
    try:
        path = Roots(base / "root").resolve("/".join([str(base / "root"), *parts]))
    except RpcError as error:
        assert error.code == -32602
    else:
        assert Path(os.path.realpath(path)).is_relative_to(base / "root")
