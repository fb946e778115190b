"""Notebooks as a user saves them after running them with the puppet."""

import shlex
import subprocess
import sys

import nbformat
from nbclient import NotebookClient

from tests.support import PUPPET

CONNECT = f"%load_ext acp_notebook\n%acp connect {shlex.join(PUPPET)} --allow all"
NO_AGENT = "%load_ext acp_notebook\n%acp connect no-such-agent"


def written(path, cells, kernel="python3"):
    spec = {"name": kernel, "display_name": kernel, "language": kernel.replace("3", "")}
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": spec})
    notebook.cells = [nbformat.v4.new_code_cell(s, id=f"c{i}") for i, s in enumerate(cells)]
    nbformat.write(notebook, path)
    return path


def asking(*runs, before="", after="", flags=""):
    """Returns a prompt for which the puppet runs each piece of code."""
    script = "\n".join([before, *(f"python({code!r})" for code in runs), after])
    return f"%%prompt {flags}\ndo\n{script}"


def executed(path, cells, kernel="python3", **options):
    notebook = nbformat.read(written(path, cells, kernel), 4)
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, **options).execute()
    nbformat.write(notebook, path)
    return path


def without(path, index):
    notebook = nbformat.read(path, 4)
    del notebook.cells[index]
    nbformat.write(notebook, path)


def run_script(path):
    """Returns what a script prints in a Python that has only its standard library."""
    done = subprocess.run([sys.executable, "-I", "-S", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + path.read_text()
    return done.stdout
