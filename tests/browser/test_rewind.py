"""The footer and its buttons, in JupyterLab."""

import re
import shlex

from playwright.sync_api import expect

from tests.support import PUPPET, until
from tests.support.notebooks import CONNECT
from tests.support.project import Project
from tests.support.real_agents import offline_env

SETUP = """%load_ext acp_notebook
%acp connect "opencode acp" --allow edit
import sqlite3, pandas as pd
sales = pd.DataFrame({"price": [1.0, None, 3.0] * 400}); db = sqlite3.connect(":memory:")"""
CODE = "sales = sales.dropna().assign(margin=0.2)\nsales.to_csv('clean.csv')\nsales.to_sql('sales', db);"


def test_the_button_rewinds_variables_files_and_cells_and_then_redoes(server, new_tab, tmp_path):
    prompt = f"""%%prompt
do
result = python({CODE!r})
open({str(tmp_path / "result")!r}, "w").write(result)
tool("insert_cell", source="sales.plot()")
say("The table is clean.")"""
    setup = SETUP.replace('"opencode acp"', shlex.join(PUPPET))
    tab = new_tab().open(server.notebook([setup, prompt], {}))
    tab.run_all()
    expect(tab.output(1)).to_contain_text("A rewind could not restore db")
    tab.shoot("rewind-question")
    tab.button("Allow once").click()

    footer = tab.output(1).locator(".acp-changes")
    expect(footer).to_contain_text("sales: 1,200 → 800 rows, column margin added")
    expect(footer).to_contain_text("clean.csv: new, 801 lines")
    assert "Changed by this code: sales: 1,200" in (tmp_path / "result").read_text()
    footer.locator(".acp-new > summary").click()
    footer.locator("summary").last.click()
    expect(footer.locator(".acp-added").last).to_have_text("+sales.plot()")
    expect(tab.button("Rewind")).to_be_visible()
    tab.shoot("rewind-footer")

    tab.button("Rewind").click()
    expect(footer).to_contain_text("Changes (rewound)")
    expect(tab.button("Redo")).to_be_visible()
    tab.shoot("rewind-done")
    assert (len(tab.sources()), tab.read("clean.csv")) == (2, "")
    expect(tab.run("print(sales.shape)")).to_contain_text("(1200, 1)")

    tab.button("Redo").click()
    expect(tab.button("Rewind")).to_be_visible()
    assert tab.sources()[2] == "sales.plot()"
    expect(tab.run("print(sales.shape)")).to_contain_text("(800, 2)")
    assert "column margin added" in tab.save().cells[1].outputs[0].data["text/html"]
    tab.run("%acp rewind")
    expect(tab.page.locator(".acp-card").last).to_contain_text("Rewound 1 turn")
    tab.shoot("rewind-report")


def test_one_click_brings_ignored_data_back_and_leaves_the_users_file(server, new_tab, tmp_path):
    code = "sales.head(3).to_csv('../data/sales.csv'); sales.head().to_parquet('fixed.parquet')"
    prompt = f"""%%prompt -o answer
do
# Why does @sales have gaps in March?
python("fixed = sales.dropna(); {code}")
say("March had ")
while not os.path.exists({str(tmp_path / "saved")!r}): time.sleep(0.05)
say("no prices.")"""
    (tmp_path / "home").mkdir()
    env = {"HOME": str(tmp_path / "home")}
    path = server.notebook(["1"], env, name="notebooks/analysis.ipynb")
    project = Project(path.parents[1], tmp_path)
    project.grow_sales(50)
    tab = new_tab().open(path)
    tab.run(f"{project.kernel_setup}import pandas as pd; sales = pd.read_csv('../data/sales.csv')")
    tab.run(CONNECT.removesuffix(" --allow all"))
    output = tab.run(prompt)
    sales = (project.top / "data/sales.csv").read_bytes()
    tab.button("Allow once").click()
    expect(output).to_contain_text("March had")
    for name in ("mine.txt", "mine too.txt"):
        project.write(f"notebooks/{name}", "typed meanwhile")
    (tmp_path / "saved").touch()

    footer = output.locator(".acp-changes")
    expect(footer).to_contain_text("../data/sales.csv: rewritten, 52,428,")
    expect(footer).to_contain_text("not known to be the agent's doing:file mine too.txt")
    tab.button("Rewind").click()
    expect(tab.button("Take back")).to_have_count(2)
    expect(tab.page.get_by_text("Took back ../data/sales.csv, fixed")).to_be_visible()
    tab.shoot("rewind-in-a-project")
    assert (project.top / "data/sales.csv").read_bytes() == sales
    assert (tab.read("mine.txt"), tab.read("fixed.parquet")) == ("typed meanwhile", "")
    assert (tmp_path / "home/.local/share/Trash/files/fixed.parquet").exists()
    expect(footer.locator("s")).to_contain_text(["sales.csv", "new", "fixed", "fixed.parquet"])
    expect(footer.locator("s")).to_have_count(4)

    tab.save()
    tab.page.reload()
    tab.ready()
    tab.button("Take back").first.click()
    expect(footer.locator("s")).to_have_count(5)
    assert (tab.read("mine.txt"), tab.read("mine too.txt")) == ("typed meanwhile", "")
    tab.button("Redo").click()
    expect(footer.locator("s")).to_have_count(0)
    assert tab.read("mine too.txt") == "typed meanwhile"


