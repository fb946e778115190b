"""A turn that no prompt cell holds, so that Run All would not repeat its code."""

from __future__ import annotations

import time
import uuid

from acp_notebook.transcript.turn import Transcript


class TurnWithNoCell(Transcript):
    """An outside agent's calls, or an aside."""

    def __init__(self, prompt: str, agent: str) -> None:
        super().__init__(prompt, agent)
        self.id = uuid.uuid4().hex
        self.time = time.strftime("%H:%M")
        self.note_ids: list[str] = []
        """The notes in the notebook that hold the code which it ran outside any cell."""
        self.cells_run_before: dict[str, int] = {}
        """By a note's id, how many cells the kernel had run when that code ran."""
        self.loose_code: list[str] = []
        """Such code that no note holds."""

    @property
    def has_code_to_keep(self) -> bool:
        return bool(self.note_ids or self.loose_code) and not self.changes.is_kernel_back
