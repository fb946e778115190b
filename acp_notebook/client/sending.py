"""Starts a prepared prompt as a turn, under the agent's journal if it has one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from acp_notebook.client.turn import Turn, named_in_errors
from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn, wait_for, wait_for_async, wait_until
from acp_notebook.replay.aside import AsideRunner
from acp_notebook.replay.continuing import Continuing
from acp_notebook.replay.conversation import RecordedConversation
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.reinstating import Reinstating
from acp_notebook.replay.runner import JournalRunner


@dataclass(frozen=True)
class Recipient:
    """The session that a prompt goes to, and where its turns are recorded."""

    session: SessionState
    journal: Journal | None
    recorded: RecordedConversation

    def journal_for(self, *, is_prompt_cell: bool) -> Journal | None:
        """A notebook's own journal holds only the prompt cells that a user runs."""
        if not (self.journal and self.journal.is_private):
            return self.journal
        is_a_users = is_prompt_cell and self.session.connector.host.is_in_a_notebook()
        return self.journal if is_a_users else None

    def send(
        self,
        request: Request,
        *,
        background: bool = False,
        alone: bool = False,
        on_start: Callable[[Turn], None] = lambda turn: None,
    ) -> Turn:
        """Starts the turn, and waits for its end unless it runs in the background.

        If it does not finish, `on_start` is also called with the earlier answer that then stays.
        """
        takes_fresh = alone and not (self.journal and self.journal.replay_only)
        options = TurnOptions(
            background, request.quiet, alone, takes_text=True, takes_fresh=takes_fresh
        )
        runner = self._runner(request, options)
        start = self.session.starter(runner)
        turn = Turn(runner.turn)
        on_start(turn)
        if background:
            if isinstance(runner, JournalRunner) and runner.holds_its_cell:
                wait_until(runner.goes_to_the_agent, runner.turn, start)
            else:
                start()
            return turn
        try:
            with named_in_errors(turn):
                wait_for(runner.turn, start)
        finally:
            if isinstance(runner, JournalRunner) and runner.displaced:
                old = self.session.new_turn(request.text, replace(options, alone=False))
                wait_for(old, self.session.starter(Reinstating(old, runner.displaced)))
                on_start(Turn(old))
        return turn

    async def send_async(self, request: Request) -> Turn:
        """Starts the turn, and waits for its end on the caller's own event loop."""
        runner = self._runner(request, TurnOptions(quiet=request.quiet, takes_text=True))
        start = self.session.starter(runner)
        turn = Turn(runner.turn)
        start()
        with named_in_errors(turn):
            await wait_for_async(runner.turn, runner.turn.view.in_its_cell)
        return turn

    def aside_runner(self, turn: RunningTurn, request: Request) -> Prompting:
        """Returns what asks a prompt that has no cell, in the same conversation as the cells."""
        turn.note_attached([each.name for each in request.attachments if each.is_a_variable])
        if not self.session.connector.options.is_lazy:
            self.session.connector.require_usable()
        if self.journal:
            return AsideRunner(self.session, turn, request, self.journal, self.recorded)
        return Prompting(self.session, turn, request)

    def _runner(self, request: Request, options: TurnOptions) -> Prompting:
        session = self.session
        turn = session.new_turn(request.text, options)
        turn.note_attached([each.name for each in request.attachments if each.is_a_variable])
        if not session.connector.options.is_lazy:
            session.connector.require_usable()
        if journal := self.journal_for(is_prompt_cell=request.is_prompt_cell):
            return JournalRunner(session, turn, request, journal, self.recorded)
        if self.journal:
            return Continuing(session, turn, request, self.journal, self.recorded)
        return Prompting(session, turn, request)
