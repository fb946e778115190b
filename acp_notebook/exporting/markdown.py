"""Writes an export as Markdown, with its pictures as files in a folder beside it."""

from __future__ import annotations

import base64
import re
from urllib.parse import quote

from acp_notebook.exporting.beside import FilesBeside
from acp_notebook.exporting.pieces import Piece
from acp_notebook.shapes import Json, as_dict, as_text, dig, well_formed
from acp_notebook.views.fragments import plain
from acp_notebook.views.markdown import fenced, to_safe_markdown
from acp_notebook.views.markdown.safe import self_contained

_ENDINGS = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
_ENDINGS["image/svg+xml"] = "svg"
_INTERACTIVE = re.compile(r"application/(vnd\.|javascript)")


def _link_to(bundle: Json, beside: FilesBeside) -> str:
    """Adds the picture in a MIME bundle, and returns its address. Empty if there is none."""
    for mime, ending in _ENDINGS.items():
        text = well_formed(as_text(bundle.get(mime)))
        try:
            data = text.encode() if ending == "svg" else base64.b64decode(text)
        except ValueError:
            continue
        if data:
            return quote(beside.add("figure", ending, data))
    return ""


def _with_attachments(piece: Piece, beside: FilesBeside) -> str:
    text = piece.text
    attachments = as_dict(dig(piece.original, "attachments"))
    for name in sorted(attachments, key=len, reverse=True):
        spellings = [f"attachment:{each}" for each in (name, quote(name))]
        if any(each in text for each in spellings):
            link = _link_to(as_dict(attachments[name]), beside)
            for each in spellings if link else ():
                text = text.replace(each, link)
    return self_contained(text)


def _output(output: Json, beside: FilesBeside) -> str | None:
    """Returns None for an output that Markdown cannot show."""
    data = as_dict(output.get("data"))
    if link := _link_to(data, beside):
        return f"![Figure {len(beside.named('figure'))}]({link})"
    if text := as_text(data.get("text/markdown")):
        return self_contained(to_safe_markdown(text))
    text = as_text(output.get("text") or data.get("text/plain"))
    is_only_a_name = text.startswith("<IPython.") and len(data) > 1
    if is_only_a_name or (data and not text and "text/plain" not in data):
        return None
    if any(_INTERACTIVE.match(mime) and "dataresource" not in mime for mime in data):
        return None
    text = plain(text or "\n".join(output.get("traceback", ()))).rstrip()
    return text and fenced(text, "text")


def as_markdown(pieces: list[Piece], beside: FilesBeside, left_out: list[str]) -> str:
    parts = []
    for piece in pieces:
        if piece.kind == "code":
            parts.append(fenced(piece.text.rstrip(), "python"))
        else:
            parts.append(_with_attachments(piece, beside))
        shown = [_output(output, beside) for output in piece.outputs]
        parts += filter(None, shown)
        if None in shown:
            parts.append("*An output is left out here, since Markdown cannot show it.*")
            left_out.append(
                f"Cell {piece.cell}: Markdown cannot show one of its outputs. A .ipynb can."
            )
    return "\n\n".join(parts) + "\n"
