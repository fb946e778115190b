"""The extension's link: the agent works on the open notebook and on open files."""

import json
import shlex

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support import PIXEL, PUPPET, slow, until
from tests.support.kernel import kernel_env
from tests.support.lab import PATIENT
from tests.support.real_agents import offline_env

CONNECT = f"%load_ext acp_notebook\n%acp connect {shlex.join(PUPPET)}"
TEXT = "text = lambda name, **given: tool(name, **given)['content'][0]['text']\n"
BE_BUSY_AFTER_THE_PROMPT = """() => {
  jupyterapp.shell.currentWidget.sessionContext.session.kernel.anyMessage.connect((_, {msg}) => {
    const isPrompt = msg.header.msg_type === "execute_request" && msg.content.code.startsWith("%%");
    for (const end = Date.now() + 8000; isPrompt && Date.now() < end; );
  });
}"""


def test_opencode_fixes_an_unsaved_cell_and_adds_one_during_run_all(
    server, new_tab, model, tmp_path
):
    # The script starts again wherever its trigger recurs, as the prompt's own text will.
    model.script["since the last prompt"] = [
        {"tool": "read_notebook", "args": {}},
        {"tool": "edit_cell", "args": {"id": "c1", "source": "mean = sum([4, 8]) / 2"}},
        {"tool": "insert_cell", "args": {"source": "print('mean is', mean)"}},
        {"text": ["Fixed. To check it:\n\n```python\nassert mean == 6\n```\n"]},
    ]
    cells = [
        '%load_ext acp_notebook\n%acp connect "opencode acp"',
        "mean = None",
        "%%prompt\nThe **mean** is wrong. Fix it, and add a cell that prints it.",
        "print('ran on')",
    ]
    path = server.notebook(cells, offline_env("opencode", model, tmp_path / "home"))
    tab = new_tab().open(path)
    expect(tab.status).to_have_text("No agent")
    tab.cell(1).get_by_role("textbox").fill("mean = sum([4, 8]) / 3")
    tab.run_all()

    expect(tab.output(2).locator(".acp-removed")).to_have_text("-mean = sum([4, 8]) / 3")
    expect(tab.output(2).locator(".acp-added")).to_have_text("+mean = sum([4, 8]) / 2")
    expect(tab.status).to_contain_text("OpenCode · scripted/Scripted · waiting for you")
    tab.shoot("cell-diff")
    assert (
        r"id c1, run as [2])\nmean = sum([4, 8]) / 3" in model.received
        and "/ 3" not in path.read_text()
    )
    assert tab.sources()[1].endswith("/ 3")
    tab.button("Allow once").click()
    expect(tab.output(2).locator(".acp-asking")).to_contain_text("+print('mean is', mean)")
    tab.button("Allow once").click()

    expect(tab.output(4)).to_have_text("ran on")
    changed = [cells[0], "mean = sum([4, 8]) / 2", cells[2], "print('mean is', mean)", cells[3]]
    assert tab.sources() == changed
    expect(tab.output(3)).to_be_empty()
    expect(tab.status).to_contain_text("idle")
    tab.shoot("cell-fixed")

    tab.select(1)
    tab.command("notebook:undo")
    tab.command("notebook:undo-cell-action")
    until(lambda: tab.sources() == [cells[0], "mean = sum([4, 8]) / 3", *cells[2:]])

    # OpenCode reads the saved file, and writes it both through us and by itself.
    (file := path.with_name("a.py")).write_text("one\ntwo\nthree\n")
    edit = {"filePath": str(file), "oldString": "three", "newString": "THREE"}
    model.script["Shout the third"] = [
        {"tool": "read", "args": {"filePath": str(file)}},
        {"tool": "edit", "args": edit},
        {"text": ["Shouted."]},
    ]
    tab.command("docmanager:open", path=tab.name("a.py"), options={"mode": "split-right"})
    editor = tab.page.locator(".jp-FileEditor .cm-content")
    editor.fill("one, unsaved\ntwo\nthree\n")
    output = tab.run("%%prompt --allow edit --no-context\nShout the third line")
    expect(output).to_contain_text("Shouted.")
    assert file.read_text() == "one\ntwo\nTHREE\n"
    expect(editor).to_contain_text("THREE")
    editor.press("Control+s")
    until(lambda: file.read_text() == "one, unsaved\ntwo\nTHREE\n")


