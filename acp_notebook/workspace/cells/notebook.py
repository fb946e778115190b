"""The open notebook as an agent uses it: reading cells, changing them and running them."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from acp_notebook.errors import Refused, did_you_mean, invalid
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.messages.base import Reply, Request
from acp_notebook.messages.cells import Cell, DeleteCell, EditCell, InsertCell, ReadCells
from acp_notebook.messages.front_end import FrontEnd, NoWindow
from acp_notebook.notebooks.cell_kinds import is_inert_markdown, is_prompt
from acp_notebook.shapes import as_dicts, as_joined, as_text, dig, one_line, well_formed
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import Action
from acp_notebook.workspace.cells import marks
from acp_notebook.workspace.cells.listing import TOTAL_TEXT, cells_named, listing
from acp_notebook.workspace.cells.queued import QueuedCells
from acp_notebook.workspace.cells.running import CellRun, OutputsStep, code_of
from acp_notebook.workspace.cells.steps import CellStep
from acp_notebook.workspace.kernel import KernelAccess
from acp_notebook.workspace.results import Event, Result

_YOU_EDITED_IT = "You have edited this cell since the agent wrote it."
_REVISED = "The agent has changed this cell since, for another prompt."
_PROMPT_KERNEL = "Here a plain code cell is a prompt to you, and a Python cell starts with %%py."


@dataclass(frozen=True)
class Applied:
    """What the agent is told of a change, and the id of the cell if one can now be run."""

    text: str
    cell_id: str = ""


@dataclass(frozen=True)
class Change:
    """A prepared change of one cell: what to ask the user about, and what to do if allowed."""

    action: Action
    apply: Callable[[str], Awaitable[Applied]]
    """Makes the change. It takes `source`, which the user may have corrected since."""
    source: str = ""
    cell_type: str = "code"
    title_if_run: str = ""
    """The action's title if the cell is also to be run."""
    replaces: str = ""
    """The cell's present source, of which the user may keep a part."""

    def corrected(self, edited: str) -> Change:
        """Returns it with the user's version of the source. The cell counts as edited by them."""
        source = _unmasked(edited, f"{self.source}\n{self.replaces}")
        action = replace(self.action, new=secrets.mask_source(source))
        return replace(self, action=action, source=source)

    def running_action(self, front_end: FrontEnd) -> Action:
        """Returns the action that makes the change and runs its cell."""
        return replace(
            self.action,
            kind=Kind.KERNEL,
            title=self.title_if_run,
            code=secrets.mask_source(code_of(front_end, self.source, self.cell_type)),
            language="python",
            in_a_cell=True,
            also_needs=(Kind.CELLS,) if self.action.kind == Kind.CELLS else (),
        )


def _action(title: str, old: str, new: str, cell: str = "") -> Action:
    mask = secrets.mask_source
    return Action(Kind.CELLS, title, old=mask(old), new=mask(new), cell=cell)


def _unmasked(source: str, original: str) -> str:
    """Returns `source` with the secrets that the agent has only seen masked."""
    try:
        return secrets.unmask(well_formed(source), original)
    except Unresolved as why:
        raise invalid(f"Nothing was changed: {why}. Use a variable that holds it.") from None


def _whole_id(start: str, ids: list[str]) -> str:
    fitting = cells_named(start, ids)
    if len(fitting) > 1:
        raise invalid(f"The ids {', '.join(fitting)} all begin with {start!r}. Give all of one.")
    return fitting[0] if fitting else start


def _read_saved(path: Path) -> list[Cell]:
    try:
        cells = as_dicts(dig(json.loads(path.read_bytes()), "cells"))
    except (OSError, ValueError) as error:
        raise Refused(f"The saved notebook {path.name} cannot be read: {error}") from None
    return [
        Cell(
            id=as_text(cell.get("id")) or str(number),
            cell_type=as_text(cell.get("cell_type")),
            source=as_joined(cell.get("source")),
            mark=None,
            execution_count=cell.get("execution_count"),
            is_running=False,
            outputs=as_dicts(cell.get("outputs")),
        )
        for number, cell in enumerate(cells, 1)
    ]


