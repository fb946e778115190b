"""Gathers all that one turn has changed: for its footer, and as the steps that rewind it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path

from acp_notebook.transcript.changes import Changed, Changes
from acp_notebook.transcript.entries import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.cells.notebook import Notebook
from acp_notebook.workspace.checkpoints.checkpoint import Checkpoint
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.kernel import KernelAccess
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.undo.cells import net_changes
from acp_notebook.workspace.undo.commands import CommandWrites
from acp_notebook.workspace.undo.describing import file_changes, unsaved_change
from acp_notebook.workspace.undo.edits import Edits
from acp_notebook.workspace.undo.restoring import FileEdit, FileStep
from acp_notebook.workspace.undo.rewinding import TurnSteps
from acp_notebook.workspace.undo.steps import add_what_outlasts_a_rewind

_STOPPING_SECONDS = 2.0
"""How long the end of a turn waits for code that was stopped. Past it, the footer comes later."""


class Stocktaking:
    """There is one for each turn. Use it on the event loop."""

    def __init__(
        self,
        edits: Edits,
        take_checkpoint: Callable[[], Awaitable[Checkpoint]],
        roots: Roots,
        editors: Editors,
    ) -> None:
        self.commands = CommandWrites(edits, take_checkpoint)
        self._edits = edits
        self._roots = roots
        self._editors = editors

    def file_steps(self, edits: list[FileEdit]) -> list[FileStep]:
        store = self._edits.store
        follow = self._editors.update_soon
        return [FileStep(edit, self._roots.short(edit.path), store, follow) for edit in edits]

    @contextlib.asynccontextmanager
    async def watching_files(self) -> AsyncIterator[list[Changed]]:
        """Spans a command or a run of code. The list then has the files that it changed."""
        changed: list[Changed] = []
        async with self.commands.running() as paths:
            yield changed
        edits = [edit for path in paths if (edit := self.commands.edit_of(path))]
        changed += await self._described(self.file_steps(edits), paths)

    async def _described(self, steps: list[FileStep], paths: Iterable[Path]) -> list[Changed]:
        """Describes the steps, and those of the paths that could not be saved."""
        not_saved = self.commands.not_saved
        differences = [not_saved[path][0] for path in paths if path in not_saved]
        described = await asyncio.to_thread(file_changes, steps) if steps else []
        return described + [unsaved_change(self._roots.short(d.path), d) for d in differences]

    async def take(
        self, turn: Transcript, steps: TurnSteps, kernel: KernelAccess, notebook: Notebook
    ) -> None:
        """Fills in `turn.changes` and `steps`, once the turn has ended."""
        calls = turn.tool_calls
        if turn.replayed:  # Only its kernel code was done again.
            calls = [ToolCall("", action=run.action) for run in kernel.runs]
        if not calls:
            return
        stopping = kernel.unfinished()
        if stopping:
            await asyncio.wait(stopping, timeout=_STOPPING_SECONDS)
        await self._add_files(turn.changes, steps)
        cells = net_changes(notebook.steps)
        gone = {cell.id for cell in cells if cell.after is None}
        steps.steps += [step for id, step in notebook.output_steps.items() if id not in gone]
        steps.steps += cells
        turn.changes.cells = [cell.described() for cell in cells]
        add_what_outlasts_a_rewind(steps.out_of_reach, calls, self._roots)
        _add_variables(turn, steps)
        for job in stopping:
            if not job.done():
                job.add_done_callback(lambda _: _add_variables(turn, steps))

    async def _add_files(self, changes: Changes, steps: TurnSteps) -> None:
        commands = self.commands
        short = self._roots.short
        await commands.close()
        self._edits.close(commands.checkpoint, commands.expected_to_change)
        await self._editors.catch_up()
        edits, left = commands.with_the_edits()
        files = self.file_steps(edits)
        steps.steps += files
        changes.files = await self._described(files, commands.not_saved)
        steps.out_of_reach.refused += [f"{short(path)}: {why}" for path, why in left.items()]
        for path, (_, why) in commands.not_saved.items():
            changes.not_kept[short(path)] = why
            steps.out_of_reach.irreversible.append(f"{short(path)}: {why}")


def _add_variables(turn: Transcript, steps: TurnSteps) -> None:
    if steps.variables:
        turn.changes.variables = list(steps.variables.account.described.values())
        turn.changes.not_kept |= steps.variables.account.not_kept
    if turn.changes or turn.runs:
        steps.turn = turn
    if turn.done:
        turn.changed()