@pytest.mark.parametrize("ipykernel", [slow(6), 7])
def test_cells_change_in_the_window_that_asked_and_survive_a_reload(server, new_tab, ipykernel):
    script = """
text("read_notebook")
results = [
    text("edit_cell", id="c1", source="a = 'agent'"),
    text("edit_cell", id="c1", source="a = 'agent'"),
    text("edit_cell", id="c2", source="b = '🙃'"),
    text("delete_cell", id="c3"),
    text("insert_cell", source="first"),
    text("insert_cell", source="second", cell_type="markdown"),
    text("delete_cell", id="c4"),
    text("edit_cell", id="c9", source=""),
]
open("results.json", "w").write(json.dumps(results))
"""
    prompt = f"%%prompt\ndo\n{TEXT}{script}"
    cells = [CONNECT, "a = 1", "b = '🙂'", "print('kept')", prompt]
    path = server.notebook(cells, kernel_env(ipykernel))
    tab, twin = new_tab().open(path), new_tab().open(path)
    tab.run_all()
    expect(tab.button("Allow once")).to_be_visible()
    expect(twin.status).to_contain_text("waiting for you")
    expect(tab.cell(1).locator(".acp-cell-diff")).to_be_visible()
    tab.select(1)
    tab.page.keyboard.press("Enter")
    expect(tab.cell(1).locator(".jp-InputArea").get_by_role("textbox")).to_be_focused()
    tab.cell(1).locator(".jp-InputArea").get_by_role("textbox").fill("a = 'user'")
    tab.button("Allow once").click()
    expect(tab.output(4).locator(".acp-asking")).to_contain_text("Edit cell 3")
    tab.button("Allow cell changes for this session").click()
    tab.command("docmanager:new-untitled", type="file")
    tab.command("launcher:create")
    results = json.loads(until(lambda: tab.read("results.json")))
    assert "has changed since" in results[0]
    assert "Cell 2 has been changed" in results[1]
    assert "is the prompt that is running" in results[6]
    assert "No cell has the id 'c9'" in results[7]
    assert tab.sources() == [CONNECT, "a = 'user'", "b = '🙃'", prompt, "first", "second"]
    assert twin.sources() == cells
    twin.page.close()

    tab.command("docmanager:open", path=tab.name(path.name))
    tab.cell(4).get_by_role("textbox").fill("first, changed")
    report = tab.run("%acp undo\n%acp status")
    expect(report).to_contain_text('the new cell "first": The cell has changed since')
    expect(report.locator("tr", has_text="Extension")).to_have_text("Extensionactive")
    assert tab.sources()[1:-1] == ["a = 'user'", *cells[2:], "first, changed"]
    expect(tab.output(3)).to_have_text("kept")
    undone = tab.sources()
    expect(tab.run("%acp redo")).to_contain_text("Took the undo back")
    assert tab.sources()[2:6] == ["b = '🙃'", prompt, "first, changed", "second"]
    expect(tab.run("%acp undo")).to_contain_text("Undid")
    assert tab.sources()[:-2] == undone
    expect(tab.output(3)).to_have_text("kept")

    tab.save()
    never_saved = f"%%prompt\ndo\n{TEXT}say('before ' + ask()); text('insert_cell', source='late')"
    expect(tab.run(never_saved).get_by_role("button", name="Always")).to_be_visible()
    tab.page.reload()
    expect(tab.button("Always")).to_be_visible()
    tab.shoot("reloaded")
    tab.button("Always").click()
    last = tab.output(9)
    expect(last).to_contain_text("Insert a code cell under the prompt")
    expect(last.locator(".acp-live")).to_have_count(0)
    assert tab.sources()[-2:] == [never_saved, "late"]
    (output,) = tab.save().cells[9].outputs
    assert "before always" in output.data["text/markdown"]


