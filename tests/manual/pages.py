"""Reads the manual's pages, and the examples in them.

A fenced block is an example, and a `text` block right after it shows its output. Its lines must
all be in the real output, in that order, and `...` stands for any text. A word after the language
says more:

    ```python prompt-kernel    the cell runs in the prompt kernel
    ```text after-restart      the output of that cell after Restart and Run All
    ```jsonc NAME              the contents of that file
"""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.support import ROOT

DOCS = sorted(ROOT.glob("docs/*.md"))
MANUAL = [ROOT / "README.md", *(page for page in DOCS if page.name != "performance.md")]
MARKDOWN = MarkdownIt("commonmark").enable("table")


def text_of(path):
    return path.read_text(encoding="utf-8")


@dataclass(frozen=True)
class Block:
    language: str
    mark: str
    text: str
    place: str


def blocks_of(page):
    fences = (token for token in MARKDOWN.parse(text_of(page)) if token.type == "fence")
    return [
        Block(*fence.info.partition(" ")[::2], fence.content.strip(), f"{page.name}:{fence.map[0]}")
        for fence in fences
    ]


def shows(output, shown):
    """Says whether `output` has the lines that a page shows, whatever the spaces between words."""
    pieces = (" ".join(piece.split()) for piece in re.split(r"\n|\.\.\.", shown))
    pattern = ".*?".join(rf"(?!\B\w){re.escape(piece)}(?!\B\w)" for piece in pieces if piece)
    return bool(re.search(pattern, " ".join(output.split())))
