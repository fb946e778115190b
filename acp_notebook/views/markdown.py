"""An agent's Markdown as HTML, and as Markdown that is safe in any other renderer."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from acp_notebook.views import fragments

MATH_LIMIT = 5000
_MATHML = (
    "math mrow mi mn mo ms mtext mspace mfrac msqrt mroot mstyle mpadded mphantom menclose "
    "msub msup msubsup munder mover munderover mtable mtr mtd"
)
_MATHML_ATTRIBUTES = (
    "display displaystyle mathvariant stretchy fence form accent width linethickness "
    "columnalign lspace rspace minsize maxsize movablelimits notation"
)


def _math(tex: str, *, block: bool) -> str:
    """MathML, which needs no script. Where the stylesheet is stripped, the TeX shows instead."""
    import nh3
    from latex2mathml.converter import convert

    source = html.escape(tex.strip())
    try:
        if len(tex) > MATH_LIMIT or re.search(r"\\(def|(re)?newcommand|newenvironment)", tex):
            raise ValueError  # Macros can expand without end.
        mathml = convert(tex, display="block" if block else "inline")
    except Exception:  # The converter has no common base for its errors.
        shown = f"<code>{source}</code>"
    else:
        allowed = {"*": set(_MATHML_ATTRIBUTES.split())}
        mathml = nh3.clean(mathml, tags=set(_MATHML.split()), attributes=allowed)
        shown = f'<span class="acp-math" style="display:none">{mathml}</span>'
        shown += f'<code class="acp-tex">{source}</code>'
    return f"<p>{shown}</p>\n" if block else shown


def _image(token: Token) -> str:
    source, label = str(token.attrs.get("src", "")), token.content or "image"
    if source.startswith("data:image/"):
        return f'<img class="acp-image" alt="{html.escape(label)}" src="{html.escape(source)}">'
    return fragments.link(source, f"[{label}]")


@cache
def _parser() -> MarkdownIt:
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.texmath import texmath_plugin

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.use(texmath_plugin, delimiters="brackets")
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
    )
    rules = {
        "fence": lambda t: fragments.code(t.content, "".join(t.info.split()[:1])) + "\n",
        "code_block": lambda t: fragments.code(t.content) + "\n",
        "image": _image,
        "math_inline": lambda t: _math(t.content, block=False),
        "math_inline_double": lambda t: _math(t.content, block=False),
        "math_block": lambda t: _math(t.content, block=True),
        "math_block_eqno": lambda t: _math(t.content, block=True),
        "link_open": lambda t: (
            f'<a href="{html.escape(t.attrs["href"])}" target="_blank" rel="noopener noreferrer">'
        ),
    }
    for name, rule in rules.items():
        parser.add_render_rule(name, lambda _, tokens, i, *rest, rule=rule: rule(tokens[i]))
    return parser


def _render(tokens: Sequence[Token]) -> str:
    parser = _parser()
    return str(parser.renderer.render(tokens, parser.options, {}))


def to_html(text: str) -> str:
    return _render(_parser().parse(fragments.clean(text)))


def split_open(text: str) -> tuple[str, str, str]:
    """For growing text: the HTML of its finished blocks, that of the rest, and that rest."""
    lines = re.split(r"\r\n?|\n", text)
    tokens = _parser().parse(fragments.clean(text))
    cut = line = 0
    for index, token in enumerate(tokens):
        # A block that begins on the unfinished line may yet turn out to continue the one before.
        if token.level == 0 and token.map and token.map[0] < len(lines) - 1:
            cut, line = index, token.map[0]
    if fragments.clean(text).count("\n") != text.count("\n"):  # A secret of several lines.
        cut = line = 0
    return _render(tokens[:cut]), _render(tokens[cut:]), "\n".join(lines[line:])


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def literal(text: str) -> str:
    """Markdown that shows `text` as it is."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
    return html.escape(escaped, quote=False)


def _tex(source: str) -> str:
    return " ".join(source.replace("<", r"\lt ").replace("![", "! [").replace("`", "'").split())


def _inline(node: Any) -> str:
    inner = "".join(map(_inline, node.children))
    match node.type:
        case "text":
            # Before a link, "!" would make it an image.
            return re.sub(r"!$", "&#33;", literal(node.content))
        case "code_inline":
            if re.search(r"<|!\[|[`|]", node.content):  # Parsers disagree on where these end.
                return f"<code>{literal(node.content)}</code>"
            return f"`{node.content}`"
        case "softbreak" | "hardbreak":
            return " "
        case "em" | "strong" | "s":
            return f"{node.markup}{inner}{node.markup}"
        case "link" | "image":
            target = str(node.attrs.get("href") or node.attrs.get("src"))
            return f"[{inner or 'image'}](<{target}>)" if target.startswith("http") else inner
        case "math_inline" | "math_inline_double":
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
        case "math_block" | "math_block_eqno":
            return f"$${_tex(node.content)}$$"
        case "hr":
            return "***"
        case "table":
            rows = [[_inline(cell) for cell in row.children] for part in node for row in part]
            rows.insert(1, ["---"] * len(rows[0]))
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
    """The same text with no raw HTML, no image to fetch, and no price that reads as mathematics."""
    text = fragments.clean(text)
    if not re.search(r"<|!\[|\$|```|~~~", text):
        return text
    return _block(SyntaxTreeNode(_parser().parse(text)))