def test_open_files_are_read_unsaved_and_written_without_a_conflict(server, new_tab):
    script = """
path = os.path.abspath("a.py")
seen = call("fs/read_text_file", path=path)["content"]
update("tool_call", toolCallId="r", title="Look", kind="read", locations=[dict(path=path, line=3)])
tell([seen, call("fs/write_text_file", path=path, content=seen.replace("three", "THREE"))])
"""
    path = server.notebook([CONNECT], {})
    (file := path.with_name("a.py")).write_bytes(b"one\r\ntwo\r\nthree\r\nfour\r\n")
    tab = new_tab().open(path)
    tab.run_all()
    tab.command("docmanager:open", path=tab.name("a.py"), options={"mode": "split-right"})
    editor = tab.page.locator(".jp-FileEditor .cm-content")
    editor.fill("one, unsaved\ntwo\nthree\nfour\n")
    output = tab.run(f"%%prompt\ndo{script}")
    expect(output.locator(".acp-added")).to_have_text("+THREE")
    editor.press("Control+End")
    editor.press_sequentially("five")
    tab.button("Allow once").click()
    expect(output).to_contain_text(r'["one, unsaved\ntwo\nthree\nfour\n", {}]')
    assert tab.text("a.py") == "one, unsaved\ntwo\nTHREE\nfour\nfive"
    assert file.read_bytes() == b"one, unsaved\r\ntwo\r\nTHREE\r\nfour\r\n"

    expect(tab.run("%acp undo")).to_contain_text("Restored")
    until(lambda: tab.text("a.py") == "one, unsaved\ntwo\nthree\nfour\nfive")

    # Some agents never read through us, and write the file themselves.
    script = """
path = os.path.abspath("a.py")
text = open(path).read()
tell(call("fs/write_text_file", path=path, content=text + "clash")["message"])
tell(call("fs/write_text_file", path=os.path.abspath("analysis.ipynb"), content=open("analysis.ipynb").read() + " ")["message"])
update("tool_call", toolCallId="e", title="Edit", kind="edit", locations=[dict(path=path)])
call("fs/read_text_file", path=path)
open(path, "w").write(text.replace("two", "TWO"))
update("tool_call_update", toolCallId="e", status="completed")
"""
    second = tab.run(f"%%prompt --allow edit\ndo{script}")
    expect(second).to_contain_text("the user has changed the same lines")
    expect(second).to_contain_text("use edit_cell")
    until(lambda: tab.text("a.py") == "one, unsaved\nTWO\nthree\nfour\nfive")
    editor.press("Control+s")
    until(lambda: file.read_text() == "one, unsaved\nTWO\nthree\nfour\nfive")
    expect(tab.page.locator(".jp-Dialog")).to_have_count(0)

    editor.fill("one, unsaved\nTWO\nmine\nfour\nfive")
    script = """
path = os.path.abspath("a.py")
text = open(path).read()
ask("e", kind="edit", rawInput=dict(path=path, old_string="three", new_string="3"))
open(path, "w").write(text.replace("three", "3"))
update("tool_call_update", toolCallId="e", status="completed")
"""
    third = tab.run(f"%%prompt --allow edit\ndo{script}")
    expect(third).to_contain_text("clashes with the unsaved changes in your editor")
    tab.shoot("editor-clash")
    assert "mine" in tab.text("a.py") and "\n3\n" in tab.read("a.agent-version.py")

    editor.fill("one, unsaved\nTWO\nmine again\nfour\nfive")
    expect(tab.run("%acp undo")).to_contain_text("Restored")
    assert "mine again" in tab.text("a.py") and "\nthree\n" in file.read_text()

    tab.select(1)
    output.get_by_text("Look").click()
    output.get_by_role("link", name="a.py:3").click()
    expect(tab.page.get_by_text("Ln 3, Col 1")).to_be_visible()


