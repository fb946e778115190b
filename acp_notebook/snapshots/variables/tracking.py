"""Takes a checkpoint around each piece of an agent's code, and offers the step that rewinds it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from acp_notebook.log import log_failure
from acp_notebook.snapshots.report import HOLDS_LATER_CHANGES, Attempt
from acp_notebook.snapshots.variables.changes import VariableChanges
from acp_notebook.snapshots.variables.checkpoint import MISSING, TOO_LARGE, Checkpoint
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.snapshots.variables.reach import imported_in, uses_in
from acp_notebook.snapshots.variables.restoring import Restoring
from acp_notebook.threads.mainthread import main_thread
from acp_notebook.transcript.changes import Changed

ALL_VARIABLES = "the variables"
"""Stands in the place of a name, where no checkpoint was taken at all."""


class Interpreter(Protocol):
    """What checkpoints need from the kernel. Call these on the main thread."""

    def namespace(self) -> dict[str, Any]:
        """Returns the user's globals themselves."""

    def as_python(self, code: str) -> str:
        """Returns the code with its magics turned into calls."""

    def cells_run(self) -> list[str]:
        """Returns the user's cells so far, as Python."""


def free_what_the_user_replaced(budget: Budget, namespace: dict[str, Any]) -> None:
    """Lets go of values that turns made and the user has since deleted. Call after each cell."""
    with budget.lock:
        latest: dict[str, VariableChanges] = {}
        still_held: set[str] = set()  # Turns may overlap, so any of them may have made the value.
        for changes in budget.holders:
            if isinstance(changes, VariableChanges):
                for name, change in changes.by_name.items():
                    latest[name] = changes
                    if change.after.stands_for(namespace.get(name, MISSING)):
                        still_held.add(name)
        for name, changes in latest.items():
            if name not in still_held and changes.by_name[name].watched:
                changes.let_go_of(name)


