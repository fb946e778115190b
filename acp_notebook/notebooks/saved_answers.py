"""The saved turns that answer a notebook's prompts while it is verified.

The verifier and its fresh kernel share a file, which an environment variable names. Before each
cell, the verifier writes that cell's turns to it. The kernel appends its notes to a second file.
"""

from __future__ import annotations

import json
import os
import uuid
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from acp_notebook.errors import UsageError
from acp_notebook.notebooks.placing import Layout
from acp_notebook.records.record import TurnRecord
from acp_notebook.records.saved import PATHS, from_metadata, to_metadata
from acp_notebook.shapes import Json, one_line
from acp_notebook.transcript.entries import Entry, Remark
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript

_VARIABLE = "ACP_NOTEBOOK_VERIFYING"


class NotAnswered(UsageError):
    """While a notebook is verified, a prompt has neither a record nor a saved output."""


@dataclass(frozen=True)
class Note:
    """What the fresh kernel says of one turn or command. `cell` is the index of its cell."""

    cell: int
    warnings: list[str]
    out_of_date: list[str] = field(default_factory=list)
    error: str = ""
    """Why the turn could not be replayed."""


class SavedAnswers:
    """Either end of the shared file. A host that has one starts no agent."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._cells_file = file.with_name("cells.json")
        self._notes_file = file.with_name("notes.jsonl")
        self._notes: dict[str, Note] = {}
        self._bytes_read = 0
        self._asked: Counter[tuple[int, str]] = Counter()
        """How often each cell has asked each prompt."""

    @property
    def environment(self) -> dict[str, str]:
        """The variables that make a new process take its answers from here."""
        return {_VARIABLE: str(self.file)}

    def _read(self) -> Json:
        return dict(json.loads(self.file.read_bytes()))

    def lay_out(self, layout: Layout) -> None:
        self._cells_file.write_text(json.dumps([layout.ids, layout.codes]))
        self._notes_file.touch()

    @cached_property
    def _cells(self) -> list[list[str]]:
        return list(json.loads(self._cells_file.read_bytes()))

    @property
    def layout(self) -> Layout:
        """The notebook's cells, with the one that is running as the prompt."""
        ids, codes = self._cells
        return Layout(ids, codes, self._read()["cell"])

    def offer(self, cell: int, turns: list[TurnRecord], *, is_running: bool) -> None:
        """Sets the next cell's turns. `is_running` says that the user's kernel is in that cell."""
        saved = [to_metadata(turn) for turn in turns]
        offered = {"cell": cell, "turns": saved, "is_running": is_running}
        # A turn in the background may be reading the file.
        partial = self.file.with_suffix(".part")
        partial.write_text(json.dumps(offered))
        partial.replace(self.file)

    def answer(
        self, prompt: str, from_journal: TurnRecord | None, *, is_prompt_cell: bool
    ) -> TurnRecord:
        """Returns the journal's record, or else the cell's next saved turn. Raises NotAnswered."""
        offered = self._read()
        prompt = PATHS.stored(prompt).strip()
        turns = [turn for turn in from_metadata(offered) if turn.query.prompt.strip() == prompt]
        position = self._asked[offered["cell"], prompt]
        self._asked[offered["cell"], prompt] += 1
        if from_journal and not offered["is_running"]:
            return from_journal
        if position >= len(turns):
            raise NotAnswered(
                f'The prompt "{one_line(prompt, 60)}" has no saved answer. '
                "Run the cell, and save the notebook."
            )
        turn = turns[position]
        if is_prompt_cell or not turn.was_rewound:
            return turn
        return replace(turn, entries=tuple(e for e in turn.entries if not isinstance(e, ToolCall)))

    def batches_that_asked(self, asked: str) -> list[TurnRecord]:
        """Returns the cell's next saved batch with this digest, if it has one."""
        offered = self._read()
        turns = [turn for turn in from_metadata(offered) if turn.rows.get("asked") == asked]
        self._asked[offered["cell"], asked] += 1
        return turns[self._asked[offered["cell"], asked] - 1 :][:1]

    def _write(self, key: str, note: Note) -> None:
        with self._notes_file.open("a") as file:
            file.write(json.dumps([key, asdict(note)]) + "\n")

    def note_skipped(self, sentence: str) -> None:
        self._write(uuid.uuid4().hex, Note(self._read()["cell"], [sentence]))

    def follow(self, turn: Transcript) -> None:
        """Keeps the verifier told of a turn, which can go out of date long after it has ended."""
        key = uuid.uuid4().hex
        told = Note(self._read()["cell"], [])

        def tell(entry: Entry | None) -> None:
            nonlocal told
            warnings = told.warnings
            if isinstance(entry, Remark) and entry.severity == Severity.WARNING:
                warnings = list(dict.fromkeys([*warnings, entry.title]))
            error = str(turn.error or "") if turn.done else ""
            note = Note(told.cell, warnings, list(turn.reasons_out_of_date), error)
            if note != told:
                told = note
                self._write(key, note)

        turn.listeners.append(tell)

    def notes(self) -> list[Note]:
        """Returns the latest note on each turn and command."""
        with self._notes_file.open("rb") as file:
            file.seek(self._bytes_read)
            *lines, _ = file.read().split(b"\n")
        for line in lines:
            self._bytes_read += len(line) + 1
            key, fields = json.loads(line)
            self._notes[key] = Note(**fields)
        return list(self._notes.values())


@cache
def answers_for_this_process() -> SavedAnswers | None:
    """Returns the answers that a verifier offers, if one started this process. Only hosts ask."""
    name = os.environ.get(_VARIABLE)
    return SavedAnswers(Path(name)) if name else None
