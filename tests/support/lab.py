"""Real JupyterLab, in Chromium."""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
import uuid

import nbformat
import psutil
from playwright.sync_api import expect

from tests.support import free_port, until
from tests.support.forking import kernel_command

expect.set_options(timeout=45_000)
PATIENT = "import acp_notebook.jupyter.lab.link as _link; _link.PING_SECONDS = 600"
"""Keeps a kernel from giving up on a silent window while a test runs."""

# A page learns a kernel's state only from its broadcasts. If it has missed those that follow its
# first request, it has to ask again.
IS_IDLE = """() => {
  const kernel = jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel;
  if (kernel?.connectionStatus === "connected" && kernel.status !== "idle") {
    if (Date.now() - (kernel.lastAsked ??= Date.now()) > 3000) {
      kernel.lastAsked = Date.now();
      kernel.requestKernelInfo().catch(() => {});
    }
  }
  return kernel?.status === "idle";
}"""
# While a reused page changes its theme, a new tab cannot take the focus from the launcher.
IS_MADE_CURRENT = """path => {
  const shell = jupyterapp.shell;
  const widget = [...shell.widgets("main")].find(each => each.context?.path === path);
  if (widget && shell.currentWidget !== widget) shell.activateById(widget.id);
  return widget && shell.currentWidget === widget && !document.getElementById("jupyterlab-splash");
}"""


def launch_browser(playwright):
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    quiet.append("--disable-gpu")  # With no graphics card, Chromium would emulate one.
    return playwright.chromium.launch(executable_path=next(found, None), args=quiet)


