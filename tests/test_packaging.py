"""The ways to install, and the notebooks that come with the project."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT, slow

UV = [sys.executable, "-m", "uv", "--quiet"]
USE = """
import acp_notebook, acp_notebook.views.widget
with acp_notebook.connect("demo", allow="edit") as agent:
    print(acp_notebook.__file__, agent.prompt("hello").tool_calls[-1].status)"""

STATUS = """
from jupyter_client.manager import run_kernel
with run_kernel(kernel_name="acp") as client:
    client.execute_interactive("%acp status", timeout=60)"""


@pytest.mark.parametrize("source", ["wheel", slow("git")])
def test_an_install_runs_outside_the_checkout(work, source):
    """With no Node. The wheel is made from the sdist, which takes the checkout's built extension."""
    (tools := work / "tools").mkdir()
    for program in Path(shutil.which("sed")).parent.iterdir():  # Git's scripts use many.
        if program.name not in ("git", "node", "npm"):
            (tools / program.name).symlink_to(program)
    (tools / "git").symlink_to(shutil.which("git"))
    env = os.environ | {"PATH": str(tools)}
    if source == "git":
        # At an address of its own, or uv would reuse a wheel that was once built with Node.
        subprocess.run(["git", "clone", "--quiet", ROOT, "clone"], check=True)
        requirement = f"git+{(work / 'clone').as_uri()}"
    else:
        subprocess.run([*UV, "build", "--out-dir", "dist", ROOT], check=True, env=env)
        (requirement,) = work.glob("dist/*.whl")
    subprocess.run([*UV, "venv", "--python", sys.executable, "own"], check=True)
    python = work / "own/bin/python"
    subprocess.run([*UV, "pip", "install", "--python", python, requirement], check=True, env=env)
    said = subprocess.run([python, "-c", USE], capture_output=True, text=True)
    assert said.stdout.startswith(str(work / "own")) and "completed" in said.stdout, said.stderr

    shared = work / "own/share/jupyter"
    scripts = list(shared.glob("labextensions/acp-notebook/static/remoteEntry*.js"))
    assert len(scripts) == (source == "wheel")
    said = subprocess.run([python, "-c", STATUS], capture_output=True, text=True)
    assert ("not active" if scripts else "not installed") in said.stdout, said.stdout + said.stderr


@pytest.mark.parametrize("name", ["quickstart", slow("analysis")])
def test_a_notebook_runs_with_no_key_and_nobody_there(work, name, monkeypatch, cold_kernels):
    monkeypatch.setenv("PATH", os.pathsep.join([sysconfig.get_path("scripts"), os.defpath]))
    shutil.copytree(ROOT / "notebooks", work, dirs_exist_ok=True)
    notebook = NotebookClient(nbformat.read(work / f"{name}.ipynb", 4), timeout=120).execute()
    prompts = [cell for cell in notebook.cells if cell.source.startswith("%%prompt")]
    assert prompts and all(len(cell.outputs) == 1 for cell in prompts)
