"""Small pieces of HTML. All untrusted text is masked and escaped here on its way to the screen."""

from __future__ import annotations

import html
import re
from functools import cache, lru_cache
from typing import Any

from acp_notebook import limits
from acp_notebook.masking import MaskedStream, secrets
from acp_notebook.shapes import Json, as_dict, as_text, clip, end_of, one_line, well_formed

_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]")
# JupyterLab's own, but with a black and a white that show on any theme.
_ANSI_COLOURS = (
    "#75797f",
    "#e75c58",
    "#00a250",
    "#ddb62b",
    "#208ffb",
    "#d160c4",
    "#60c6c8",
    "#999",
)
_HARMLESS_STYLES = "color background background-color font-weight font-style text-align width"
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
_MEDIA_TYPE = re.compile(r"(image|audio)/[\w.+-]+")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def clean(text: str) -> str:
    """Masks the known secrets, and repairs surrogates."""
    return well_formed(secrets.mask(text))


def excerpt(text: str, limit: int) -> str:
    """Returns a text that may be very long, such as an answer, cleaned and cut for display."""
    return well_formed(clip(text, limit, known_only=True))


def tail_so_far(text: str, limit: int) -> str:
    """Returns the end of a growing text, short of anything that could be the start of a secret."""
    return MaskedStream().feed(end_of(text, limit))


def escape(text: str) -> str:
    return html.escape(clean(text))


def revealed(text: str) -> str:
    """Escapes the control and bidi characters that could disguise a command."""
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def tag(name: str, content: str, css_class: str = "") -> str:
    """`content` is HTML. Without any, there is no element."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{content}</{name}>" if content else ""


def flag(attribute: str, is_set: bool) -> str:
    """Returns an attribute such as `checked` with a space before it, or nothing if unset."""
    return f" {attribute}" if is_set else ""


def details(summary: str, body: str, css_class: str = "", *, open: bool = False) -> str:
    start = f'<details class="{css_class}"{flag("open", open)}>'
    return f"{start}<summary>{summary}</summary>{body}</details>"


def link(url: str, label: str) -> str:
    if not re.match(r"https?://", url, re.IGNORECASE):
        return f"{escape(label)} <code>{escape(url)}</code>" if label != url else escape(url)
    return f'<a href="{escape(url)}" target="_blank" rel="noopener noreferrer">{escape(label)}</a>'


@lru_cache(maxsize=128)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    # Asking for an unknown name would search every installed package for plugins.
    if any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False)):
        return get_lexer_by_name(language, stripnl=False)
    return None


@cache
def _formatter() -> Any:
    """Making one builds a whole style sheet, which takes longer than highlighting a short text."""
    from pygments.formatters import HtmlFormatter

    return HtmlFormatter(nowrap=True)


def code(source: str, language: str = "") -> str:
    source = revealed(clean(source)).removesuffix("\n")
    lexer = (
        _lexer(language.lower())
        if language and len(source) < limits.HIGHLIGHTED_CHARACTERS
        else None
    )
    if lexer is None:
        body = html.escape(source)
    else:
        from pygments import highlight

        body = highlight(source, lexer, _formatter()).removesuffix("\n")
    # The extension's "Insert as cell" goes by this class.
    name = re.sub(r"[^\w+#-]", "", clean(language).lower()[:40], flags=re.ASCII)
    named = f' class="language-{name}"' if name else ""
    return f'<pre class="acp-code"><code{named}>{body}</code></pre>'


def as_displayed(text: str) -> str:
    """Returns what a terminal would be left showing of lines that a progress bar rewrote."""
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def plain(text: str) -> str:
    """Returns text that is safe to print to a terminal."""
    return revealed(_ESCAPES.sub("", as_displayed(clean(text))))


def plain_output(text: str) -> str:
    """Does what `plain` does for a program's output, which may spell out new secrets."""
    return plain(secrets.mask_source(text))


def console(text: str, css_class: str = "") -> str:
    """Returns terminal output, with its colours."""
    text = as_displayed(well_formed(secrets.mask_source(text))).rstrip("\n")
    body = _coloured(text) if "\x1b" in text else html.escape(text)
    return tag("pre", body, f"acp-output {css_class}".strip())


