"""Reads a notebook, and the turns that are saved in its outputs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from acp_notebook import limits, open_files
from acp_notebook.errors import UsageError, unreadable_explained
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.records.migrations import from_displayed_output
from acp_notebook.records.record import TurnRecord
from acp_notebook.records.saved import from_metadata
from acp_notebook.shapes import as_dict, as_dicts, as_list, as_text, dig, one_line

MARK = "acp_notebook"
"""Our key in the metadata of cells and outputs. docs/reference.md lists what is under it."""
NOTE = "loose_code"
"""Under that key, marks a note or a card with code that an outside agent ran in no cell."""
PROMPT_CELL = re.compile(r"\s*%%prompt(?![\w?])([^\n]*)\n?(.*)", re.DOTALL)


def parse_notebook(text: str | bytes, name: str) -> Any:
    """Returns a notebook of any version as one of version 4."""
    import json

    import nbformat

    try:
        found = json.loads(text)
        major, minor = nbformat.reader.get_version(found)
        if "cells" not in found and "worksheets" not in found:
            raise ValueError("it has no cells")
        return nbformat.convert(nbformat.versions[major].to_notebook_json(found, minor=minor), 4)
    except Exception as error:  # nbformat raises whatever a wrong shape leads to.
        raise UsageError(
            f"{name} is not a notebook that can be read: {one_line(str(error))}."
        ) from None


def read_notebook(path: Path) -> Any:
    with unreadable_explained(path):
        if path.stat().st_size > limits.NOTEBOOK_BYTES:
            raise UsageError(
                f"{path} is over {limits.NOTEBOOK_BYTES >> 20} MB. Clear some outputs."
            )
        return parse_notebook(open_files.read_bytes(path), path.name)


def takes_prompts(notebook: Any) -> bool:
    """Says whether it is a notebook of the prompt kernel."""
    return bool(dig(notebook.metadata, "kernelspec", "language") == "acp")


def ipython_source(notebook: Any, cell: Any) -> str:
    """Returns a code cell's source as an ordinary kernel would be given it."""
    return for_ipython(cell.source) if takes_prompts(notebook) else str(cell.source)


def saved_turns(cell: Any, source: str) -> list[TurnRecord]:
    """Returns the turns in a cell's outputs. `source` is its `ipython_source`."""
    turns = []
    prompt = PROMPT_CELL.fullmatch(source)
    for output in as_dicts(cell.get("outputs")):
        if saved := from_metadata(as_dict(dig(output, "metadata", MARK))):
            turns += saved
        elif prompt:
            page = as_text(dig(output, "data", "text/html"))
            text = as_text(dig(output, "data", "text/plain"))
            if displayed := from_displayed_output(prompt[2], page, text):
                turns.append(displayed)
    return turns[-1:] if prompt else turns


def after_other_turns(notebook: Any) -> dict[int, list[str]]:
    """By a cell's index, says so if its answer followed a turn that the notebook no longer has."""
    turns = [
        (index, turn)
        for index, cell in enumerate(notebook.cells)
        for turn in saved_turns(cell, ipython_source(notebook, cell))
    ]
    earlier = {
        f"{turn.asked.get('turn')}.{turn.asked.get('stamp')}": as_list(turn.asked.get("earlier"))
        for _, turn in turns
        if not turn.was_rewound
    }
    ids = {turn.asked.get("turn") for _, turn in turns}
    # A prompt that was saved with no record may be any of them.
    prompts = (t for index, t in turns if PROMPT_CELL.fullmatch(notebook.cells[index].source))
    are_all_known = all(turn.asked for turn in prompts)
    named = {as_text(key) for keys in earlier.values() for key in keys}
    lost = {k for k in named - earlier.keys() if are_all_known or k.partition(".")[0] in ids}
    while (
        more := {k for k, keys in earlier.items() if lost.intersection(map(as_text, keys))} - lost
    ):
        lost |= more
    return {
        index: ["an earlier turn has changed, or is gone"]
        for index, turn in turns
        if lost.intersection(map(as_text, as_list(turn.asked.get("earlier"))))
        if not (turn.was_rewound or any("earlier turn" in each for each in turn.out_of_date))
    }


def notes_on_loose_code(notebook: Any) -> list[str]:
    """Returns a sentence for each note or card on code that the notebook depends on, and lacks."""
    return [
        f"Cell {number}: It shows code that an agent ran in no cell, and Run All does not run that."
        for number, cell in enumerate(notebook.cells, 1)
        for shown in (as_dicts(cell.get("outputs")) if cell.cell_type == "code" else [cell])
        if dig(shown, "metadata", MARK, NOTE)
    ]
