"""An export replaces only an earlier one that nobody has edited."""

import base64
import json
import re
import shutil
from urllib.parse import unquote

import nbformat
import pytest
from nbclient import NotebookClient

import acp_notebook
from acp_notebook import UsageError
from tests.support.notebooks import written

FORMATS = ["out.py", "out.md", "out.ipynb"]


def with_pictures(path, *contents):
    notebook = nbformat.read(written(path, ["draw()"]), 4)
    bundles = [{"image/png": base64.b64encode(each).decode()} for each in contents]
    notebook.cells[0].outputs = [nbformat.v4.new_output("display_data", each) for each in bundles]
    nbformat.write(notebook, path)
    return path


def pictures_in(markdown):
    links = re.findall(r"!\[.*?\]\((.*?)\)", markdown.read_text())
    return [(markdown.parent / unquote(link)).read_bytes() for link in links]


@pytest.mark.parametrize("name", FORMATS)
def test_an_edited_export_is_left_as_it_is(work, name):
    path = written(work / "a.ipynb", ["x = 1"])
    out = acp_notebook.export(path, name).path
    out.write_bytes(edited := out.read_bytes().replace(b"x = 1", b"x = 2"))
    with pytest.raises(UsageError, match="has been edited since it was exported"):
        acp_notebook.export(path, name)
    assert out.read_bytes() == edited


@pytest.mark.parametrize("name", FORMATS)
def test_other_line_endings_are_no_edit(work, name):
    out = acp_notebook.export(written(work / "a.ipynb", ["x = 'é'\ny = 1"]), name).path
    out.write_bytes(b"\xef\xbb\xbf" + out.read_bytes().replace(b"\n", b"\r\n"))
    acp_notebook.export(written(work / "a.ipynb", ["x = 3"]), name)
    assert "x = 3" in out.read_text()


def test_opening_running_and_saving_a_notebook_is_no_edit(work):
    path = written(work / "a.ipynb", ["x = 1\nx"])
    notebook = nbformat.read(out := acp_notebook.export(path, "out.ipynb").path, 4)
    NotebookClient(notebook).execute()
    notebook.cells[0].metadata.update(editable=True, slideshow={"slide_type": ""}, tags=[])
    out.write_text(json.dumps(notebook))
    acp_notebook.export(path, out)
    assert nbformat.read(out, 4).cells[0].outputs == []


@pytest.mark.parametrize(
    "edit",
    [
        lambda notebook: notebook.cells.append(nbformat.v4.new_markdown_cell("Mine")),
        lambda notebook: notebook.cells.reverse(),
        lambda notebook: notebook.cells[0].metadata.update(tags=["parameters"]),
        lambda notebook: notebook.metadata.update(title="Mine"),
    ],
)
def test_all_that_a_user_writes_in_a_notebook_is_an_edit(work, edit):
    path = written(work / "a.ipynb", ["x = 1", "y = 2"])
    notebook = nbformat.read(out := acp_notebook.export(path, "out.ipynb").path, 4)
    edit(notebook)
    nbformat.write(notebook, out)
    with pytest.raises(UsageError, match="has been edited"):
        acp_notebook.export(path, out)


def test_an_export_of_an_earlier_release_is_not_replaced(work):
    old = "# Exported from a notebook. Another export to this name replaces this file.\n\nx = 1\n"
    (work / "out.py").write_text(old)
    with pytest.raises(UsageError, match="not known whether it has been edited"):
        acp_notebook.export(written(work / "a.ipynb", ["x = 1"]), "out.py")
    assert (work / "out.py").read_text() == old


def test_markdown_gets_the_pictures_of_outputs_and_attachments(work):
    notebook = nbformat.read(path := with_pictures(work / "a.ipynb", b"one"), 4)
    attachments = {"my map.svg": {"image/svg+xml": "<svg/>"}}
    text = "![map](attachment:my%20map.svg)"
    notebook.cells.append(nbformat.v4.new_markdown_cell(text, attachments=attachments))
    chart = nbformat.v4.new_output("display_data", {"application/vnd.plotly.v1+json": {}})
    notebook.cells[0].outputs.append(chart)
    nbformat.write(notebook, path)
    done = acp_notebook.export(path, "my (1).md")
    assert pictures_in(done.path) == [b"one", b"<svg/>"]
    assert done.headline == "Wrote my (1).md, with 2 cells and 2 pictures in my (1)_files."
    assert done.left_out == ["Cell 1: Markdown cannot show one of its outputs. A .ipynb can."]


def test_old_pictures_go_unless_a_copy_of_the_export_shows_them(work):
    out = acp_notebook.export(with_pictures(work / "a.ipynb", b"one"), "out.md").path
    copy = work / shutil.copy(out, "final.md")
    (work / "out_files" / "mine.png").write_bytes(b"mine")
    for content in (b"two", b"three"):
        acp_notebook.export(with_pictures(work / "a.ipynb", content), out)
    assert (pictures_in(out), pictures_in(copy)) == ([b"three"], [b"one"])
    held = {each.read_bytes() for each in (work / "out_files").iterdir()}
    assert held == {b"one", b"three", b"mine"}


@pytest.mark.parametrize("content", [b"one", b"two"])
def test_an_edited_picture_stops_the_export(work, content):
    done = acp_notebook.export(with_pictures(work / "a.ipynb", b"one"), "out.md")
    done.pictures[0].write_bytes(b"with an arrow")
    with pytest.raises(UsageError, match=r"figure-1.* has been edited"):
        acp_notebook.export(with_pictures(work / "a.ipynb", content, b"more"), "out.md")
    assert pictures_in(done.path) == [b"with an arrow"]
    assert len(list((work / "out_files").iterdir())) == 1
