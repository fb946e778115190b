"""Checks that a replay meets what the agent met, and marks the turn out of date where it does not.

Code that lives in a cell runs after the replay has ended, so `jupyter/outdating` checks that.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from acp_notebook.errors import Refused, RpcError
from acp_notebook.notebooks.statements import statements_of
from acp_notebook.records.record import TurnRecord
from acp_notebook.shapes import one_line
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.showing import what_differs
from acp_notebook.transcript.states import Severity, ToolStatus
from acp_notebook.transcript.tool_calls import RunOutcome, ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.transcript.unsaved import unsaved
from acp_notebook.workspace.kernel import KernelAccess

_NOT_CHECKED = "Not checked: an earlier release recorded this turn, without what its code showed."
_RANDOM = "Not checked: this code shows a random sample, which differs in every run."


def _is_a_random_look(code: str) -> bool:
    """Says whether it is one expression that calls a table's `sample` with no seed."""
    statements = statements_of(code) or []
    if len(statements) != 1 or not isinstance(statements[0], ast.Expr):
        return False
    calls = (node for node in ast.walk(statements[0]) if isinstance(node, ast.Call))
    return any(
        isinstance(call.func, ast.Attribute)
        and call.func.attr == "sample"
        and not {each.arg for each in call.keywords} & {"random_state", "seed"}
        for call in calls
    )


class Checks:
    """The checks of one replay."""

    def __init__(self, turn: Transcript, record: TurnRecord) -> None:
        self._turn = turn
        self._record = record
        self._has_differed = False

    def note_what_cannot_be_checked(self) -> None:
        if any(run.outcome.shown is None for run in self._record.runs):
            self._turn.add(Remark(Severity.INFO, _NOT_CHECKED, "The answer may no longer hold."))

    def compare_run(self, recorded: RunOutcome, run: Run) -> None:
        """Only the first difference is named, since those after it mostly follow from it."""
        then = recorded.shown
        if then is None or run.shown is None or self._has_differed:
            return
        if recorded.completed is not None:  # The statement that failed was not run again.
            then = replace(then, error="")
        difference = what_differs(then, run.shown)
        if difference and not run.changed and _is_a_random_look(run.action.code):
            self._turn.add(Remark(Severity.INFO, _RANDOM, one_line(run.action.code, 80)))
        elif difference:
            self._has_differed = True
            self._turn.mark_out_of_date(f"its code {difference}")

    async def inspect_before_the_code(self, kernel: KernelAccess) -> None:
        await self._inspect_until_code(kernel, self._record.tool_calls)

    async def inspect_after_the_code(self, kernel: KernelAccess) -> None:
        """The variables are as the agent left them only if all of the code has run again."""
        if self._turn.runs and len(self._turn.runs) == len(self._record.runs):
            await self._inspect_until_code(kernel, self._record.tool_calls[::-1])

    async def _inspect_until_code(self, kernel: KernelAccess, calls: list[ToolCall]) -> None:
        for call in calls:
            if call.ran:
                return
            name = call.action.variable if call.action else ""
            if not (name and call.unsaved and call.status == ToolStatus.COMPLETED):
                continue
            try:
                summary = (await kernel.inspect(name)).text
            except Refused:  # This turn has no kernel.
                return
            except RpcError:
                self._turn.mark_out_of_date(f"{name}, which it inspected, is not defined")
                continue
            if unsaved(summary) != call.unsaved and " at 0x" not in summary:
                self._turn.mark_out_of_date(f"{name}, which it inspected, has changed")
