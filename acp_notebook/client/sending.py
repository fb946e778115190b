"""Starts a prepared prompt as a turn, under the agent's journal if it has one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.client.turn import Turn, named_in_errors
from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn, wait_for, wait_for_async
from acp_notebook.replay.conversation import RecordedConversation
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.runner import JournalRunner


@dataclass(frozen=True)
class Recipient:
    """The session that a prompt goes to, and where its turns are recorded."""

    session: SessionState
    journal: Journal | None
    recorded: RecordedConversation

    def send(
        self,
        request: Request,
        *,
        background: bool = False,
        alone: bool = False,
        on_start: Callable[[Turn], None] = lambda turn: None,
    ) -> Turn:
        """Starts the turn, and waits for its end unless it runs in the background."""
        options = TurnOptions(background, request.quiet, alone, takes_text=True)
        running, start = self._prepare(request, options)
        turn = Turn(running)
        on_start(turn)
        if background:
            start()
        else:
            with named_in_errors(turn):
                wait_for(running, start)
        return turn

    async def send_async(self, request: Request) -> Turn:
        """Starts the turn, and waits for its end on the caller's own event loop."""
        running, start = self._prepare(request, TurnOptions(quiet=request.quiet, takes_text=True))
        turn = Turn(running)
        start()
        with named_in_errors(turn):
            await wait_for_async(running, running.view.in_its_cell)
        return turn

    def _prepare(
        self, request: Request, options: TurnOptions
    ) -> tuple[RunningTurn, Callable[[], None]]:
        turn = self.session.new_turn(request.text, options)
        turn.note_attached([each.name for each in request.attachments if each.is_a_variable])
        runner: Prompting
        if self.journal:
            runner = JournalRunner(self.session, turn, request, self.journal, self.recorded)
        else:
            self.session.connector.require_usable()
            runner = Prompting(self.session, turn, request)
        return turn, self.session.starter(runner)
