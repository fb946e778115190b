"""Writes an export as a notebook, a script or Markdown."""

from __future__ import annotations

import copy
import errno
import os
from pathlib import Path
from typing import Any

from acp_notebook import textfiles
from acp_notebook.errors import UsageError, cause_of
from acp_notebook.exporting import stamps
from acp_notebook.exporting.beside import SUFFIXES, FilesBeside
from acp_notebook.exporting.converting import Converter
from acp_notebook.exporting.markdown import as_markdown
from acp_notebook.exporting.pieces import Export, Piece
from acp_notebook.exporting.report import without_scratch
from acp_notebook.exporting.script import as_script
from acp_notebook.notebooks.reading import MARK, takes_prompts
from acp_notebook.records.codec import map_text
from acp_notebook.shapes import well_formed

_PYTHON_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def _as_cell(piece: Piece, number: int) -> Any:
    from nbformat import from_dict, v4

    cell = copy.deepcopy(piece.original) or getattr(v4, f"new_{piece.kind}_cell")()
    cell.update(source=piece.text, id=f"cell-{number}")
    cell.metadata.pop(MARK, None)
    if piece.kind == "code":
        cell.update(outputs=[from_dict(output) for output in piece.outputs])
    elif piece.outputs:
        bundles = {f"figure-{n}": output["data"] for n, output in enumerate(piece.outputs, 1)}
        links = (f"![Figure](attachment:{name})" for name in bundles)
        cell.update(source="\n\n".join([piece.text, *links]), attachments=bundles)
    if piece.raises:
        cell.metadata.update(tags=sorted({*cell.metadata.get("tags", ()), "raises-exception"}))
    return cell


def _as_notebook(pieces: list[Piece], source: Any) -> str:
    from nbformat import from_dict, v4, writes

    metadata: dict[str, Any] = {"kernelspec": _PYTHON_KERNEL}
    if "kernelspec" in source.metadata and not takes_prompts(source):
        metadata["kernelspec"] = source.metadata.kernelspec
    cells = map_text([_as_cell(piece, n) for n, piece in enumerate(pieces, 1)], well_formed)
    metadata["exported"] = stamps.notebook_stamp({"metadata": metadata, "cells": cells})
    return f"{writes(from_dict({**v4.new_notebook(), 'metadata': metadata, 'cells': cells}))}\n"


def _stamped(body: str, suffix: str) -> str:
    body = well_formed(body)
    return f"{stamps.FIRST_LINES[suffix].format(stamps.text_stamp(body))}\n{body}"


def _write(data: bytes, beside: FilesBeside, out: Path, source: Path | None) -> None:
    """Checks all that is in the way before it writes anything."""
    if not out.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    earlier = stamps.earlier_export(out, source)
    beside.require_unedited(earlier)
    beside.write()
    textfiles.write_bytes(out.resolve(), data)
    beside.remove_unused(earlier)


def export_notebook(notebook: Any, source: Path | None, out: Path, *, report: bool) -> Export:
    """Writes the notebook, which came from `source`, in the format that `out` ends in."""
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f'The export\'s name must end in .ipynb, .py or .md, unlike "{out.name}".')
    beside = FilesBeside(out)
    converter = Converter(notebook, beside, for_a_script=suffix == ".py", for_a_report=report)
    pieces, scratch = converter.convert(), 0
    if report:
        pieces, scratch = without_scratch(pieces)
    if suffix == ".ipynb":
        text = _as_notebook(pieces, notebook)
    elif suffix == ".py":
        text = _stamped(f"\n{as_script(pieces)}", suffix)
    else:
        text = _stamped(f"\n{as_markdown(pieces, beside, converter.left_out)}", suffix)
    try:
        _write(text.encode(errors="replace"), beside, out, source)
    except OSError as error:
        raise UsageError(f"{out} cannot be written: {cause_of(error)}. Check the path.") from None
    pictures, answers = beside.named("figure"), beside.named("answers")
    return Export(out, len(pieces), converter.left_out, pictures, scratch, answers)
