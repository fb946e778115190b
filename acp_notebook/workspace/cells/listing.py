"""A notebook's cells as bounded text for the agent, whether they come from a window or a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acp_notebook import limits
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text, clip
from acp_notebook.workspace.kernel import ANSI, IMAGE_TYPES, Result

TOTAL_TEXT = 40_000
"""The characters that the sources and outputs of all cells share."""
OUTPUT_TEXT = 1500
"""The characters of one cell's output, when all cells are listed."""
NAMED_OUTPUT_TEXT = 12_000
"""The characters of one cell's output, when the agent has named the cells that it wants."""
_SHORTEST_CUT = 60

Image = tuple[str, str]
"""A MIME type, and the image in base64."""


@dataclass
class _Cell:
    """A cell that is to be listed. Its `source` and `output` are masked."""

    number: int
    id: str
    heading: str
    real_source: str
    source: str
    output: str
    images: list[Image]


def joined(value: Any) -> str:
    """Returns a text of a notebook's file, which may hold it as a list of lines."""
    return as_text(value) or "".join(map(as_text, as_list(value)))


def _text_of(output: Json) -> str:
    data = as_dict(output.get("data"))
    return (
        joined(output.get("text"))
        or "\n".join(map(as_text, as_list(output.get("traceback"))))
        or joined(data.get("text/markdown"))
        or joined(data.get("text/plain"))
    )


def _outputs(cell: Mapping[str, Any]) -> tuple[str, list[Image]]:
    texts = []
    images = []
    for output in as_dicts(cell.get("outputs")):
        data = as_dict(output.get("data"))
        mime = next((mime for mime in IMAGE_TYPES if mime in data), None)
        if mime:
            without_line_breaks = "".join(joined(data[mime]).split())
            images.append((mime, without_line_breaks))
            texts.append("[an image]")
        elif text := _text_of(output):
            texts.append(text.rstrip("\n"))
    return ANSI.sub("", "\n".join(texts)), images


def _read_cell(number: int, cell: Mapping[str, Any], prompt_id: str, output_limit: int) -> _Cell:
    facts = [as_text(cell.get("cell_type")), f"id {cell['id']}"]
    if count := cell.get("execution_count"):
        facts.append(f"run as [{count}]")
    if cell["id"] == prompt_id:
        facts.append("the prompt that you are answering")
    output, images = _outputs(cell)
    return _Cell(
        number=number,
        id=cell["id"],
        heading=f"--- Cell {number} ({', '.join(facts)})",
        real_source=cell["source"],
        source=secrets.mask_source(cell["source"]),
        output=clip(output, output_limit),
        images=images,
    )


def _fair_limit(cells: list[_Cell]) -> int:
    """Returns the greatest length to cut sources and outputs to so that all of them fit."""
    sizes = [len(text) for cell in cells for text in (cell.source, cell.output)]
    room = TOTAL_TEXT
    texts_left = len(sizes)
    for size in sorted(sizes):
        if size * texts_left > room:
            return max(_SHORTEST_CUT, room // texts_left)
        room -= size
        texts_left -= 1
    return TOTAL_TEXT


def _cell_texts(cells: list[_Cell], limit: int, prompt_id: str) -> list[str]:
    """Returns the text of each of the first cells. With very many, even cut ones do not all fit."""
    texts = []
    size = 0
    for cell in cells:
        if size > 2 * TOTAL_TEXT:
            break
        text = f"{cell.heading}\n{clip(cell.source, limit, known_only=True)}"
        if cell.output and cell.id != prompt_id:
            text += (
                f"\n--- Output of cell {cell.number}\n{clip(cell.output, limit, known_only=True)}"
            )
        texts.append(text)
        size += len(text)
    return texts


def _sendable(images: list[Image]) -> list[Image]:
    small = [
        (mime, data) for mime, data in images if 0 < len(data) <= limits.RESULT_IMAGE_CHARACTERS
    ]
    return small[: limits.RESULT_IMAGES]


def listing(
    cells: Sequence[Mapping[str, Any]],
    ids: list[str] | None,
    prompt_id: str,
    *,
    images: bool,
    can_ask_for_more: bool = True,
) -> tuple[Result, dict[str, str]]:
    """Returns the result for the agent, and by id the source of each cell that it shows in full.

    With `ids`, only those cells are listed.
    """
    output_limit = OUTPUT_TEXT if ids is None else NAMED_OUTPUT_TEXT
    wanted = [
        _read_cell(number, cell, prompt_id, output_limit)
        for number, cell in enumerate(cells, 1)
        if ids is None or cell["id"] in ids
    ]
    limit = _fair_limit(wanted)
    parts = _cell_texts(wanted, limit, prompt_id)
    shown = wanted[: len(parts)]
    left_out = wanted[len(parts) :]
    if left_out:
        their_ids = clip(" ".join(cell.id for cell in left_out), 10_000)
        parts.append(f"{len(left_out)} more cells, with the ids: {their_ids}")
    if any(len(cell.source) > limit or len(cell.output) > limit for cell in shown):
        how = ' Name a few in "ids" to read more of them.' if can_ask_for_more else ""
        parts.append(f"Long cells are cut.{how}")
    all_images = [image for cell in wanted for image in cell.images]
    sent = _sendable(all_images) if images else []
    if len(all_images) > len(sent):
        how = 'Name their cells in "ids".' if images else 'Pass "images": true to see them.'
        parts.append(
            f"Images left out: {len(all_images) - len(sent)}. {how if can_ask_for_more else ''}"
        )
    whole = {cell.id: cell.real_source for cell in shown if len(cell.source) <= limit}
    return Result("\n\n".join(parts), sent), whole
