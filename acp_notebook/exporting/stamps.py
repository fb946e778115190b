"""Tells an export that nobody has edited from any other file, by a checksum in the export."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from acp_notebook import open_files
from acp_notebook.errors import UsageError
from acp_notebook.shapes import as_dict, as_dicts, as_list, dig

STAMP = "Exported from a notebook. Another export replaces this file until you edit it. Checksum: "
FIRST_LINES = {".py": "# {}", ".md": "<!-- {} -->"}
_WITHOUT_A_CHECKSUM = b"Exported from a notebook. Another export to this name replaces this file."
_SET_BY_EDITORS = frozenset(
    {"kernelspec", "language_info", "widgets", "vscode", "orig_nbformat", "signature"}
    | {"trusted", "collapsed", "scrolled", "jupyter", "execution", "ExecuteTime"}
)
"""The metadata that a notebook and its cells get from being opened, run and saved."""
_DEFAULTS = {"editable": True, "deletable": True, "slideshow": {"slide_type": ""}, "tags": []}


def checksum(data: bytes, *, is_text: bool) -> str:
    """A text keeps its checksum when git or an editor changes its line endings."""
    if is_text:
        data = data.replace(b"\r\n", b"\n").rstrip(b"\n")
    return hashlib.sha256(data).hexdigest()[:8]


def _joined(text: Any) -> Any:
    return "".join(map(str, as_list(text))) if isinstance(text, list) else text


def _own_metadata(holder: Any) -> list[Any]:
    return sorted(
        [key, value]
        for key, value in as_dict(holder.get("metadata")).items()
        if key not in _SET_BY_EDITORS and key != "exported" and value != _DEFAULTS.get(key)
    )


def _written_in(notebook: Any) -> bytes:
    """Returns all that a user can write in a notebook, however its JSON is laid out."""
    cells = [
        [
            cell.get("cell_type"),
            _joined(cell.get("source")),
            _own_metadata(cell),
            {
                name: {mime: _joined(data) for mime, data in as_dict(bundle).items()}
                for name, bundle in as_dict(cell.get("attachments")).items()
            },
        ]
        for cell in as_dicts(notebook.get("cells"))
    ]
    return json.dumps([_own_metadata(notebook), cells], sort_keys=True).encode()


def text_stamp(body: str) -> str:
    """Returns the stamp for the first line of a script or of Markdown. `body` is the rest."""
    return STAMP + checksum(body.encode(), is_text=True)


def notebook_stamp(notebook: Any) -> str:
    """Returns the stamp for `exported`, in the notebook's metadata."""
    return STAMP + checksum(_written_in(notebook), is_text=False)


def _is_unedited(data: bytes, suffix: str) -> bool:
    try:
        text = data.decode("utf-8-sig")
        notebook = as_dict(json.loads(text)) if suffix == ".ipynb" else None
    except ValueError:
        return False
    if notebook is not None:
        return bool(dig(notebook, "metadata", "exported") == notebook_stamp(notebook))
    first, _, body = text.partition("\n")
    return first.removesuffix("\r") == FIRST_LINES[suffix].format(text_stamp(body))


def earlier_export(out: Path, source: Path | None) -> bytes:
    """Returns the export that is in the way, if any. Raises if the file must not be replaced."""
    if not out.exists():
        return b""
    if source and source.exists() and out.samefile(source):
        raise UsageError(f"{out.name} is the notebook itself. Give the export another name.")
    data = open_files.read_bytes(out)
    if _is_unedited(data, out.suffix.lower()):
        return data
    if STAMP.encode() in data:
        why = "has been edited since it was exported"
    elif _WITHOUT_A_CHECKSUM in data:
        why = "was exported by an earlier release, so it is not known whether it has been edited"
    else:
        why = "exists, and is no earlier export"
    raise UsageError(f"{out} {why}. Nothing was written. Use another name, or delete it.")
