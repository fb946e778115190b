"""The most useful text and picture in a rich output, for a model that cannot draw it."""

from __future__ import annotations

import contextlib
import json
import re
from html.parser import HTMLParser

from acp_notebook.shapes import Json, as_text
from acp_notebook.transcript.charts import chart_text

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
WIDGET = "application/vnd.jupyter.widget-view+json"
Image = tuple[str, str]
"""A MIME type, and the image in base64."""

_PLACEHOLDER = re.compile(r"(<[^\n]*>|alt\.\w+\(\.\.\.\))?\s*")
"""Matches a `repr` that says only what type the object has."""
_SCRIPT_OR_STYLE = re.compile(r"<(script|style)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.IGNORECASE)
_ON_ITS_OWN_LINE = re.compile(r"tr|p|div|br|li|h\d|table|caption|pre|dt|summary|text|title")
_MARKUP_CHARACTERS = 2_000_000
_DRAWN = "[The user sees this drawn. It has no text to pass on, so go by the data.]"


class _Text(HTMLParser):
    """Collects the text that a page or a drawing shows, with a table's rows as lines."""

    def __init__(self, *, is_svg: bool) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_svg = is_svg
        self._columns = 0
        """How many the open cell of a table spans."""
        self._is_hidden = False
        self._is_verbatim = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_hidden |= tag == "metadata"
        self._is_verbatim |= tag == "pre"
        if tag in ("td", "th"):
            self.pieces.append(" | " * self._columns)
            span = dict(attrs).get("colspan") or ""
            self._columns = int(span) if span.isdecimal() and len(span) < 4 else 1
        self.handle_endtag(tag if tag not in ("metadata", "pre") else "p")

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden &= tag != "metadata"
        self._is_verbatim &= tag != "pre"
        if tag in ("tr", "table"):
            self._columns = 0
        if _ON_ITS_OWN_LINE.fullmatch(tag):
            self.pieces.append(" " if self._columns else "\n")

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self.pieces.append(data if self._is_verbatim else data.replace("\n", " "))

    def handle_comment(self, data: str) -> None:
        if self._is_svg:  # Matplotlib draws each label as a path, with its text in a comment.
            self.pieces.append(f"\n{data}\n")


def _markup_text(markup: str, *, is_svg: bool = False) -> str:
    markup = _SCRIPT_OR_STYLE.sub("", markup)
    parser = _Text(is_svg=is_svg)
    with contextlib.suppress(AssertionError):  # The parser's error for a broken declaration.
        parser.feed(markup[:_MARKUP_CHARACTERS])
        parser.close()
    lines = [" ".join(line.split()) for line in "".join(parser.pieces).split("\n")]
    if len(markup) > _MARKUP_CHARACTERS:
        lines[-1] = "[The rest is left out.]"  # The last line may end in half a secret.
    return "\n".join(filter(None, lines))


def image_of(data: Json) -> Image | None:
    mime = next((mime for mime in IMAGE_TYPES if mime in data), None)
    return (mime, "".join(as_text(data[mime]).split())) if mime else None


def text_of(data: Json) -> str:
    """Returns the text of a MIME bundle, not yet masked."""
    plain = as_text(data.get("text/plain"))
    if text := as_text(data.get("text/markdown")) or chart_text(data):
        return text
    if image_of(data) or data.keys() <= {"text/plain"} or not _PLACEHOLDER.fullmatch(plain):
        return plain
    as_json = next((value for mime, value in data.items() if mime.endswith("/json")), None)
    labels = _markup_text(as_text(data.get("image/svg+xml")), is_svg=True)
    return (
        _markup_text(as_text(data.get("text/html")))
        or as_text(data.get("text/latex"))
        or (json.dumps(as_json, ensure_ascii=False) if as_json else "")
        or (labels and f"[A drawing in SVG, with these labels:]\n{labels}")
        or f"{plain}\n{_DRAWN}".strip()
    )
