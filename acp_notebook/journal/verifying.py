"""In a kernel that verifies a notebook, answers a prompt from the output that was saved for it."""

from __future__ import annotations

import json
import os
from collections import Counter
from pathlib import Path

from acp_notebook.journal.matching import Match
from acp_notebook.journal.records import Record
from acp_notebook.masking import secrets
from acp_notebook.notebooks.verifying import TURNS_VARIABLE, NotAnswered
from acp_notebook.shapes import one_line

_asked: Counter[tuple[int, str]] = Counter()
"""How often each cell has asked each prompt."""


def turns_file() -> Path | None:
    """Returns the file with the running cell's turns, if this process verifies a notebook."""
    name = os.environ.get(TURNS_VARIABLE)
    return Path(name) if name else None


def saved_answer(file: Path, prompt: str, recorded: Match | None) -> Match:
    """Returns the journal's record if there is one, or else the saved turn. Raises NotAnswered."""
    cell = json.loads(file.read_bytes())
    prompt = secrets.by_name(secrets.mask(prompt)).strip()
    turns = [turn for turn in cell["turns"] if turn["lines"][0]["prompt"].strip() == prompt]
    position = _asked[cell["cell"], prompt]
    _asked[cell["cell"], prompt] += 1
    if recorded and not cell.get("is_running"):
        return recorded
    if position >= len(turns):
        raise NotAnswered(f'The prompt "{one_line(prompt, 60)}" has no saved answer to replay.')
    turn = turns[position]
    lines = [line for line in turn["lines"] if not (turn.get("rewound") and "tool" in line)]
    return Match(Record(lines))


def note_skipped(sentence: str) -> None:
    """Has the report of the verification say what this cell did not do."""
    file = turns_file()
    assert file
    cell = json.loads(file.read_bytes())
    file.write_text(json.dumps(cell | {"skipped": [*cell.get("skipped", []), sentence]}))
