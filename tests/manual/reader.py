"""Someone who types a page's examples into one notebook, and clicks "Allow once" when asked.

The kernel is real, and so are the demo agent and the built-in one, which has the scripted model.
stand_in.py answers for OpenCode. What would install a program or reach another machine is only
parsed.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import nbformat

from acp_notebook.agents import settings_files
from acp_notebook.jupyter.magics.arguments import launch_of, parsers
from tests.manual import story
from tests.manual.pages import text_of
from tests.support import ROOT
from tests.support.kernel import Kernel
from tests.support.outside import Outsider
from tests.support.page import Page

STAND_IN = {
    "command": sys.executable,
    "args": ["-m", "tests.manual.stand_in"],
    "env": {"PYTHONPATH": str(ROOT)},
}
OTHERS_PROGRAMS = {"ollama", "llama-server"}


def reaches_another_machine(source):
    lines = re.findall(r"(?m)^%acp connect (.*(?:://|ssh |docker ).*)", source)
    assert all(launch_of(parsers()["connect"].read(line)).remote for line in lines)
    return bool(lines)


def check_extras(requirement):
    project = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]
    for extras in re.findall(r"\[(.*?)\]", requirement):
        assert set(extras.split(",")) <= set(project["optional-dependencies"])
    assert re.search(r"^\.|git\+|\.whl", requirement), "the package is not on PyPI"


class Reader:
    def __init__(self, folder, examples):
        """Opens a notebook with the story's frames, and whatever `examples` take for granted."""
        self._folder, self._console, self._last = folder, None, None
        story.write_data(folder)
        (settings := Path(os.environ["JUPYTER_CONFIG_DIR"])).mkdir()
        (settings / "acp.json").write_text(json.dumps({"agent_servers": {"opencode": STAND_IN}}))
        notebook = nbformat.v4.new_notebook()
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, path := folder / "analysis.ipynb")
        self.page = Page(path)
        self.page.kernel.run("%unload_ext acp_notebook")
        if "%load_ext" not in examples:
            self.cell("%load_ext acp_notebook")
        self.cell(story.LOAD)
        if "%%prompt" in examples.partition("%acp connect")[0]:
            self.cell("%acp connect opencode")

    def close(self):
        self.page.close()
        if self._console:
            self._console.close()

    def follow(self, block):
        """Does what the block says, and returns the output."""
        if block.mark == "prompt-kernel":
            self._console = self._console or Kernel(self._folder, name="acp")
            cell = self._console.start(block.text)
            self._allow_until(lambda: cell.reply, self._console)
            assert cell.status == "ok", cell.error
            return cell.text
        if block.language in ("python", "ipython"):
            return "" if reaches_another_machine(block.text) else self.cell(block.text)
        if block.language == "sh":
            return "".join(map(self.command, block.text.splitlines()))
        assert block.language == "jsonc", f"nothing runs a block of {block.language!r}"
        (path := self._folder / block.mark).write_text(block.text)
        agents = settings_files.configured_agents(path)
        assert len(agents) > 1 and not any(agent.problem for agent in agents.values())
        return ""

    def cell(self, source):
        self._last = self.page.add(len(self.page.cells), source)
        return self._run(self._last)

    def restart_and_run_all(self):
        """Returns the new output of the last example."""
        self.page.save()
        self.page.restart()
        ids = [cell["id"] for cell in self.page.cells if cell["cell_type"] == "code"]
        return {id: self._run(id) for id in ids}[self._last]

    def command(self, line):
        match shlex.split(line, comments=True):
            case ["pip", "install", requirement]:
                check_extras(requirement)
            case ["make", target]:
                assert f"\n{target}:" in text_of(ROOT / "Makefile")
            case ["opencode", "mcp", "add", name, "--", _, "mcp"]:
                card = "".join(self._output(cell["id"]) for cell in self.page.cells)
                assert re.search(rf"opencode mcp add {name} -- \S+ mcp", card)
            case ["opencode", "run", prompt]:
                return self._from_a_terminal(prompt)
            case ["acp-notebook", "serve", *words]:
                parsers()["serve"].read_words(words)
            case ["acp-notebook", *_] as words:
                return self._execute(words)
            case words:
                assert OTHERS_PROGRAMS & {*words[:2]}, f"nothing runs {line!r}"
        return ""

    def _execute(self, words):
        self.page.save()
        with tempfile.TemporaryFile("w+", encoding="utf-8") as said:
            with subprocess.Popen(words, cwd=self._folder, stdout=said, stderr=said) as process:
                self._allow_until(lambda: process.poll() is not None)
            said.seek(0)
            output = said.read()
        assert process.returncode == 0, output
        return output

    def _from_a_terminal(self, prompt):
        """Makes OpenCode's calls through `acp-notebook mcp`, and returns what it was told."""
        agent = Outsider("opencode", wait=self._allow_until, cwd=self._folder)
        try:
            calls = (reply for reply in story.replies_to(prompt) if "tool" in reply)
            return "\n".join(agent.call(call["tool"], **call["args"]) for call in calls)
        finally:
            agent.close()

    def _run(self, id):
        request = self.page.start(id)
        self._allow_until(lambda: request.reply)
        assert request.status == "ok", request.text + request.error
        self.page.run()
        return self._output(id)

    def _output(self, id):
        outputs = self.page.cell(id).get("outputs", [])
        return "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)

    def _allow_until(self, condition, kernel=None):
        kernel, answered = kernel or self.page.kernel, set()

        def on_the_board():
            asked = re.findall(r'data-id="(\w*)" data-value="\w*">Allow once<', self.page.board)
            return set(asked) - answered

        while True:
            kernel.until(lambda: condition() or kernel.buttons("Allow once") or on_the_board())
            if result := condition():
                return result
            if asked := on_the_board():
                answered |= asked
                self.page.click_on_the_board("Allow once")
            else:
                kernel.click("Allow once")