async def current_cells(
    front_end: FrontEnd, outputs_of: list[str] | None, *, images: bool
) -> tuple[list[Cell], str]:
    """Returns the cells of the open notebook or else of its file, and a sentence on which."""
    try:
        found = await front_end.ask(ReadCells(outputs_of, images))
    except NoWindow as why:
        path = front_end.saved_notebook()
        if path is None:
            raise Refused(f"There is no notebook to read: {why}, and no file is known.") from None
        heading = f"The saved file {path.name}, which may lack recent changes: {why}."
        return await asyncio.to_thread(_read_saved, path), heading
    return found["cells"], f"The open notebook {found['path']}, with its unsaved changes."


class Notebook:
    """One activity's use of the notebook that its prompt came from.

    `insert`, `edit` and `delete` only prepare a change. It is applied once it has been permitted.
    """

    def __init__(self, front_end: FrontEnd, seen_sources: dict[str, str]) -> None:
        """`seen_sources` has, by id, each cell's source as the agent last saw it."""
        self._seen_sources = seen_sources
        self._front_end = front_end
        self.steps: list[CellStep] = []
        self._anchors = [front_end.cell_id or front_end.edited_cell]
        """The ids of the turn's cell and of those put under it. The next goes after the last."""
        self.output_steps: dict[str, OutputsStep] = {}
        """By id, for each cell that was there before the turn and has been run."""
        self._earlier: dict[str, Cell] = {}
        """The cells from an earlier run of the prompt that this one has not dealt with yet."""
        self._offered: list[str] = []
        self._queued = QueuedCells(front_end, self.steps)
        self._inserting = asyncio.Lock()

    async def recall(self) -> str:
        """Returns what the agent is to be told of the cells that this prompt has made before."""
        front_end = self._front_end
        if not front_end.has_made_cells:
            return ""
        try:
            made = [
                cell for cell in await self._cells() if marks.is_made_by(cell, front_end.cell_id)
            ]
        except Refused:  # Then no cell can be added either.
            return ""
        self._earlier = {cell["id"]: cell for cell in made}
        self._anchors += self._earlier
        for cell in made:
            if len(cell["source"]) <= marks.TOLD_CHARACTERS:
                self._seen_sources[cell["id"]] = cell["source"]
        return marks.told(made) if made else ""

    async def whole_ids(self, *starts: str) -> list[str]:
        """Returns the ids that short ones stand for, as in `@cell:ID`. Any other stays as it is."""
        try:
            cells, _ = await current_cells(self._front_end, [], images=False)
        except Refused:  # The tool says so in its own way.
            return list(starts)
        ids = [cell["id"] for cell in cells]
        return [_whole_id(start, ids) for start in starts]

    async def read(self, ids: list[str] | None, first: int, *, images: bool) -> Result:
        """Lists the cells of the open notebook, or else those of its saved file."""
        front_end = self._front_end
        cells, heading = await current_cells(front_end, ids, images=images)
        for id in ids or []:
            self._locate(cells, id)
        if first > max(1, len(cells)):
            raise invalid(f"The notebook has only {len(cells)} cells.")
        result, whole = listing(cells, ids, front_end.cell_id, images=images, first=first)
        self._seen_sources |= whole
        if front_end.prompt_kernel:
            heading += f" {_PROMPT_KERNEL}"
        return result.after(f"{heading}\n\n")

    async def insert(self, source: str, kind: str, after: str | None, *, run: bool) -> Change:
        """Prepares a new cell, after the one with that id or else under the prompt or at the end.

        Raises NoWindow if it is to be run, and there is no window for it.
        """
        front_end = self._front_end
        source = _unmasked(source, "")
        if kind == "code":
            source = front_end.as_python(source)
        try:
            cells = await self._cells()
        except NoWindow as why:
            if run:
                raise
            return self._offer(source if kind == "code" else f"%%{kind}\n{source}", str(why))
        if same := self._made_before(source, kind, after):
            return await self.as_it_is(same)
        ids = {"", *(cell["id"] for cell in cells)}
        above = after or next(id for id in self._places(None, cells) if id in ids)
        if after is None and front_end.has_prompt:
            place = "under the prompt"
        elif after is None and not front_end.edited_cell:
            place = "at the end"
        else:
            place = f"under cell {self._locate(cells, above)[0]}"

        async def apply(final: str) -> Applied:
            cell = {"cell_type": kind, "source": final}
            mark = marks.mark_for(front_end.cell_id, source) if front_end.has_prompt else None
            async with self._inserting:
                # With no cell of its own to go under, the end may have moved meanwhile.
                now = cells if self._anchors[0] else await self._cells()
                id = await self._change(InsertCell(cell, self._places(after, now), mark))
                if self._anchors[0] and after in (None, self._anchors[-1]):
                    self._anchors.append(id)
            self._seen_sources[id] = final
            self.steps.append(CellStep.for_a_new_cell(front_end, id, final))
            return Applied(f"Inserted the cell, with the id {id}.", id)

        action = replace(
            _action(f"Insert a {kind} cell {place}", "", source, above),
            adds_a_cell=True,
            only_adds_text=kind == "markdown" and is_inert_markdown(source),
        )
        return Change(action, apply, source, kind, f"{action.title}, and run it")

    def _places(self, after: str | None, cells: list[Cell]) -> list[str]:
        """Returns the ids that a new cell may go under, with "" for the top.

        The window takes the first that the user has not deleted.
        """
        filled = (cell["id"] for cell in reversed(cells) if cell["source"].strip())
        return [after] if after else [*filter(None, reversed(self._anchors)), *filled, ""]

    def holding(self, code: str) -> str:
        """Returns the id of a cell from an earlier run of the prompt that has just this code."""
        same = (self._front_end.as_python(code).strip(), "code")
        cells = self._earlier.values()
        return next((c["id"] for c in cells if (c["source"].strip(), c["cell_type"]) == same), "")

    def _made_before(self, source: str, kind: str, after: str | None) -> str:
        """Returns the id of the very same cell from an earlier run. Refuses what may repeat one."""
        for id, cell in self._earlier.items():
            if (cell["source"], cell["cell_type"]) == (source, kind):
                return id
        if self._earlier and after is None:
            raise Refused(
                f"Not inserted: this prompt has already made the cells {', '.join(self._earlier)}. "
                'Use edit_cell on the one that this replaces, or give "after" if it is a new one.'
            )
        return ""

    async def as_it_is(self, id: str) -> Change:
        """Prepares to leave a cell as it is, which is the first half of running it."""
        cells = await self._cells()
        number, source = self._locate(cells, id)

        async def apply(final: str) -> Applied:
            self._earlier.pop(id, None)
            return Applied(f"Cell {number}, with the id {id}, is in the notebook already.", id)

        action = Action(Kind.READ, f"Keep cell {number}", cell=id)
        return Change(action, apply, source, cells[number - 1]["cell_type"], f"Run cell {number}")

    async def saved_source(self, id: str) -> str:
        """Returns a cell's source from the notebook's file."""
        path = self._front_end.saved_notebook()
        if path is None:
            raise Refused("There is no notebook to take the cell from. Use run_python.")
        return self._locate(await asyncio.to_thread(_read_saved, path), id)[1]

    async def run(
        self,
        id: str,
        source: str,
        action: Action,
        kernel: KernelAccess,
        show: Callable[[Event], None],
    ) -> Result:
        """Runs the cell of a change that has been applied, after those queued above it."""
        if result := self._queued.take_result(id, source):
            return result
        above = await self._queued.run_above(id, kernel)
        if above.failed:
            show(above.text)
            return above
        running = CellRun(self._front_end, action, id)
        try:
            return (await running(kernel, source, show)).after(above.text)
        finally:
            is_new = any(step.id == id and step.before is None for step in self.steps)
            if running.earlier is not None and not is_new:
                name = f'the output of "{one_line(action.code, 40)}"'
                step = OutputsStep(self._front_end, name, id, running.earlier, None)
                self.output_steps.setdefault(id, step).count = running.run.count

    def _offer(self, source: str, why: str) -> Change:
        """Prepares to offer a cell as the next input. `why` says why it cannot be inserted."""

        async def apply(final: str) -> Applied:
            # A front end takes one next input, so later cells join the first.
            if self._offered and any(s.startswith("%%") for s in (source, self._offered[0])):
                raise Refused(f"Not inserted: {why}, so only one cell can be offered in a turn.")
            if not self._front_end.offer("\n\n".join([*self._offered, source])):
                raise Refused(f"Not inserted: {why}. Put the code in your answer instead.")
            self._offered.append(source)
            where = "the cell that the user is offered as the next input when this turn ends"
            return Applied(f"The text is in {where}, since {why}. It has no id and has not run.")

        return Change(_action("Offer a cell as the next input", "", source), apply)

    async def edit(self, id: str, source: str) -> Change:
        """Prepares to replace the source of a cell that the agent has read."""
        front_end = self._front_end
        number, cell = await self._require_seen(id)
        old = cell["source"]
        new = _unmasked(source, old)
        if front_end.prompt_kernel and cell["cell_type"] == "code" and not is_prompt(old):
            new = front_end.as_python(new)
        if new == old:
            return await self.as_it_is(id)

        async def apply(final: str) -> Applied:
            mark = marks.after_an_edit(cell, front_end.cell_id, new)
            edited = await self._change(EditCell(id, old, final, mark))
            front_end.amend_queued(edited["queued"], final)
            self._seen_sources[id] = final
            self._earlier.pop(id, None)
            step = CellStep(
                front_end, f"cell {number}", id, old, final, mark=edited["replaced_mark"]
            )
            self.steps.append(step)
            return Applied(f"Changed cell {number}.", id)

        action = self._guarded(_action(f"Edit cell {number}", old, new, id), cell)
        return Change(action, apply, new, cell["cell_type"], f"{action.title}, and run it", old)

    def _guarded(self, action: Action, cell: Cell) -> Action:
        """Has the user asked before a later edit of this prompt's cell is replaced."""
        if not marks.is_made_by(cell, self._front_end.cell_id):
            return action
        if marks.is_edited_by_the_user(cell):
            return replace(action, must_ask=_YOU_EDITED_IT)
        return replace(action, must_ask=_REVISED) if marks.is_revised(cell) else action

    async def delete(self, id: str) -> Change:
        """Prepares to delete a cell that the agent has read."""
        number, cell = await self._require_seen(id)
        old = cell["source"]

        async def apply(final: str) -> Applied:
            deleted = await self._change(DeleteCell(id, old))
            self._front_end.amend_queued(deleted["queued"], "")
            self._earlier.pop(id, None)
            name = f"the deleted cell {number}"
            self.steps.append(CellStep(self._front_end, name, id, old, None, deleted))
            return Applied(f"Deleted cell {number}.")

        return Change(self._guarded(_action(f"Delete cell {number}", old, "", id), cell), apply)

    async def _cells(self) -> list[Cell]:
        found = await self._front_end.ask(ReadCells(outputs_of=[]))
        return found["cells"]

    async def _change(self, request: Request[Reply]) -> Reply:
        try:
            return await self._front_end.ask(request)
        except NoWindow as why:
            raise Refused(f"Nothing was changed: {why}.") from None
        except Refused as error:
            raise Refused(f"{error} Call read_notebook to see how it stands.") from None

    @staticmethod
    def _locate(cells: list[Cell], id: str) -> tuple[int, str]:
        """Returns a cell's number and source, or raises the error for the agent."""
        for number, cell in enumerate(cells, 1):
            if cell["id"] == id:
                return number, cell["source"]
        guess = did_you_mean(id, [cell["id"] for cell in cells])
        raise invalid(f"No cell has the id {id!r}.{guess} read_notebook lists the ids.")

    async def _require_seen(self, id: str) -> tuple[int, Cell]:
        """Returns a cell and its number. Refuses unless the agent has seen its source."""
        cells = await self._cells()
        number, source = self._locate(cells, id)
        if id == self._front_end.cell_id:
            raise Refused(f"Cell {number} is the prompt that is running, so it cannot be changed.")
        cell = cells[number - 1]
        again = f'Call read_notebook with "ids": ["{id}"], and try again.'
        if id not in self._seen_sources and len(source) >= TOTAL_TEXT:
            raise Refused(f"Cell {number} is too long to be read whole. Ask the user to split it.")
        if id not in self._seen_sources:
            raise Refused(f"You have not read all of cell {number}. {again}")
        if source != self._seen_sources[id]:
            raise Refused(f"Cell {number} has been changed since you read it. {again}")
        return number, cell
