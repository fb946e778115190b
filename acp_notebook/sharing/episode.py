"""One open activity of an outside agent, which spans its calls until they are one entry."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from acp_notebook.loose_code.finding import LooseImports
from acp_notebook.loose_code.following import NoteTaker
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.permissions.open_questions import OpenQuestions
from acp_notebook.shapes import Json
from acp_notebook.sharing.turn import OutsideTurn
from acp_notebook.tools.running import RunTool, result_of
from acp_notebook.tools.using import Use
from acp_notebook.transcript.states import StopReason
from acp_notebook.workspace.activity import Activity, ActivityOptions
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.results import Result
from acp_notebook.workspace.workspace import Workspace


class Episode:
    """Use it on the event loop, for one call at a time."""

    def __init__(
        self, workspace: Workspace, actor: Actor, front_end: FrontEnd, imports: LooseImports
    ) -> None:
        self.actor = actor
        self.turn = OutsideTurn(actor.name, str(actor.roots.cwd))
        self.questions = OpenQuestions()
        self.activity: Activity | None = None
        self._workspace = workspace
        self._front_end = front_end
        self._notes = NoteTaker(self.turn, front_end, workspace.history, imports)
        self._leaving = contextlib.AsyncExitStack()
        self._knows_the_secrets = False

    async def open(self, is_free: Callable[[], bool], on_interrupt: Callable[[], None]) -> None:
        options = ActivityOptions(
            questions=self.questions,
            front_end=self._front_end,
            has_main_thread=True,
            on_interrupt=on_interrupt,
            is_kernel_free=is_free,
        )
        opening = self._workspace.activity(self.actor, self.turn, options)
        self.activity = await self._leaving.enter_async_context(opening)

    def note_a_cell(self) -> None:
        """Hears that the user runs a cell, which may set a secret."""
        self._knows_the_secrets = False

    async def call(self, tool: RunTool, arguments: Json) -> Result:
        """Runs a tool, and then brings the footer and the notes up to date."""
        activity, turn = self.activity, self.turn
        assert activity
        if not self._knows_the_secrets:
            self._knows_the_secrets = True
            await activity.kernel.learn_secrets()
        runs_before, steps_before = len(turn.runs), len(activity.notebook.steps)
        use = Use(activity, arguments)
        result = await self._notes.around_a_tool(activity, lambda: result_of(tool(use)))
        turn.note_call(result)
        runs = [run for run in turn.runs[runs_before:] if run.began]
        steps = activity.notebook.steps[steps_before:]
        if steps or any(not run.only_looked for run in runs):
            turn.name_it()
            await activity.changes.preview(activity.notebook)
        return result

    def stop(self) -> None:
        """Stops the call that is under way. No other can follow it."""
        self.questions.withdraw()
        if self.activity:
            self.activity.stop_work()

    async def close(self) -> None:
        """Makes its entry in the history, unless it only looked."""
        self.turn.name_it()
        try:
            await self._leaving.aclose()
            await self._notes.go_with(self.activity.changes.change_set if self.activity else None)
        finally:
            self.turn.finish(StopReason.END_TURN)