class Server:
    """Serves `folder / "root"` under a base URL, as JupyterHub does."""

    def __init__(self, folder, *arguments, python=sys.executable, env=None):
        self.python = python
        self.root, self.token, self._data = folder / "root", uuid.uuid4().hex, folder / "data"
        self.root.mkdir()
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/user/someone"
        env = {"PATH": os.defpath, **(env or {}), "HOME": str(folder)}
        env["JUPYTER_DATA_DIR"] = str(self._data)
        self.log = folder / "server.log"
        options = [
            f"--ServerApp.root_dir={self.root}",
            f"--ServerApp.port={port}",
            "--ServerApp.ip=127.0.0.1",
            "--ServerApp.base_url=/user/someone/",
            "--ServerApp.allow_root=True",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        self.configure(folder)
        with self.log.open("w") as log:
            command = [python, "-m", "jupyterlab", "--no-browser", *options, *arguments]
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        until(lambda: "is running at" in self.log.read_text(), 90)

    @staticmethod
    def configure(home):
        settings = home / ".jupyter/lab/user-settings/@jupyterlab/apputils-extension"
        settings.mkdir(parents=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        (settings / "themes.jupyterlab-settings").write_text('{"adaptive-theme": true}')

    def api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/{path}", headers=headers, method=method)
        with urllib.request.urlopen(request) as response:
            return json.loads(response.read() or "null")

    def end_kernels(self):
        for session in self.api("sessions"):
            self.api(f"sessions/{session['id']}", "DELETE")

    def close(self):
        started = psutil.Process(self.process.pid).children(recursive=True)
        self.process.terminate()
        # With collaboration, a server waits for as long as a window is open.
        for process in psutil.wait_procs([psutil.Process(self.process.pid), *started], 10)[1]:
            process.kill()

    def notebook(self, cells, env, name="analysis.ipynb", module="ipykernel_launcher", kernel=""):
        """Writes a notebook in a folder of its own, with a kernel that has `env`.

        `kernel` names an installed one instead. The cells have the ids c0, c1 and so on.
        """
        id = uuid.uuid4().hex[:8]
        spec = self._data / "kernels" / id
        spec.mkdir(parents=True)
        argv = [self.python, "-m", module, "-f", "{connection_file}"]
        if module == "ipykernel_launcher":
            argv = kernel_command(self.python)
        described = {"display_name": "Python 3", "language": "python"}
        (spec / "kernel.json").write_text(json.dumps(described | {"argv": argv, "env": env}))
        path = self.root / id / name
        path.parent.mkdir(parents=True)
        notebook = nbformat.v4.new_notebook(metadata={"kernelspec": described | {"name": id}})
        if kernel:
            notebook.metadata.kernelspec = {"name": kernel, "display_name": kernel}
        notebook.cells = [nbformat.v4.new_code_cell(s, id=f"c{i}") for i, s in enumerate(cells)]
        nbformat.write(notebook, path)
        return path


class Tab:
    def __init__(self, browser, server, *, page=None, width=1100, height=1300, dark=False):
        """`page` is one that `vacate` gave, which saves loading JupyterLab again."""
        self.server, self.page, self._loaded = server, page or browser.new_page(), bool(page)
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(color_scheme="dark" if dark else "light")
        self.page.set_default_timeout(60_000)
        self.status = self.page.locator(".acp-statusbar")
        self.requested = []
        self.page.on("request", lambda request: self.requested.append(request.url))

    def slow_down(self, milliseconds):
        """Delays all that the page sends over a WebSocket, as a distant server would."""
        self.page.evaluate(
            """delay => {
                const send = WebSocket.prototype.plainSend ??= WebSocket.prototype.send;
                WebSocket.prototype.send = !delay ? send : function (data) {
                    setTimeout(() => send.call(this, data), delay);
                };
            }""",
            milliseconds,
        )

    def open(self, path, *, kernel=True, app="lab"):
        self.path, relative = path, path.relative_to(self.server.root).as_posix()
        if self._loaded and app == "lab":
            self.page.locator("#jupyterlab-splash").wait_for(state="detached")
            self.page.evaluate("jupyterapp.serviceManager.kernelspecs.refreshSpecs()")
            self.command("docmanager:open", path=relative)
            self.page.wait_for_function(IS_MADE_CURRENT, arg=relative)
        else:
            where = f"lab/workspaces/{uuid.uuid4().hex}/tree" if app == "lab" else app
            self.page.goto(f"{self.server.url}/{where}/{relative}?token={self.server.token}")
        self.ready(kernel=kernel)
        if app == "lab":
            self.page.evaluate("jupyterapp.shell.collapseLeft()")
        return self

    def open_instead(self, path):
        """Closes the documents and opens `path`, without loading JupyterLab again."""
        self._loaded = bool(self.vacate())
        return self.open(path)

    def vacate(self):
        """Closes the documents, and returns the page if another Tab can use it."""
        page = self.page
        if page.is_closed() or "/lab/" not in page.url or page.locator(".jp-Dialog").count():
            return page.close()
        self.slow_down(0)
        page.unroute_all()
        page.evaluate("jupyterapp.shell.collapseRight()")
        page.evaluate("[...jupyterapp.shell.widgets('main')].forEach(w => w.dispose())")
        return page

    def ready(self, *, kernel=True):
        self.page.locator(".jp-Notebook .jp-Cell").first.wait_for()
        if kernel:
            self.page.wait_for_function(IS_IDLE)

    def command(self, name, /, **arguments):
        self.page.evaluate("([n, a]) => { jupyterapp.commands.execute(n, a) }", [name, arguments])

    def run_all(self):
        self.command("notebook:run-all-cells")

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.ready()

    def cell(self, index):
        return self.page.locator(f'.jp-Notebook:visible [data-windowed-list-index="{index}"]')

    def name(self, file):
        """The server's path for a file beside the notebook."""
        return self.path.with_name(file).relative_to(self.server.root).as_posix()

    def read(self, file):
        path = self.path.with_name(file)
        return path.read_text() if path.exists() else ""

    def _document(self, file, script, *arguments):
        """Evaluates `script` with `w`, the widget that has `file` open."""
        find = "[...jupyterapp.shell.widgets('main')].find(w => w.context?.path === path)"
        wrapped = f"([path, ...a]) => {{ const w = {find}; {script} }}"
        return self.page.evaluate(wrapped, [self.name(file), *arguments])

    def text(self, file):
        return self._document(file, "return w.context.model.toString()")

    def sources(self):
        return self._document(self.path.name, "return w.model.sharedModel.cells.map(c => c.source)")

    def select(self, index):
        """Goes to a cell as a user would, by scrolling. The view then stops following an agent."""
        self._document(self.path.name, "w.node.dispatchEvent(new WheelEvent('wheel'))")
        self._document(self.path.name, "jupyterapp.shell.activateById(w.id)")
        script = (
            "const n = w.content; n.deselectAll(); n.activeCellIndex = a[0]; n.mode = 'command'"
        )
        self._document(self.path.name, f"{script}; return n.scrollToItem(a[0])", index)
        self.cell(index).focus()

    def insert(self, index, source):
        add = "w.model.sharedModel.insertCell(a[0], {cell_type: 'code', source: a[1]})"
        self._document(self.path.name, add, index, source)

    def run(self, source):
        """Runs a new cell at the end, and returns its output."""
        add = "w.model.sharedModel.addCell({cell_type: 'code', source: a[0]})"
        self._document(self.path.name, add, source)
        self.select(index := len(self.sources()) - 1)
        self.command("notebook:run-cell")
        return self.output(index)

    def output(self, index):
        return self.cell(index).locator(".jp-OutputArea")

    def button(self, name):
        """A button of a turn. A question about a cell has a second set of them at that cell."""
        turns = self.page.locator(".acp:not(.acp-at-cell *, .acp-panel *)")
        return turns.get_by_role("button", name=name, exact=True)

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.path, 4)

    def shoot(self, name):
        """Keeps a screenshot in the folder named by SCREENSHOTS, for a person to look at."""
        if (folder := os.environ.get("SCREENSHOTS")) and not self.page.is_closed():
            self.page.screenshot(path=f"{folder}/{name}.png")
