import os

import pytest

from tests.support import WINDOWS


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path.resolve() / "home").mkdir()
    monkeypatch.setenv("USERPROFILE" if WINDOWS else "HOME", str(home))
    return home


@pytest.fixture
def usual(project, start_kernel):
    """A kernel in the usual project, with its databases and its log open.

    No thread of ours may fail in it.
    """
    kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(project.top / "a.ipynb")})
    kernel.run(project.kernel_setup)
    yield kernel
    assert not [cell.text for cell in kernel.cells.values() if "Exception in thread" in cell.text]
