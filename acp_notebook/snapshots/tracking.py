"""Takes a checkpoint around each piece of an agent's code, and offers the step that rewinds it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from acp_notebook.log import log_failure
from acp_notebook.notebooks.looking import only_sets_names
from acp_notebook.notebooks.statements import parse_python
from acp_notebook.snapshots.process.changes import ProcessChanges
from acp_notebook.snapshots.report import HOLDS_LATER_CHANGES, Attempt
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.bindings import MISSING
from acp_notebook.snapshots.variables.changes import VariableChanges
from acp_notebook.snapshots.variables.checkpoint import TOO_LARGE, Checkpoint
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.snapshots.variables.progress import Progress
from acp_notebook.snapshots.variables.reach import imported_in, uses_in
from acp_notebook.snapshots.variables.restoring import Restoring, Since
from acp_notebook.threads.collecting import collection_paused
from acp_notebook.threads.mainthread import main_thread
from acp_notebook.transcript.changes import Changed

ALL_VARIABLES = "the variables"
"""Stands in the place of a name, where no checkpoint was taken at all."""


class Interpreter(Protocol):
    """What checkpoints need from the kernel. Call these on the main thread."""

    agents_cells: set[int]
    """The positions in `cells_run` of those that an agent has run."""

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
            if name not in still_held and not changes.by_name[name].is_released:
                changes.let_go_of(name)


@dataclass
class VariablesStep:
    """One turn's changes to the variables, and to the rest of the kernel's state."""

    kernel: Interpreter
    budget: Budget
    changes: VariableChanges = field(default_factory=VariableChanges)
    process: ProcessChanges = field(default_factory=ProcessChanges)
    progress: Progress = field(default_factory=Progress)
    is_used: bool = False
    """Code has been handed to the kernel."""
    was_off: bool = False
    """Code ran while checkpoints were turned off."""
    rows: dict[str, Changed] = field(default_factory=dict)
    """By name, the line in the footer of each variable and setting."""
    forced: set[str] = field(default_factory=set)
    """For the step of a redo, the variables that the rewind took only with --force."""
    cells_run: int = 0
    """How many cells the user had run when the turn's last code ran."""
    changed_at: float = 0
    """When its code last changed a variable, on the monotonic clock."""

    def describe(self, warnings: Mapping[str, list[str]]) -> tuple[list[Changed], list[Changed]]:
        """Returns the footer's lines for variables and settings, once the turn has ended."""
        described = self.changes.described.values()
        variables = [replace(row, warnings=warnings.get(row.name, [])) for row in described]
        settings = self.process.rows()
        self.rows = {row.name: row for row in (*variables, *settings)}
        return variables, settings

    @property
    def not_kept(self) -> dict[str, str]:
        """By name, why what the turn may have done cannot be taken back."""
        return self.changes.not_kept | self.process.not_kept

    def not_kept_by(self, code: str) -> dict[str, str]:
        """Returns what the code can reach that a checkpoint would not keep, with the reasons."""
        if self.budget.size == 0:
            return {}
        try:
            return self.progress.until_done(
                lambda: self._planned(code, self.budget.limit())
            ).not_kept
        except Exception as error:
            return self._failed(error)

    @staticmethod
    def _failed(error: Exception) -> dict[str, str]:
        log_failure("A checkpoint of the variables", error)
        return {ALL_VARIABLES: f"their checkpoint failed with {type(error).__name__}"}

    def _planned(self, code: str, room: int) -> Checkpoint:
        namespace = self.kernel.namespace()
        source = self.kernel.as_python(code)
        checkpoint = Checkpoint(namespace, room, self.progress)
        only_reads = only_sets_names(source, namespace)
        with collection_paused():
            checkpoint.follow(uses_in(source), imported_in(source), only_reads=only_reads)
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
                    checkpoint = self.progress.until_done(lambda: self._take(code))
        except Exception as error:
            self.changes.not_kept.update(self._failed(error))
        settings_before = self.process.rows()
        cells_before = len(self.kernel.cells_run())
        lost_before = set(self.process.not_kept)
        try:
            yield
        finally:
            self.cells_run = len(self.kernel.cells_run())
            self.kernel.agents_cells.update(range(cells_before, self.cells_run))
            if checkpoint:
                with self.budget.lock:
                    changed += self._compare(checkpoint)
            changed += [row for row in self.process.rows() if row not in settings_before]
            unseen += self.process.not_kept.keys() - lost_before
            if changed:
                self.changed_at = time.monotonic()
            with self.budget.lock:
                self._hold_process(self.process)
            is_compared = ALL_VARIABLES not in self.changes.not_kept
            unseen += checkpoint.not_kept if checkpoint and is_compared else [ALL_VARIABLES]

    def _compare(self, checkpoint: Checkpoint) -> list[Changed]:
        changes = self.changes
        self.budget.remove(checkpoint)
        changed = []
        try:
            with collection_paused():
                compare = partial(main_thread.interruptible, partial(changes.add_run, checkpoint))
                changed = self.progress.skippable(compare)
        except KeyboardInterrupt:
            changes.add_unfinished_run(checkpoint)
        except Exception as error:
            changes.not_kept.update(self._failed(error))
        self._hold(changes)
        return changed

    def _hold(self, changes: VariableChanges) -> None:
        if changes.by_name:
            self.budget.add(changes)
        if changes.size:
            limit = self.budget.limit()
            changes.shrink_to(limit, TOO_LARGE)
            self.budget.shrink_to(limit, sparing=changes)

    def _hold_process(self, process: ProcessChanges) -> None:
        if process.size:
            self.budget.add(process)
            self.budget.shrink_to(self.budget.limit())

    def sees_all_effects_of(self, code: str) -> bool:
        """Says whether code that changed no variable and no file has only looked."""
        return not (self.was_off or self.not_kept or imported_in(self.kernel.as_python(code)))

    def forget(self) -> None:
        """Frees its memory, once it can no longer be rewound."""
        self.budget.remove(self.changes)
        self.budget.remove(self.process)

    @property
    def has_more(self) -> bool:
        """Whether a rewind has left variables, which --force can still restore."""
        return bool(self.changes.by_name or self.process)

    async def take_back(self, attempt: Attempt) -> VariablesStep | None:
        """Restores the variables, and returns the step that reverses that."""
        if self.was_off:
            attempt.report.irreversible.append(f"{ALL_VARIABLES}: --checkpoint-size was 0")
        job = main_thread.submit(lambda: self._restore(attempt), lambda: None)
        return await job.result()

    def _since(self) -> Since:
        later = enumerate(self.kernel.cells_run()[self.cells_run :], self.cells_run)
        cells = [cell for position, cell in later if position not in self.kernel.agents_cells]
        namespace = self.kernel.namespace()
        trees = (each for cell in cells for each in parse_python(cell) or [])
        statements = [Statement(each, namespace) for each in trees]
        imports = [imported_in(cell) for cell in cells]
        return Since(
            imported={name for each in imports for name in each},
            packages={module.partition(".")[0] for each in imports for module in each.values()},
            read={name for each in statements for name in each.read},
            bound={name for cell in cells for name in uses_in(cell).bound},
            statements=statements,
        )

    def _restore(self, attempt: Attempt) -> VariablesStep | None:
        changes = self.changes
        namespace = self.kernel.namespace()
        since = self._since()
        settings = {row.name for row in self.process.rows()}
        with self.budget.lock, collection_paused():
            restoring = Restoring(changes, namespace, attempt)
            reverse = restoring.run(since)
            process = self.process.take_back(attempt, namespace, since)
            attempt.report.irreversible.extend(f"{n}: {why}" for n, why in self.not_kept.items())
            if attempt.dry_run:
                return None
            # A row with no change of its own is a view of an array, and is back when all else is.
            views = () if changes.by_name else self.rows.keys() - restoring.tried - settings
            settings -= {row.name for row in self.process.rows()}
            whole = {*restoring.restored, *views, *settings} - self.not_kept.keys()
            whole |= restoring.restored - namespace.keys()  # These were removed.
            attempt.done.update(map(self.rows.get, whole))
            if not self.has_more:
                self.forget()
            self._hold(reverse)
            self._hold_process(process)
        for name in self.forced & reverse.by_name.keys():
            reverse.by_name[name].doubt = HOLDS_LATER_CHANGES
        step = VariablesStep(
            self.kernel,
            self.budget,
            reverse,
            process,
            rows={name: row for name, row in self.rows.items() if name in whole},
            forced=restoring.forced,
            cells_run=len(self.kernel.cells_run()),
        )
        return step if step.has_more or reverse.not_kept else None
