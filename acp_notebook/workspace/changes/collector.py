"""Gathers all that one activity has changed: for its footer, and as the steps that rewind it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.change_history.steps import Part, Step
from acp_notebook.damage.findings import Findings
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.open_files import OpenForWriting
from acp_notebook.shapes import first_items
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.files.store import IN_USE
from acp_notebook.snapshots.report import UndoReport
from acp_notebook.snapshots.tracking import VariablesStep
from acp_notebook.spelling import real_path
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.cells.notebook import Notebook
from acp_notebook.workspace.cells.steps import net_changes
from acp_notebook.workspace.changes import packages
from acp_notebook.workspace.changes.describing import describe
from acp_notebook.workspace.changes.file_log import Author, Change, FileLog
from acp_notebook.workspace.changes.netting import THE_AGENTS, file_steps
from acp_notebook.workspace.changes.out_of_reach import add_what_is_out_of_reach
from acp_notebook.workspace.changes.reported import EditFollower
from acp_notebook.workspace.changes.runs import RunFollower
from acp_notebook.workspace.files.clashes import Tell
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.kernel import KernelAccess

AddEntry = Callable[[Transcript, Part, UndoReport], ChangeSet]

_STOPPING_SECONDS = 2.0
"""How long the end of a turn waits for code that was stopped. Past it, the footer comes later."""
_TOO_MANY = "there are too many files to notice a change to one that the agent did not name"


@dataclass(frozen=True)
class Baseline:
    """What an activity's changes are measured against. The parts of an activity share it."""

    files: FileLog
    variables: VariablesStep | None
    out_of_reach: UndoReport = field(default_factory=UndoReport)
    damage: Findings = field(default_factory=Findings)
    installed: packages.Packages = field(default_factory=packages.installed)


