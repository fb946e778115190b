"""Keeps a turn's notes in step with its calls of the tools."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import replace

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.history import History
from acp_notebook.errors import Refused
from acp_notebook.loose_code.finding import LooseImports, code_to_keep, is_harmless_to_repeat
from acp_notebook.loose_code.notes import Notes
from acp_notebook.loose_code.ordering import put_notes_before
from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Kind, Severity
from acp_notebook.workspace.activity import Activity, ToolUse
from acp_notebook.workspace.results import Result


class NoteTaker:
    """There is one for each turn with no cell. Use it on the event loop."""

    def __init__(
        self, turn: TurnWithNoCell, front_end: FrontEnd, history: History, imports: LooseImports
    ) -> None:
        self._turn = turn
        self._front_end = front_end
        self._history = history
        self._imports = imports
        self._notes = Notes(turn, front_end)
        self._one_at_a_time = asyncio.Lock()
        """A note's place among the new cells shows when its code ran, so calls must not overlap."""

    async def around_a_tool(self, activity: Activity, use: ToolUse) -> Result:
        """Makes the call, and then brings the notes up to date."""
        turn = self._turn
        async with self._one_at_a_time:
            runs_before, steps_before = len(turn.runs), len(activity.notebook.steps)
            result = await use()
            runs = [run for run in turn.runs[runs_before:] if run.began]
            steps = activity.notebook.steps[steps_before:]
            await self._note_loose_code(activity, runs)
            if steps and steps[-1].before is None and all(map(is_harmless_to_repeat, runs)):
                await self._notes.drop_what_is_now_in(steps[-1])
            for warning in await self._order_the_notes(runs):
                turn.add(Remark(Severity.WARNING, warning))
                result = replace(result, text=f"{result.text}\nWarning: {warning}")
        return result

    async def go_with(self, entry: ChangeSet | None) -> None:
        """Has a rewind of the turn's entry remove the notes, once the last call has ended."""
        async with self._one_at_a_time:
            self._notes.go_with(entry)

    async def _note_loose_code(self, activity: Activity, runs: list[Run]) -> None:
        loose = (code_to_keep(run, self._imports) for run in runs if not run.cell_id)
        codes = list(filter(None, loose))
        self._turn.loose_code.extend(codes)
        variables = activity.baseline.variables
        if codes and variables and not activity.gate.policy.denies(Kind.CELLS):
            cells_run = variables.kernel.cells_run  # Queued cells run while the window is asked.
            await self._notes.write(lambda count: variables.cells_run <= count < len(cells_run()))
            for id in self._turn.note_ids:
                self._turn.cells_run_before.setdefault(id, variables.cells_run)

    async def _order_the_notes(self, runs: list[Run]) -> list[str]:
        """Returns the warnings about cells that ran after code which stays under them."""
        ran = [run.cell_id for run in runs if run.cell_id]
        turns = [*(each.turn for each in self._history), self._turn] if ran else []
        ids = {id for turn in turns if isinstance(turn, TurnWithNoCell) for id in turn.note_ids}
        warnings = []
        with contextlib.suppress(Refused):
            for cell in ran if ids else ():
                warnings.append(await put_notes_before(cell, ids, self._front_end))
        return list(filter(None, warnings))
