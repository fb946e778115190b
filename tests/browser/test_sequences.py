"""Random work on a notebook in JupyterLab. tests/jupyter/test_sequences.py plays many more."""

import pytest
from playwright.sync_api import expect

from tests.support import slow
from tests.support.sequences import Sequence

LABELS = {"keep": "Keep as cells", "rewind": "Rewind", "redo": "Redo"}
BUTTONS = """return w.content.widgets.flatMap(cell =>
    [...cell.node.querySelectorAll(".acp-footer button")].map(b => [b.textContent, cell.model.id]))"""
CATCH_UP = """return w.sessionContext.session.kernel.requestKernelInfo()
    .then(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))))"""


class BrowserPage:
    """What `Page` simulates, done with JupyterLab's own commands and the extension's buttons."""

    def __init__(self, tab):
        self.tab = tab

    def _with_notebook(self, script, *arguments):
        wrapped = f"a => {{ const w = jupyterapp.shell.currentWidget; {script} }}"
        return self.tab.page.evaluate(wrapped, list(arguments))

    def _command(self, name, id=None):
        if id:
            self.tab.select(self._index(id))
        self._with_notebook("return jupyterapp.commands.execute(a[0]).then(() => null)", name)
        self._with_notebook(CATCH_UP)

    def _index(self, id):
        return [cell["id"] for cell in self.cells].index(id)

    def _button(self, label, id):
        return self.tab.cell(self._index(id)).get_by_role("button", name=label, exact=True)

    @property
    def cells(self):
        return self._with_notebook("return w.model.toJSON().cells")

    def restart(self):
        self.tab.restart()

    def reload(self):
        self.save()
        self.tab.page.reload()
        self.tab.ready()
        self._with_notebook(CATCH_UP)

    def save(self):
        self.tab.save()
        return self.tab.path

    def run(self, id):
        self._command("notebook:run-cell", id)

    def run_all(self):
        self._command("notebook:run-all-cells")

    def ask_again(self, id):
        if self._button("Ask again", id).count():
            count = self.cells[self._index(id)]["execution_count"]
            self._button("Ask again", id).click()
            ended = (
                "([i, n]) => jupyterapp.shell.currentWidget.model.cells.get(i).executionCount > n"
            )
            self.tab.page.wait_for_function(ended, arg=[self._index(id), count])
            return self._with_notebook(CATCH_UP)
        source = self.cells[self._index(id)]["source"]
        self.edit(id, source.replace("%%prompt", "%%prompt --fresh"))
        self.run(id)
        self.edit(id, source)

    def buttons(self):
        shown = self._with_notebook(BUTTONS)
        return [(action, id) for text, id in shown for action in LABELS if LABELS[action] == text]

    def click(self, action, id):
        toasts = self.tab.page.locator(".Toastify__toast")
        self._command("apputils:dismiss-notification")
        expect(toasts).to_have_count(0)
        self._button(LABELS[action], id).click()
        is_clean = "success" in toasts.get_attribute("class")
        expect(self._button(LABELS[action], id)).to_have_count(0)
        self._with_notebook(CATCH_UP)
        return is_clean

    def add(self, index, source):
        insert = "w.model.sharedModel.insertCell(a[0], {cell_type: 'code', source: a[1]})"
        return self._with_notebook(f"return {insert}.id", index, source)

    def edit(self, id, source):
        script = "w.model.sharedModel.cells[a[0]].setSource(a[1])"
        self._with_notebook(script, self._index(id), source)

    def delete(self, id):
        self._command("notebook:delete-cell", id)

    def move(self, id, index):
        distance = index - self._index(id)
        for _ in range(abs(distance)):
            self._command(f"notebook:move-cell-{'down' if distance > 0 else 'up'}", id)

    def merge(self, id):
        self._command("notebook:merge-cell-below", id)


@pytest.mark.parametrize("seed", [100, 101, *map(slow, range(102, 112))])
def test_run_all_verify_and_the_export_agree_or_name_what_differs(
    server, new_tab, tmp_path, monkeypatch, seed
):
    def open_page(cells):
        # verify runs in this process, and has to find the kernel and the record that the tab uses.
        monkeypatch.setenv("JUPYTER_DATA_DIR", str(server.root.with_name("data")))
        return BrowserPage(new_tab(height=4000).open(server.notebook(cells, {})))

    Sequence(open_page, tmp_path, seed).play(12)