class ChangeCollector:
    """There is one for each activity. Use it on the event loop."""

    def __init__(
        self,
        baseline: Baseline,
        turn: Transcript,
        editors: Editors,
        tell: Tell,
        front_end: FrontEnd,
    ) -> None:
        self.edits = EditFollower(
            baseline.files, tell, lambda path: editors.follow([path]), self._add_late_edits
        )
        self.runs = RunFollower(baseline.files, self._update_editors)
        self.change_set: ChangeSet | None = None
        """Its entry in the history, once the activity has been left."""
        self._add_entry: AddEntry | None = None
        self._baseline = baseline
        self._file_log = baseline.files
        self._turn = turn
        self._editors = editors
        self._front_end = front_end
        self._notebook_paths: set[Path] = set()
        """Where Jupyter saves the prompt's notebook as the turn goes on. A rename adds a path."""
        self._note_the_notebooks_path()
        self._collected = 0
        """How many changes to files had been noticed when the activity ended."""
        self._late: set[Change] = set()
        """The later ones that have been added to its entry."""

    def _note_the_notebooks_path(self) -> None:
        if notebook := self._front_end.saved_notebook():
            self._notebook_paths.add(real_path(notebook))

    async def _update_editors(self, changes: list[Change]) -> None:
        """Has the editors follow a run. What an editor has itself saved meanwhile is the user's."""
        # Jupyter saves notebooks all the time, so one follows only if the run has named it.
        last = {c.path: c for c in changes if c.author is Author.RUN or c.path.suffix != ".ipynb"}
        for path in await self._editors.follow_run(last):
            if last[path].author is Author.RUN and last[path].after.exists:
                last[path].credit_to(Author.USER)

    async def preview(self, notebook: Notebook) -> None:
        """Fills in the agent's changes so far. Call while none of its code runs."""
        changes = self._turn.changes
        claimed = [change for change in self._file_log.changes if change.author in THE_AGENTS]
        if claimed:
            steps = await asyncio.to_thread(file_steps, self._file_log, claimed)
            own = [step for step in steps if step.is_the_agents]
            changes.files[:] = await asyncio.to_thread(describe, own)
        changes.cells[:] = [cell.row for cell in net_changes(notebook.steps) if cell.row]
        if self._baseline.variables:
            self._add_variables(self._baseline.variables)

    async def collect(self, kernel: KernelAccess, notebook: Notebook) -> Part:
        """Fills in the turn's changes once the activity has ended, and returns their steps."""
        turn = self._turn
        baseline = self._baseline
        has_calls = turn.tool_calls and not turn.replayed
        if not (has_calls or turn.runs or self.runs.has_watched):
            return Part([])
        stopping = kernel.unfinished()
        if stopping:
            await asyncio.wait(stopping, timeout=_STOPPING_SECONDS)
        await self.runs.close()
        self._note_the_notebooks_path()
        steps: list[Step] = [*await asyncio.to_thread(self._collect_files)]
        await self._editors.catch_up()
        cells = net_changes(notebook.steps)
        gone = {cell.id for cell in cells if cell.after is None}
        steps += [step for id, step in notebook.output_steps.items() if id not in gone]
        turn.changes.cells[:] = [cell.row for cell in cells if cell.row]
        add_what_is_out_of_reach(baseline.out_of_reach, turn, self._file_log.roots)
        if self.runs.has_watched or any(call.kind == Kind.EXECUTE for call in turn.tool_calls):
            turn.changes.packages.extend(packages.changed_since(baseline.installed))
            baseline.out_of_reach.irreversible.extend(f"package {p}" for p in turn.changes.packages)
        variables = (
            baseline.variables if baseline.variables and baseline.variables.is_used else None
        )
        if variables:
            self._add_variables(variables)
            for job in stopping:
                if not job.done():
                    job.add_done_callback(lambda _: self._add_variables(variables))
        times = [c.noticed_at for c in self._file_log.changes if c.author in THE_AGENTS]
        changed_at = max([*times, variables.changed_at if variables else 0])
        if notebook.steps or not changed_at:
            changed_at = time.monotonic()
        return Part([*steps, *cells], variables, changed_at)

    def enter(self, part: Part, add_entry: AddEntry) -> None:
        """Makes the entry in the history. Edits that the agent goes on to make count as its."""
        self._add_entry = add_entry
        self.change_set = add_entry(self._turn, part, self._baseline.out_of_reach)
        self._add_late_edits()

    def _add_late_edits(self) -> None:
        if not (self.change_set and self._add_entry):
            return
        late = self._file_log.changes[self._collected :]
        new = [
            change for change in late if change.author is Author.EDIT and change not in self._late
        ]
        self._late.update(new)
        if files := file_steps(self._file_log, new):
            if self.change_set.is_rewound:  # What comes after a rewind is a turn of its own.
                self._turn = Transcript(self._turn.prompt)
                self.change_set = self._add_entry(self._turn, Part([]), UndoReport())
            self.change_set.add_steps(files)
            self.change_set.hold_turn(self._turn, self._front_end)
            self._turn.changes.files.extend(describe(files))
            self._turn.changed()

    def _collect_files(self) -> list[FileStep]:
        file_log = self._file_log
        changes = self._turn.changes
        file_log.refresh(with_data=file_log.has_seen_data)
        noticed = file_log.changes[:]
        self._collected = len(noticed)
        wanted = (
            c for c in noticed if c.path not in self._notebook_paths or c.author is Author.EDIT
        )
        files = file_steps(file_log, wanted)
        file_log.forget_what_did_not_change()
        changes.files[:] = describe([step for step in files if step.is_the_agents])
        changes.other_files.extend(describe([step for step in files if not step.is_the_agents]))
        in_use = OpenForWriting()
        for step in files:
            why = IN_USE if step.row and step.path in in_use else step.why_not_kept
            if why and (step.is_the_agents or step.may_be_a_runs):
                changes.not_kept[step.name] = why
        for name, why in (self._moves_of_head() | self._unlisted_folders()).items():
            changes.not_kept[name] = why
            self._baseline.out_of_reach.irreversible.append(f"{name}: {why}")
        return files

    def _moves_of_head(self) -> dict[str, str]:
        file_log = self._file_log
        cwd = file_log.roots.cwd
        moves = {}
        for top, before in file_log.start.heads.items():
            after = file_log.latest.heads.get(top, before)
            if after != before:
                where = "" if cwd.is_relative_to(top) else f" in {file_log.name_of(Path(top))}"
                moves[f"git's HEAD{where}"] = (
                    f"it moved from {before} to {after}. "
                    f'To go back, run "{after.command_back_to(before, cwd)}". After that, '
                    '"%acp rewind --force" restores any uncommitted changes that git replaced'
                )
        return moves

    def _unlisted_folders(self) -> dict[str, str]:
        names = sorted(self._file_log.name_of(Path(path)) for path in self._file_log.unlisted)
        return {f"all in {', '.join(first_items(names, 3))}": _TOO_MANY} if names else {}

    def _add_variables(self, variables: VariablesStep) -> None:
        turn = self._turn
        changes = turn.changes
        damage = self._baseline.damage
        changes.variables[:], changes.settings[:] = variables.describe(damage.by_variable())
        changes.other_warnings[:] = damage.apart_from({row.name for row in changes.variables})
        changes.not_kept.update(variables.not_kept)
        if turn.done:
            turn.changed()
