"""Undo, rewind and redo, for all of a kernel's turns or for one session's."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from acp_notebook.engine.turn import refuse_inside_agent_code
from acp_notebook.errors import UsageError
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import on_main_thread
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.workspace import Workspace


@dataclass(frozen=True)
class Restorer:
    """Call its methods on the user's thread."""

    workspace: Workspace
    require_idle: Callable[[], None]
    """Raises while a turn runs that the work must not overlap."""
    actor: Actor | None = None
    """The session whose turns count. With none, all do."""

    def undo(self) -> UndoReport:
        return self._run(lambda: self.workspace.undo(self.actor), needs_variables=False)

    def rewind(self, turns: int, to: int | None, force: bool, dry_run: bool) -> UndoReport:
        if type(turns) is not int or turns < 1:
            raise UsageError(f"The number of turns must be 1 or more, and {turns!r} is not.")
        if to is not None and turns != 1:
            raise UsageError("Give either how many turns to rewind, or the turn to go back to.")
        attempt = Attempt(force=force, dry_run=dry_run)
        return self._run(lambda: self.workspace.rewind(attempt, turns, to, self.actor))

    def redo(self) -> UndoReport:
        return self._run(lambda: self.workspace.redo(self.actor))

    def _run(
        self, work: Callable[[], Coroutine[Any, Any, UndoReport]], *, needs_variables: bool = True
    ) -> UndoReport:
        refuse_inside_agent_code()
        may_have_variables = self.workspace.kernel and (not self.actor or self.actor.may_use_kernel)
        if needs_variables and may_have_variables and not on_main_thread():
            raise UsageError("Variables can be put back only from a cell, not from a thread.")

        async def when_idle() -> UndoReport:
            self.require_idle()
            return await work()

        return event_loop.block(when_idle, serve=on_main_thread())
