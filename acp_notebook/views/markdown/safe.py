"""Markdown that is safe, and means the same, in any other renderer."""

from __future__ import annotations

import html
import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from acp_notebook.views import fragments
from acp_notebook.views.markdown.formulas import CJK
from acp_notebook.views.markdown.parsing import parser, while_parsing

_NEEDS_REWRITING = re.compile(
    rf"<|!\[|\$|```|~~~|\\[(\[]|\\begin|\||[{CJK}]\*|\*[{CJK}]|\]\((?!https?://)|\]:"
)
_SAFE_TARGET = re.compile(r"https?:|mailto:|[^:]+$")
_ALIGNED = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}
_IN_TEX = {"<": r"\lt ", "![": "! [", "](": "] (", "`": "'", r"\|": r"\Vert "}
"""TeX that a renderer without formulas would read as markup, with a harmless equivalent."""


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def literal(text: str) -> str:
    """Returns Markdown that shows `text` as it is."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
    return html.escape(escaped, quote=False)


def _tex(source: str) -> str:
    for unsafe, safe in _IN_TEX.items():
        source = source.replace(unsafe, safe)
    return " ".join(source.replace("|", r"\vert ").split())


def _inline(node: Any) -> str:
    inner = "".join(map(_inline, node.children))
    match node.type:
        case "text":
            # Before a link, "!" would make it an image.
            text = re.sub(r"!$", "&#33;", literal(node.content))
            # JupyterLab finds formulas again after rendering, but never across an element.
            return text.replace(r"\$", r"<span>\$</span>")
        case "code_inline":
            if re.search(r"<|!\[|[`|]", node.content):  # Parsers disagree on where these end.
                return f"<code>{literal(node.content)}</code>"
            return f"`{node.content}`"
        case "softbreak" | "hardbreak":
            return node.markup or " "
        case "em" | "strong" if re.search(f"[{CJK}]", inner):
            return f"<{node.tag}>{inner}</{node.tag}>"
        case "em" | "strong" | "s":
            return f"{node.markup}{inner}{node.markup}"
        case "link" | "image":
            target = str(node.attrs.get("href") or node.attrs.get("src"))
            if not _SAFE_TARGET.match(target):
                return inner
            return f"[{inner or 'image'}](<{re.sub('&(?=[^&=]*;)', '&amp;', target)}>)"
        case "math_inline":
            return f"${_tex(node.content)}$"
    return inner


def _block(node: Any) -> str:
    match node.type:
        case "paragraph":
            return _inline(node)
        case "heading":
            return f"{'#' * int(node.tag[1])} {_inline(node)}"
        case "fence" | "code_block":
            return fenced(node.content, "".join(re.findall(r"^[\w+#-]+", node.info.strip())))
        case "math_block":
            return f"$${_tex(node.content)}$$"
        case "hr":
            return "***"
        case "table":
            rows = [[_inline(cell) for cell in row.children] for part in node for row in part]
            rows.insert(1, [_ALIGNED.get(cell.attrs.get("style"), "---") for cell in node[0][0]])
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case "bullet_list" | "ordered_list":
            items = []
            for item in node.children:
                marker = f"{item.info}{item.markup} "
                items.append(marker + _block(item).replace("\n", "\n" + " " * len(marker)))
            return "\n".join(items)
    text = "\n\n".join(map(_block, node.children))
    return "> " + text.replace("\n", "\n> ") if node.type == "blockquote" else text


def to_safe_markdown(text: str) -> str:
    """Returns the text with no raw HTML, no image to fetch, and no price that reads as TeX."""
    text = fragments.clean(text)
    if not _NEEDS_REWRITING.search(text):
        return text
    try:
        with while_parsing(text):
            return _block(SyntaxTreeNode(parser().parse(text)))
    except RecursionError:
        return fenced(text)


def self_contained(text: str) -> str:
    """Returns Markdown that leaves no fence or HTML block open, to swallow what follows it."""
    tokens = MarkdownIt().parse(f"{text}\n\nwhat follows")
    if tokens[-1].type == "fence":
        return f"{text}\n{tokens[-1].markup}"
    return fenced(text) if tokens[-1].type == "html_block" else text
