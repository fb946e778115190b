"""Asks about some rows in a conversation of their own, which is closed afterwards.

It is one prompt with nobody to ask. So it has no view, checkpoint or history, and it touches the
workspace only if the agent asks for something.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
from dataclasses import dataclass, replace
from functools import cached_property

from acp_notebook.agents.launch import Launch
from acp_notebook.agents.presets import Preset
from acp_notebook.batches.content import content_of, repair_of
from acp_notebook.batches.job import Job, Source
from acp_notebook.batches.questions import Group, Reading, Single
from acp_notebook.builtin_terms import ROW
from acp_notebook.engine.configuring import OptionSetter
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.connector import Connector
from acp_notebook.engine.exchanging import exchange, opening_call
from acp_notebook.engine.requests import Route
from acp_notebook.engine.spending import SPENT_BY_ROWS
from acp_notebook.engine.toolbox import Toolbox, with_one_server_if_needed
from acp_notebook.errors import AcpError, AgentTimeout, ConnectError, RpcError
from acp_notebook.permissions.gate import Consent
from acp_notebook.permissions.policy import Verdict
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.content import text_block
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v1.settings import read_settings
from acp_notebook.protocol.v1.updates import Conversation
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry, Message
from acp_notebook.transcript.states import Kind, StopReason
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript, Usage, closing_words
from acp_notebook.workspace.activity import Activity, ActivityOptions
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.terminals import Terminals

MOST_MESSAGES = 10
"""In a row, with no tool call between them."""


class CalledOff(Exception):
    """The batch was stopped, or has reached its cost limit, before the answer was there."""


@dataclass(frozen=True)
class Shared:
    """What all the conversations of a batch share in one process."""

    connector: Connector
    job: Job
    source: Source
    whole: Activity | None = None
    """The activity of the batch, if its rows may change anything."""

    @cached_property
    def launch(self) -> Launch:
        """The agent's, with only the kernel and the MCP servers that the rows may use."""
        launch, policy = self.connector.launch, self.job.policy
        servers = launch.mcp_servers if policy.judge(Kind.OTHER).verdict is Verdict.ALLOW else []
        may_run_code = policy.judge(Kind.KERNEL).verdict is Verdict.ALLOW and self.whole is not None
        return replace(launch, kernel=launch.kernel and may_run_code, mcp_servers=servers)


