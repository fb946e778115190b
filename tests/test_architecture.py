import re

import acp_notebook
from tests.support import ROOT

PACKAGE = ROOT / "acp_notebook"
PAGE = (ROOT / "CONTRIBUTING.md").read_text()


def test_the_page_names_every_package_and_only_files_that_exist():
    packages = [path.parent.name for path in PACKAGE.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in PAGE] == []
    paths = re.findall(r"`(\w+/[\w/.]+\.(?:py|json))`", PAGE)
    assert paths
    assert [p for p in paths if not ((PACKAGE / p).exists() or (ROOT / p).exists())] == []


def test_no_module_hides_a_public_name():
    assert not {path.stem for path in PACKAGE.iterdir()} & set(acp_notebook.__all__)
