"""Which cells of the prompt kernel are prompts. labextension/src/prompts.ts has the same rule."""

from __future__ import annotations

import re

PROMPT_LINE = "%%prompt\n"
PYTHON_LINE = re.compile(r"\s*%%py(?:[ \t]+#[^\n]*|[ \t]*)(\r?\n|\Z)")
# A Markdown image starts with "![", and a console leaves by sending "exit".
_IPYTHON = re.compile(r"\s*(%%?[A-Za-z]|![^\[]|(exit|quit)(\(\))?\s*\Z)")
# A picture, HTML, a diagram, TeX that takes an address, and MyST's roles and directives.
_MAY_LOAD_OR_RUN = re.compile(
    r"!\[|<[A-Za-z!?/]|mermaid|url\(|\\(style|require|bbox)|\{[\w:-]+\}`|(```|~~~|:::)\s*\{"
)


def is_prompt(cell: str) -> bool:
    return bool(cell.strip()) and not _IPYTHON.match(cell)


def as_python(code: str) -> str:
    return f"%%py\n{code}" if is_prompt(code) else code


def for_ipython(cell: str) -> str:
    """Returns the cell as an ordinary kernel would be given it. Only its start differs."""
    if match := PYTHON_LINE.match(cell):
        return cell[match.end() :]
    return PROMPT_LINE + cell if is_prompt(cell) else cell


def is_inert_markdown(source: str) -> bool:
    """Says whether drawing it loads nothing and runs nothing. An address can carry data away."""
    return not _MAY_LOAD_OR_RUN.search(source)
