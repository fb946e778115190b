"""The agent builds the notebook: it adds cells and runs them."""

import subprocess
import sys

from playwright.sync_api import expect

from tests.support import until
from tests.support.kernel import kernel_env
from tests.support.notebooks import CONNECT
from tests.support.real_agents import offline_env

LOAD = "import pandas as pd\nsales = pd.DataFrame({'price': [1.0, None, 3.0]})\nprint('loaded')"
CLEAN = "clean = sales.dropna()\nprint('total', clean.price.sum())\nclean"
PLOT = "clean.price.plot(figsize=(4, 1.5));"


def restart_and_run_all(tab):
    tab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    tab.ready()
    tab.command("notebook:clear-all-cell-outputs")
    tab.run_all()


def test_opencode_loads_cleans_and_plots_and_the_result_is_verified_and_exported(
    server, new_tab, model, tmp_path
):
    model.script["Load, clean and plot"] = [
        *({"tool": "insert_cell", "args": {"source": s, "run": True}} for s in (LOAD, CLEAN, PLOT)),
        {"text": ["Three cells do it."]},
    ]
    model.script["Find the rate"] = [
        {"tool": "run_python", "args": {"code": "rate = 0.5"}},
        {"text": ["It is a half."]},
    ]
    cells = [
        '%load_ext acp_notebook\n%acp connect "opencode acp"',
        "%%prompt\nLoad, clean and plot",
        "%%prompt --allow kernel --no-context\nFind the rate",
        "print('tax', clean.price.sum() * rate)",
    ]
    tab = new_tab(height=1900).open(
        server.notebook(cells, offline_env("opencode", model, tmp_path / "home"))
    )
    tab.run_all()
    for word in ("DataFrame", "dropna", "figsize"):
        expect(tab.output(1).locator(".acp-asking")).to_contain_text(word)
        tab.shoot(f"cells-question-{word}")
        tab.button("Allow once").click()
    expect(tab.output(6)).to_have_text("tax 2.0")
    expect(tab.output(1).locator(".acp-decision")).to_have_count(3)
    expect(tab.output(3).locator("table")).to_contain_text("3.0")
    expect(tab.output(4).locator("img")).to_have_count(1)
    assert "total 4.0" in model.received and "data:image/png" in model.received
    tab.shoot("cells-done")
    counts = [cell.execution_count for cell in tab.save().cells]
    assert counts == [1, 2, 3, 4, 5, 6, 7]

    asked = model.received
    expect(tab.run("%acp verify\n%acp export out.py")).to_contain_text("Wrote out.py")
    expect(tab.output(7)).to_contain_text("The notebook runs from the top")
    blocked = "import sys; sys.modules['acp_notebook'] = None; exec(open('out.py').read())"
    printed = subprocess.check_output([sys.executable, "-c", blocked], cwd=tab.path.parent)
    assert printed == b"loaded\ntotal 4.0\n   price\n0    1.0\n2    3.0\ntax 2.0\n"

    tab.select(5)
    tab.command("notebook:delete-cell")
    expect(tab.run("%acp verify")).to_contain_text("Nothing above that cell defines rate")
    tab.shoot("cells-verify")
    assert model.received == asked


def test_running_the_prompt_again_updates_its_cells_and_nothing_runs_twice(server, new_tab):
    script = """%%prompt
do
import re
ids = re.findall(r", id ([\\w-]+)", "".join(b["text"] for b in blocks[1:] if "has run before" in b["text"]))
python("log.append('before')")
tool("insert_cell", source="log.append('cell')", run=True)
python("log.append('after')")
if not ids: tool("insert_cell", source="print('first')", run=True)
else: tell([tool("insert_cell", source="print('second')"), tool("edit_cell", id=ids[2], source="print('second')", run=True)])"""
    cells = [f"{CONNECT} --journal j.jsonl\nlog = []", script, "print(*log)"]
    tab = new_tab(height=1900).open(server.notebook(cells, kernel_env(6)))
    tab.run_all()
    expect(tab.output(5)).to_have_text("before cell after")

    restart_and_run_all(tab)
    expect(tab.output(1)).to_contain_text("eplayed")
    expect(tab.output(5)).to_have_text("before cell after")
    expect(tab.run("%acp verify")).to_contain_text("runs from the top")

    tab.cell(1).get_by_role("textbox").fill(script.replace("%%prompt", "%%prompt --fresh"))
    tab.cell(4).get_by_role("textbox").fill("print('mine')")
    tab.select(6)
    tab.command("notebook:delete-cell")
    restart_and_run_all(tab)
    expect(tab.output(1).locator(".acp-asking")).to_contain_text("You have edited this cell")
    tab.shoot("cells-edited")
    tab.button("Allow once").click()
    expect(tab.output(5)).to_have_text("before cell after")
    expect(tab.output(4)).to_have_text("second")
    expect(tab.output(1)).to_contain_text("this prompt has already made the cells")
    assert tab.sources()[2:] == [
        "log.append('cell')",
        "log.append('after')",
        "print('second')",
        "print(*log)",
    ]


def test_output_is_live_and_stop_and_rewind_work(server, new_tab):
    script = """%%prompt
do
tool("run_cell", id="c1")
tool("insert_cell", source="1 / 0", run=True)
tool("insert_cell", source="import time\\nn = 99\\nprint('begun')\\ntime.sleep(999)", run=True)
cancelled()"""
    cells = [f"{CONNECT}\nn = 0", "n += 1\nn", script]
    tab = new_tab().open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.output(4)).to_have_text("begun")
    expect(tab.cell(4)).to_contain_text("[*]")
    expect(tab.output(1)).to_contain_text("2")
    expect(tab.output(3)).to_contain_text("ZeroDivisionError")
    tab.shoot("cells-live")
    tab.button("Stop").click()
    expect(tab.cell(4)).not_to_contain_text("[*]")
    tab.button("Rewind").click()
    until(lambda: tab.sources() == cells)
    expect(tab.output(1).locator(".jp-OutputArea-output")).to_have_text("1")
    expect(tab.run("print(n)")).to_have_text("1")


def test_keep_as_cells_takes_the_code_that_worked_out_of_the_replay(server, new_tab):
    script = "%%prompt\ndo python('n += 1'); python('nope'); python('n *= 10; print(n)')"
    cells = [f"{CONNECT} --journal j.jsonl\nn = 1", script, "print('n is', n)"]
    tab = new_tab().open(server.notebook(cells, {}))
    tab.run_all()
    expect(tab.output(2)).to_have_text("n is 20")
    tab.button("Keep as cells").click()
    expect(tab.button("Keep as cells")).to_have_count(0)
    expect(tab.output(3)).to_have_text("20")
    assert tab.sources()[2:4] == ["n += 1", "n *= 10; print(n)"]
    tab.shoot("cells-kept")

    restart_and_run_all(tab)
    expect(tab.output(4)).to_have_text("n is 20")
    expect(tab.run("%acp export out.py")).to_contain_text("Wrote out.py")
    assert tab.read("out.py").count("\nn += 1\n") == 1
