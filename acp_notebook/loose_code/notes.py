"""Says in the notebook which code it depends on, although no cell runs that code.

The note is a Markdown cell at the place where the code ran. So it outlasts a restart and Run All,
and the extension can turn it into code cells with no kernel: see labextension/src/notes.ts.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.errors import Refused
from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.messages.cells import DeleteCell, EditCell, InsertCell, ReadCells
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.messages.sharing import KeepNote
from acp_notebook.notebooks.reading import MARK, NOTE
from acp_notebook.records.saved import VERSION
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.changes import Changes
from acp_notebook.views import markdown
from acp_notebook.workspace.cells.steps import CellStep

_CODE = re.compile(r"^(`{3,})python\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)
_IsLater = Callable[[int], bool]


def _never(count: int) -> bool:
    return False


@dataclass
class _NoteStep(CellStep):
    """A note goes only once the variables that it speaks of are back."""

    changes: Changes = field(default_factory=Changes)

    async def take_back(self, attempt: Attempt) -> CellStep | None:
        are_back = (attempt.done | self.changes.taken_back).issuperset(self.changes.in_the_kernel)
        if self.removes and not (are_back or attempt.force or attempt.dry_run):
            raise Refused("The kernel still has some of what its code changed.")
        return await super().take_back(attempt)


def _text(agent: str, codes: list[str]) -> str:
    blocks = "\n\n".join(markdown.fenced(code, "python") for code in codes)
    return (
        f"**This notebook depends on code that is in no cell.** {markdown.literal(agent)} ran it "
        "here, and Run All will not. Keep it as cells, or delete this note if nothing needs it."
        f"\n\n<details><summary>The code</summary>\n\n{blocks}\n\n</details>"
    )


def codes_in(note: str) -> list[str]:
    """Returns the pieces of code in a note's text."""
    return [match[2] for match in _CODE.finditer(note)]


def replace_note(
    turn: TurnWithNoCell, front_end: FrontEnd, id: str, cells: dict[str, str]
) -> list[CellStep]:
    """Forgets a note that was kept as cells. Returns the steps by which a rewind removes those."""
    turn.note_ids.remove(id)
    return [CellStep.for_a_new_cell(front_end, *cell) for cell in cells.items()]


class Notes:
    """The notes of one turn."""

    def __init__(self, turn: TurnWithNoCell, front_end: FrontEnd) -> None:
        self._turn = turn
        self._front_end = front_end
        self._steps: list[CellStep] = []
        self._codes: list[str] = []
        """Those in the latest note."""

    async def write(self, ran_since: _IsLater = _never) -> None:
        """Moves the turn's loose code into a note, unless no window can take it.

        `ran_since` says whether an execution count was given after that code ran.
        """
        turn = self._turn
        new = [self._front_end.as_python(code) for code in turn.loose_code]
        with contextlib.suppress(Refused):
            if new:
                await self._add(new, await self._last_cells(ran_since))
                turn.loose_code.clear()

    async def keep_as_cells(self) -> None:
        """Has a window put all of the turn's loose code into cells."""
        await self.write()
        for id in self._turn.note_ids[:]:
            await self._front_end.ask(KeepNote(id))

    def go_with(self, entry: ChangeSet | None) -> None:
        """Has a rewind of the turn's entry remove them."""
        while entry and self._steps:
            entry.add_last_step(self._steps.pop())

    async def _last_cells(self, ran_since: _IsLater = _never) -> list[tuple[str, str]]:
        """Returns each cell's id and source, from the last that can have run before the code."""
        cells = (await self._front_end.ask(ReadCells(outputs_of=[])))["cells"]
        earlier = dropwhile(
            lambda c: c["is_running"] or ran_since(c["execution_count"] or 0),
            (cell for cell in cells[::-1] if cell["source"].strip()),
        )
        return [(cell["id"], cell["source"]) for cell in earlier]

    def _is_the_latest(self, cells: list[tuple[str, str]]) -> bool:
        """Says whether the first of the cells is the latest note, as it was written."""
        return bool(self._steps) and cells[:1] == [(self._steps[-1].id, self._steps[-1].after)]

    async def _rewrite(self, codes: list[str]) -> None:
        step = self._steps[-1]
        if codes:
            text = _text(self._turn.agent, codes)
            await self._front_end.ask(EditCell(step.id, step.after or "", text, None))
            self._steps[-1] = replace(step, after=text)
        else:
            await self._front_end.ask(DeleteCell(step.id, step.after or ""))
            self._turn.note_ids.remove(self._steps.pop().id)
        self._codes = codes

    async def drop_what_is_now_in(self, new: CellStep) -> None:
        """Agents try code, and then add it as a cell. Call if any second run was harmless."""
        if self._codes and self._codes[-1].strip() == (new.after or "").strip():
            with contextlib.suppress(Refused):
                cells = await self._last_cells()
                if cells[:1] == [(new.id, new.after)] and self._is_the_latest(cells[1:]):
                    await self._rewrite(self._codes[:-1])

    async def _add(self, new: list[str], cells: list[tuple[str, str]]) -> None:
        turn = self._turn
        if self._codes and self._is_the_latest(cells):
            return await self._rewrite(self._codes + new)
        text = _text(turn.agent, new)
        metadata = {MARK: {"version": VERSION, NOTE: True}}
        cell = {"cell_type": "markdown", "source": text, "metadata": metadata}
        id = await self._front_end.ask(InsertCell(cell, [*(id for id, _ in cells), ""]))
        self._codes = new
        turn.note_ids.append(id)
        name = "the note on its code"
        self._steps.append(_NoteStep(self._front_end, name, id, None, text, changes=turn.changes))
