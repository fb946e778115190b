"""Gathers all that one turn has changed: for its footer, and as the steps that rewind it."""

from __future__ import annotations

import asyncio
from pathlib import Path

from acp_notebook.history.change_set import TurnSteps
from acp_notebook.history.steps import add_what_outlasts_a_rewind
from acp_notebook.open_files import OpenForWriting
from acp_notebook.shapes import first_items
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.files.store import IN_USE
from acp_notebook.transcript.changes import Changes
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.cells.notebook import Notebook
from acp_notebook.workspace.cells.steps import net_changes
from acp_notebook.workspace.changes.account import Account, Author, Change
from acp_notebook.workspace.changes.describing import describe
from acp_notebook.workspace.changes.netting import file_steps
from acp_notebook.workspace.changes.reported import EditFollower
from acp_notebook.workspace.changes.runs import RunFollower
from acp_notebook.workspace.files.clashes import Tell
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.kernel import KernelAccess

_STOPPING_SECONDS = 2.0
"""How long the end of a turn waits for code that was stopped. Past it, the footer comes later."""
_TOO_MANY = "there are too many files to notice a change to one that the agent did not name"


class Stocktaking:
    """There is one for each turn. Use it on the event loop."""

    def __init__(
        self, account: Account, editors: Editors, tell: Tell, own_notebook: Path | None
    ) -> None:
        """`own_notebook` is the prompt's notebook, which Jupyter saves as the turn goes on."""
        self.edits = EditFollower(account, tell, editors.follow_edit)
        self.runs = RunFollower(account, self._update_editors)
        self._account = account
        self._editors = editors
        self._own_notebook = own_notebook
        self._undone = 0
        """How many of the account's changes an undo has taken."""

    async def _update_editors(self, changes: list[Change]) -> None:
        """Has the editors follow a run. What an editor has itself saved meanwhile is the user's."""
        # Jupyter saves notebooks all the time, so one follows only if the run has named it.
        last = {c.path: c for c in changes if c.author is Author.RUN or c.path.suffix != ".ipynb"}
        for path in await self._editors.follow_run(last):
            if last[path].author is Author.RUN and last[path].after.exists:
                last[path].author = Author.USER

    def _file_steps(self, changes: list[Change], agents: set[Author]) -> list[FileStep]:
        own = self._own_notebook
        wanted = (c for c in changes if c.path != own or c.author is Author.EDIT)
        return file_steps(self._account, wanted, agents)

    def take_for_undo(self) -> list[FileStep]:
        """Returns the steps for the edits that no undo has taken yet."""
        changes = self._account.changes[self._undone :]
        self._undone += len(changes)
        return self._file_steps(changes, {Author.EDIT})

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
        await self.runs.close()
        await asyncio.to_thread(self._add_files, turn.changes, steps)
        await self._editors.catch_up()
        cells = net_changes(notebook.steps)
        gone = {cell.id for cell in cells if cell.after is None}
        steps.steps += [step for id, step in notebook.output_steps.items() if id not in gone]
        steps.steps += cells
        turn.changes.cells = [cell.row for cell in cells if cell.row]
        add_what_outlasts_a_rewind(steps.out_of_reach, calls, self._account.roots)
        _add_variables(turn, steps)
        for job in stopping:
            if not job.done():
                job.add_done_callback(lambda _: _add_variables(turn, steps))

    def _add_files(self, changes: Changes, steps: TurnSteps) -> None:
        account = self._account
        account.refresh(with_data=account.has_seen_data)
        files = self._file_steps(account.changes, {Author.EDIT, Author.RUN})
        account.forget_what_did_not_change()
        steps.steps += files
        changes.files = describe([step for step in files if step.is_the_agents])
        changes.other_files = describe([step for step in files if not step.is_the_agents])
        in_use = OpenForWriting()
        for step in files:
            why = IN_USE if step.row and step.path in in_use else step.why_not_kept
            if why and (step.is_the_agents or step.may_be_a_runs):
                changes.not_kept[step.name] = why
        beyond_files = self._moves_of_head() | self._unlisted_folders()
        changes.not_kept |= beyond_files
        steps.out_of_reach.irreversible += [f"{name}: {why}" for name, why in beyond_files.items()]

    def _moves_of_head(self) -> dict[str, str]:
        account = self._account
        cwd = account.roots.cwd
        moves = {}
        for top, before in account.start.heads.items():
            after = account.latest.heads.get(top, before)
            if after != before:
                where = "" if cwd.is_relative_to(top) else f" in {account.name_of(Path(top))}"
                moves[f"git's HEAD{where}"] = (
                    f"it moved from {before} to {after}. "
                    f'To go back, run "{after.command_back_to(before, cwd)}". After that, '
                    '"%acp rewind --force" restores any uncommitted changes that git replaced'
                )
        return moves

    def _unlisted_folders(self) -> dict[str, str]:
        names = sorted(self._account.name_of(Path(path)) for path in self._account.unlisted)
        return {f"all in {', '.join(first_items(names, 3))}": _TOO_MANY} if names else {}


def _add_variables(turn: Transcript, steps: TurnSteps) -> None:
    if steps.variables:
        steps.variables.rows = dict(steps.variables.account.described)
        turn.changes.variables = list(steps.variables.rows.values())
        turn.changes.not_kept |= steps.variables.account.not_kept
    if turn.changes or turn.runs:
        steps.turn = turn
    if turn.done:
        turn.changed()
