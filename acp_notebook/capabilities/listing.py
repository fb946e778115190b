"""A notebook's cells as bounded text for the agent, whether they come from a window or a file."""

from __future__ import annotations

from typing import Any

from acp_notebook.capabilities.kernel import ANSI, IMAGE_LIMIT, RESULT_IMAGES, Result
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text, clip

TOTAL_TEXT = 40_000
OUTPUT_TEXT, NAMED_OUTPUT_TEXT = 1500, 12_000
_SHORTEST = 60
_IMAGES = ("image/png", "image/jpeg")


def joined(value: Any) -> str:
    """A notebook file may hold a text as a list of lines."""
    return as_text(value) or "".join(map(as_text, as_list(value)))


def _outputs(cell: Json) -> tuple[str, list[tuple[str, str]]]:
    texts, images = [], []
    for output in as_dicts(cell.get("outputs")):
        data = as_dict(output.get("data"))
        if kind := next((kind for kind in _IMAGES if kind in data), None):
            images.append((kind, "".join(joined(data[kind]).split())))
        traceback = "\n".join(map(as_text, as_list(output.get("traceback"))))
        shown = joined(data.get("text/markdown")) or joined(data.get("text/plain"))
        texts.append("[an image]" if kind else joined(output.get("text")) or traceback or shown)
    text = "\n".join(text.rstrip("\n") for text in texts if text)
    return secrets.mask_code(ANSI.sub("", text)), images


def _share(sizes: list[int]) -> int:
    """The greatest length to cut texts to so that all of them fit."""
    room, waiting = TOTAL_TEXT, len(sizes)
    for size in sorted(sizes):
        if size * waiting > room:
            return max(_SHORTEST, room // waiting)
        room, waiting = room - size, waiting - 1
    return TOTAL_TEXT


def listing(
    cells: list[Json], ids: list[str] | None, prompt: str, *, images: bool
) -> tuple[Result, dict[str, str]]:
    """Also returns, by id, the source of each cell that is shown in full."""
    rows, pictures = [], []
    for number, cell in enumerate(cells, 1):
        if ids is None or cell["id"] in ids:
            text, found = _outputs(cell)
            pictures += found
            text = clip(text, OUTPUT_TEXT if ids is None else NAMED_OUTPUT_TEXT)
            rows.append((number, cell, secrets.mask_code(cell["source"]), text))
    limit = _share([len(text) for row in rows for text in row[2:]])
    parts, whole, size, cut = [], {}, 0, False
    for shown, (number, cell, source, text) in enumerate(rows):
        if size > 2 * TOTAL_TEXT:
            rest = " ".join(row[1]["id"] for row in rows[shown:])
            parts.append(f"{len(rows) - shown} more cells, with the ids: {clip(rest, 10_000)}")
            break
        facts = [as_text(cell.get("cell_type")), f"id {cell['id']}"]
        facts += [f"run as [{cell.get('execution_count')}]"] * bool(cell.get("execution_count"))
        facts += ["the prompt that you are answering"] * (cell["id"] == prompt)
        part = f"--- Cell {number} ({', '.join(facts)})\n{clip(source, limit)}"
        if text and cell["id"] != prompt:
            part += f"\n--- Output of cell {number}\n{clip(text, limit)}"
        parts.append(part)
        size, cut = size + len(part), cut or max(len(source), len(text)) > limit
        if len(source) <= limit:
            whole[cell["id"]] = cell["source"]
    sent = [image for image in pictures if images and 0 < len(image[1]) <= IMAGE_LIMIT]
    sent = sent[:RESULT_IMAGES]
    if cut:
        parts.append('Long cells are cut. Name a few in "ids" to read more of them.')
    if len(pictures) > len(sent):
        how = 'Name their cells in "ids".' if images else 'Pass "images": true to see them.'
        parts.append(f"Images left out: {len(pictures) - len(sent)}. {how}")
    return Result("\n\n".join(parts), sent), whole
