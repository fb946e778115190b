"""A notebook's cells as bounded text for the agent, whether they come from a window or a file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from acp_notebook import limits
from acp_notebook.masking import secrets
from acp_notebook.shapes import as_text, clip, counted
from acp_notebook.transcript.bundles import Image
from acp_notebook.workspace.cells.saved_outputs import outputs_of
from acp_notebook.workspace.results import Result, sendable

TOTAL_TEXT = 28_000
"""The characters of one listing. The built-in agent, for one, cuts a result of over 30,000."""
OUTPUT_TEXT = 1500
"""The characters of one cell's output, when all cells are listed."""
NAMED_OUTPUT_TEXT = 12_000
"""The characters of one cell's output, when the agent has named the cells that it wants."""
SHORT_ID = 8
"""The least of an id that names its cell. With less, a cell's number could pass for an id."""
_SHORTEST_CUT = 200
_AROUND_A_TEXT = 70
"""The heading of an output, or the line that counts what was cut."""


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

    def size(self, limit: int) -> int:
        """Returns at least the length of `text`."""
        cut = (
            min(len(each), limit) + _AROUND_A_TEXT for each in (self.source, self.output) if each
        )
        return len(self.heading) + sum(cut)

    def text(self, limit: int) -> str:
        text = f"{self.heading}\n{clip(self.source, limit, known_only=True)}"
        output = clip(self.output, limit, known_only=True)
        return f"{text}\n--- Output of cell {self.number}\n{output}" if output else text


def cells_named(start: str, ids: Sequence[str], *, least: int = SHORT_ID) -> list[str]:
    """Returns the ids that a whole id, or the start of one, may mean."""
    if start in ids:
        return [start]
    return [id for id in ids if len(start) >= least and id.startswith(start)]


def _read_cell(number: int, cell: Mapping[str, Any], prompt_id: str, output_limit: int) -> _Cell:
    facts = [as_text(cell.get("cell_type")), f"id {cell['id']}"]
    if count := cell.get("execution_count"):
        facts.append(f"run as [{count}]")
    if cell["id"] == prompt_id:
        facts.append("the prompt that you are answering")
    outputs = outputs_of({} if cell["id"] == prompt_id else cell)
    return _Cell(
        number=number,
        id=cell["id"],
        heading=f"--- Cell {number} ({', '.join(facts)})",
        real_source=cell["source"],
        source=secrets.mask_source(cell["source"]),
        output=clip(outputs.text("[an image]"), output_limit),
        images=outputs.images,
    )


def _that_fit(cells: list[_Cell]) -> tuple[list[_Cell], int]:
    """Returns as many of the first cells as fit, and the greatest length for their texts."""
    totals = accumulate(cell.size(_SHORTEST_CUT) for cell in cells)
    shown = cells[: max(1, bisect_right(list(totals), TOTAL_TEXT))]
    lengths = range(_SHORTEST_CUT, TOTAL_TEXT)
    fitting = bisect_right(lengths, TOTAL_TEXT, key=lambda n: sum(cell.size(n) for cell in shown))
    return shown, lengths[max(0, fitting - 1)]


def listing(
    cells: Sequence[Mapping[str, Any]],
    ids: list[str] | None,
    prompt_id: str,
    *,
    images: bool,
    first: int = 1,
    can_ask_for_more: bool = True,
) -> tuple[Result, dict[str, str]]:
    """Returns the result for the agent, and by id the source of each cell that it shows in full.

    With `ids`, only those cells are listed. `first` is the number of the cell to begin at.
    """
    output_limit = OUTPUT_TEXT if ids is None else NAMED_OUTPUT_TEXT
    wanted = [
        _read_cell(number, cell, prompt_id, output_limit)
        for number, cell in enumerate(cells, 1)
        if number >= first and (ids is None or cell["id"] in ids)
    ]
    shown, limit = _that_fit(wanted)
    parts = [cell.text(limit) for cell in shown]
    if left_out := wanted[len(shown) :]:
        how = f' Pass "first": {left_out[0].number} to read on.' if can_ask_for_more else ""
        parts.append(f"Left out: {counted(len(left_out), 'more cell')}.{how}")
    if any(len(cell.source) > limit or len(cell.output) > limit for cell in shown):
        how = ' Name a few in "ids" to read more of them.' if can_ask_for_more else ""
        parts.append(f"Long cells are cut.{how}")
    all_images = [image for cell in shown for image in cell.images]
    sent = sendable(all_images)[: limits.RESULT_IMAGES] if images else []
    if len(all_images) > len(sent):
        how = 'Name their cells in "ids".' if images else 'Pass "images": true to see them.'
        parts.append(
            f"Images left out: {len(all_images) - len(sent)}. {how if can_ask_for_more else ''}"
        )
    whole = {cell.id: cell.real_source for cell in shown if len(cell.source) <= limit}
    return Result("\n\n".join(parts), sent), whole
