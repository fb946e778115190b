"""The open notebook as an agent uses it: reading cells, changing them, and taking that back."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from acp_notebook.capabilities.front import Absent, Front
from acp_notebook.capabilities.kernel import Result
from acp_notebook.capabilities.listing import joined, listing
from acp_notebook.capabilities.undo import UndoReport
from acp_notebook.errors import did_you_mean, invalid
from acp_notebook.masking import secrets
from acp_notebook.permissions.gate import Refused
from acp_notebook.shapes import Json, as_dicts, as_text, dig, one_line, well_formed
from acp_notebook.transcript.entries import Action

Change = tuple[Action, Callable[[], Awaitable[Result]]]
"""What to ask the user about, and what to do if it is allowed."""

_PLACEHOLDER = re.compile(r"\[secret:[^\]\n]+\]")
_PROMPT_KERNEL = "Here a plain code cell is a prompt to you, and a Python cell starts with %%py."


@dataclass
class _Step:
    """The request that takes one change back."""

    label: str
    op: str
    args: Json


def _action(title: str, old: str, new: str) -> Action:
    return Action("edit", title, old=secrets.mask_code(old), new=secrets.mask_code(new))


def _unmasked(source: str, original: str) -> str:
    """`source` with the secrets of `original`, which the agent has only seen masked."""
    lines = {secrets.mask_code(line): line for line in original.split("\n")}
    text = "\n".join(lines.get(line, line) for line in source.split("\n"))
    text = secrets.restore(text, original)
    for name in _PLACEHOLDER.findall(text):
        if name in secrets.mask_code(original) and name not in original:
            raise invalid(f"{name} stands for a secret. Leave the line that holds it as it is.")
    return text


def _read_saved(path: Path) -> list[Json]:
    try:
        cells = as_dicts(dig(json.loads(path.read_bytes()), "cells"))
    except (OSError, ValueError) as error:
        raise Refused(f"The saved notebook {path.name} cannot be read: {error}") from None
    return [
        cell | {"id": as_text(cell.get("id")) or str(number), "source": joined(cell.get("source"))}
        for number, cell in enumerate(cells, 1)
    ]


class Notebook:
    def __init__(self) -> None:
        self._read: dict[str, str] = {}
        """By id, each cell's source as the agent last saw it."""
        self.begin(Front())

    def begin(self, front: Front) -> None:
        self._front = front
        self._steps: list[_Step] = []
        self._under = [front.cell_id]
        """The prompt, and then the cells that were put under it, so that they keep their order."""
        self._offered: list[str] = []
        self._inserting = asyncio.Lock()

    async def read(self, ids: list[str] | None, *, images: bool) -> Result:
        front = self._front
        try:
            found = await front.ask("cells", detailed=ids, images=images)
            cells = as_dicts(found.get("cells"))
            heading = f"The open notebook {found.get('path')}, with its unsaved changes."
        except Absent as why:
            if (path := front.saved_notebook()) is None:
                raise Refused(
                    f"There is no notebook to read: {why}, and no file is known."
                ) from None
            cells = await asyncio.to_thread(_read_saved, path)
            heading = f"The saved file {path.name}, which may lack recent changes: {why}."
        for id in ids or []:
            self._locate(cells, id)
        result, whole = listing(cells, ids, front.cell_id, images=images)
        self._read |= whole
        notes = [heading, *[_PROMPT_KERNEL] * front.prompt_kernel]
        result.text = f"{' '.join(notes)}\n\n{result.text}"
        return result

    async def insert(self, source: str, kind: str, after: str | None) -> Change:
        front, source = self._front, well_formed(source)
        source = front.as_python(source) if kind == "code" else source
        try:
            cells = await self._cells()
        except Absent as why:
            return self._offer(source if kind == "code" else f"%%{kind}\n{source}", str(why))
        place = "the prompt" if after is None else f"cell {self._locate(cells, after)[0]}"

        async def apply() -> Result:
            async with self._inserting:
                anchors = [after] if after else [*reversed(self._under), cells[-1]["id"]]
                cell = {"cell_type": kind, "source": source}
                id = as_text((await self._change("insert", cell=cell, after=anchors)).get("id"))
                self._under += [id] * (after in (None, self._under[-1]))
            self._read[id] = source
            label = f'the new cell "{one_line(secrets.mask_code(source), 40)}" (removed)'
            self._steps.append(_Step(label, "delete", {"id": id, "old": source}))
            return Result(f"Inserted the cell, with the id {id}. It has not been run.")

        return _action(f"Insert a {kind} cell under {place}", "", source), apply

    def _offer(self, source: str, why: str) -> Change:
        async def apply() -> Result:
            # A front end takes one next input, so later cells join the first.
            if self._offered and any(s.startswith("%%") for s in (source, self._offered[0])):
                raise Refused(f"Not inserted: {why}, so only one cell can be offered in a turn.")
            if not self._front.offer("\n\n".join([*self._offered, source])):
                raise Refused(f"Not inserted: {why}. Put the code in your answer instead.")
            self._offered.append(source)
            where = "the cell that the user is offered as the next input when this turn ends"
            return Result(f"The text is in {where}, since {why}. It has no id and has not run.")

        return _action("Offer a cell as the next input", "", source), apply

    async def edit(self, id: str, source: str) -> Change:
        number, old = await self._as_read(id)
        new = _unmasked(well_formed(source), old)

        async def apply() -> Result:
            await self._change("edit", id=id, old=old, source=new)
            self._read[id] = new
            self._steps.append(
                _Step(f"cell {number}", "edit", {"id": id, "old": new, "source": old})
            )
            return Result(f"Changed cell {number}. It has not been run, so its output is old.")

        return _action(f"Edit cell {number}", old, new), apply

    async def delete(self, id: str) -> Change:
        number, old = await self._as_read(id)

        async def apply() -> Result:
            kept = await self._change("delete", id=id, old=old)
            self._steps.append(_Step(f"the deleted cell {number}", "insert", kept))
            return Result(f"Deleted cell {number}.")

        return _action(f"Delete cell {number}", old, ""), apply

    async def undo(self, report: UndoReport) -> None:
        """A step that is refused stays, so that it can be tried again."""
        for step in reversed(list(self._steps)):
            try:
                await self._front.ask(step.op, **step.args)
            except Refused as error:
                report.refused.append(f"{step.label.removesuffix(' (removed)')}: {error}")
            else:
                self._steps.remove(step)
                report.restored += [step.label] * (step.label not in report.restored)

    async def _cells(self) -> list[Json]:
        return as_dicts((await self._front.ask("cells", detailed=[], images=False)).get("cells"))

    async def _change(self, op: str, **args: object) -> Json:
        try:
            return await self._front.ask(op, **args)
        except Absent as why:
            raise Refused(f"Nothing was changed: {why}.") from None
        except Refused as error:
            raise Refused(f"{error} Call read_notebook to see how it stands.") from None

    @staticmethod
    def _locate(cells: list[Json], id: str) -> tuple[int, str]:
        for number, cell in enumerate(cells, 1):
            if cell["id"] == id:
                return number, cell["source"]
        guess = did_you_mean(id, [cell["id"] for cell in cells])
        raise invalid(f"No cell has the id {id!r}.{guess} read_notebook lists the ids.")

    async def _as_read(self, id: str) -> tuple[int, str]:
        """A cell's number and source, provided that the agent knows what it says."""
        try:
            number, source = self._locate(await self._cells(), id)
        except Absent as why:
            raise Refused(f"Cells cannot be changed: {why}. Put the code in your answer.") from None
        if id == self._front.cell_id:
            raise Refused(f"Cell {number} is the prompt that is running, so it cannot be changed.")
        again = f'Call read_notebook with "ids": ["{id}"], and try again.'
        if id not in self._read:
            raise Refused(f"You have not read all of cell {number}. {again}")
        if source != self._read[id]:
            raise Refused(f"The user has changed cell {number} since you read it. {again}")
        return number, source
