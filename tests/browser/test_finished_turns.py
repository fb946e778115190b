"""A later change to a finished turn reaches every page that shows it, and the saved file."""

import subprocess
import sys

from playwright.sync_api import expect

from tests.support import PUPPET, until
from tests.support.notebooks import CONNECT

SETUP = f"{CONNECT}\nbaud = 57600"
DOUBLE = "%%prompt\ndo python('baud *= 2'); say('Doubled.')"


def started(server, new_tab, *cells, setup=SETUP, **options):
    tab = new_tab(**options).open(server.notebook([setup, *cells, "print(baud)"], {}))
    tab.run_all()
    expect(tab.output(len(cells) + 1)).to_contain_text("00")
    return tab


def reload(tab):
    tab.page.reload()
    tab.ready()


def exported(tab):
    """Saves the notebook, and returns what its export prints."""
    tab.save()
    script = tab.path.with_name("out.py")
    command = [sys.executable, "-m", "acp_notebook", "export", tab.path, script]
    subprocess.run(command, check=True, capture_output=True)
    return subprocess.check_output([sys.executable, script], text=True).strip()


def test_rewind_redo_and_keep_after_a_reload_change_the_saved_turn(server, new_tab):
    tab = started(server, new_tab, DOUBLE)
    tab.save()
    reload(tab)
    tab.button("Rewind").click()
    expect(tab.output(1)).to_contain_text("Changes (rewound)")
    assert exported(tab) == "57600"
    assert "Changes (rewound)" in tab.path.read_text()

    reload(tab)
    tab.button("Redo").click()
    expect(tab.button("Rewind")).to_be_visible()
    assert exported(tab) == "115200"

    tab.button("Keep as cells").click()
    expect(tab.button("Keep as cells")).to_have_count(0)
    assert exported(tab) == "115200"


def test_a_prompt_that_has_run_three_times_has_one_button_of_each_kind(server, new_tab):
    tab = started(server, new_tab, "%%prompt --fresh\ndo python('print(baud)')")
    for count in (4, 5):
        tab.select(1)
        tab.command("notebook:run-cell")
        expect(tab.cell(1)).to_contain_text(f"[{count}]")
    expect(tab.button("Keep as cells").first).to_be_visible()
    assert tab.button("Keep as cells").count() == 1


def test_a_change_that_was_not_saved_is_there_again_after_a_reload(server, new_tab):
    tab = started(server, new_tab, DOUBLE)
    tab.save()
    tab.button("Rewind").click()
    expect(tab.button("Redo")).to_be_visible()
    tab.page.once("dialog", lambda dialog: dialog.accept())
    reload(tab)
    expect(tab.output(1)).to_contain_text("Changes (rewound)")
    assert tab.page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty")
    assert exported(tab) == "57600"


def test_a_turn_follows_when_its_cell_is_moved_or_deleted_and_brought_back(server, new_tab):
    tab = started(server, new_tab, "pass", DOUBLE)
    tab.select(2)
    tab.command("notebook:move-cell-up")
    until(lambda: tab.sources()[1] == DOUBLE)
    expect(tab.run("%acp rewind\n%acp export at-once.py")).to_contain_text("Wrote")
    assert "baud *= 2\n" not in tab.read("at-once.py")

    tab.select(1)
    tab.command("notebook:delete-cell")
    until(lambda: DOUBLE not in tab.sources())
    tab.page.evaluate(
        "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        ".requestExecute({code: '%acp redo'}).done"
    )
    tab.command("notebook:undo-cell-action")
    expect(tab.output(1).locator(".acp-changes-title")).to_have_text("Changes")
    assert exported(tab) == "115200"


def test_both_windows_show_a_change_and_cells_go_to_the_one_that_was_clicked(server, new_tab):
    first = started(server, new_tab, DOUBLE)
    first.save()
    second = new_tab().open(first.path)
    first.button("Rewind").click()
    expect(second.output(1)).to_contain_text("Changes (rewound)")
    second.button("Redo").click()
    expect(first.output(1).locator(".acp-changes-title")).to_have_text("Changes")
    second.button("Keep as cells").click()
    expect(second.button("Keep as cells")).to_have_count(0)
    assert (len(first.sources()), second.sources()[2]) == (3, "baud *= 2")
    assert exported(second) == "115200"


def test_each_turn_of_a_cell_follows_even_in_the_summary_of_a_loop(server, new_tab):
    loop = f"""import acp_notebook
agent = acp_notebook.connect({PUPPET!r}, name="looping", allow="all")
for _ in range(12):
    agent.prompt("do python('baud += 100')")"""
    tab = started(server, new_tab, loop)
    expect(tab.button("Keep as cells")).to_have_count(10)
    tab.save()
    reload(tab)
    tab.run("%acp rewind 5")
    expect(tab.output(1)).to_contain_text("2 more turns, 2 changed something, 2 rewound")
    expect(tab.output(1).locator(".acp-changes-title")).to_have_text(
        ["Changes"] * 7 + ["Changes (rewound)"] * 3
    )
    saved = [
        output.metadata.acp_notebook for output in tab.save().cells[1].outputs if output.metadata
    ]
    turns = [turn for each in saved for turn in each.get("turns", [each])]
    assert [turn.get("rewound", False) for turn in turns] == [False] * 7 + [True] * 5


def test_keep_works_on_the_replay_after_a_restart(server, new_tab):
    setup = SETUP.replace("--allow all", "--allow all --journal j.jsonl")
    tab = started(server, new_tab, DOUBLE, setup=setup)
    tab.save()
    reload(tab)
    expect(tab.button("Keep as cells")).to_be_visible()
    tab.restart()
    expect(tab.button("Keep as cells")).to_have_count(0)
    tab.run_all()
    expect(tab.output(1)).to_contain_text("Replayed")
    tab.button("Keep as cells").click()
    expect(tab.button("Keep as cells")).to_have_count(0)
    assert exported(tab) == "115200"
    tab.restart()
    tab.command("notebook:clear-all-cell-outputs")
    tab.run_all()
    expect(tab.output(3)).to_have_text("115200")
    assert exported(tab) == "115200"
