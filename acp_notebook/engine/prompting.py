"""Runs one prompt: sends it, reads the answer, and cancels it when asked to."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from acp_notebook.engine.briefing import Briefing
from acp_notebook.engine.configuring import find_setting
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.cost_cap import CostCap
from acp_notebook.engine.exchanging import exchange
from acp_notebook.engine.follow_up import expect_follow_up
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.spending import add_usage
from acp_notebook.engine.steering import Steering
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.engine.will_it_ask import why_it_may_not_ask
from acp_notebook.errors import AuthRequired, RpcError, SchemaError
from acp_notebook.prompts.answers import Answer
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.content import text_block
from acp_notebook.shapes import Json
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import AskedAgain, Notice, Remark
from acp_notebook.transcript.states import Kind, Severity, StopReason, ToolStatus, TurnState
from acp_notebook.transcript.turn import Usage, final_answer
from acp_notebook.workspace.activity import Activity


class Prompting(TurnRunner):
    """A turn that the agent answers."""

    def __init__(self, session: SessionState, turn: RunningTurn, request: Request) -> None:
        super().__init__(turn, request.timeout)
        self._session = session
        self._request = request
        self._connection: Connection | None = None
        """Set once the prompt has gone out."""
        self.was_heard = False
        """The agent is known to have kept the prompt, and all that went with it."""

    @property
    def was_sent(self) -> bool:
        return self._connection is not None

    async def work(self) -> str:
        async with self._session.one_at_a_time(self.turn):
            return await self.ask_the_agent()

    async def ask_the_agent(
        self, earlier: Attachment | None = None, notices: Sequence[Notice] = ()
    ) -> str:
        """Call while the session runs no other turn. Returns the stop reason.

        `earlier` holds turns that the agent has yet to hear of, and `notices` are for the user.
        """
        request = self._request
        self._request = replace(request, earlier=earlier, notices=[*request.notices, *notices])
        try:
            return await self._ask_once()
        except AuthRequired:
            if self.turn.tool_calls or not await self._session.connector.restart_after_sign_in():
                raise
        return await self._ask_once()

    async def _ask_once(self) -> str:
        turn = self.turn
        session = self._session
        connection = await self._open()
        # A dormant session's commands were not known until it was opened.
        is_slash_command = session.is_slash_command(self._request.text)
        self._request = request = replace(self._request, is_slash_command=is_slash_command)
        steering = Steering(session, turn, connection)
        options = turn.activity_options(
            request.policy, has_main_thread=request.main_thread, pass_on=steering.pass_on
        )
        try:
            async with session.acting(turn, options) as activity:
                briefing = Briefing(session, request)
                blocks, turn.attachments[:] = await briefing.content(connection, activity)
                for notice in (*request.notices, *self._warnings_about_denials(activity)):
                    turn.add(notice)
                if warning := session.connector.old_code_warning:
                    turn.add(Remark(Severity.WARNING, warning))
                turn.set_state(TurnState.WORKING)
                async with self._with_its_model(connection):
                    with CostCap(session, turn, request.max_cost):
                        return await self._get_answer(connection, steering, briefing, blocks)
        finally:
            expect_follow_up(session, turn, request.policy)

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

    def _warnings_about_denials(self, activity: Activity) -> list[Notice]:
        rules = activity.gate.policy.deny
        denied = [str(rule) for rule in rules if rule.kind not in (Kind.KERNEL, Kind.CELLS)]
        if denied and (why := why_it_may_not_ask(self._session)):
            title = f"--deny {','.join(sorted(denied))} cannot stop what the agent does unasked."
            return [Notice(Severity.WARNING, title, f"It may not ask, since {why}.")]
        return []

    async def _get_answer(
        self, connection: Connection, steering: Steering, briefing: Briefing, blocks: list[Json]
    ) -> str:
        """Sends the prompt. If the answer does not fit the schema, asks once more."""
        answer = self._request.answer
        with steering.during_exchanges():
            reason = await self._first_exchange(connection, briefing, blocks)
            # Some agents end a turn as cancelled after a rejection.
            goes_on = (StopReason.END_TURN, StopReason.CANCELLED)
            while reason in goes_on and not self._control.stopped_by:
                text = await self._overdue_results() or await steering.next_prompt()
                if not text and self._request.after_an_answer:
                    text = await self._request.after_an_answer(self._session.activity)
                if not text:
                    break
                blocks = [text_block(text + (answer.instruction if answer else ""))]
                reason = await self._exchange(connection, blocks)
        if answer is None:
            return reason
        problem = self._read_value(answer, reason)
        if problem is not None and reason == StopReason.END_TURN:
            title = "The answer does not fit the schema."
            notice = AskedAgain(Severity.INFO, title, f"{problem} Asked again.")
            self.turn.add_after_message(notice)
            reason = await self._exchange(connection, [text_block(answer.repair(problem))])
            problem = self._read_value(answer, reason)
        if problem is None:
            return reason
        self.reason = reason
        if reason != StopReason.END_TURN:
            raise SchemaError(
                f"The answer did not end ({reason}), so it has no value. Its text is kept in the "
                "turn. Ask again, perhaps for less."
            )
        raise SchemaError(
            f"The answer does not fit the schema: {problem} Its text is kept in the "
            "turn. Reword the prompt, or loosen the schema."
        )

    async def _first_exchange(
        self, connection: Connection, briefing: Briefing, blocks: list[Json]
    ) -> str:
        reason: str = StopReason.ERROR
        entries_before = len(self.turn.entries)
        try:
            reason = await self._exchange(connection, blocks)
        except RpcError as error:
            if error.code == RpcError.INVALID_PARAMS:
                reason = StopReason.REFUSAL
            raise
        finally:
            self.was_heard = briefing.settle(reason, self.turn.entries[entries_before:])
        return reason

    async def _overdue_results(self) -> str:
        """Waits for the tool calls that the agent gave up on, and returns their results."""
        overdue = self._session.activity.running_tools
        if not overdue.any_left:
            return ""
        title = "The agent stopped waiting for a tool, and gets the result when it is ready."
        self.turn.add_after_message(Notice(Severity.INFO, title))
        results = await overdue.collect()
        return "" if self._control.stopped_by else results

    def _read_value(self, answer: Answer, reason: str) -> str | None:
        """Sets the turn's value, or returns why the answer does not fit."""
        if self._control.stopped_by:
            return None
        if reason != StopReason.END_TURN:  # "12" may be the start of "125".
            return "it did not end."
        try:
            self.turn.value = answer.read(final_answer(self.turn.entries))
        except ValueError as problem:
            return str(problem)
        return None

    async def _exchange(self, connection: Connection, blocks: list[Json]) -> str:
        """Sends one `session/prompt`, and returns its stop reason."""
        session = self._session
        self._control.end_if_stopped()
        self._connection = connection
        self.turn.note_sent(blocks)
        session.note_prompt()

        def count(tokens: Usage) -> None:
            add_usage(self.turn.usage, tokens)
            add_usage(session.conversation.usage, tokens)
            session.connector.spending.add(session.id, tokens)

        control = self._control
        return await exchange(
            connection, session.id, self.turn, blocks, count, lambda: control.stopped_by
        )

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        if self._connection is None:
            return
        self._connection.notify(agent_requests.cancel(self._session.id))
        for call in self.turn.tool_calls:  # Agents report a command that they broke off as done.
            is_running = call.status == ToolStatus.IN_PROGRESS and not call.open_questions
            if is_running and call.kind == Kind.EXECUTE and not call.action:
                call.exit = "stopped"
        self._control.questions.withdraw()
        activity = self._session.activity
        activity.stop_work()
        killing = asyncio.create_task(activity.commands.stop())
        giving_up = asyncio.create_task(self._control.giving_up.wait())
        patience = self._session.connector.cancel_seconds
        await asyncio.wait([work, giving_up], timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        if activity.is_open:
            advice = 'It may still be working. "%acp restart" ends it for certain.'
            self.turn.add(Notice(Severity.WARNING, "The agent did not confirm the cancel.", advice))
        giving_up.cancel()
        await killing