@dataclass
class VariablesStep:
    """One turn's changes to the variables."""

    kernel: Interpreter
    budget: Budget
    changes: VariableChanges = field(default_factory=VariableChanges)
    is_used: bool = False
    """Code has been handed to the kernel."""
    was_off: bool = False
    """Code ran while checkpoints were turned off."""
    rows: dict[str, Changed] = field(default_factory=dict)
    """By name, each variable's line in the footer."""
    forced: set[str] = field(default_factory=set)
    """For the step of a redo, the variables that the rewind took only with --force."""
    changed_at: float = 0
    """When its code last changed a variable, on the monotonic clock."""

    def describe(self) -> list[Changed]:
        """Returns the lines for the footer, once the turn has ended."""
        self.rows = dict(self.changes.described)
        return list(self.rows.values())

    def not_kept_by(self, code: str) -> dict[str, str]:
        """Returns what the code can reach that a checkpoint would not keep, with the reasons."""
        if self.budget.size == 0:
            return {}
        try:
            return main_thread.breakable(lambda: self._planned(code, self.budget.limit())).not_kept
        except Exception as error:
            return self._failed(error)

    @staticmethod
    def _failed(error: Exception) -> dict[str, str]:
        log_failure("A checkpoint of the variables", error)
        return {ALL_VARIABLES: f"their checkpoint failed with {type(error).__name__}"}

    def _planned(self, code: str, room: int) -> Checkpoint:
        checkpoint = Checkpoint(self.kernel.namespace(), room)
        checkpoint.follow(uses_in(self.kernel.as_python(code)))
        checkpoint.plan()
        return checkpoint

    def _take(self, code: str) -> Checkpoint:
        limit = self.budget.limit()
        checkpoint = self._planned(code, max(0, limit - self.changes.size))
        self.budget.shrink_to(limit - checkpoint.size, sparing=self.changes)
        checkpoint.take()
        self.changes.note_users_changes(checkpoint)
        self.budget.add(checkpoint)
        return checkpoint

    @contextlib.contextmanager
    def around(self, code: str, changed: list[Changed], unseen: list[str]) -> Iterator[None]:
        """Spans a run of the code, inside a job.

        What it changed is then added to `changed`, and what it may have changed to `unseen`.
        """
        checkpoint = None
        self.was_off |= self.budget.size == 0
        try:
            if self.budget.size != 0:
                with self.budget.lock:
                    checkpoint = main_thread.breakable(lambda: self._take(code))
        except Exception as error:
            self.changes.not_kept.update(self._failed(error))
        try:
            yield
        finally:
            if checkpoint:
                with self.budget.lock:
                    changed += self._compare(checkpoint)
            is_compared = ALL_VARIABLES not in self.changes.not_kept
            unseen += checkpoint.not_kept if checkpoint and is_compared else [ALL_VARIABLES]

    def _compare(self, checkpoint: Checkpoint) -> list[Changed]:
        changes = self.changes
        self.budget.remove(checkpoint)
        changes.cells_run = len(self.kernel.cells_run())
        changed = []
        try:
            changed = main_thread.interruptible(lambda: changes.add_run(checkpoint))
        except KeyboardInterrupt:
            changes.add_unfinished_run(checkpoint)
        except Exception as error:
            changes.not_kept.update(self._failed(error))
        if changed:
            self.changed_at = time.monotonic()
        self._hold(changes)
        return changed

    def _hold(self, changes: VariableChanges) -> None:
        if changes.by_name:
            self.budget.add(changes)
        if changes.size:
            limit = self.budget.limit()
            changes.shrink_to(limit, TOO_LARGE)
            self.budget.shrink_to(limit, sparing=changes)

    def sees_all_effects_of(self, code: str) -> bool:
        """Says whether code that changed no variable and no file has only looked."""
        return not (
            self.was_off or self.changes.not_kept or imported_in(self.kernel.as_python(code))
        )

    def forget(self) -> None:
        """Frees its memory, once it can no longer be rewound."""
        self.budget.remove(self.changes)

    @property
    def has_more(self) -> bool:
        """Whether a rewind has left variables, which --force can still restore."""
        return bool(self.changes.by_name)

    async def take_back(self, attempt: Attempt) -> VariablesStep | None:
        """Restores the variables, and returns the step that reverses that."""
        if self.was_off:
            attempt.report.irreversible.append(f"{ALL_VARIABLES}: --checkpoint-size was 0")
        job = main_thread.submit(lambda: self._restore(attempt), lambda: None)
        return await job.result()

    def _restore(self, attempt: Attempt) -> VariablesStep | None:
        changes = self.changes
        cells = self.kernel.cells_run()
        with self.budget.lock:
            imported = set[str]().union(*map(imported_in, cells[changes.cells_run :]))
            restoring = Restoring(changes, self.kernel.namespace(), attempt)
            reverse = restoring.run(imported_since=imported)
            lost = [f"{name}: {why}" for name, why in changes.not_kept.items()]
            attempt.report.irreversible.extend(lost)
            if attempt.dry_run:
                return None
            # A row with no change of its own is a view of an array, and is back when all else is.
            views = () if changes.by_name else self.rows.keys() - restoring.tried
            whole = {*restoring.restored, *views} - changes.not_kept.keys()
            whole |= restoring.restored - self.kernel.namespace().keys()  # These were removed.
            attempt.done.update(map(self.rows.get, whole))
            reverse.cells_run = len(cells)
            if not changes.by_name:
                self.forget()
            self._hold(reverse)
        has_reverse = reverse.by_name or reverse.not_kept
        rows = {name: row for name, row in self.rows.items() if name in whole}
        for name in self.forced & reverse.by_name.keys():
            reverse.by_name[name].doubt = HOLDS_LATER_CHANGES
        step = VariablesStep(self.kernel, self.budget, reverse, rows=rows, forced=restoring.forced)
        return step if has_reverse else None
