"""The notebook's tools where there is no extension, and what the agent is shown of cells."""

import os

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from acp_notebook.errors import RpcError
from acp_notebook.masking import secrets
from acp_notebook.workspace.cells.listing import listing
from acp_notebook.workspace.cells.notebook import _unmasked
from tests.support import PIXEL


def test_reading_falls_back_to_the_file_and_inserting_to_the_next_input(start_kernel, work):
    outputs = [
        new_output("stream", text="".join(f"line {n}\n" for n in range(5000))),
        new_output("display_data", {"image/png": PIXEL}),
        new_output("error", ename="E", evalue="", traceback=["\x1b[31mBoom\x1b[0m"]),
    ]
    cells = [
        new_markdown_cell("# Notes\nmore", id="m"),
        new_code_cell("api_key = 'never-ran-1'\nplot()", id="p", outputs=outputs),
    ]
    nbformat.write(new_notebook(cells=cells), path := work / "saved.ipynb")
    kernel = start_kernel(env=os.environ | {"JPY_SESSION_NAME": str(path)})
    kernel.connect()

    def use(call, flags=""):
        return kernel.do(f"tell(tool({call}))", flags)

    (block,) = use("'read_notebook'")["content"]
    text = block["text"]
    assert text.startswith("The saved file saved.ipynb, which may lack recent changes")
    assert "(markdown, id m)\n# Notes\nmore" in text and "[an image]\nBoom" in text
    assert "never-ran-1" not in text and len(text) < 2500
    named, image = use("'read_notebook', ids=['p'], images=True")["content"]
    assert image["data"] == PIXEL and "# Notes" not in named["text"] and len(named["text"]) > 12_000
    assert use("'read_notebook'", "--deny read")["isError"]
    for call in ("'edit_cell', id='m', source=''", "'delete_cell', id='m'"):
        assert "extension for JupyterLab is not running" in use(call)["content"][0]["text"]

    script = "do tool('insert_cell', source='a = 1'); tool('insert_cell', source='b = 2')"
    assert not kernel.run(f"%%prompt --deny edit\n{script}").reply["payload"]
    (offered,) = kernel.run(f"%%prompt --allow edit\n{script}").reply["payload"]
    assert offered == {"source": "set_next_input", "text": "a = 1\n\nb = 2", "replace": False}
    assert "not active in this front end" in kernel.run("%acp status").text

    path.write_text("{")
    assert "cannot be read" in use("'read_notebook'")["content"][0]["text"]
    path.unlink()
    assert "There is no notebook to read" in use("'read_notebook'")["content"][0]["text"]


@pytest.mark.parametrize(("count", "size"), [(3, 100_000), (5000, 300)])
def test_a_large_notebook_is_cut_and_a_cut_cell_does_not_count_as_read(count, size):
    cells = [{"id": f"c{n}", "cell_type": "code", "source": "x" * size} for n in range(count)]
    cells.insert(0, {"id": "short", "cell_type": "code", "source": "y = 1"})
    result, whole = listing(cells, None, "", images=False)
    assert len(result.text) < 100_000 and "Long cells are cut" in result.text
    assert whole == {"short": "y = 1"}


def test_an_edit_keeps_the_secrets_that_the_agent_saw_masked():
    original = "password = 'hunter-22'\nx = 1"
    seen = secrets.mask_source(original)
    assert "hunter" not in seen
    assert _unmasked(seen[:-1] + "2", original) == original[:-1] + "2"
    assert _unmasked("login('[secret:password]')", original) == "login('hunter-22')"
    with pytest.raises(RpcError, match="stands for a secret whose value is not known"):
        _unmasked("login('[secret:other]')", original)


def test_with_no_extension_a_cell_is_run_as_by_run_python_and_the_agent_is_told(kernel):
    kernel.connect("--allow all")
    result = kernel.do("tell(tool('insert_cell', source='x = 6 * 7; x', run=True))")
    text = result["content"][0]["text"]
    assert text.startswith("No cell can be changed or run, since") and "42" in text
    assert kernel.value("x") == 42
