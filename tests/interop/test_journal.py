"""A notebook recorded with real OpenCode runs again where there is no agent."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from tests.interop.test_agents import DONE, shell
from tests.support import slow
from tests.support.real_agents import offline_env

CELLS = [
    '%load_ext acp_notebook\n%acp connect "opencode acp" --journal a.acp.jsonl --allow all',
    "import pandas as pd\nsales = pd.DataFrame({'units': [4, 5]})",
    "%%prompt -o first\nTotal @sales",
    "%%prompt -o second --schema list[str]\nName the columns",
    "print(total, first.text, second.value)",
]


@pytest.mark.slow
def test_it_runs_again_under_nbclient_papermill_and_nbval(model, work, tmp_path):
    code = {"code": "total = int(sales.units.sum())\nsales.plot()\nsales"}
    model.script["Total @sales"] = [
        {"tool": "run_python", "args": code},
        shell("opencode", "touch once"),
        DONE,
    ]
    model.script["Name the columns"] = [{"text": ['```json\n["units"]\n```']}]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python",
        "language": "python",
    }
    NotebookClient(notebook, timeout=120).execute(
        env=offline_env("opencode", model, tmp_path / "home")
    )
    assert notebook.cells[-1].outputs[0].text == "9 Finished. ['units']\n"

    (elsewhere := tmp_path / "elsewhere").mkdir()
    nbformat.write(notebook, elsewhere / "n.ipynb")
    shutil.copy(work / "a.acp.jsonl", elsewhere)
    env = {"HOME": str(elsewhere), "PATH": os.pathsep.join([os.path.dirname(sys.executable)])}
    for command in (
        "jupyter execute n.ipynb --output executed",
        "papermill n.ipynb milled.ipynb",
        "pytest --nbval n.ipynb",
    ):
        done = subprocess.run(
            command.split(), cwd=elsewhere, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    for name in ("executed", "milled"):
        cells = nbformat.read(elsewhere / f"{name}.ipynb", 4).cells
        assert cells[-1].outputs == notebook.cells[-1].outputs
        assert all(text in cells[2].outputs[0].data["text/html"] for text in ("Replayed", "<img"))
    assert (work / "once").exists() and not (elsewhere / "once").exists()


@pytest.mark.parametrize("agent", [slow("opencode"), "codex"])
def test_a_new_prompt_goes_on_in_a_fork_of_the_recorded_session(
    agent, start_kernel, model, tmp_path
):
    model.script["Old prompt"] = [{"text": ["Old answer"]}]
    model.script["New prompt"] = [{"tool": "run_python", "args": {"code": "x = 1"}}, DONE]
    env = offline_env(agent, model, tmp_path / "home")
    for _ in range(2):
        kernel = start_kernel(env=env, stdin=False)
        kernel.run(f"%acp connect {agent} --journal a.acp.jsonl --allow kernel")
        kernel.run("%%prompt\nOld prompt")
        if not kernel.value("get_ipython().meta['acp_notebook'].current.connected"):
            break
        kernel.run("%acp disconnect")
    assert "a copy of its earlier session" in kernel.run("%%prompt\nNew prompt").text
    # Codex asks for a title on the side, and that request may come after the turn's last one.
    last = [request for request in model.received.splitlines() if "The code ran" in request][-1]
    assert "Old answer" in last and kernel.value("x") == 1


def test_a_model_error_of_codex_is_a_failed_turn(start_kernel, model, work, tmp_path):
    model.script["Count them"] = [{"status": 400}]
    kernel = start_kernel(env=offline_env("codex", model, tmp_path / "home"), stdin=False)
    kernel.run("%acp connect codex --journal a.acp.jsonl")
    assert "The agent's model failed" in kernel.fail("%%prompt -o r\nCount them")
    assert kernel.value("r.stop_reason") == "error" and not (work / "a.acp.jsonl").exists()
    model.script["Count them"] = [{"text": ["Three."]}]
    assert kernel.run("%%prompt\nCount them").text.endswith("Three.")
