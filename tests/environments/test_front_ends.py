"""One scenario with the real OpenCode, in each front end that is too heavy for `make test`."""

import contextlib
import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import NODE_BIN, free_port, until
from tests.support.environments import environment
from tests.support.lab import PATIENT, Server, Tab, launch_browser
from tests.support.real_agents import offline_env

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
CELLS = [
    '%load_ext acp_notebook\n%acp connect "opencode acp"',
    "base = 6000",
    "%%prompt\nWork on it",
    "print('x is', x)",
]


@pytest.fixture
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture
def scenario(model, tmp_path, request):
    model.script["Work on it"] = [
        {
            "text": ["alpha ", "omega"],
            "until": str(tmp_path / "seen"),
            "tool": "run_python",
            "args": {"code": "x = base + 789"},
        },
        {"tool": "read_notebook", "args": {"ids": ["c1"]}},
        {"tool": "edit_cell", "args": {"id": "c1", "source": "base = 7000"}},
        {"text": ["Finished."]},
    ]

    def run(browser, server, *, windows=1):
        path = server.notebook(CELLS, offline_env("opencode", model, tmp_path / "home"))
        tabs = [Tab(browser, server).open(path) for _ in range(windows)]
        tab = tabs[0]
        try:
            tab.run_all()
            expect(tab.output(2)).to_contain_text("alpha", timeout=90_000)
            (tmp_path / "seen").touch()
            expect(tab.output(2).locator(".acp-asking")).to_contain_text("base + 789")
            tabs[-1].shoot(f"{request.node.name}-question")
            tab.button("Allow once").click()
            expect(tab.output(2).locator(".acp-asking")).to_contain_text("base = 7000")
            tab.button("Allow once").click()
            for each in tabs:
                expect(each.output(3)).to_contain_text("x is 6789")
                expect(each.output(2)).to_contain_text("Finished.")
                assert each.sources() == [CELLS[0], "base = 7000", *CELLS[2:]]
            tab.save()
            until(lambda: "x is 6789" in path.read_text())
        finally:
            tabs[-1].shoot(request.node.name)
        saved = nbformat.read(path, 4).cells
        (output,) = saved[2].outputs
        assert saved[1].source == "base = 7000" and "Finished." in output.data["text/plain"]
        return tab

    return run


def test_firefox(scenario, model, tmp_path):
    """Playwright cannot drive a stock Firefox, so Mozilla's own driver plays the same scenario."""
    from marionette_driver.marionette import Marionette

    log = tmp_path / "firefox.log"  # The driver deletes this file first.
    firefox = Marionette(
        bin=shutil.which("firefox-esr"), headless=True, port=free_port(), gecko_log=str(log)
    )
    with contextlib.closing(Server(tmp_path)) as server, contextlib.ExitStack() as stack:
        stack.callback(firefox.cleanup)
        firefox.start_session()
        firefox.set_window_rect(width=1100, height=1300)
        cells = [f"{CELLS[0]}\n{PATIENT}", *CELLS[1:]]
        path = server.notebook(cells, offline_env("opencode", model, tmp_path / "home"))
        firefox.navigate(
            f"{server.url}/lab/tree/{path.relative_to(server.root)}?token={server.token}"
        )

        def script(code):
            return firefox.execute_script(code, sandbox=None)

        def wait_for(selector, text):
            until(
                lambda: (
                    text
                    in script(
                        f"return [...document.querySelectorAll('{selector}')].map(e => e.innerText).join()"
                    )
                ),
                90,
            )

        until(
            lambda: (
                script(
                    "return window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
                )
                == "idle"
            ),
            90,
        )
        script("jupyterapp.commands.execute('notebook:run-all-cells')")
        wait_for(".acp-text", "alpha")
        (tmp_path / "seen").touch()
        for place, asked in ((".acp-asking", "base + 789"), (".acp-cell-diff", "base = 7000")):
            wait_for(place, asked)
            # A question at a cell takes no click for a moment.
            until(
                lambda: script(
                    "return !document.getAnimations().some(a => a.animationName == 'acp-settle')"
                )
            )
            firefox.find_element("xpath", "//button[text()='Allow once']").click()
        wait_for(".jp-OutputArea", "x is 6789")
        if folder := os.environ.get("SCREENSHOTS"):
            Path(folder, "firefox.png").write_bytes(firefox.screenshot(format="binary"))
        script("jupyterapp.shell.currentWidget.context.save()")
        until(lambda: "x is 6789" in path.read_text())

        model.script["Once more"] = [{"tool": "run_python", "args": {"code": "y = 1"}}]
        model.script["Once more"].append({"text": ["Reloaded."]})
        cell = {"cell_type": "code", "source": "%%prompt --no-context\nOnce more"}
        script(f"jupyterapp.shell.currentWidget.model.sharedModel.addCell({json.dumps(cell)})")
        script("jupyterapp.shell.currentWidget.content.activeCellIndex = 4")
        script("jupyterapp.commands.execute('notebook:run-cell')")
        wait_for(".acp-asking", "y = 1")
        firefox.refresh()
        wait_for(".acp-asking", "y = 1")
        firefox.find_element("xpath", "//button[text()='Allow once']").click()
        wait_for(".acp-text", "Reloaded.")
    cells = nbformat.read(path, 4).cells
    assert (
        cells[1].source == "base = 7000" and "Finished." in cells[2].outputs[0].data["text/plain"]
    )


