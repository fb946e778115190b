"""The controls by which a front end or a caller steers a running turn."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from acp_notebook.engine.options import TurnOptions
from acp_notebook.permissions.open_questions import OpenQuestions
from acp_notebook.threads import event_loop
from acp_notebook.transcript.states import StopCause


class Control:
    """The controls of one turn. `stop` and `interrupt` may be called from any thread."""

    def __init__(self, options: TurnOptions | None = None) -> None:
        self.options = options or TurnOptions()
        self.questions = OpenQuestions()
        self.future: Future[None] = Future()
        """Done when the turn has ended and its views have been told."""
        self.stopped_by: StopCause | None = None
        self.stopping = asyncio.Event()
        self.giving_up = asyncio.Event()
        """Set when we no longer wait for the agent to confirm a cancel."""
        self.unsent: list[str] = []
        """What the user has added to the turn, and the agent has not been given."""
        self.draft = ""
        """What the user has typed to add, and not yet sent."""
        self._send: Callable[[str], None] = self.unsent.append

    def add_text(self, text: str) -> None:
        """Call on the event loop."""
        self.draft = ""
        if text.strip():
            self._send(text)

    def note_draft(self, text: str) -> None:
        self.draft = text.strip()

    @contextlib.contextmanager
    def sending_text_to(self, send: Callable[[str], None]) -> Iterator[None]:
        """Hands over what the user has added so far, and all that is added meanwhile."""
        earlier = self.unsent[:]
        self.unsent.clear()
        self._send = send
        try:
            for text in earlier:
                send(text)
            yield
        finally:
            self._send = self.unsent.append

    def end_if_stopped(self) -> None:
        """Call before a new step. Work that must run to its end may have absorbed the cancel."""
        if self.stopped_by:
            raise asyncio.CancelledError

    def stop(self, cause: StopCause) -> None:
        event_loop.soon(self.stop_now, cause)

    def interrupt(self) -> None:
        self.stop(StopCause.INTERRUPT)

    def stop_now(self, cause: StopCause) -> None:
        """Call on the event loop. An interrupt of a turn that is stopping gives up on the agent."""
        self.questions.refuse_answers()
        if self.stopped_by is None:
            self.stopped_by = cause
        elif cause is StopCause.INTERRUPT:
            self.giving_up.set()
        self.stopping.set()
