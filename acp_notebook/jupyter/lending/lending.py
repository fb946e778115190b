"""A kernel's sharing: it opens and closes the port, and joins the calls to the notebook's views."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from acp_notebook.engine.turn import refuse_inside_agent_code
from acp_notebook.jupyter.display.outputs import Slot, Widget
from acp_notebook.jupyter.kernel.tap import Origin
from acp_notebook.jupyter.lab.front_ends import WindowInUse, root_of
from acp_notebook.jupyter.lab.questions import open_question
from acp_notebook.jupyter.lab.redrawing import Drawing
from acp_notebook.jupyter.lending.board import Board
from acp_notebook.jupyter.lending.card import ShareCard, policy_in_words, shared_card
from acp_notebook.jupyter.parts import Parts
from acp_notebook.messages.canvas import CanvasMessage, Patch
from acp_notebook.messages.sharing import BoardEvent, NoteKept, PatchBoard, StopSharingClicked
from acp_notebook.messages.turns import Hello, Sharing, StopClicked, WindowEvent
from acp_notebook.permissions.policy import Policy
from acp_notebook.sharing.calls import Calls
from acp_notebook.sharing.listener import Listener
from acp_notebook.sharing.turn import OutsideTurn
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import main_thread, on_main_thread
from acp_notebook.transcript.changes import Changes
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import TurnState
from acp_notebook.transcript.turn import Transcript

_REDRAW_SECONDS = 0.05
_PRESENCE_SECONDS = 2.0
"""While a call is under way, how often its state is looked at, and whether a window is there."""
_WITHOUT_WIDGETS = "The work of agents outside is shown here while the kernel is shared."


class Lending:
    """There is one for each kernel that has shared. All but `share` and `stop` is for the loop."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._kernel_id = uuid.uuid4().hex[:8]
        self.front_end = self._front_end_of(Origin(parts.shell.kernel))
        self.require_no_turn = parts.agents.require_idle
        workspace = parts.agents.host.workspace
        self.calls = Calls(workspace, self)
        self._board = Board(workspace, self.calls, self, self._send)
        self._can_ask = False
        self._listener: Listener | None = None
        self._card: ShareCard | None = None
        self._loose: list[tuple[list[str], Changes]] = []
        """For the card, each turn's code that no note holds. The history may forget the turn."""
        self._widget: tuple[Widget, Slot] | None = None
        self._has_widgets = False
        self._redrawing: asyncio.TimerHandle | None = None
        self._following: asyncio.Task[None] | None = None
        self._stopping: asyncio.Task[None] | None = None
        parts.link.subscribe(self._on_event)
        parts.shell.events.register("pre_run_cell", self._before_a_cell)

    @property
    def is_shared(self) -> bool:
        return self._listener is not None

    @property
    def changing_turn(self) -> OutsideTurn | None:
        """The calls that are about to be an entry of the history."""
        return self.calls.episode.turn if self.calls.episode and self.calls.is_changing else None

    @property
    def policy(self) -> str:
        return policy_in_words(self.calls.policy, is_attended=self._can_ask)

    def _front_end_of(self, origin: Origin) -> WindowInUse:
        parts = self._parts
        return WindowInUse(parts.shell, parts.link, parts.queue, origin.client, Transcript())

    def share(self, policy: Policy) -> None:
        """Shares the kernel, or changes the policy. Call it on the thread that runs the cell."""
        refuse_inside_agent_code()
        parts = self._parts
        origin = Origin(parts.shell.kernel)
        self._can_ask = origin.is_in_a_notebook and parts.tap.installed
        root = event_loop.block(partial(self._open, policy, self._front_end_of(origin)))
        drawing = Drawing(parts.drawings, is_in_a_notebook=origin.is_in_a_notebook)
        card = ShareCard(Slot(origin), drawing, shared_card(self.policy, root))
        needs_a_widget = self._can_ask and not self.front_end.has_extension
        event_loop.block(partial(self._move_to, card, Slot(origin) if needs_a_widget else None))

    async def _open(self, policy: Policy, front_end: WindowInUse) -> Path:
        """Returns the root folder of Jupyter's server, or the nearest thing to it."""
        link, client = self._parts.link, front_end.client
        self.front_end = front_end
        self.calls.set_terms(policy)
        notebook = front_end.saved_notebook()
        if self._listener is None:
            self._listener = Listener(self._kernel_id, notebook, self.calls.take)
            await self._listener.start()
        self.changed()
        root = root_of(link.windows[client]) if front_end.has_extension else None
        return root or (notebook.parent if notebook else Path.cwd())

    async def _move_to(self, card: ShareCard, place: Slot | None) -> None:
        if self._card:
            self._card.show_loose_code("")
            self._card.replace("The kernel has been shared again since, by a later command.")
        self._card = card
        self._close_widget()
        if place:
            self._widget = Widget(place, self._parts.tap, self._on_widget, _WITHOUT_WIDGETS), place
        self.changed()

    def _close_widget(self) -> None:
        if self._widget:
            widget, place = self._widget
            place.show({"text/plain": ""}, late=True)
            widget.close()
        self._widget = None
        self._has_widgets = False

    def stop(self) -> bool:
        """Ends the sharing, and says whether there was any. Call it on the user's thread."""
        refuse_inside_agent_code()
        was_shared = self.is_shared
        event_loop.block(self._stop, serve=on_main_thread())
        return was_shared

    async def _stop(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
            self.calls.stop_all("The user has stopped sharing the notebook.")
            if self._card:
                self._card.replace("This kernel is no longer shared.")
            self._close_widget()
            async with self.calls.between_entries():
                self.changed()

    def _before_a_cell(self, info: Any) -> None:
        """The cell may read the history, or rewind it. A variable inspector's code is no cell."""
        if self.calls.is_open and info.store_history and not main_thread.is_in_a_job:
            with contextlib.suppress(KeyboardInterrupt):
                event_loop.block(self.calls.end_entry, serve=on_main_thread())

    def is_free(self) -> bool:
        return self._parts.idleness.is_free()

    def is_attended(self) -> bool:
        return self._has_widgets or bool(self._parts.link.windows_beside(self.front_end.client))

    def show(self, turn: OutsideTurn) -> None:
        taken_back = 0

        def on_change(entry: Entry | None) -> None:
            nonlocal taken_back
            if taken_back != (taken_back := len(turn.changes.taken_back)):
                self._parts.watcher.note_rewind()
            self.changed()

        turn.listeners.append(on_change)
        self._loose = [*(each for each in self._loose if each[0]), (turn.loose_code, turn.changes)]
        self._board.show(turn)

    def note_runs(self, agent: str, runs: list[Run]) -> None:
        if codes := [run.action.code for run in runs if not run.only_looked]:
            self._parts.watcher.note_code_of(agent, codes)

    def changed(self) -> None:
        if self._redrawing is None:
            self._redrawing = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self._redrawing = None
        self._board.refresh()
        self._parts.bar.publish()
        if self._card:
            standing = (codes for codes, changes in self._loose if not changes.is_kernel_back)
            self._card.show_loose_code("\n\n".join(chain.from_iterable(standing)))
        if self.calls.first and (self._following is None or self._following.done()):
            self._following = asyncio.create_task(self._follow_the_calls())

    async def _follow_the_calls(self) -> None:
        """Withdraws a question that no window is left to show."""
        while self.calls.first:
            await asyncio.sleep(_PRESENCE_SECONDS)
            episode = self.calls.episode
            if episode and episode.questions.any_open and not self._has_widgets:
                await self._parts.link.find(self.front_end.client, ())
                if not self.is_attended():
                    episode.questions.leave()
            self.changed()

    def state(self) -> str:
        """Says to the user what the first call waits for, or "" if there is none."""
        episode = self.calls.episode
        if not self.calls.first:
            return ""
        if episode and episode.questions.any_open:
            return "waiting for you"
        if not self.is_free():
            return "a call waits for your cell"
        return episode.turn.state if episode and self.calls.is_open else TurnState.WORKING

    def status(self) -> Sharing:
        turn = self.calls.episode.turn if self.calls.episode else None
        first = self.calls.first
        questions = (open_question(each, turn) for each in turn.entries) if turn else ()
        return {
            "is_open": self.is_shared,
            "is_changing": self.calls.is_changing,
            "entry": turn.id if turn else "",
            "agent": first.actor.name if first else turn.agent if turn else "",
            "state": self.state(),
            "question": next(filter(None, questions), None),
        }

    def _send(self, patch: Patch) -> None:
        if self._widget:
            self._widget[0].send(patch)
        if self.front_end.has_extension:
            self._parts.link.send(PatchBoard(patch))

    def _on_widget(self, message: CanvasMessage) -> None:
        self._has_widgets = self._widget is not None
        self._board.on_message(message)

    def _on_event(self, client: str, event: WindowEvent) -> None:
        match event:
            case BoardEvent(message):
                self._board.on_message(message)
            case NoteKept(id, cells):
                self._board.on_note_kept(id, cells)
            case StopClicked():
                self.calls.stop_all()
            case StopSharingClicked():
                self._stopping = asyncio.create_task(self._stop())
            case Hello():
                self._board.on_window()
                if self._listener:
                    self._listener.follow(self.front_end.saved_notebook())


class Share:
    """A kernel that is shared."""

    def __init__(self, lending: Lending) -> None:
        self._lending = lending

    def close(self) -> None:
        """Ends the sharing, and stops any call that is under way."""
        self._lending.stop()

    def _ipython_display_(self) -> None:
        """Shows nothing, since its card is in the cell already."""
