"""The manual's links lead somewhere, and its magics and flags are those of the product."""

import re
import subprocess

import nbformat
import pytest

import acp_notebook
from acp_notebook.jupyter.magics.arguments import parsers, prompt_parser
from tests.manual.pages import DOCS, MANUAL, MARKDOWN, blocks_of, text_of
from tests.support import ROOT

PAGES = [*ROOT.glob("*.md"), *DOCS, *ROOT.glob("notebooks/**/*.md")]
NOTEBOOKS = [path for path in ROOT.glob("notebooks/**/*.ipynb") if path.parent.name[0] != "."]


def prose_of(path):
    if path.suffix == ".md":
        return text_of(path)
    cells = nbformat.read(path, 4).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def inline(path):
    return [child for token in MARKDOWN.parse(prose_of(path)) for child in token.children or ()]


def links_in(path):
    targets = [token.attrGet("href") or token.attrGet("src") for token in inline(path)]
    targets += re.findall(r'<img src="(.*?)"', prose_of(path))
    return [target for target in targets if target and not re.match(r"\w+:", target)]


def anchors_in(path):
    """The anchors that GitHub gives the headings."""
    tokens = MARKDOWN.parse(prose_of(path))
    titles = (tokens[n + 1].content for n, each in enumerate(tokens) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(target, start):
    name, _, anchor = target.partition("#")
    path = start.parent / name if name else start
    return path.exists() and (not anchor or anchor in anchors_in(path))


def test_every_link_and_anchor_resolves():
    links = [(path, link) for path in (*PAGES, *NOTEBOOKS) for link in links_in(path)]
    assert len(links) > 100
    assert [f"{path.name}: {link}" for path, link in links if not resolves(link, path)] == []


def test_every_page_that_the_source_names_exists():
    search = ["git", "grep", "-IoE", r"(^|[^/[:alnum:]])docs/[a-z-]+\.md(#[a-z0-9-]+)?"]
    found = subprocess.check_output([*search, "--", ":!tests/fixtures"], cwd=ROOT, text=True)
    named = [(line, line[line.rindex("docs/") :]) for line in found.splitlines()]
    assert [line for line, page in named if not resolves(page, ROOT / "README.md")] == []


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    readme = ROOT / "README.md"
    assert set(DOCS) <= {ROOT / link for link in links_in(readme)}
    shown = {page.parent / link for page in MANUAL for link in links_in(page)}
    assert set(ROOT.glob("docs/**/*.png")) <= shown


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_each_magic_in_the_text_has_a_real_command_and_real_flags(page):
    grammars = {f"%acp {name}": parser for name, parser in parsers().items()}
    grammars["%%prompt"] = prompt_parser()
    codes = [token.content for token in inline(page) if token.type == "code_inline"]
    codes += [line for block in blocks_of(page) for line in block.text.splitlines()]
    for code in codes:
        if magic := re.match(r"%acp [a-z]+|%%prompt", code):
            flags = re.findall(r"(?<!\S)--?[a-z][a-z-]*", re.sub(r"\".*?\"|'.*?'|#.*", "", code))
            assert set(flags) <= set(grammars[magic[0]].flags), code


def test_the_reference_has_every_command_flag_and_public_name():
    reference = text_of(ROOT / "docs" / "reference.md")
    actions = [a for each in (*parsers().values(), prompt_parser()) for a in each.arguments]
    flags = {action.option_strings[0] for action in actions if action.option_strings}
    names = {*parsers(), *flags, *acp_notebook.__all__} - {"__version__"}
    assert [n for n in names if not re.search(rf"[`\[. ]{n}(?![\w-])", reference)] == []
