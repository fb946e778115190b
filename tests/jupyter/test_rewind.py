import json
import re

import pytest

SALES = (
    "import pandas as pd; sales = pd.DataFrame(dict(price=[1.0, None, 3.0] * 400)); alias = sales"
)
DROP = "sales.dropna(inplace=True); sales['margin'] = 1; sales.to_csv('clean.csv')"


def prompt(code, flags=""):
    return f"%%prompt {flags}\ndo\nsay(python({code!r}))"


def test_a_turn_shows_its_changes_and_is_rewound(any_kernel, work):
    kernel = any_kernel
    kernel.run(SALES)
    kernel.connect("--allow kernel")
    assert "Changes" not in kernel.run(prompt("sales.describe()")).text
    cell = kernel.run(prompt(DROP, "-o turn"))
    change = "sales: 1,200 → 800 rows, column margin added"
    assert f"Changed by this code: {change}" in kernel.value("turn.text")
    assert "clean.csv: new, 801 lines" in kernel.value("turn.text")
    assert f"[Changes]\n    variable {change}" in cell.text
    assert 'class="acp-changes"' in cell.html
    assert kernel.value("[each.name for each in turn.changes.variables]") == ["sales", "alias"]

    report = kernel.run("%acp rewind").text
    assert "Rewound 1 turn" in report and re.search(r"Removed +clean.csv", report)
    assert kernel.value("[sales.shape, alias is sales]") == [[1200, 1], True]
    assert not (work / "clean.csv").exists()
    kernel.until(lambda: "Changes (rewound)" in cell.text)

    assert "Took the rewind back" in kernel.run("%acp redo").text
    assert kernel.value("alias.shape") == [800, 2]
    assert (work / "clean.csv").exists()


def test_a_turn_that_failed_or_was_stopped_is_rewound(kernel, work):
    kernel.run("import time; rows = [1]")
    kernel.connect("--allow kernel")
    kernel.fail("%%prompt\ndo python('rows.append(2); 1 / 0'); raise Fail(-32603, 'broke')")
    code = "rows.append(3); open('../began', 'w').close(); time.sleep(100)"
    cell = kernel.start(f"%%prompt\ndo python({code!r}); cancelled()")
    kernel.until((work / "../began").exists)
    kernel.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in cell.error
    assert "rows: 2 → 3 items" in cell.text
    kernel.settle()
    kernel.run("%acp rewind 2")
    assert kernel.value("rows") == [1]


@pytest.mark.parametrize("widgets", [True, False], ids=["buttons", "console"])
def test_the_question_and_the_footer_name_what_cannot_be_kept(start_kernel, widgets):
    kernel = start_kernel(widgets=widgets)
    kernel.run(
        "import sqlite3; db = sqlite3.connect(':memory:')\ndef wipe(): db.execute('select 1')"
    )
    kernel.connect()
    cell = kernel.start(prompt("wipe()"))
    caution = "A rewind could not restore db: it is a sqlite3 Connection"
    if widgets:
        kernel.until(lambda: caution in kernel.live)
        kernel.click("Allow once")
    else:
        # Output and the request for input travel on two sockets, so either may arrive first.
        kernel.until(lambda: caution in cell.text)
        kernel.type("1")
    assert "A rewind cannot restore db" in cell.wait().text


def test_a_checkpoint_can_be_interrupted_and_then_no_code_runs(kernel, work):
    kernel.run(
        "import time; rows = [1]\nfrom acp_notebook.snapshots.variables.keepers import containers\n"
        "containers.Sequence.copy = lambda *_: [open('../began', 'w').close(), time.sleep(100)]"
    )
    kernel.connect("--allow kernel")
    cell = kernel.start("%%prompt\ndo python('rows.append(2)'); cancelled()")
    kernel.until((work / "../began").exists)
    kernel.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in cell.error
    kernel.settle()
    assert kernel.value("rows") == [1]


def test_a_size_of_0_keeps_no_variables_and_says_so(kernel):
    kernel.connect("--allow kernel --checkpoint-size 0")
    kernel.run(prompt("x = 1"))
    assert "the variables: --checkpoint-size was 0" in kernel.run("%acp rewind").text
    assert kernel.value("x") == 1


