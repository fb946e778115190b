"""Converts a notebook's cells and saved turns into the cells of its export."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from acp_notebook.exporting.code import Cleaner, output_name
from acp_notebook.exporting.pieces import Piece
from acp_notebook.exporting.turns import answer_as_code, as_markdown, code_of, note_actions
from acp_notebook.notebooks.reading import MARK, PROMPT_CELL, ipython_source, saved_turns
from acp_notebook.records.record import RecordedRun, TurnRecord
from acp_notebook.records.saved import PATHS
from acp_notebook.shapes import dig


class Converter:
    def __init__(self, notebook: Any, *, for_a_script: bool) -> None:
        self.left_out: list[str] = []
        self._notebook = notebook
        self._cleaner = Cleaner(for_a_script)
        self._pieces: list[Piece] = []
        self._number = 0
        self._ids_below = {cell.get("id") for cell in notebook.cells}
        self._waiting: dict[str, list[RecordedRun]] = defaultdict(list)
        """By a cell's id, the agent's code that ran after that cell."""

    def convert(self) -> list[Piece]:
        for number, cell in enumerate(self._notebook.cells, 1):
            self._number = number
            self._ids_below.discard(cell.get("id"))
            if cell.cell_type == "code":
                self._add_code_cell(cell)
            else:
                self._pieces.append(Piece(cell.cell_type, cell.source, cell))
            for run in self._waiting.pop(cell.get("id"), []):
                self._add_code(code_of(run, self._note))
        return self._without_unused_answers()

    def _note(self, sentence: str) -> None:
        self.left_out.append(f"Cell {self._number}: {sentence}")

    def _add_code(self, code: str, original: Any = None, defines: str = "") -> None:
        cleaned = self._cleaner.clean(code, self._note)
        if cleaned.strip():
            is_same = cleaned.strip() == code.replace("\r\n", "\n").strip()
            self._pieces.append(Piece("code", cleaned, original if is_same else None, defines))

    def _add_code_cell(self, cell: Any) -> None:
        source = ipython_source(self._notebook, cell)
        turns = [PATHS.restore(turn) for turn in saved_turns(cell, source)]
        if prompt := PROMPT_CELL.fullmatch(source):
            self._add_prompt_cell(prompt[1], prompt[2], turns[-1] if turns else None)
            return
        self._add_code(source, None if turns else cell)
        for turn in turns:
            self._add_turn(turn)
        for output in cell.outputs:
            if count := dig(output, "metadata", MARK, "unsaved"):
                self._note(f"{count} of its turns were not saved, and are missing.")

    def _add_prompt_cell(self, flags: str, prompt: str, turn: TurnRecord | None) -> None:
        name = output_name(flags)
        if re.search(r"(?:^|\s)--each\b", flags):
            self._pieces.append(as_markdown(prompt, None))
            self._note("The answers for the rows are not saved in the notebook, and are missing.")
            if re.search(r"(?:^|\s)--allow\b", flags):
                self._note("Any code that the rows ran is missing too, with all that they changed.")
            self._cleaner.missing.add(name or "_batch")
            return
        if turn is None:
            self._pieces.append(as_markdown(prompt, None))
            self._note("The prompt has no saved answer, so any code that it ran is missing.")
            self._cleaner.missing.add(name)
            return
        if turn.query.prompt.strip() != prompt.strip():
            self._note("The prompt differs from the one that was answered, which is exported.")
        self._add_turn(turn)
        if name:
            code, attributes = answer_as_code(name, flags, turn)
            self._cleaner.answers.pop(name, None)
            self._add_code(code, defines=name)
            self._cleaner.answers[name] = attributes

    def _add_turn(self, turn: TurnRecord) -> None:
        self._pieces.append(as_markdown(turn.query.prompt, turn))
        if turn.was_rewound:
            return
        if turn.is_migrated:
            self._note("This turn was read from its displayed output, so check its text and code.")
        note_actions(turn, self._note)
        for run in turn.runs:
            if run.outcome.cell_id:
                continue
            if run.follows and run.follows[0] in self._ids_below:
                self._waiting[run.follows[0]].append(run)
            else:
                self._add_code(code_of(run, self._note))

    def _without_unused_answers(self) -> list[Piece]:
        kept = []
        used: set[str] = set()
        for piece in reversed(self._pieces):
            if piece.defines and piece.defines not in used:
                continue
            kept.append(piece)
            if piece.kind == "code":
                used.update(re.findall(r"\w+", piece.text))
                used.discard(piece.defines)
        return kept[::-1]
