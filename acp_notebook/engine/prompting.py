"""Runs one prompt: sends it, reads the answer, and cancels it when asked to."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

from acp_notebook.engine.configuring import find_setting
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.cost_cap import CostCap
from acp_notebook.engine.follow_up import expect_follow_up
from acp_notebook.engine.last_session import note_last_session
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.spending import add_usage
from acp_notebook.engine.steering import Steering
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.engine.will_it_ask import why_it_may_not_ask
from acp_notebook.errors import AuthRequired, RpcError, SchemaError
from acp_notebook.masking import secrets
from acp_notebook.permissions.rules import CELLS
from acp_notebook.prompts.answers import Answer
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.content import text_block
from acp_notebook.shapes import Json, one_line
from acp_notebook.threads import event_loop
from acp_notebook.tools.catalog import HINT
from acp_notebook.transcript.entries import AskedAgain, Notice
from acp_notebook.transcript.states import Kind, Severity, StopReason, ToolStatus, TurnState
from acp_notebook.transcript.turn import final_answer
from acp_notebook.workspace.changes.account import Account


class Prompting(TurnRunner):
    """A turn that the agent answers."""

    def __init__(self, session: SessionState, turn: RunningTurn, request: Request) -> None:
        super().__init__(turn, request.timeout)
        self._session = session
        self._request = request
        self._workspace = session.workspace
        self._connection: Connection | None = None
        """Set once the prompt has gone out."""

    @property
    def was_sent(self) -> bool:
        return self._connection is not None

    async def work(self) -> str:
        async with self._session.one_at_a_time(self.turn):
            return await self.ask_the_agent()

    async def ask_the_agent(self) -> str:
        """Call while the session runs no other turn. Returns the stop reason."""
        try:
            return await self._ask_once()
        except AuthRequired:
            if self.turn.tool_calls or not await self._session.connector.restart_after_sign_in():
                raise
        return await self._ask_once()

    async def _ask_once(self) -> str:
        turn = self.turn
        request = self._request
        workspace = self._workspace
        control = self._control
        connection = await self._open()
        account = await self._take_checkpoint()
        turn.session_id = self._session.id
        if self._session is self._session.owner.current:
            note_last_session(self._session)
        turn.agent = connection.hello.title or turn.agent
        workspace.conversation.begin(turn)
        on_interrupt = control.interrupt if request.main_thread else None
        workspace.begin(control.questions, request.policy, on_interrupt, control.front_end, account)
        try:
            await self._add_what_the_agent_lacks()
            accepts = connection.hello.prompt_content
            turn.sent, turn.attachments = request.blocks(accepts, local=connection.local_files)
            for notice in (*request.notices, *self._warnings_about_denials()):
                turn.add(notice)
            turn.set_state(TurnState.WORKING)
            async with self._with_its_model(connection):
                with CostCap(self._session, turn, request.max_cost):
                    return await self._get_answer(connection)
        finally:
            workspace.end(cancelled=control.stopped_by is not None)
            await self._take_stock()

    async def _take_stock(self) -> None:
        await self._workspace.take_stock(self.turn)
        expect_follow_up(self._session, self._control, self._request.policy)

    async def _add_what_the_agent_lacks(self) -> None:
        request = self._request
        session = self._session
        # Under a journal, the commands were not known until the session was opened.
        request.is_slash_command = session.is_slash_command(request.text)
        if request.is_slash_command:
            request.context = None
            request.context_mark = None
            return
        if news := "\n".join(self._workspace.news):
            request.news = Attachment("news of its earlier work", "notebook://news", news)
        if cells := await self._workspace.notebook.recall():
            label = "the cells that it made before"
            request.own_cells = Attachment(label, "notebook://own-cells", cells)
        if (instructions := session.connector.instructions) != session.instructions_told:
            text = f"The user's standing instructions, from now on:\n{instructions or 'None.'}"
            request.instructions = Attachment("your instructions", "notebook://instructions", text)
        # Some agents drop an MCP server's instructions, or hide its tools behind a search.
        has_heard = session.has_heard_of_the_kernel or session.preset.heeds_mcp_instructions
        if not has_heard and session.toolbox and session.toolbox.endpoint:
            request.hint = HINT

    @contextlib.asynccontextmanager
    async def _with_its_model(self, connection: Connection) -> AsyncIterator[None]:
        """Sets the model that this turn alone asks for, and afterwards the one before."""
        if self._request.model is None:
            yield
            return
        setter = self._session.option_setter(connection)
        before = find_setting(setter.settings, "model").value
        others = self._session.option_values()
        await setter.switch_model(self._request.model, others)
        try:
            yield
        finally:
            if not connection.peer.error:
                await event_loop.to_the_end(setter.switch_model(before, others))

    async def _open(self) -> Connection:
        return await self._session.ready(self.turn.set_state)

    async def _take_checkpoint(self) -> Account | None:
        loop = asyncio.get_running_loop()
        saying_so = loop.call_later(0.2, self.turn.set_state, TurnState.CHECKPOINTING)
        try:
            return await self._workspace.take_checkpoint()
        finally:
            saying_so.cancel()

    def _warnings_about_denials(self) -> list[Notice]:
        rules = self._workspace.gate.policy.deny
        denied = [str(rule) for rule in rules if rule.kind not in (Kind.KERNEL, CELLS)]
        if denied and (why := why_it_may_not_ask(self._session)):
            title = f"--deny {','.join(sorted(denied))} cannot stop what the agent does unasked."
            return [Notice(Severity.WARNING, title, f"It may not ask, since {why}.")]
        return []

    async def _get_answer(self, connection: Connection) -> str:
        """Sends the prompt. If the answer does not fit the schema, asks once more."""
        answer = self._request.answer
        with Steering(self._session, self.turn, connection) as steering:
            reason = await self._exchange(connection, self.turn.sent)
            while reason == StopReason.END_TURN and not self._control.stopped_by:
                if not (text := await self._overdue_results() or await steering.next_prompt()):
                    break
                self.turn.sent = [text_block(text + (answer.instruction if answer else ""))]
                reason = await self._exchange(connection, self.turn.sent)
        if answer is None:
            return reason
        problem = self._read_value(answer)
        if problem is not None and reason == StopReason.END_TURN:
            title = "The answer does not fit the schema."
            notice = AskedAgain(Severity.INFO, title, f"{problem} Asked again.")
            self._workspace.conversation.add(notice)
            self.turn.sent = [text_block(answer.repair(problem))]
            reason = await self._exchange(connection, self.turn.sent)
            problem = self._read_value(answer)
        if problem is not None:
            self.reason = reason
            raise SchemaError(
                f"The answer does not fit the schema: {problem} Its text is kept in the "
                "turn. Reword the prompt, or loosen the schema."
            )
        return reason

    async def _overdue_results(self) -> str:
        """Waits for the tool calls that the agent gave up on, and returns their results."""
        overdue = self._workspace.running_tools
        if not overdue.any_left:
            return ""
        title = "The agent stopped waiting for a tool, and gets the result when it is ready."
        self._workspace.conversation.add(Notice(Severity.INFO, title))
        results = await overdue.collect()
        return "" if self._control.stopped_by else results

    def _read_value(self, answer: Answer) -> str | None:
        """Sets the turn's value, or returns why the answer does not fit."""
        if self._control.stopped_by:
            return None
        try:
            self.turn.value = answer.read(final_answer(self.turn.entries))
        except ValueError as problem:
            return str(problem)
        return None

    async def _exchange(self, connection: Connection, blocks: list[Json]) -> str:
        """Sends one `session/prompt`, and returns its stop reason."""
        session = self._session
        self._connection = connection
        session.has_history = True
        session.prompts_sent += 1
        if self._request.news:
            self._request.news = None
            self._workspace.news.clear()
        if not self._request.is_slash_command:
            session.instructions_told = session.connector.instructions
            session.has_heard_of_the_kernel = True
        entries_before = len(self.turn.entries)
        result = await connection.prompt(agent_requests.prompt(session.id, blocks))
        if not self._control.stopped_by:
            is_empty = len(self.turn.entries) == entries_before
            await connection.stragglers.wait_after_turn(self.turn, is_empty=is_empty)
        if self._request.context_mark is not None:
            session.context_mark = max(session.context_mark, self._request.context_mark)
        tokens = agent_requests.read_tokens(result)
        add_usage(self.turn.usage, tokens)
        add_usage(session.conversation.usage, tokens)
        session.connector.spending.add(session.id, tokens)
        secrets.learn(self.turn.text)
        if self.turn.model_failed:
            said = one_line(secrets.mask(self.turn.text)[-600:], 600).rstrip(".")
            raise RpcError(
                RpcError.INTERNAL,
                f"The agent's model failed: {said or 'no reason given'}. "
                "Check the model and its key, and ask again.",
            )
        return agent_requests.read_stop_reason(result)

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        if self._connection is None:
            return
        self._connection.notify(agent_requests.cancel(self._session.id))
        for call in self.turn.tool_calls:  # Agents report a command that they broke off as done.
            is_running = call.status == ToolStatus.IN_PROGRESS and not call.open_questions
            if is_running and call.kind == Kind.EXECUTE and not call.action:
                call.exit = "stopped"
        self._control.questions.withdraw()
        self._workspace.stop_work()
        killing = asyncio.create_task(self._workspace.terminals.stop_turn())
        giving_up = asyncio.create_task(self._control.giving_up.wait())
        patience = self._session.connector.cancel_seconds
        await asyncio.wait([work, giving_up], timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        if self._workspace.in_turn:
            advice = 'It may still be working. "%acp restart" ends it for certain.'
            self.turn.add(Notice(Severity.WARNING, "The agent did not confirm the cancel.", advice))
        giving_up.cancel()
        await killing
