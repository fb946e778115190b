"""Brings a prompt's old answer back after a new attempt was stopped, or failed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.replay.replaying import Replay
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.states import Severity, StopReason
from acp_notebook.workspace.workspace import Workspace


@dataclass(frozen=True)
class Displaced:
    """An answer that a new attempt was to replace."""

    workspace: Workspace
    attempt: ChangeSet | None
    """What the new attempt changed before it ended."""
    taken_back: list[ChangeSet]
    """The runs of the old answer that were rewound for it."""
    shown: ChangeSet | None
    """The latest run of the old answer in this kernel."""
    replay_in: Callable[[RunningTurn], Replay]
    count_again: Callable[[], None]
    """Puts it back in the conversation."""


class Reinstating(TurnRunner):
    """It runs none of the old answer's code, since the user has just asked to stop."""

    def __init__(self, turn: RunningTurn, old: Displaced) -> None:
        super().__init__(turn, None)
        self._old = old

    async def work(self) -> str:
        old = self._old
        left = []
        if old.attempt:
            left += (await old.workspace.rewind_turns([old.attempt], Attempt())).refused
        if old.taken_back:
            left += (await old.workspace.redo(of=old.taken_back[0])).refused
        old.count_again()
        turn = self.turn
        replay = old.replay_in(turn)
        replay.show()
        if old.shown and old.shown.turn:
            turn.take_over(old.shown.turn)
            old.shown.hold_turn(turn, turn.view.front_end)
        detail = f"Left as it is: {'; '.join(left)}." if left else ""
        if not old.shown and replay.has_code:
            detail += " Its code has not run in this kernel. To run it, run this cell again."
        title = "The new attempt did not finish, so the earlier answer stays."
        notice = Remark(Severity.WARNING if left else Severity.INFO, title, detail.strip())
        turn.show_only([notice, *turn.entries])
        return StopReason.END_TURN