def test_quick_edits_on_a_slow_page_all_stay_and_commands_reach_the_editor(
    server, new_tab, model, tmp_path
):
    path = server.notebook([SETUP], offline_env("opencode", model, tmp_path / "home"))
    (file := path.with_name("a.py")).write_text("one\ntwo\nthree\nfour\nfive\n")
    first, *again = (
        {"filePath": str(file), "oldString": word, "newString": word.upper()}
        for word in ("one", "two", "three")
    )
    done = {"text": ["Finished."]}
    model.script["Edit it"] = [{"tool": "edit", "args": first, "again": again}, done]
    for word in ("four", "five"):
        command = {"command": f"sed -i s/{word}/{word.upper()}/ a.py", "description": "Edit"}
        model.script[f"Change {word}"] = [{"tool": "bash", "args": command}, done]
    code = "text = open('a.py').read(); open('a.py', 'w').write(text + 'six\\n')"
    model.script["Add six"] = [{"tool": "notebook_run_python", "args": {"code": code}}, done]
    tab = new_tab().open(path)
    tab.run_all()
    tab.command("docmanager:open", path=tab.name("a.py"), options={"mode": "split-right"})
    editor = tab.page.locator(".jp-FileEditor .cm-content")
    expect(editor).to_contain_text("five")

    tab.slow_down(150)
    expect(tab.run("%%prompt\nEdit it").locator(".acp-changes")).to_contain_text("a.py")
    assert file.read_text() == "ONE\nTWO\nTHREE\nfour\nfive\n"
    until(lambda: tab.text("a.py") == file.read_text())

    editor.fill("mine\nTWO\nTHREE\nfour\nfive\n")
    for text in ("Change four", "Add six"):
        output = tab.run(f"%%prompt --allow all\n{text}")
        expect(output.locator(".acp-changes")).to_contain_text("a.py")
    until(lambda: tab.text("a.py") == "mine\nTWO\nTHREE\nFOUR\nfive\nsix\n")
    editor.press("Control+s")
    until(lambda: file.read_text() == tab.text("a.py"))
    expect(tab.page.locator(".jp-Dialog")).to_have_count(0)

    editor.fill("mine\nTWO\nTHREE\nFOUR\nmine too\nsix\n")
    output = tab.run("%%prompt --allow all\nChange five")
    expect(output).to_contain_text("clashes with the unsaved changes in your editor")
    assert "mine too" in tab.text("a.py") and "FIVE" in tab.read("a.agent-version.py")


def test_a_save_during_a_command_that_names_the_file_is_the_users(server, new_tab):
    path = server.notebook(
        [f"%load_ext acp_notebook\n%acp connect {shlex.join(PUPPET)} --allow all"], {}
    )
    (file := path.with_name("a.py")).write_text("one\n")
    tab = new_tab().open(path)
    tab.run_all()
    tab.command("docmanager:open", path=tab.name("a.py"), options={"mode": "split-right"})
    editor = tab.page.locator(".jp-FileEditor .cm-content")
    command = f"touch {path.parent}.began; lint a.py; until [ -e {path.parent}.saved ]; do sleep 0.05; done"
    output = tab.run(f"%%prompt\ndo run({command!r})")
    until(path.parent.with_suffix(".began").exists)
    editor.fill("mine\n")
    tab._document("a.py", "return w.context.save()")
    path.parent.with_suffix(".saved").touch()
    expect(output.locator(".acp-changes")).to_contain_text("the agent's doing:file a.py")

    output = tab.run("%%prompt\ndo run('echo agent > a.py')")
    expect(editor).to_have_text("agent")
    editor.fill("agent, and mine\n")
    output.get_by_role("button", name="Rewind").click()
    expect(output).to_contain_text("a.py: its editor keeps your unsaved changes")
    assert file.read_text() == "mine\n"


def test_a_data_files_diff_opens_while_the_kernel_lives_and_is_never_saved(server, new_tab):
    code = "open('clean.csv', 'w').write(str(6 * 7) + '-north');"
    tab = new_tab().open(server.notebook([CONNECT, f"%%prompt\ndo python({code!r})"], {}))
    tab.run_all()
    footer = tab.output(1).locator(".acp-changes")
    for _ in range(2):
        expect(tab.button("Rewind")).to_be_visible()
        footer.get_by_text("clean.csv").click()
        expect(footer.locator(".acp-added")).to_have_text("+42-north")
        tab.shoot("unsaved-diff")
        tab.save()
        assert "42-north" not in tab.path.read_text()
        tab.page.reload()
        tab.ready()


SLOW_TO_FOLLOW = """
import time; from acp_notebook.snapshots.variables.keepers import objects
class Row: pass
rows = [Row() for _ in range(100_000)]
objects.Instance.size = lambda self, value: time.sleep(0.002) or 0
"""


def test_a_slow_checkpoint_is_skipped_by_a_click_that_outlasts_its_progress(server, new_tab):
    prompt = "%%prompt\ndo python('rows.pop()'); say('Done.')"
    tab = new_tab().open(server.notebook([CONNECT, SLOW_TO_FOLLOW, prompt], {}))
    tab.run_all()
    expect(tab.output(2)).to_contain_text(re.compile(r"checkpoint of rows: [\d,]+ objects"))
    tab.shoot("slow-checkpoint")
    tab.button("Skip the checkpoint").click(delay=1200)
    expect(tab.output(2)).to_contain_text("cannot restore rows: you skipped its checkpoint")
