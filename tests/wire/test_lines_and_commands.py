import ntpath
import os
import shutil
from itertools import pairwise
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_notebook.wire import process
from acp_notebook.wire.process import locate, split_command
from acp_notebook.wire.transport import Lines


@given(st.lists(st.text().map(lambda text: text.replace("\n", ""))), st.data())
def test_any_split_of_the_bytes_gives_the_same_lines(lines, data):
    stream = "".join(line + "\n" for line in lines).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    reader = Lines()
    pieces = (stream[a:b] for a, b in pairwise([0, *cuts, len(stream)]))
    assert [line for piece in pieces for line in reader.feed(piece)] == lines


def test_a_windows_path_keeps_its_backslashes():
    line = r'"C:\Program Files\nodejs\opencode.cmd" acp --dir C:\work'
    words = [r"C:\Program Files\nodejs\opencode.cmd", "acp", "--dir", r"C:\work"]
    assert split_command(line, windows=True) == words


def test_a_batch_shim_gets_its_full_path_and_no_shell_syntax(work):
    (shim := work / "agent.cmd").touch(0o755)
    assert locate(["agent.cmd", "acp"], {"PATH": str(work)}, work) == [str(shim), "acp"]
    with pytest.raises(ValueError, match="batch file"):
        locate(["agent.cmd", "a&calc"], {"PATH": str(work)}, work)


WINDOWS_FILES = {
    r"C:\npm\agent",
    r"C:\npm\agent.cmd",
    r"C:\work\bin\agent",
    r"C:\work\bin\agent.cmd",
}


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("agent", r"C:\npm\agent.cmd"),
        ("agent.cmd", r"C:\npm\agent.cmd"),
        (r"bin\agent", r"C:\work\bin\agent.cmd"),
        (r"C:\npm\agent", r"C:\npm\agent.cmd"),
    ],
)
def test_windows_finds_the_batch_file_and_not_the_shell_script_beside_it(typed, found, monkeypatch):
    """Runs Python's own `which` with Windows' path rules, on a pretended disk."""
    known = {name.lower() for name in WINDOWS_FILES}
    fake_os = SimpleNamespace(**vars(os) | {"name": "nt", "path": ntpath, "pathsep": ";"})
    for module in (shutil, process):
        monkeypatch.setattr(module, "os", fake_os)
    monkeypatch.setattr(shutil, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(shutil, "_access_check", lambda name, mode: name.lower() in known)
    monkeypatch.setattr(shutil, "_win_path_needs_curdir", lambda *_: False, raising=False)
    monkeypatch.setenv("PATHEXT", ".EXE;.CMD")
    env = {"PATH": r"C:\Windows;C:\npm", "PATHEXT": ".EXE;.CMD"}
    assert locate([typed], env, PureWindowsPath(r"C:\work"))[0].lower() == found.lower()
