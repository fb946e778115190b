"""Makes the code of an `%%agent` cell something that can be connected to by name."""

from __future__ import annotations

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

from acp_notebook.agents.launch import cell_agents
from acp_notebook.agents.presets import PRESETS
from acp_notebook.errors import UsageError
from acp_notebook.teaching.cell_runner import compile_cell


@cache
def _folder() -> str:
    folder = tempfile.mkdtemp(prefix="acp-agents-")
    atexit.register(_remove, folder, os.getpid())
    return folder


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves the cleanup to its parent.
        shutil.rmtree(folder, ignore_errors=True)


def define(name: str, source: str) -> None:
    if not re.fullmatch(r"\w[\w-]*", name):
        raise UsageError('Give the agent a name of one word, as in "%%agent echo".')
    if name in PRESETS:
        raise UsageError(f'"{name}" is a built-in agent. Choose another name.')
    try:
        compile_cell(name, source)
    except SyntaxError as error:
        problem = f"Line {error.lineno} of the cell is not valid Python: {error.msg}."
        if re.search(r"^\s*[%!]", error.text or ""):
            problem += " It runs in a process of its own, so it cannot use magics."
        raise UsageError(problem) from None
    # Named by its content, so that the same connect cell sees a changed agent as another.
    path = Path(_folder(), f"{hashlib.sha256(source.encode()).hexdigest()[:12]}.py")
    path.write_text(source, encoding="utf-8")
    cell_agents[name] = path
