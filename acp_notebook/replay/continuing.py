"""Asks the agent in a conversation of which some turns were only replayed."""

from __future__ import annotations

from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.records.portable import PortablePaths
from acp_notebook.replay import earlier, recording
from acp_notebook.replay.conversation import Cell, Position, RecordedConversation
from acp_notebook.replay.journal import Journal


class Continuing(Prompting):
    """By itself it records nothing, as for a program's prompt in a notebook."""

    def __init__(
        self,
        session: SessionState,
        turn: RunningTurn,
        request: Request,
        journal: Journal,
        conversation: RecordedConversation,
    ) -> None:
        super().__init__(session, turn, request)
        self._journal = journal
        self._conversation = conversation
        self._paths = PortablePaths(session.launch.roots.named[0])
        self._cell = self._asking_cell()
        self.told_before = Position()
        """The position after all the turns that the agent had been sent."""

    def _asking_cell(self) -> Cell:
        return self._journal.running_cell()

    @property
    def _has_cell_ids(self) -> bool:
        return self._journal.has_cell_ids

    async def work(self) -> str:
        async with self._session.one_at_a_time(self.turn):
            return await self.go_on()

    async def go_on(self) -> str:
        """Tells the agent of the turns that it lacks, and asks it. Returns the stop reason."""
        journal = self._journal
        conversation = self._conversation
        is_a_notebooks = journal.is_private and self._has_cell_ids and self._request.is_prompt_cell
        if is_a_notebooks and conversation.is_the_notebooks:
            agent = self._session.connector.name
            made_here = self._session.connector.host.made_here
            above = earlier.not_replayed_above(self._cell.id, agent, journal, self._paths)
            conversation.inherit(turn for turn in above if turn.id not in made_here)
        transcript, notices = await recording.bring_up_to_date(
            self._session, journal, conversation, self.turn, self._paths
        )
        try:
            return await self.ask_the_agent(transcript, notices)
        finally:
            if self.was_heard:
                self.told_before = conversation.mark_all_told()
