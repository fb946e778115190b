"""Draws the side panel's list, and acts on its buttons."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from acp_notebook.errors import UsageError
from acp_notebook.jupyter.lab.redrawing import Drawing
from acp_notebook.jupyter.panel.adding import add_to_the_notebook
from acp_notebook.jupyter.panel.aside import Aside
from acp_notebook.jupyter.panel.asides import Asides
from acp_notebook.jupyter.panel.items import Item, items_of
from acp_notebook.jupyter.parts import Parts
from acp_notebook.loose_code.notes import Notes
from acp_notebook.loose_code.ordering import warning_about_order
from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.messages.canvas import Op
from acp_notebook.messages.panel import HISTORY, AsideAsked, ShowCell
from acp_notebook.messages.sharing import NoteKept
from acp_notebook.messages.turns import CanvasEvent, Notify, PatchTurn, WindowEvent
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.states import Severity
from acp_notebook.views.panel import entry_html, left_out_html
from acp_notebook.workspace.cells.keeping import keep_as_cells


class Panel:
    """Use it on the event loop. It sends nothing until a window shows an aside or the list."""

    def __init__(self, parts: Parts, from_outside: Callable[[], TurnWithNoCell | None]) -> None:
        """`from_outside` returns an outside agent's calls, if they are about to be an entry."""
        self._host = parts.agents.host
        self._workspace = self._host.workspace
        self._link = parts.link
        self._bar = parts.bar
        self._drawings = parts.drawings
        self._asides = Asides(parts)
        self._from_outside = from_outside
        self._is_watched = False
        self._states: dict[str, object] = {}
        """By id and in their order, what each item was like when it was last drawn."""
        self._head = ""
        self._preview: tuple[str, UndoReport] | None = None
        """The item whose rewind waits to be confirmed, and what that would do."""
        self._clicking = asyncio.Lock()
        """Meanwhile nothing is drawn, so that the clicked buttons stay disabled."""
        parts.link.subscribe(self._on_event)
        parts.bar.subscribe(self._refresh)

    def _items(self) -> list[Item]:
        return items_of(self._workspace.history, self._asides, self._from_outside())

    def _refresh(self, *, anew: bool = False) -> None:
        if not self._is_watched or (self._clicking.locked() and not anew):
            return
        items = self._items()
        ops: list[Op] = []
        if anew or [item.id for item in items][: len(self._states)] != list(self._states):
            ops.append(("reset",))
            self._states = {}
        listed = sum(bool(item.entry) for item in items)
        head = left_out_html(self._workspace.history.count - listed + self._asides.forgotten)
        if anew or head != self._head:
            self._head = head
            ops.append(("head", head))
        for number, item in enumerate(items):
            if html := self._html_if_changed(item):
                ops.append(("set", number, html))
                if isinstance(item.work, Aside) and item.work.front_end.edited_cell:
                    at_its_cell: list[Op] = [("reset",), ("head", ""), ("set", 0, html)]
                    self._link.send(PatchTurn(item.id, {"ops": at_its_cell}))
        if ops:
            self._link.send(PatchTurn(HISTORY, {"ops": ops}))

    def _html_if_changed(self, item: Item) -> str:
        work = item.work
        shown = item.shown(self._workspace.history)
        preview = self._preview[1] if self._preview and self._preview[0] == item.id else None
        answer = work if isinstance(work, Aside) else None
        changes = work.changes
        marks = answer and (len(answer.entries), [*answer.out_of_date, *answer.later_changes])
        done = (changes.rewound, set(changes.taken_back), changes.left[:], changes.by_the_agent)
        state = (shown, work.prompt, preview, marks, done)
        if self._states.get(item.id) == state:
            return ""
        self._states[item.id] = state
        return entry_html(shown, work, answer, preview)

    def _on_event(self, client: str, event: WindowEvent) -> None:
        if isinstance(event, AsideAsked):
            self._is_watched = True
        if isinstance(event, NoteKept) and event.cells:
            self._bar.attempt(
                client, self._check_order(client, {event.id}, next(iter(event.cells)))
            )
        if not isinstance(event, CanvasEvent):
            return
        message = event.message
        if message["act"] == "entry":
            self._bar.attempt(client, self._on_click(client, message["id"], message["value"]))
        elif message["act"] == "sync" and event.turn == HISTORY:
            self._is_watched = True
            self._refresh(anew=True)
        elif message["act"] == "sync" and any(each.id == event.turn for each in self._asides):
            self._is_watched = True
            self._draw_again(event.turn)
            self._refresh()

    def _draw_again(self, id: str) -> None:
        if id in self._states:
            self._states[id] = None

    async def _on_click(self, client: str, id: str, action: str) -> None:
        self._link.note_use(client)
        async with self._clicking:
            confirmed, self._preview = self._preview, None
            try:
                if action in ("preview", "rewind", "redo"):
                    await self._bar.require_rest()
                item = next((each for each in self._items() if each.id == id), None)
                wanted = "preview" if action == "rewind" else action
                if item and wanted in item.actions(self._workspace.history):
                    await self._act(client, item, action, confirmed)
            finally:
                self._draw_again(id)

    async def _act(
        self, client: str, item: Item, action: str, confirmed: tuple[str, UndoReport] | None
    ) -> None:
        workspace, work, entry = self._workspace, item.work, item.entry
        if action == "add" and isinstance(work, Aside):
            if work.session.running:
                raise UsageError("The agent is working. Add this when its turn has ended.")
            drawing = Drawing(self._drawings, is_in_a_notebook=True)
            notes = set(work.note_ids)
            cell = await workspace.exclusively(add_to_the_notebook(work, drawing))
            await self._check_order(client, notes, cell)
            self._link.send(ShowCell(cell), to=client)
        elif action == "keep":
            await self._keep(item)
        elif entry and action == "redo":
            await workspace.redo(of=entry)
        elif entry:
            report = await workspace.rewind(Attempt(dry_run=True), to=entry.number)
            # The user has agreed to what they saw. If it would now do more, they see that first.
            if action == "rewind" and confirmed == (item.id, report):
                await workspace.rewind(Attempt(), to=entry.number)
            else:
                self._preview = item.id, report

    async def _check_order(self, client: str, notes: set[str], cell: str) -> None:
        """Warns if a cell that has replaced those notes comes too late for Run All."""
        kernel = self._workspace.kernel
        for item in self._items():
            turn = item.work
            if not (kernel and item.entry and isinstance(turn, TurnWithNoCell)):
                continue
            counts = [count for id, count in turn.cells_run_before.items() if id in notes]
            front_end = item.entry.front_end
            if warning := counts and await warning_about_order(
                turn, min(counts), cell, kernel, front_end
            ):
                turn.add(Remark(Severity.WARNING, warning))
                self._link.send(Notify(warning, "warning"), to=client)

    async def _keep(self, item: Item) -> None:
        if not item.entry:
            await self._host.end_outside_work()
        work = item.work
        entry = next((each for each in self._workspace.history if each.turn is work), item.entry)
        if entry is None:
            return
        if isinstance(work, TurnWithNoCell) and work.has_code_to_keep:
            await Notes(work, entry.front_end).keep_as_cells()
        else:
            await self._workspace.exclusively(keep_as_cells(entry))
