"""The ways to install, and the notebooks that come with the project."""

import os
import shutil
import subprocess
import sys
import sysconfig

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT

UV = [sys.executable, "-m", "uv", "--quiet"]
USE = """
import acp_notebook, acp_notebook.views.widget
with acp_notebook.connect("demo", allow="edit") as agent:
    print(acp_notebook.__file__, agent.prompt("hello").tool_calls[-1].status)"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_outside_the_checkout(work, source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*UV, "build", "--out-dir", "dist", ROOT], check=True)
        (requirement,) = work.glob("dist/*.whl")
    subprocess.run([*UV, "venv", "--python", sys.executable, "own"], check=True)
    python = work / "own/bin/python"
    subprocess.run([*UV, "pip", "install", "--python", python, requirement], check=True)
    said = subprocess.run([python, "-c", USE], capture_output=True, text=True)
    assert said.stdout.startswith(str(work / "own")) and "completed" in said.stdout, said.stderr


@pytest.mark.parametrize("name", ["quickstart", "analysis"])
def test_a_notebook_runs_with_no_key_and_nobody_there(work, name, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([sysconfig.get_path("scripts"), os.defpath]))
    shutil.copytree(ROOT / "notebooks", work, dirs_exist_ok=True)
    notebook = NotebookClient(nbformat.read(work / f"{name}.ipynb", 4), timeout=120).execute()
    prompts = [cell for cell in notebook.cells if cell.source.startswith("%%prompt")]
    assert prompts and all(len(cell.outputs) == 1 for cell in prompts)