class RowConversation:
    """One session, from its opening to its deletion. Use it on the event loop."""

    def __init__(self, shared: Shared, connection: Connection, question: Single | Group) -> None:
        self._shared = shared
        self._connection = connection
        self._question = question
        self._id = ""
        self.turn = Transcript()
        self._terminals = Terminals()
        self.conversation = Conversation(
            lambda: self.turn, self._terminals.shown_in, self._observe, self._add_cost
        )
        self.said = ""
        """The agent's last words, however its turn ended."""
        self._is_prompted = False
        self._has_paid_over_the_limit = False
        self._ending: Exception | None = None
        """Why we have cancelled it."""
        self._patience = asyncio.timeout(None)
        self._message_ids: set[str] = set()
        self.turn.listeners.append(self._count_messages)

    @property
    def preset(self) -> Preset:
        return self._connection.preset

    @cached_property
    def _actor(self) -> Actor:
        connector, launch = self._shared.connector, self._shared.launch
        consent = Consent(
            lambda: self._shared.job.policy,
            lambda call, question: connector.memory.trace.decision(self._id, call, question),
        )
        roots = launch.roots
        return Actor(connector.name, roots, consent, launch.env, launch.kernel, self._terminals)

    @cached_property
    def activity(self) -> Activity:
        return self._shared.connector.host.workspace.idle(self._actor, self.turn)

    def before_a_question(self) -> None:
        """A row has nobody to ask."""

    def _observe(self, call: ToolCall) -> None:
        self.activity.observe(call)
        if self._shared.source.cost_left <= 0:  # Its result would go to the model, at a cost.
            self.cancel(CalledOff())

    def _count_messages(self, entry: Entry | None) -> None:
        """OpenCode asks its model again for ever, if every answer breaks off."""
        if isinstance(entry, ToolCall):
            self._message_ids.clear()
        elif isinstance(entry, Message):
            self._message_ids.add(entry.id)
            if len(self._message_ids) > MOST_MESSAGES:
                said = f"The agent began {MOST_MESSAGES} answers, and finished none."
                self.cancel(RpcError(RpcError.INTERNAL, said))

    def _add_cost(self, amount: float, currency: str) -> None:
        """Agents report the cost just before they finish, so one report over the limit may pass."""
        self._spend(Usage(cost=amount, currency=currency))
        if amount and self._shared.source.cost_left <= 0:
            if self._has_paid_over_the_limit:
                self.cancel(CalledOff())
            self._has_paid_over_the_limit = True

    def _spend(self, usage: Usage) -> None:
        self._shared.connector.spending.add(SPENT_BY_ROWS, usage)
        self._shared.source.spent(usage)

    def cancel(self, why: Exception) -> None:
        """Asks the agent to stop, and gives it a while to confirm that and to report its cost."""
        if self._ending:
            return
        self._ending = why
        self._patience.reschedule(
            asyncio.get_running_loop().time() + self._shared.connector.cancel_seconds
        )
        if self._is_prompted:
            self._connection.notify(agent_requests.cancel(self._id))
        if self._shared.whole:
            self.activity.stop_work()

    async def ask(self) -> Reading:
        """Returns each row's answer, or what is wrong with it. Raises if the turn failed."""
        shared = self._shared
        workspace = shared.connector.host.workspace
        late = f"The row was cancelled after {shared.job.timeout:g} s. To wait, raise the timeout."
        loop = asyncio.get_running_loop()
        timer = loop.call_later(shared.job.timeout, lambda: self.cancel(AgentTimeout(late)))
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._close)
            try:
                async with self._patience:
                    if shared.whole:
                        options = ActivityOptions(has_main_thread=True)
                        part = workspace.part_of(shared.whole, self._actor, self.turn, options)
                        self.activity = await stack.enter_async_context(part)
                    await with_one_server_if_needed(self._connection, lambda: self._open(stack))
                    return await self._get_answer()
            except (TimeoutError, RpcError) as error:
                raise self._ending or error from None
            finally:
                timer.cancel()
                self._ending = self._ending or CalledOff()  # There is no more to cancel.

    async def _open(self, stack: contextlib.AsyncExitStack) -> None:
        connection, shared = self._connection, self._shared
        connector, launch, job = shared.connector, shared.launch, shared.job
        toolbox = Toolbox(connection, launch, self, connector.host.kernel)
        stack.push_async_callback(lambda: toolbox.close(failed=not self._id))
        call = opening_call(connection, connector, Method.NEW_SESSION, toolbox.servers)
        if self.preset.takes_row_terms:
            answer = self._question.answer
            schema = json.loads(answer.json_schema) if answer else None
            call = call.with_meta({ROW: {"tools": job.tools, "schema": schema}})
        elif self.preset.meta_without_tools and not job.tools:
            call = call.with_meta(self.preset.meta_without_tools, replacing=True)

        def on_result(result: Json) -> None:
            if (id := agent_requests.session_id_in(result)) and id not in connection.routes:
                self._id = id
                read_settings(self.conversation.settings, result)
                connection.bind(id, Route(self, toolbox.dispatcher))

        if toolbox.endpoint:
            await toolbox.endpoint.ready()
        await connection.request(call, connector.timeout, on_result)
        if not self._id:
            raise ConnectError("The agent did not give the row's session an id of its own.")
        choices = job.choices.copy()
        mode = self.conversation.settings.find("mode")
        if mode and self.preset.mode_without_tools in mode.choices and not job.tools:
            choices.defer("mode", self.preset.mode_without_tools)
        setter = OptionSetter(connection, self._id, self.conversation.settings, connector.timeout)
        warnings = list(toolbox.warnings)
        await choices.apply(setter, launch, warnings)
        for warning in warnings:
            shared.source.warn(warning)

    async def _get_answer(self) -> Reading:
        """If a lone row's answer does not fit the schema, asks once more."""
        question = self._question
        connection, shared = self._connection, self._shared
        instructions = shared.connector.options.standing_instructions
        content = content_of(question, connection, shared.job.attachments, instructions)
        found = question.read(await self._reply_to(content))
        problem = next(iter(found.values()))
        if isinstance(problem, ValueError) and isinstance(question, Single):
            return question.read(await self._reply_to(repair_of(question, connection, problem)))
        return found

    async def _reply_to(self, blocks: list[Json]) -> str:
        turn = self.turn
        if self._is_prompted and self._shared.source.cost_left <= 0:
            self.cancel(CalledOff())
        if self._ending:
            raise self._ending
        turn.open_messages.clear()  # What the agent has said so far is no part of this answer.
        start = len(turn.entries)
        self._is_prompted = True
        try:
            reason = await exchange(
                self._connection, self._id, turn, blocks, self._spend, lambda: self._ending
            )
        finally:
            text = closing_words(turn.entries[start:])
            self.said = text or turn.text
        if self._ending:  # An agent may say that it has ended a turn which it broke off.
            raise self._ending
        if reason == StopReason.END_TURN and await self._was_cut_off():
            reason = StopReason.MAX_TOKENS
        if reason != StopReason.END_TURN:
            raise RpcError(RpcError.INTERNAL, f"The answer did not end ({reason}).")
        if self._shared.whole and self.activity.running_tools.any_left:
            return await self._reply_to([text_block(await self.activity.running_tools.collect())])
        if not text.strip():
            raise RpcError(RpcError.INTERNAL, "The agent ended without an answer.")
        return text

    async def _was_cut_off(self) -> bool:
        process = getattr(self._connection.peer.transport, "process", None)
        timeout = self._shared.connector.timeout
        return process is not None and await self.preset.hides_a_cut_off(process, self._id, timeout)

    async def _close(self) -> None:
        """Deletes the session too, or the rows would crowd the user's own out of the list."""
        connection = self._connection
        endings = (agent_requests.close_session, agent_requests.delete_session)
        try:
            for call in (ending(self._id) for ending in endings if self._id):
                if connection.hello.offers(Method(call.method)):
                    with contextlib.suppress(AcpError):
                        await connection.request(call, self._shared.connector.timeout)
        finally:
            connection.unbind(self)
            if self._terminals.shown_in:
                await self._terminals.close()
