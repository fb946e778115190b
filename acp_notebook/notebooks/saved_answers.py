"""The saved turns that answer a notebook's prompts while it is verified.

The verifier and its fresh kernel share one file, which an environment variable names. Before each
cell, the verifier writes that cell's turns to it. The kernel adds what the cell had to skip.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from acp_notebook.errors import UsageError
from acp_notebook.records.record import TurnRecord
from acp_notebook.records.saved import PATHS, from_metadata, to_metadata
from acp_notebook.shapes import Json, one_line
from acp_notebook.transcript.tool_calls import ToolCall

_VARIABLE = "ACP_NOTEBOOK_VERIFYING"


class NotAnswered(UsageError):
    """While a notebook is verified, a prompt has neither a record nor a saved output."""


class SavedAnswers:
    """Either end of the shared file. A host that has one starts no agent."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._asked: Counter[tuple[int, str]] = Counter()
        """How often each cell has asked each prompt."""

    @property
    def environment(self) -> dict[str, str]:
        """The variables that make a new process take its answers from here."""
        return {_VARIABLE: str(self.file)}

    def _read(self) -> Json:
        return dict(json.loads(self.file.read_bytes()))

    def offer(self, cell: int, turns: list[TurnRecord], *, is_running: bool) -> None:
        """Sets the next cell's turns. `is_running` says that the user's kernel is in that cell."""
        saved = [to_metadata(turn) for turn in turns]
        offered = {"cell": cell, "turns": saved, "is_running": is_running, "skipped": []}
        self.file.write_text(json.dumps(offered))

    def answer(self, prompt: str, from_journal: TurnRecord | None) -> TurnRecord:
        """Returns the journal's record, or else the cell's next saved turn. Raises NotAnswered."""
        offered = self._read()
        prompt = PATHS.stored(prompt).strip()
        turns = [turn for turn in from_metadata(offered) if turn.query.prompt.strip() == prompt]
        position = self._asked[offered["cell"], prompt]
        self._asked[offered["cell"], prompt] += 1
        if from_journal and not offered["is_running"]:
            return from_journal
        if position >= len(turns):
            raise NotAnswered(f'The prompt "{one_line(prompt, 60)}" has no saved answer to replay.')
        turn = turns[position]
        if not turn.was_rewound:
            return turn
        return replace(turn, entries=tuple(e for e in turn.entries if not isinstance(e, ToolCall)))

    @property
    def skipped(self) -> list[str]:
        """What the running cell did not do, as sentences for the report."""
        return list(self._read()["skipped"])

    def note_skipped(self, sentence: str) -> None:
        self.file.write_text(json.dumps(self._read() | {"skipped": [*self.skipped, sentence]}))


@cache
def answers_for_this_process() -> SavedAnswers | None:
    """Returns the answers that a verifier offers, if one started this process. Only hosts ask."""
    name = os.environ.get(_VARIABLE)
    return SavedAnswers(Path(name)) if name else None
