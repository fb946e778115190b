"""Draws the work of outside agents, and acts on the clicks there.

The extension docks it under the notebook. Any other front end gets it as a widget in the cell that
shared the kernel.

With the extension it is not an output, because that cell may be far away, cleared or deleted.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.errors import AcpError, UsageError
from acp_notebook.jupyter.display.clicks import answer_question, narrow_question
from acp_notebook.jupyter.lab.front_ends import LinkedFrontEnd
from acp_notebook.log import log_failure
from acp_notebook.loose_code.notes import Notes, replace_note
from acp_notebook.messages.canvas import CanvasMessage, Patch
from acp_notebook.sharing.calls import Calls
from acp_notebook.sharing.turn import OutsideTurn
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.states import Kind
from acp_notebook.views.board import Shown, foot_html, head_html
from acp_notebook.views.live import LiveTurn
from acp_notebook.workspace.workspace import Workspace

_SHOWN_ENTRIES = 10


class Owner(Protocol):
    @property
    def front_end(self) -> LinkedFrontEnd: ...

    def is_free(self) -> bool: ...

    def require_no_turn(self) -> None: ...

    def state(self) -> str: ...

    def changed(self) -> None: ...


class Board:
    """Use it on the event loop."""

    def __init__(
        self, workspace: Workspace, calls: Calls, owner: Owner, send: Callable[[Patch], None]
    ) -> None:
        self._workspace = workspace
        self._calls = calls
        self._owner = owner
        self._send = send
        self._live: LiveTurn | None = None
        self._is_watched = False
        self._foot: str | None = None
        self._problem = ""
        self._clicks: set[asyncio.Task[None]] = set()

    def show(self, turn: OutsideTurn) -> None:
        """Shows the calls of a new turn, in place of the last one's."""
        if self._live:
            self._live.close()
        self._live = live = LiveTurn(
            turn,
            self._send,
            lambda error: log_failure("The board", error),
            lambda: head_html(turn.agent, self._owner.state()),
        )
        turn.listeners.append(live.changed)
        self._problem = ""
        if self._is_watched:
            self._draw_anew()

    def _draw_anew(self) -> None:
        if self._live:
            self._live.sync()
        else:
            self._send({"ops": [("reset",)]})
        self._foot = None
        self.refresh()

    def _entries(self) -> dict[OutsideTurn, ChangeSet | None]:
        """Returns the turns that can be acted on, oldest first. An open one has no entry yet."""
        found: dict[OutsideTurn, ChangeSet | None] = {
            each.turn: each
            for each in self._workspace.history
            if isinstance(each.turn, OutsideTurn)
        }
        if self._calls.episode and self._calls.is_open:
            found[self._calls.episode.turn] = None
        return found

    def _actions(self, turn: OutsideTurn, entry: ChangeSet | None) -> list[str]:
        offered = {
            "rewind": entry is None or entry.can_be_rewound,
            "redo": turn.changes.rewound and entry is self._workspace.history.next_to_redo,
            "keep": turn.has_code_to_keep and self._owner.front_end.has_extension,
        }
        return [action for action, is_offered in offered.items() if is_offered]

    def refresh(self) -> None:
        """Call when the state of a call, or any entry, may have changed."""
        if not (self._is_watched and self._live and self._calls.episode):
            return
        self._live.changed(None)
        changing = [
            (turn, entry)
            for turn, entry in self._entries().items()
            if turn.changes or turn.changes.warnings
        ]
        shown = [
            Shown(turn.id, turn, turn.time, self._actions(turn, entry), turn.has_code_to_keep)
            for turn, entry in changing[: -_SHOWN_ENTRIES - 1 : -1]
        ]
        foot = foot_html(shown, self._calls.episode.turn, self._problem)
        if foot != self._foot:
            self._foot = foot
            self._send({"ops": [("foot", foot)]})

    def on_message(self, message: CanvasMessage) -> None:
        episode = self._calls.episode
        if message["act"] == "sync":
            self._is_watched = True
            self._draw_anew()
        elif message["act"] == "stop":
            self._calls.stop_all()
        elif message["act"] == "answer" and episode:
            answer_question(episode.turn, episode.questions, message)
        elif message["act"] == "narrow" and episode:
            narrow_question(episode.turn, message)
        elif message["act"] == "entry":
            self._start(self._on_click(message["id"], message["value"]))

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        async def attempt() -> None:
            self._problem = ""
            try:
                await work
            except AcpError as error:
                self._problem = str(error)
            finally:
                self._foot = None  # The click has disabled its buttons.
                self._owner.changed()

        self._clicks.add(task := asyncio.create_task(attempt()))
        task.add_done_callback(self._clicks.discard)

    async def _on_click(self, id: str, action: str) -> None:
        self._calls.require_no_call()
        if action != "keep":
            self._owner.require_no_turn()
            if not self._owner.is_free():
                raise UsageError("A cell is running. Try again when it has ended.")
        async with self._calls.between_entries():
            for turn, entry in self._entries().items():
                if entry and turn.id == id and action in self._actions(turn, entry):
                    await self._act(action, turn, entry)

    async def _act(self, action: str, turn: OutsideTurn, entry: ChangeSet) -> None:
        if action == "rewind":
            await self._workspace.rewind_turns([entry], Attempt())
        elif action == "redo":
            await self._workspace.redo(of=entry)
        else:
            await Notes(turn, self._owner.front_end).keep_as_cells()

    def on_note_kept(self, id: str, cells: dict[str, str]) -> None:
        """Has a rewind of the note's entry remove the cells that took the note's place."""
        front_end = self._owner.front_end

        async def follow() -> None:
            async with self._calls.between_entries():
                for turn, entry in self._entries().items():
                    if entry and id in turn.note_ids:
                        entry.add_steps(replace_note(turn, front_end, id, cells))

        self._start(follow())

    def on_window(self) -> None:
        """Writes the notes for which no window was there."""

        async def write() -> None:
            async with self._calls.between_entries():
                for turn, entry in self._entries().items():
                    if turn.has_code_to_keep:
                        await (notes := Notes(turn, self._owner.front_end)).write()
                        notes.go_with(entry)

        is_owed = any(turn.loose_code and turn.has_code_to_keep for turn in self._entries())
        if is_owed and not self._calls.policy.denies(Kind.CELLS):
            self._start(write())
