"""What a prompt cell's earlier runs have left in the kernel, and what becomes of it.

The notebook shows only a cell's latest answer, so Run All must reach the kernel's state from that
one alone. An earlier run is therefore taken back, or else its code stays part of the new answer.
"""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.steps import Part
from acp_notebook.records.capturing import recorded_entries
from acp_notebook.records.record import TurnRecord
from acp_notebook.replay.rewinding import CARRIED
from acp_notebook.shapes import first_items
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.changes import How
from acp_notebook.transcript.entries import Notice, Remark
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.workspace import Workspace

_Reverses = list[tuple[ChangeSet, list[Part]]]


def _always_run(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        if isinstance(statement, ast.With):
            yield from (*statement.items, *_always_run(statement.body))
        else:
            yield statement


def set_anew(code: str) -> set[str]:
    """Returns the names that the code is sure to assign before it has used them."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError):
        return set()
    used: set[str] = set()
    anew: set[str] = set()
    for statement in _always_run(statements):
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        used |= {node.id for node in names if not isinstance(node.ctx, ast.Store)}
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            anew |= stored - used
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            anew |= {statement.name} - used
        used |= stored
    return anew


def _outside_cells(turn: Transcript | None) -> list[Run]:
    return [run for run in turn.runs if run.began and not run.cell_id] if turn else []


def _names(runs: Iterable[Run]) -> set[str]:
    return {each.name for run in runs for each in run.changed}


def _standing_names(change_set: ChangeSet) -> set[str]:
    changes = change_set.changes
    return {row.name for row in changes.in_the_kernel if row not in changes.taken_back}


class EarlierAttempts:
    """The turns that one prompt cell has had in this kernel. Use it on the event loop."""

    def __init__(
        self, workspace: Workspace, cell: str, prompt: str, *, cell_lasts: bool, may_restore: bool
    ) -> None:
        """Unless the cell's id lasts, only the same text shows that it is the same cell.

        Nothing may be restored while the user's cells can run.
        """
        self._workspace = workspace
        self._cell = cell
        self._prompt = prompt
        self._cell_lasts = cell_lasts
        self.may_restore = may_restore
        self.latest: ChangeSet | None = None
        """The one that this very run has made, by a replay that was then set aside."""
        self.taken_back: list[ChangeSet] = []
        """The turns that were rewound to make way for a new answer, the latest first."""
        self.carried: dict[ChangeSet, set[int]] = {}
        """The turns whose code the new answer has taken over, with the `order` of each piece."""

    def note_latest(self, change_set: ChangeSet) -> None:
        self.latest = change_set

    @property
    def cells_run(self) -> int:
        kernel = self._workspace.kernel
        return len(kernel.cells_run()) if kernel else 0

    @property
    def latest_first(self) -> list[ChangeSet]:
        """All of them, also those that were rewound."""
        return [
            each
            for each in list(self._workspace.history)[::-1]
            if each is self.latest or (self._cell and each.asked.cell == self._cell)
            if self._cell_lasts or each.asked.prompt == self._prompt
        ]

    @property
    def standing(self) -> list[ChangeSet]:
        return [each for each in self.latest_first if not each.is_rewound]

    def _set_anew_since(self, change_set: ChangeSet) -> set[str]:
        kernel = self._workspace.kernel
        cells = kernel.cells_run()[change_set.asked.cells_run :] if kernel else []
        later = (each for each in self._workspace.history if each.number > change_set.number)
        others = (each for each in later if each.asked.cell != self._cell and not each.is_rewound)
        code = [run.action.code for each in others for run in _outside_cells(each.turn) if run.ok]
        return set[str]().union(*map(set_anew, [*cells, *code]))

    async def make_way(self, new: Transcript) -> None:
        """Rewinds the latest attempts at the same text, as long as each can be rewound whole."""
        trial = Attempt(dry_run=True)
        for each in self.standing if self.may_restore else ():
            is_set_anew = _standing_names(each) & self._set_anew_since(each)
            if each.asked.prompt != self._prompt or is_set_anew:
                break
            await each.take_back(trial)
            if trial.report.refused or not each.has_every_checkpoint:
                break
            self.taken_back.append(each)
        if self.taken_back:
            report = await self._workspace.rewind_turns(self.taken_back, Attempt(makes_way=True))
            if restored := ", ".join(first_items(report.restored, 10)):
                new.add(Remark(Severity.INFO, "The earlier answer was taken back first.", restored))

    @property
    def variables(self) -> set[str]:
        """The names that they have made, changed or deleted, if those may be put back."""
        standing = self.standing if self.may_restore else ()
        return {row.name for each in standing for row in each.changes.in_the_kernel}

    async def _put_back(self, wanted: set[str]) -> tuple[_Reverses, set[str]]:
        """Takes those variables back. Returns the way to redo that, and the ones that are left."""
        reverses = []
        left: set[str] = set()
        for each in self.standing if self.may_restore else ():
            if wanted & _standing_names(each):
                # What has been set anew since this turn has been since all earlier ones too.
                wanted = wanted - self._set_anew_since(each)
            if names := (wanted & _standing_names(each)) - left:
                every = frozenset(row.name for row in each.changes.in_the_kernel)
                attempt = Attempt(only_variables=True, spared=every - names)
                outcome = await self._workspace.exclusively(each.take_back(attempt))
                reverses.append((each, outcome.reverses))
                left |= names & _standing_names(each)
        return reverses, left

    async def _redo(self, reverses: _Reverses) -> None:
        for each, parts in reversed(reverses):
            await self._workspace.exclusively(each.redo(parts, Attempt()))

    @contextlib.asynccontextmanager
    async def as_in_run_all(self, names: set[str]) -> AsyncIterator[None]:
        """For a while, gives those variables the values that they had before this cell ran."""
        reverses, _ = await self._put_back(names)
        try:
            yield
        finally:
            await self._redo(reverses)

    @contextlib.asynccontextmanager
    async def making_way_for(self, replay: Transcript) -> AsyncIterator[None]:
        """Spans a replay, whose code then starts from the values that it first had."""
        standing = self.standing
        rows = (row for each in standing for row in each.changes.in_the_kernel)
        by_code = set[str]().union(*(_names(_outside_cells(each.turn)) for each in standing))
        reverses, on_top = await self._put_back(
            by_code & {r.name for r in rows if r.how != How.MADE}
        )
        for each in standing[:1]:  # Such as a connection, to which the code may have written.
            unseen = {name for run in _outside_cells(each.turn) for name in run.unseen}
            if unseen := unseen & each.changes.not_kept.keys():
                on_top |= unseen - self._set_anew_since(each)
        try:
            # The replay does not run the turn's cells, so what they did has to come back.
            async with self.as_in_run_all(self.variables - by_code):
                yield
        except BaseException:
            await self._redo(reverses)
            raise
        for _, parts in reverses:
            for part in parts:
                part.forget()
        if on_top:
            title = f"Its code has run once more on {', '.join(first_items(sorted(on_top), 10))}."
            why = (
                "The earlier run could not be taken back first. Run the cells above to start anew."
            )
            replay.add(Remark(Severity.WARNING, title, why))

    def cells_run_since(self, record: TurnRecord) -> str:
        """Returns the code of the record's cells that have run since it was replayed.

        They ran as the user's cells, of which no checkpoint is taken, so that cannot be rewound.
        """
        kernel = self._workspace.kernel
        latest = next(iter(self.standing), None)
        if not (kernel and latest and latest.asked.stood_when_recorded):
            return ""
        since = "\n".join(kernel.cells_run()[latest.asked.cells_run :])
        runs = (run for run in record.runs if run.outcome.cell_id and not run.outcome.only_looked)
        codes = (kernel.as_python(run.code).strip() for run in runs)
        return "\n".join(code for code in codes if code in since)

    def warn_of_cells(self, code: str, new: Transcript) -> None:
        """Says if the new turn has worked on top of what that code did."""
        kernel = self._workspace.kernel
        own = [kernel.as_python(run.action.code) for run in new.runs if run.ok] if kernel else []
        changed = {row.name for row in new.changes.in_the_kernel if row.how == How.CHANGED}
        on_top = changed.intersection(re.findall(r"\w+", code)) - set_anew("\n".join(own))
        if names := ", ".join(first_items(sorted(on_top), 10)):
            title = f"The earlier answer's cells had already run on {names}."
            why = "That could not be taken back. To start anew, restart and run all."
            new.add(Remark(Severity.WARNING, title, why))

    def keep_what_stands(self, change_sets: list[ChangeSet], new: Transcript) -> None:
        """Makes the code of these attempts part of the new turn, if the kernel rests on it."""
        if calls := self._code_that_stands(change_sets, new):
            way_out = "To drop it, restart the kernel, run the cells above, and add --fresh."
            new.add_after_message(
                Notice(Severity.INFO, CARRIED, f"A replay runs it first. {way_out}")
            )
        # They come before the new turn's own runs, whose numbers begin at 1.
        for order, (change_set, call) in enumerate(calls, -len(calls)):
            assert call.ran
            new.add(replace(call, ran=replace(call.ran, order=order)))
            self.carried.setdefault(change_set, set()).add(order)

    def _code_that_stands(
        self, change_sets: list[ChangeSet], new: Transcript
    ) -> list[tuple[ChangeSet, ToolCall]]:
        """Returns the calls of these turns on which the kernel's state rests, oldest first."""
        kernel = self._workspace.kernel
        later = [run.action.code for run in new.runs if run.ok]
        calls: list[tuple[ChangeSet, ToolCall]] = []
        for each in change_sets:
            if not (kernel and each.turn and _outside_cells(each.turn)):
                continue
            # A replay has also run the code that its record took over, and stands for those turns.
            is_replay = bool(each.turn.replayed)
            own = _calls_to_repeat(each.turn, own=not each.is_rewound, taken_over=is_replay)
            if not own:
                continue
            anew = set_anew("\n".join(map(kernel.as_python, later))) | self._set_anew_since(each)
            if _still_matters(each, _names(_outside_cells(each.turn)), anew):
                later[:0] = [call.action.code for call in own if call.action]
                calls[:0] = [(each, call) for call in own]
                if is_replay:
                    break
        return calls


def _still_matters(change_set: ChangeSet, names: set[str], anew: set[str]) -> bool:
    """Says whether a variable is what it is because of a turn's code.

    If what the code changed has been loaded again, it must not be changed once more, although a
    variable that the code made on the side is still there.
    """
    changes = change_set.changes
    rows = [row for row in changes.in_the_kernel if row.name in names]
    rows = [row for row in rows if row.how != How.MADE] or rows
    stands = any(row.name not in anew and row not in changes.taken_back for row in rows)
    return stands or not (change_set.has_every_checkpoint or change_set.is_rewound)


def _calls_to_repeat(turn: Transcript, *, own: bool, taken_over: bool) -> list[ToolCall]:
    """Returns its runs that are in no cell, and that did more than look."""
    calls = (entry for entry in recorded_entries(turn) if isinstance(entry, ToolCall))
    found = [(c.ran, c) for c in calls if c.ran and (own if c.ran.order > 0 else taken_over)]
    found.sort(key=lambda pair: pair[0].order)
    return [call for ran, call in found if not (ran.cell_id or ran.only_looked)]
