"""Writes an export as Markdown, with its pictures as files in a folder beside it.

A picture's name ends in the checksum of its content. So a new picture never replaces another, and
one that was edited can be told from its name.
"""

from __future__ import annotations

import base64
import re
from pathlib import Path
from urllib.parse import quote

from acp_notebook import open_files, textfiles
from acp_notebook.errors import UsageError
from acp_notebook.exporting.pieces import Piece
from acp_notebook.exporting.stamps import checksum
from acp_notebook.shapes import Json, as_dict, as_text, dig, well_formed
from acp_notebook.views.fragments import plain
from acp_notebook.views.markdown import fenced, to_safe_markdown
from acp_notebook.views.markdown.safe import self_contained

_ENDINGS = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
_ENDINGS["image/svg+xml"] = "svg"
_NAME = re.compile(rf"figure-\d+-([0-9a-f]{{8}})\.(?:{'|'.join(_ENDINGS.values())})")
_INTERACTIVE = re.compile(r"application/(vnd\.|javascript)")


def _checksum(data: bytes, name: str) -> str:
    return checksum(data, is_text=name.endswith("svg"))


class Pictures:
    """The pictures of one Markdown file."""

    def __init__(self, out: Path) -> None:
        self.files: dict[Path, bytes] = {}
        self._out = out
        self._folder = out.with_name(f"{out.stem}_files")

    def link_to(self, bundle: Json) -> str:
        """Adds the picture in a MIME bundle, and returns its address. Empty if there is none."""
        for mime, ending in _ENDINGS.items():
            text = well_formed(as_text(bundle.get(mime)))
            try:
                data = text.encode() if ending == "svg" else base64.b64decode(text)
            except ValueError:
                continue
            if data:
                name = f"figure-{len(self.files) + 1}-{_checksum(data, ending)}.{ending}"
                self.files[self._folder / name] = data
                return quote(f"{self._folder.name}/{name}")
        return ""

    def _named_in(self, markdown: bytes) -> set[Path]:
        names = _NAME.finditer(markdown.decode(errors="replace"))
        return {self._folder / name[0] for name in names}

    def require_unedited(self, earlier: bytes) -> None:
        """Raises if a picture of this export, or of the `earlier` one, has been edited."""
        for path in sorted(filter(Path.exists, {*self.files, *self._named_in(earlier)})):
            if not path.stem.endswith(_checksum(open_files.read_bytes(path), path.name)):
                raise UsageError(
                    f"{path} has been edited since it was exported. Nothing was written. "
                    "Use another name for the export, or move that picture."
                )

    def write(self) -> None:
        for path, data in self.files.items():
            if not path.exists():
                textfiles.write_bytes(path, data)

    def remove_unused(self, earlier: bytes) -> None:
        """Removes the `earlier` export's pictures, unless a copy of it still shows them."""
        unused = self._named_in(earlier) - self.files.keys()
        for other in filter(Path.is_file, self._out.parent.glob("*.md") if unused else ()):
            unused -= self._named_in(open_files.read_bytes(other))
        for path in unused:
            path.unlink(missing_ok=True)


def _with_attachments(piece: Piece, pictures: Pictures) -> str:
    text = piece.text
    attachments = as_dict(dig(piece.original, "attachments"))
    for name in sorted(attachments, key=len, reverse=True):
        spellings = [f"attachment:{each}" for each in (name, quote(name))]
        if any(each in text for each in spellings):
            link = pictures.link_to(as_dict(attachments[name]))
            for each in spellings if link else ():
                text = text.replace(each, link)
    return self_contained(text)


def _output(output: Json, pictures: Pictures) -> str | None:
    """Returns None for an output that Markdown cannot show."""
    data = as_dict(output.get("data"))
    if link := pictures.link_to(data):
        return f"![Figure {len(pictures.files)}]({link})"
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


def as_markdown(pieces: list[Piece], pictures: Pictures, left_out: list[str]) -> str:
    parts = []
    for piece in pieces:
        if piece.kind == "code":
            parts.append(fenced(piece.text.rstrip(), "python"))
        else:
            parts.append(_with_attachments(piece, pictures))
        shown = [_output(output, pictures) for output in piece.outputs]
        parts += filter(None, shown)
        if None in shown:
            parts.append("*An output is left out here, since Markdown cannot show it.*")
            left_out.append(
                f"Cell {piece.cell}: Markdown cannot show one of its outputs. A .ipynb can."
            )
    return "\n\n".join(parts) + "\n"