def test_images_on_request_locked_cells_and_a_window_that_closes(server, new_tab):
    script = """
kinds = lambda **given: [part["type"] for part in tool("read_notebook", **given)["content"]]
results = [kinds(), kinds(images=True), text("edit_cell", id="c1", source=""), text("delete_cell", id="c2")]
open("open.json", "w").write(json.dumps(results))
while not os.path.exists("gone"): time.sleep(0.05)
open("closed.json", "w").write(json.dumps([text("read_notebook"), text("delete_cell", id="c0")]))
"""
    cells = [
        CONNECT,
        f"display({{'image/png': '{PIXEL}'}}, raw=True)",
        "import acp_notebook.jupyter.lab.link as link; link.PING_SECONDS = 5",
        f"%%prompt --allow edit\ndo\n{TEXT}{script}",
    ]
    notebook = nbformat.read(path := server.notebook(cells, {}), 4)
    notebook.cells[1].metadata.editable = notebook.cells[2].metadata.deletable = False
    nbformat.write(notebook, path)
    tab = new_tab().open(path)
    tab.run_all()
    plain, with_images, edited, deleted = json.loads(until(lambda: tab.read("open.json")))
    assert (plain, with_images) == (["text"], ["text", "image"])
    assert "not editable" in edited and "not deletable" in deleted and tab.sources() == cells

    tab.page.close()
    path.with_name("gone").touch()
    listing, deleted = json.loads(until(lambda: tab.read("closed.json")))
    assert listing.startswith("The saved file") and "PING_SECONDS" in listing
    assert deleted.startswith("Cells cannot be changed: no browser window")


def test_a_busy_page_is_waited_for_and_gets_the_agents_edit(server, new_tab):
    script = "say(text('read_notebook')[:17]); text('edit_cell', id='c1', source='a = 2')"
    cells = [f"{CONNECT} --allow cells\n{PATIENT}", "a = 1", f"%%prompt\ndo\n{TEXT}{script}"]
    path = server.notebook(cells, {})
    tab, twin = new_tab().open(path), new_tab().open(path)
    tab.page.evaluate(BE_BUSY_AFTER_THE_PROMPT)
    tab.run_all()
    expect(tab.cell(2).locator(".jp-InputPrompt")).to_have_text("[3]:")
    expect(tab.output(2).locator(".acp-text")).to_have_text("The open notebook")
    assert (tab.sources()[1], twin.sources()) == ("a = 2", cells)


def test_notebook_7_has_the_link_the_button_and_the_status(server, new_tab):
    script = f"{TEXT}say(text('read_notebook')); text('insert_cell', source='added')"
    path = server.notebook([CONNECT, "x = 1", f"%%prompt\ndo\n{script}"], {})
    tab = new_tab().open(path, app="notebooks")
    tab.cell(1).get_by_role("textbox").fill("x = 'unsaved'")
    tab.run_all()
    expect(tab.status).to_contain_text("Puppet · waiting for you")
    tab.shoot("notebook-7")
    tab.button("Allow once").click()
    expect(tab.cell(3)).to_contain_text("added")
    expect(tab.output(2)).to_contain_text("x = 'unsaved'")
    tab.select(3)
    tab.page.get_by_role("button", name="Add a Prompt Cell").click()
    expect(tab.cell(4)).to_contain_text("%%prompt")
    nbformat.validate(tab.save())


def test_the_agent_reads_conclusions_and_charts_and_edits_an_attached_cell_by_its_short_id(
    server, new_tab
):
    chart = "import plotly.express as px; px.bar(x=['north', 'south'], y=[3, 9.5], title='Sales')"
    sources = [
        f"{CONNECT} --allow all",
        chart,
        "import pandas as pd; pd.DataFrame({'price': [1.5]}).style.format('{:.3f}')",
        "for n in range(30): display(f'step {n}')",
        "%%prompt\ndo\nrun('seq 3000'); say('North sells ' + 'most.'); run('seq 900')",
        "rate = 1",
        f"%%prompt\ndo\n{TEXT}say(text('edit_cell', id='5abcdef0', source='rate = 2'))  # @cell:5abcdef0",
        f"%%prompt\ndo\n{TEXT}open('listing.txt', 'w').write(text('read_notebook')); say('Read.')",
    ]
    path = server.notebook(sources, {})
    notebook = nbformat.read(path, 4)
    notebook.cells[5].id = "5abcdef0-1111-2222"
    nbformat.write(notebook, path)
    tab = new_tab().open(path)
    tab.run_all()
    expect(tab.output(7)).to_contain_text("Read.", timeout=60_000)
    expect(tab.output(6)).to_contain_text("Changed cell 6.")
    text = (path.parent / "listing.txt").read_text()
    for wanted in ("A Plotly chart", "9.5", "0 | 1.500", "step 0", "North sells most.", "rate = 2"):
        assert wanted in text
    assert "2999" not in text
