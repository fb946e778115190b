"""An agent's Markdown as HTML."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Sequence
from functools import cache

from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from acp_notebook.views import fragments
from acp_notebook.views.markdown.mathml import formula_html
from acp_notebook.views.markdown.parsing import parser, while_parsing

_MAY_OPEN_A_FORMULA = re.compile(r"\$\$|\\\[|\\begin")


def _image(token: Token) -> str:
    source = str(token.attrs.get("src", ""))
    label = token.content or "image"
    if source.startswith("data:image/"):
        return f'<img class="acp-image" alt="{html.escape(label)}" src="{html.escape(source)}">'
    return fragments.link(source, f"[{label}]")


def _link(token: Token) -> str:
    address = html.escape(str(token.attrs["href"]))
    return f'<a href="{address}" target="_blank" rel="noopener noreferrer">'


def _fence(token: Token) -> str:
    language = "".join(token.info.split()[:1])
    if language == "math":
        return f"<p>{formula_html(token.content, display=True)}</p>\n"
    return fragments.code(token.content, language) + "\n"


_RULES: dict[str, Callable[[Token], str]] = {
    "fence": _fence,
    "code_block": _fence,
    "image": _image,
    "link_open": _link,
    "math_inline": lambda token: formula_html(token.content, display=token.block),
    "math_block": lambda token: f"<p>{formula_html(token.content, display=True)}</p>\n",
    "table_open": lambda token: '<div class="acp-table"><table>\n',
    "table_close": lambda token: "</table></div>\n",
}


@cache
def _renderer() -> RendererHTML:
    renderer = RendererHTML()
    for name, rule in _RULES.items():
        renderer.rules[name] = lambda tokens, at, *rest, rule=rule: rule(tokens[at])  # type: ignore[assignment]
    return renderer


def _render(tokens: Sequence[Token]) -> str:
    return _renderer().render(tokens, parser().options, {})


def text_html(text: str) -> str:
    """Returns plain text as it would stand in the HTML of a block."""
    return escapeHtml(text)


def to_html(text: str) -> str:
    with while_parsing(text):
        return _render(parser().parse(fragments.clean(text)))


def split_open(text: str) -> tuple[str, str, str]:
    """Returns the HTML of a growing text's finished blocks, that of the rest, and that rest."""
    cleaned = fragments.clean(text)
    tokens = parser().parse(cleaned)
    if cleaned.count("\n") != text.count("\n"):  # A secret of several lines was masked.
        return "", _render(tokens), text
    lines = re.split(r"\r\n?|\n", text)
    needs_a_gap = bool(_MAY_OPEN_A_FORMULA.search(text))
    cut = 0
    line = 0
    for index, token in enumerate(tokens):
        # A block that begins on the unfinished line may yet turn out to continue the one before.
        if token.level or not token.map or token.map[0] >= len(lines) - 1:
            continue
        if not (needs_a_gap and lines[token.map[0] - 1].strip()):
            cut = index
            line = token.map[0]
    return _render(tokens[:cut]), _render(tokens[cut:]), "\n".join(lines[line:])
