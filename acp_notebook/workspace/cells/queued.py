"""Keeps the order of Run All, when the agent runs a cell that has queued cells above it."""

from __future__ import annotations

import re

from acp_notebook.errors import Refused
from acp_notebook.messages.cells import AddOutput, Queued, ReadQueue
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import Action
from acp_notebook.workspace.cells.running import CellRun, cell_output, code_of
from acp_notebook.workspace.cells.steps import CellStep
from acp_notebook.workspace.kernel import KernelAccess
from acp_notebook.workspace.results import ErrorText, Result

_NEEDS_ITS_OWN_RUN = re.compile(r"^\s*%%?(acp|agent)\b|(?<![\w.])input\(|\bgetpass\(", re.MULTILINE)
"""Our magics cannot run inside a turn, and neither can a question to the user."""


class QueuedCells:
    """The cells that Run All has queued under one prompt.

    The user has asked for these to run, so no question is needed, and what they change is not
    the turn's.
    """

    def __init__(self, front_end: FrontEnd, steps: list[CellStep]) -> None:
        """`steps` has the agent's changes to cells."""
        self._front_end = front_end
        self._steps = steps
        self._results: dict[tuple[str, str], Result] = {}
        """By id and source, for each cell that has run ahead of the agent's asking."""

    def take_result(self, id: str, source: str) -> Result | None:
        """Returns what a cell gave when it ran in its place, once."""
        result = self._results.pop((id, source), None)
        return result and result.after("Run All has just run it, so it was not run again. ")

    async def run_above(self, id: str, kernel: KernelAccess) -> Result:
        """Runs those above the cell. The result says so, or fails and says why the cell waits."""
        if not self._front_end.holds_up_the_queue():
            return Result("")
        queue = await self._front_end.ask(ReadQueue(self._front_end.cell_id, id))
        above = queue["above"]
        if blocking := next((cell for cell in above if not self._can_run(cell)), None):
            why = f"{_queued(blocking)} cannot run during a turn."
            if queue["is_queued"]:
                return Result(f"Not run yet: {why} Run All runs it after this turn.", failed=True)
            return self._not_run(id, f"{why} Run this cell when Run All has ended.")
        for cell in above:
            running = CellRun(
                self._front_end, Action(Kind.KERNEL, ""), cell["id"], is_the_users=True
            )
            result = await running(kernel, cell["source"], lambda event: None)
            if result.failed:
                return self._not_run(id, f"{_queued(cell)} failed.")
            self._results[cell["id"], cell["source"]] = result
        if not above:
            return Result("")
        numbers = ", ".join(str(cell["number"]) for cell in above)
        if len(above) > 1:
            return Result(f"Run All had queued cells {numbers} above it, so those ran first.\n")
        return Result(f"Run All had queued cell {numbers} above it, so that ran first.\n")

    def _can_run(self, cell: Queued) -> bool:
        try:
            code = code_of(self._front_end, cell["source"], "code")
        except Refused:
            return False
        # An edit of the agent's changes the queued request too. One of the user's does not.
        edits = ((step.id, step.after) for step in self._steps)
        is_as_queued = not cell["is_edited"] or (cell["id"], cell["source"]) in edits
        return is_as_queued and not _NEEDS_ITS_OWN_RUN.search(code)

    def _not_run(self, id: str, why: str) -> Result:
        text = f"Not run: {why}"
        self._front_end.tell(AddOutput(id, cell_output(ErrorText(f"{text}\n"), None)))
        return Result(text, failed=True)


def _queued(cell: Queued) -> str:
    return f"cell {cell['number']}, which Run All had queued above it,"
