"""An aside, with its place in the extension's windows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from acp_notebook.change_history.change_set import ChangeSet
from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.jupyter.display.clicks import act_on
from acp_notebook.jupyter.kernel.queue import RequestQueue
from acp_notebook.jupyter.lab.front_ends import WindowInUse
from acp_notebook.jupyter.lab.link import Link
from acp_notebook.loose_code.finding import LooseImports
from acp_notebook.loose_code.following import NoteTaker
from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.messages.canvas import CanvasMessage
from acp_notebook.messages.panel import AsideAsked
from acp_notebook.messages.turns import PatchTurn
from acp_notebook.permissions.policy import Policy
from acp_notebook.replay.aside import Unrecorded
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.states import StopReason, TurnState
from acp_notebook.views.live import LiveTurn
from acp_notebook.workspace.activity import ActivityOptions

_OPTIONS = TurnOptions(background=True, takes_text=True)


class AsideFrontEnd(WindowInUse):
    """The notebook of an aside, for the tools. It also shows the aside while that runs."""

    is_aside = True
    widget_id = ""

    def __init__(
        self, shell: Any, link: Link, queue: RequestQueue, client: str, aside: Aside, cell: str
    ) -> None:
        super().__init__(shell, link, queue, client, aside)
        self.id = aside.id
        self.edited_cell = cell
        self.control = aside.control
        self.tick = aside.say_what_it_waits_for
        self._live = LiveTurn(
            aside, lambda patch: link.send(PatchTurn(self.id, patch)), aside.report_view_failure
        )

    def start(self) -> None:
        self.control.questions.attend()
        self.turn.listeners.append(self._changed)

    def _changed(self, entry: Entry | None) -> None:
        if self.turn.done:
            self._live.close()
        else:
            self._live.changed(entry)

    def on_message(self, message: CanvasMessage) -> None:
        act_on(message, self.turn, self.control, self._live)

    def show_again(self, client: str) -> None:
        """Its views ask for it themselves."""

    def note_prompt(self, cell_id: str, output_id: str) -> None:
        """Notes that a prompt cell holds the turn now, in that output."""
        self.has_prompt = True
        self.cell_id = cell_id
        self.id = output_id


class Aside(RunningTurn, TurnWithNoCell):
    """A turn that is asked in the side panel, or at a cell. Use it on the event loop."""

    def __init__(
        self,
        asked: AsideAsked,
        session: SessionState,
        imports: LooseImports,
        is_free: Callable[[], bool],
        front_end_of: Callable[[Aside], AsideFrontEnd],
    ) -> None:
        """`is_free` says whether no cell of the user's is running or queued."""
        folder = session.launch.roots.named[0]
        super().__init__(asked.text, session.connector.title, folder, _OPTIONS)
        self.id = asked.id
        self.session = session
        self.front_end = front_end_of(self)
        self.notes = NoteTaker(self, self.front_end, session.workspace.history, imports)
        self.entry: ChangeSet | None = None
        """Its entry in the history, if it has ended and may have changed something."""
        self.unrecorded: Unrecorded | None = None
        self.turns_before = 0
        """How many entries the history had had when it ended."""
        self._is_free = is_free

    def may_use_the_kernel(self) -> bool:
        """It cannot wait for a cell whose own prompt is queued behind it."""
        others = (each for each in list(self.session.running) if not isinstance(each, Aside))
        return self._is_free() or any(each.state == TurnState.QUEUED for each in others)

    def activity_options(self, policy: Policy, **options: Any) -> ActivityOptions:
        return replace(
            super().activity_options(policy, **options),
            is_kernel_free=self.may_use_the_kernel,
            around_a_tool=self.notes.around_a_tool,
        )

    def say_what_it_waits_for(self) -> None:
        activity = self.session.activity
        if activity.turn is self and self.state in (TurnState.WORKING, TurnState.BEHIND_A_CELL):
            state = TurnState.BEHIND_A_CELL if activity.kernel.is_waiting else TurnState.WORKING
            if state != self.state:
                self.set_state(state)

    def note_end(self, unrecorded: Unrecorded | None) -> None:
        history = self.session.workspace.history
        self.entry = next((each for each in history if each.changes is self.changes), None)
        self.turns_before = history.count
        self.unrecorded = unrecorded

    @property
    def can_be_added(self) -> bool:
        """Whether a prompt cell could hold it as an answer."""
        is_an_answer = self.done and not (self.error or self.stop_reason == StopReason.CANCELLED)
        has_a_place = self.front_end.has_prompt or self.front_end.edited_cell
        return is_an_answer and not (has_a_place or self.changes.rewound)
