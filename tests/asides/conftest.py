import shlex

import nbformat
import pytest

from tests.support import PUPPET
from tests.support.page import Page

SALES = "import pandas as pd\nsales = pd.DataFrame({'price': [1.0, None, 3.0, None, 5.0]})"
WAIT = "import os, time\nprint('began', flush=True)\nwhile not os.path.exists(GO): time.sleep(0.01)"


@pytest.fixture
def prompts(sent):
    """Returns all that the agent was sent with each prompt, as text."""
    return lambda: list(map(str, sent("session/prompt")))


@pytest.fixture
def open_page(project, tmp_path, monkeypatch):
    """A page in the usual project that has run a connect cell, a frame and the given cells."""
    monkeypatch.setenv("HOME", str(tmp_path))
    pages = []

    def start(flags="--allow all", **sources):
        connect = f"%acp connect {shlex.join(PUPPET)} {flags}"
        sources = {"connect": connect, "load": SALES, **sources}
        cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in sources.items()]
        path = project.top / "notebooks/analysis.ipynb"
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
        pages.append(page := Page(path))
        page.run_all()
        return page

    yield start
    for page in pages:
        page.close()


@pytest.fixture
def keep_busy(tmp_path):
    """Starts a cell that runs until the returned function is called."""

    def start(page):
        id = page.add(len(page.cells), WAIT.replace("GO", repr(str(tmp_path / "go"))))
        running = page.start(id)
        page.kernel.until(lambda: page.cell(id)["outputs"])

        def end():
            assert not running.reply
            (tmp_path / "go").touch()
            assert running.status == "ok"

        return end

    return start