def test_two_windows_with_collaboration(playwright, scenario, tmp_path):
    python = environment(tmp_path / "env", "jupyterlab", "jupyter-collaboration")
    with contextlib.closing(Server(tmp_path, python=python)) as server:
        scenario(launch_browser(playwright), server, windows=2)


def test_beside_jupyter_ai_whose_chat_uses_the_shared_kernel(playwright, scenario, model, tmp_path):
    python = environment(tmp_path / "env", "jupyterlab", "jupyter-ai==3.2.*")
    ports = [f"--MCPExtensionApp.mcp_port={free_port()}"]
    env = offline_env("opencode", model, tmp_path)
    model.script["Double it"] = [
        {"tool": "notebook_run_python", "args": {"code": "x *= 2; x"}},
        {"text": ["It is doubled."]},
    ]
    with contextlib.closing(Server(tmp_path, *ports, python=python, env=env)) as server:
        browser = launch_browser(playwright)
        scenario(browser, server)
        path = server.notebook(["%load_ext acp_notebook\n%acp share", "x = 21"], {})
        tab = Tab(browser, server).open(path)
        tab.run_all()
        line = tab.page.locator("code", has_text="mcp_settings.json").inner_text()
        subprocess.run(line, shell=True, check=True, env=env)
        tab.command("jupyterlab-chat:createAndOpen", name="beside", inSidePanel=True)
        try:
            box = tab.page.locator(".jp-chat-input-container").get_by_role("combobox")
            tab.page.get_by_text("No one", exact=True).click()
            tab.page.get_by_role("menuitem", name="OpenCode").click()
            box.fill("Double it")
            box.press("Enter")
            tab.button("Allow once").click(timeout=90_000)
            expect(tab.page.locator(".jp-chat-messages-container")).to_contain_text("is doubled")
            expect(tab.page.locator(".acp-board")).to_contain_text("21 → 42")
        finally:
            tab.shoot("jupyter-ai")
        tab.button("Rewind").click()
        expect(tab.page.locator(".acp-board")).to_contain_text("Changes (rewound)")
        expect(tab.run("x")).to_contain_text("21")


class Hub(Server):
    """A JupyterHub with one user, whose server it has spawned."""

    def __init__(self, folder, python):
        self.python, self.root, self._data = python, folder / "root", folder / "data"
        self.root.mkdir()
        self.token, port = uuid.uuid4().hex, free_port()
        self.url = f"http://127.0.0.1:{port}/user/someone"
        self.login = f"http://127.0.0.1:{port}/hub/login"
        settings = {
            "JupyterHub": {
                "bind_url": f"http://127.0.0.1:{port}",
                "hub_port": free_port(),
                "authenticator_class": "dummy",
                "spawner_class": "simple",
            },
            "ConfigurableHTTPProxy": {"api_url": f"http://127.0.0.1:{free_port()}"},
            "Authenticator": {"allow_all": True},
            "SimpleLocalProcessSpawner": {"home_dir_template": str(folder)},
            "Spawner": {
                "notebook_dir": str(self.root),
                "environment": {"JUPYTER_DATA_DIR": str(self._data)},
                "args": [
                    "--allow-root",
                    "--LabApp.expose_app_in_browser=True",
                    "--LabApp.news_url=None",
                ],
            },
        }
        self.configure(folder)
        (folder / "hub.json").write_text(json.dumps(settings))
        path = os.pathsep.join([os.path.dirname(python), str(NODE_BIN), os.defpath])
        self.log = folder / "hub.log"
        with self.log.open("w") as log:
            command = [python, "-m", "jupyterhub", "-f", "hub.json"]
            env = {"HOME": str(folder), "PATH": path}
            self.process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        until(lambda: "JupyterHub is now running" in self.log.read_text(), 90)


def test_a_real_hub(playwright, scenario, tmp_path):
    python = environment(tmp_path / "env", "jupyterlab", "jupyterhub")
    with contextlib.closing(Hub(tmp_path, python)) as hub:
        signed_in = launch_browser(playwright).new_context()
        page = signed_in.new_page()
        page.goto(hub.login)
        page.fill("#username_input", "someone")
        page.fill("#password_input", "any")
        page.click("#login_submit")
        page.wait_for_url("**/user/someone/lab*", timeout=90_000)
        page.close()
        hub.token = ""
        scenario(signed_in, hub)