def test_a_rewind_marks_the_record_and_a_redo_clears_the_mark(start_kernel, work, sent):
    def rewound():
        lines = map(json.loads, (work / "j.jsonl").read_text().splitlines())
        return [bool(line.get("rewound")) for line in lines if "turn" in line]

    first, second, third = prompt("x = [1]"), prompt("x.append(2)"), prompt("x.append(3)")
    kernel = start_kernel()
    kernel.connect("--allow kernel --journal j.jsonl")
    kernel.run(first)
    kernel.run(second)
    kernel.run("%acp rewind")
    assert rewound() == [False, True]
    kernel.run("%acp redo")
    assert rewound() == [False, False]
    kernel.run("%acp rewind")
    kernel.run(third)

    again = start_kernel()
    again.connect("--allow kernel --journal j.jsonl --replay-only")
    again.run(first)
    replayed = again.run(third).text
    assert "Out of date" not in replayed and "x: 1 → 2 items" in replayed
    assert again.value("x") == [1, 3]
    again.run("%acp rewind")
    assert again.value("x") == [1] and rewound() == [False, True, False]


SLOW_TO_COPY = """
import time; rows = [1]; small = {}
from acp_notebook import limits
from acp_notebook.snapshots.variables.keepers import containers
limits.SLOW_CHECKPOINT_SECONDS = 0
containers.Sequence.copy = lambda self, value, old, _: time.sleep(100) if value is rows else old
"""


def test_a_slow_checkpoint_shows_its_progress_and_a_click_skips_only_that_variable(any_kernel):
    kernel = any_kernel
    kernel.run(SLOW_TO_COPY)
    kernel.connect("--allow kernel")
    cell = kernel.start(
        "%%prompt\ndo python('rows.append(2); small[1] = 2'); python('rows.pop(0)')"
    )
    kernel.until(lambda: "saving a checkpoint of rows" in kernel.live)
    kernel.click("Skip the checkpoint")
    assert "A rewind cannot restore rows: you skipped its checkpoint" in cell.wait().text
    assert cell.status == "ok"
    kernel.run("%acp rewind")
    assert kernel.value("[rows, small]") == [[2], {}]


def test_a_module_that_was_edited_and_reloaded_is_as_its_file_again(kernel, work):
    (work / "helpers.py").write_text("def rate(): return 1\n")
    kernel.run("import importlib, sys; sys.path.insert(0, '.'); import helpers")
    kernel.connect("--allow kernel")
    edit = "open('helpers.py', 'w').write('def rate(): return 22'); importlib.reload(helpers)"
    assert "module helpers: reloaded" in kernel.run(prompt(edit)).text
    assert "the kernel's copy" not in kernel.run("%acp rewind").text
    assert kernel.value("helpers.rate()") == 1
    assert "older version" not in kernel.run(prompt("helpers.rate()")).text


def test_a_turn_that_changed_only_settings_runs_again_from_where_it_began(kernel, work):
    (work / "data").mkdir()
    kernel.run("import os")
    kernel.connect("--allow kernel")
    for _ in range(2):
        cell = kernel.start(prompt("os.chdir('data')"), cell_id="the same").wait()
        assert "working folder: changed to data" in cell.text
        assert kernel.value("os.getcwd()") == str(work / "data")
    kernel.run("%acp rewind")
    assert kernel.value("os.getcwd()") == str(work)


def test_a_later_variable_that_a_rewind_changes_too_is_named(kernel):
    kernel.run("rows = [1]")
    kernel.connect("--allow kernel")
    cell = kernel.run(prompt("rows.append(2)"))
    kernel.run("mine = rows")
    assert re.search(r"Changed too +mine: it holds an object", kernel.run("%acp rewind").text)
    kernel.until(lambda: "Changed too: mine" in cell.text)


def test_statements_share_their_futures_and_their_event_loop(kernel):
    kernel.connect("--allow kernel")
    code = "from __future__ import annotations\nimport asyncio\ndef f(x: Unknown): return x\n"
    code += "task = asyncio.create_task(asyncio.sleep(0, 'done'))\nf(await task)"
    assert "The code ran.\n'done'" in kernel.run(prompt(code)).text
