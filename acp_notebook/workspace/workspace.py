"""A kernel's one workspace, which hands out activities and keeps their changes in one history."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.history import Check, History
from acp_notebook.change_history.steps import Part
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.shapes import clip, one_line
from acp_notebook.snapshots.files.taking import checkpointer_of
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.snapshots.tracking import VariablesStep
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.threads import event_loop
from acp_notebook.transcript.states import Kind, TurnState
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.activity import Activity, ActivityOptions
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.cells.keeping import keep_the_order
from acp_notebook.workspace.changes.collector import Baseline
from acp_notebook.workspace.changes.file_log import FileLog
from acp_notebook.workspace.changes.out_of_reach import add_what_is_out_of_reach
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.kernel import Kernel
from acp_notebook.workspace.modules import how_to_reload, imported_modules

T = TypeVar("T")
_UNDID = "undid your edits, so these are as they were before them"
_REWOUND = "rewound your work on {prompts}, so these are as before it"
_REDID_AN_UNDO = "took an undo back, so these have your edits again"
_REDID_A_REWIND = "took a rewind back, so these have your work on {prompts} again"
_SLOW_CHECKPOINT_SECONDS = 0.2
"""Past this, the turn says that it waits for its checkpoint."""


def _any_turn(change_sets: list[ChangeSet]) -> None:
    """The check that stops nothing."""


def _add_to_the_footer(attempt: Attempt, left: str) -> None:
    for turn in attempt.footers[:1]:
        turn.changes.left.append(left)
        turn.changed()


class Workspace:
    """The files, the kernel and the notebook that all actors share. Use it on the event loop."""

    def __init__(self, kernel: Kernel | None = None) -> None:
        self.kernel = kernel
        self.budget = Budget()
        self.history = History()
        self._front_end = FrontEnd()
        """The latest activity's front end, whose editors follow a rewind."""
        self._restoring = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def activity(
        self, actor: Actor, turn: Transcript, options: ActivityOptions, *, checkpoint: bool = True
    ) -> AsyncIterator[Activity]:
        """Opens an activity. On leaving, its changes are one entry in the history.

        One that has no prompt and has only looked makes no entry. It needs no `checkpoint` if it is
        known that it will do nothing.
        """
        await self.until_restored()
        baseline = self._baseline(actor)
        if checkpoint:
            state = turn.state
            loop = asyncio.get_running_loop()
            timer = loop.call_later(
                _SLOW_CHECKPOINT_SECONDS, turn.set_state, TurnState.CHECKPOINTING
            )
            try:
                await asyncio.to_thread(baseline.files.take_checkpoint)
            finally:
                timer.cancel()
            if turn.state == TurnState.CHECKPOINTING:
                turn.set_state(state)
        self._front_end = options.front_end
        activity = Activity(actor, turn, options, self._kernel_of(actor), baseline)
        try:
            yield activity
        finally:
            activity.end()
            await event_loop.to_the_end(self._add_to_history(activity))

    @contextlib.asynccontextmanager
    async def part_of(
        self, whole: Activity, actor: Actor, turn: Transcript, options: ActivityOptions
    ) -> AsyncIterator[Activity]:
        """Opens an activity whose changes count as those of `whole`, as a row's do for a batch."""
        baseline = whole.baseline
        activity = Activity(actor, turn, options, self._kernel_of(actor), baseline)
        try:
            yield activity
        finally:
            activity.end()
            add_what_is_out_of_reach(baseline.out_of_reach, turn, actor.roots)
            await event_loop.to_the_end(activity.changes.runs.close())

    def idle(self, actor: Actor, turn: Transcript) -> Activity:
        """Returns an activity that has ended, for what an actor asks before its first."""
        activity = Activity(
            actor, turn, ActivityOptions(), self._kernel_of(actor), self._baseline(actor)
        )
        activity.end()
        return activity

    def _kernel_of(self, actor: Actor) -> Kernel | None:
        return self.kernel if actor.may_use_kernel else None

    def _baseline(self, actor: Actor) -> Baseline:
        roots = actor.roots
        files = FileLog(checkpointer_of(roots.all if roots.local else ()), roots)
        kernel = self._kernel_of(actor)
        return Baseline(files, VariablesStep(kernel, self.budget) if kernel else None)

    async def _add_to_history(self, activity: Activity) -> None:
        def add(turn: Transcript, part: Part, out_of_reach: UndoReport) -> ChangeSet:
            actor = activity.actor
            number = self.history.count + 1
            front_end = activity.front_end
            ids = [front_end.cell_id, *(each.id for each in activity.notebook.steps)]
            cell = next(filter(None, [*ids, *(run.cell_id for run in turn.runs)]), "")
            entry = ChangeSet(number, actor.name, actor, turn, front_end, part, out_of_reach, cell)
            self.history.add(entry)
            return entry

        turn = activity.turn
        has_prompt = activity.front_end.has_prompt
        if has_prompt:
            may_add_cells = not activity.gate.policy.denies(Kind.CELLS)
            steps = activity.notebook.steps
            activity.actor.notes_for_agent.extend(
                await keep_the_order(turn, activity.front_end, steps, may_add_cells=may_add_cells)
            )
        part = await activity.changes.collect(activity.kernel, activity.notebook)
        if has_prompt or activity.may_have_had_effects:
            activity.changes.enter(part, add)

    @property
    def is_restoring(self) -> bool:
        return self._restoring.locked()

    async def until_restored(self) -> None:
        """Waits for an undo, a rewind or a redo that is under way."""
        async with self._restoring:
            pass

    async def exclusively(self, work: Coroutine[Any, Any, T]) -> T:
        """Does work on the history, during which no activity begins, and never half of it."""
        async with self._restoring:
            return await event_loop.to_the_end(work)

    async def undo(self, actor: Actor | None = None, check: Check = _any_turn) -> UndoReport:
        """Puts back the files and cells of the last turn, or of the actor's last."""
        attempt = Attempt(is_undo=True)
        return await self._restore(attempt, self.history.undo(attempt, actor, check))

    async def rewind(
        self,
        attempt: Attempt,
        turns: int = 1,
        to: int | None = None,
        actor: Actor | None = None,
        check: Check = _any_turn,
    ) -> UndoReport:
        """Puts back the variables, files and cells as they were before the last turns."""
        return await self._restore(attempt, self.history.rewind(attempt, actor, turns, to, check))

    async def rewind_turns(self, change_sets: list[ChangeSet], attempt: Attempt) -> UndoReport:
        """Rewinds just these turns, whatever has come after them."""
        return await self._restore(attempt, self.history.rewind_turns(attempt, change_sets))

    async def redo(
        self, actor: Actor | None = None, check: Check = _any_turn, *, of: ChangeSet | None = None
    ) -> UndoReport:
        """Takes back the last undo or rewind, or the last one `of` that turn."""
        attempt = Attempt()
        return await self._restore(
            attempt, self.history.redo(attempt, actor, check, of), is_redo=True
        )

    async def _restore(
        self, attempt: Attempt, work: Awaitable[list[ChangeSet]], *, is_redo: bool = False
    ) -> UndoReport:
        async def restore() -> None:
            await self._finish(attempt, await work, is_redo=is_redo)

        await self.exclusively(restore())
        return attempt.report

    async def _finish(
        self, attempt: Attempt, change_sets: list[ChangeSet], *, is_redo: bool
    ) -> None:
        """Has the editors follow, and leaves each author a note of what the user has done."""
        report = attempt.report
        report.drop_repeats()
        if attempt.dry_run:
            return
        clashes: list[Path] = []
        editors = Editors(self._front_end, clashes.append)
        editors.follow(attempt.written)
        await editors.catch_up()
        for path in clashes:
            why = "its editor keeps your unsaved changes, which clash with the restored file"
            report.refused.append(f"{attempt.written[path]}: {why}")
            _add_to_the_footer(attempt, report.refused[-1])
        for name in imported_modules.left_stale_by(attempt.written):
            report.irreversible.append(f"the kernel's copy of {name}. {how_to_reload(name)}")
            _add_to_the_footer(attempt, report.irreversible[-1])
        if not (report.restored or report.prompts):
            return
        if is_redo:
            done = _REDID_A_REWIND if report.prompts else _REDID_AN_UNDO
        else:
            done = _UNDID if attempt.is_undo else _REWOUND
        outcome = f"{', '.join(report.restored) or 'nothing changed'}."
        if report.prompts and (left := report.refused + report.irreversible):
            outcome += f" These were left: {'; '.join(left).removesuffix('.')}."
        for author in {author for each in change_sets for author in each.authors}:
            own = (each.prompt for each in change_sets if author in each.authors)
            prompts = ", ".join(f'"{one_line(prompt, 60)}"' for prompt in own)
            note = f"The user {done.format(prompts=prompts)}: {outcome}"
            author.notes_for_agent.append(clip(note, 5000))
