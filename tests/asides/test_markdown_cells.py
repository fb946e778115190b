"""Adding text needs no question, unless drawing it could load or run something."""

import pytest

from acp_notebook.notebooks.cell_kinds import is_inert_markdown


@pytest.mark.parametrize(
    "text",
    [
        "![](https://example.com/?rows=5)",
        "![x][ref]\n\n[ref]: https://example.com",
        '<img src="https://example.com">',
        "```mermaid\nflowchart\n```",
        r"$\style{background: u\rl(x)}{a}$",
        "{eval}`drop()`",
        "```{image} https://example.com\n```",
    ],
)
def test_what_may_load_or_run_is_not_inert(text):
    assert not is_inert_markdown(text)


def test_ordinary_text_is_inert():
    text = "## Prices\n\n**396** rows had `price < 0`, so $p < 0.05$. See [notes](notes.md).\n|a|b|"
    assert is_inert_markdown(text)


def add(text):
    return f"do say(str(tool('insert_cell', source={text!r}, cell_type='markdown')))"


def test_only_inert_text_is_added_unasked(open_page):
    page = open_page("", prompt=f"%%prompt\n{add('## Prices')}")
    assert page.cells[-1]["source"] == "## Prices"
    assert page.question(page.ask(add("![](https://example.com)")))["cell"]["is_under"]


def test_a_denial_of_cells_holds(open_page):
    page = open_page("--deny cells")
    assert "Rejected by --deny cells" in page.ended(page.ask(add("## Prices")))
    assert len(page.cells) == 2
