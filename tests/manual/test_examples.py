"""Runs the examples of the README and of each page, and compares the outputs that they show."""

import os
import sys
from contextlib import closing

import pytest

from tests.manual import story
from tests.manual.pages import MANUAL, blocks_of, shows
from tests.manual.reader import Reader
from tests.support.open_notebook import connect_cell
from tests.support.real_agents import offline_env

WITH_EXAMPLES = [page for page in MANUAL if blocks_of(page)]
KEPT = ("JUPYTER_", "IPYTHONDIR", "FORKED_KERNELS", "PYTEST_", "PUPPET_", "XDG_DATA_HOME")


@pytest.fixture
def offline(model, tmp_path, monkeypatch):
    """An empty HOME, the scripted model, and a PATH with no real agent but the built-in one."""
    model.script |= story.REPLIES
    model.echoes_model = True
    for name in [name for name in os.environ if not name.startswith(KEPT)]:
        monkeypatch.delenv(name)
    for name, value in offline_env("builtin", model, tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.defpath]))


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_the_examples_run_and_show_what_the_page_says(page, project, offline):
    blocks = blocks_of(page)
    reader = Reader(project.top / "notebooks", "\n".join(block.text for block in blocks))
    output, wrong = "", []
    try:
        for block in blocks:
            if block.language != "text":
                output = reader.follow(block)
                continue
            if block.mark == "after-restart":
                output = reader.restart_and_run_all()
            if not shows(output, block.text):
                wrong.append(f"{block.place} shows:\n{block.text}\n\nThe output is:\n{output}")
    finally:
        reader.close()
    assert not wrong, "\n\n".join(wrong)


DAMAGING = """%%prompt
do
say(python('''
sales = sales.merge(stores, on="store")
sales.to_csv("../data/sales.csv")
'''))
tool("insert_cell", source="regions = sales.region.unique()", run=True)"""


def test_the_readme_s_claims_about_rewind_and_damage_hold_with_no_flag(project, offline):
    project.grow_sales()
    data = (project.top / "data/sales.csv").read_bytes()
    with closing(Reader(project.top / "notebooks", "")) as reader:
        reader.cell(connect_cell(flags=""))
        told_the_model, _, footer = reader.cell(DAMAGING).partition("[Changes]")
        assert "dropped 400 of the 1,200 rows" in told_the_model
        assert "dropped 400 of the 1,200 rows" in footer
        assert (project.top / "data/sales.csv").stat().st_size < len(data) / 100

        reader.cell("mine = 1; open('mine.txt', 'w').close()")
        reader.cell("%acp rewind")
        assert reader.page.kernel.value("[len(sales), mine, 'regions' in dir()]") == [
            1200,
            1,
            False,
        ]
        assert not any(cell["source"].startswith("regions") for cell in reader.page.cells)
    assert (project.top / "data/sales.csv").read_bytes() == data
    assert (project.top / "notebooks/mine.txt").exists()


def test_the_readme_s_claim_about_run_all_holds_with_no_flag(project, offline, sent):
    with closing(Reader(folder := project.top / "notebooks", "")) as reader:
        reader.cell(connect_cell(flags=""))
        reader.cell("%%prompt\ndo python('print(len(sales))')")
        assert "Out of date" not in reader.restart_and_run_all()
        (folder / "sales.csv").write_text("day,store,price\n2026-01-01,1,20\n")
        assert 'Out of date: its code now shows "1"' in reader.restart_and_run_all()
    assert len(sent("session/prompt")) == 1


def test_an_output_is_compared_word_for_word_and_in_order():
    output = "Rewound 1 turn\n  Restored   sales\n  Removed  top"
    assert shows(output, "Rewound ... turn\nRemoved top")
    assert not shows(output, "Removed top\nRestored sales")
    assert not shows(output, "Restored sale")
