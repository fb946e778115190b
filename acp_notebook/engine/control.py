"""The controls by which a front end or a caller steers a running turn."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future

from acp_notebook.permissions.open_questions import OpenQuestions
from acp_notebook.threads import event_loop
from acp_notebook.transcript.states import StopCause
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.front_end import FrontEnd


class Control:
    """The controls of one turn. `stop` and `interrupt` may be called from any thread."""

    def __init__(self) -> None:
        self.questions = OpenQuestions()
        self.front_end = FrontEnd()
        self.future: Future[None] = Future()
        """Done when the turn has ended and its views have been told."""
        self.stopped_by: StopCause | None = None
        self.stopping = asyncio.Event()
        self.giving_up = asyncio.Event()
        """Set when we no longer wait for the agent to confirm a cancel."""
        self.background = False
        self.quiet = False
        """Only questions and failures are shown."""
        self.is_a_batch = False
        self.takes_text = False
        """It is a prompt, to which the user can add."""
        self.added: list[str] = []
        """What the user has added, and that has not been dealt with yet."""
        self.on_added: Callable[[], None] = lambda: None
        self.warning = ""
        """A Python warning that is still to be given to whoever gets the turn."""
        self.alone = False
        """The turn is all that its cell shows."""
        self.in_its_cell: Callable[[], bool] = lambda: True
        """Says whether the cell that started the turn is the one that is running."""
        self.watch_follow_up: Callable[[Transcript, Control], Callable[[], None]] | None = None
        """Like `Host.watch`, for what the agent asks after this turn. Call it on the event loop."""

    def add_text(self, text: str) -> None:
        """Call on the event loop."""
        if text.strip():
            self.added.append(text)
            self.on_added()

    def stop(self, cause: StopCause) -> None:
        event_loop.soon(self.stop_now, cause)

    def interrupt(self) -> None:
        self.stop(StopCause.INTERRUPT)

    def stop_now(self, cause: StopCause) -> None:
        """Call on the event loop. An interrupt of a turn that is stopping gives up on the agent."""
        self.questions.withdrawn = True
        if self.stopped_by is None:
            self.stopped_by = cause
        elif cause is StopCause.INTERRUPT:
            self.giving_up.set()
        self.stopping.set()