def _coloured(text: str) -> str:
    from rich.ansi import AnsiDecoder
    from rich.style import Style

    decoder = AnsiDecoder()
    lines = []
    for source in text.split("\n"):
        line = decoder.decode_line(source)
        parts = []
        at = 0
        for span in line.spans:
            style = span.style
            piece = html.escape(line.plain[span.start : span.end])
            assert isinstance(style, Style)
            css = ["font-weight:bold"] if style.bold else []
            for name, colour in (("color", style.color), ("background-color", style.bgcolor)):
                if colour and colour.number is not None and colour.number < 16:
                    css.append(f"{name}:{_ANSI_COLOURS[colour.number % 8]}")
                elif colour and not colour.is_default:
                    css.append(f"{name}:{colour.get_truecolor().hex}")
            parts.append(html.escape(line.plain[at : span.start]))
            parts.append(f'<span style="{";".join(css)}">{piece}</span>')
            at = span.end
        lines.append("".join(parts) + html.escape(line.plain[at:]))
    return "\n".join(lines)


def media(mime: str, data: str) -> str:
    if len(data) > limits.SHOWN_MEDIA_CHARACTERS:
        return tag(
            "p", f"{escape(mime)} of {len(data) * 3 // 4:,} bytes, too large to show", "acp-muted"
        )
    if not (_MEDIA_TYPE.fullmatch(mime) and _BASE64.fullmatch(data)):
        return tag(
            "p", f"{escape(one_line(mime, 80)) or 'Content'} that cannot be shown", "acp-muted"
        )
    source = f"data:{mime};base64,{''.join(data.split())}"
    if mime.startswith("audio"):
        return f'<audio controls src="{source}">Audio ({mime})</audio>'
    return f'<img class="acp-image" alt="Image" src="{source}">'


def content_block(block: Json) -> str:
    """Any ACP content block but text."""
    kind = as_text(block.get("type"))
    resource = as_dict(block.get("resource"))
    if kind in ("image", "audio"):
        if not block.get("data") and (uri := as_text(block.get("uri"))):
            return tag("p", link(uri, f"{kind}: {uri}"))
        return media(as_text(block.get("mimeType")), as_text(block.get("data")))
    if kind == "resource_link":
        uri = as_text(block.get("uri"))
        name = as_text(block.get("title")) or as_text(block.get("name")) or uri
        about = tag("span", escape(as_text(block.get("description"))), "acp-muted")
        return tag("p", f"{link(uri, name)} {about}")
    if kind == "resource":
        body = console(excerpt(as_text(resource.get("text")), 100_000))
        if "blob" in resource:
            body = media(as_text(resource.get("mimeType")), as_text(resource["blob"]))
        return details(escape(as_text(resource.get("uri")) or "Resource"), body, "acp-fold")
    return tag("p", f"Content of unknown type “{escape(one_line(kind, 80))}”", "acp-muted")


def _with_styles_inline(source: str) -> str:
    """Moves rules that select by id, as a pandas Styler's do, onto their elements."""
    styles: dict[str, str] = {}
    for sheet in source.split("<style")[1:]:
        for rule in sheet.partition(">")[2].partition("</style")[0].split("}"):
            selectors, _, declarations = rule.partition("{")
            for selector in map(str.strip, selectors.split(",")):
                styles[selector] = (styles.get(selector, "") + f"{declarations[:500]};")[-1000:]

    def as_style(match: re.Match[str]) -> str:
        style = html.escape(styles.get(f"#{match[1]}", ""))
        return f' style="{style}"'

    return re.sub(r' id="(T_\w+)"', as_style, source) if styles else source


def foreign_html(source: str) -> str:
    """Returns HTML that code displayed, such as a table, with nothing left that runs or fetches."""
    import nh3

    def without_fetching(element: str, name: str, value: str) -> str | None:
        if name == "style":
            return None if re.search(r"(?i)url|image|src|\\", value) else value
        is_data = value.lstrip().lower().startswith("data:")
        return value if is_data == (name == "src") else None

    return nh3.clean(
        _with_styles_inline(clean(source)),
        attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"style", "title"}},
        url_schemes={"http", "https", "data"},
        attribute_filter=without_fetching,
        filter_style_properties=set(_HARMLESS_STYLES.split()),
    )
