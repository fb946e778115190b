"""The state of one conversation, and how it is opened on a connection. Use it on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from acp_notebook.agents.presets import Preset
from acp_notebook.engine.choices import Choices
from acp_notebook.engine.configuring import OptionSetter
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.connector import Connector, Progress, ignore_progress
from acp_notebook.engine.exchanging import opening_call
from acp_notebook.engine.host import Watch
from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.requests import Route
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.engine.stragglers import EMPTY_SECONDS, until_quiet
from acp_notebook.engine.toolbox import Toolbox, with_one_server_if_needed
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import AuthRequired, ConnectError, RpcError, Unsupported, UsageError
from acp_notebook.log import log
from acp_notebook.permissions.gate import Consent
from acp_notebook.permissions.policy import Policy, Verdict
from acp_notebook.prompts.replayed import set_apart_attachments
from acp_notebook.protocol.v1 import agent_requests
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v1.settings import read_settings
from acp_notebook.protocol.v1.updates import Conversation
from acp_notebook.shapes import Json
from acp_notebook.threads import event_loop
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import Kind, StopCause, TurnState
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript, Usage
from acp_notebook.workspace.activity import Activity, ActivityOptions
from acp_notebook.workspace.actor import Actor

OpenFollowUp = Callable[[], Awaitable[object] | None]
_KEEPS_THE_ID = (Method.LOAD_SESSION, Method.RESUME_SESSION)


@dataclass
class Told:
    """What the agent's session has been sent so far."""

    prompts: int = 0
    """How many, finished or not."""
    instructions: bool = False
    """It has the user's standing instructions, and our hint on how to use the kernel."""
    of_another_kernel: bool = False
    """It knows the variables of a kernel that has ended, and has yet to hear of this one's."""
    context_mark: int = 0
    """How far into the kernel's history it has been told of the user's cells."""


class SessionOwner(Protocol):
    """What a session needs from the agent that it belongs to."""

    connector: Connector
    policy: Policy

    def activity(
        self, session: SessionState, turn: RunningTurn, options: ActivityOptions
    ) -> contextlib.AbstractAsyncContextManager[Activity]: ...
    def remember(self, session: SessionState) -> None: ...
    def forget(self, session: SessionState) -> None: ...


class SessionState:
    """All that we hold of one session. It outlasts the connections that it is opened on."""

    def __init__(self, owner: SessionOwner, choices: Choices) -> None:
        self.owner = owner
        self.choices = choices
        self.connector = connector = owner.connector
        self.launch = launch = connector.launch
        self.workspace = connector.host.workspace
        self.id = ""
        self.history: list[Transcript] = []
        """The turns that the agent replayed when this session was loaded."""
        self.warnings: list[str] = []
        consent = Consent(lambda: owner.policy, self._trace_decision)
        self.actor = Actor(connector.name, launch.roots, consent, launch.env, launch.kernel)
        self.conversation = Conversation(
            self.new_turn,
            self.actor.terminals.shown_in,
            lambda call: self.activity.observe(call),
            self._add_cost,
        )
        self.connection: Connection | None = None
        """The connection on which it is open. After a restart, that is no longer the agent's."""
        self.toolbox: Toolbox | None = None
        self.running: set[RunningTurn] = set()
        """The turns that are running or queued."""
        self.has_history = False
        """The agent holds something of this conversation that a restart should pick up."""
        self.told = Told()
        self.times_lost = 0
        """How often the agent has lost the conversation, and begun a new one."""
        self.open_follow_up: OpenFollowUp | None = None
        """Set by each turn as it ends, if a late question can be shown where it was."""
        self._is_closed = False
        self._busy = asyncio.Lock()
        self._opening = asyncio.Lock()

    @cached_property
    def activity(self) -> Activity:
        """The one that is open, or else the last. The agent's requests go to it."""
        return self.workspace.idle(self.actor, self.conversation.turn)

    @property
    def is_dormant(self) -> bool:
        """Whether it is a lazy agent's, and nothing has needed it yet."""
        return self.connector.options.is_lazy and self.connection is None

    @property
    def preset(self) -> Preset:
        return self.connection.preset if self.connection else self.launch.preset

    @property
    def slash_commands(self) -> list[str]:
        return [f"/{command.get('name')}" for command in self.conversation.commands]

    def is_slash_command(self, text: str) -> bool:
        return next(iter(text.split(maxsplit=1)), "") in self.slash_commands

    def reaches_kernel(self, of_the_turn: Policy, *, is_attended: bool) -> bool:
        """Says whether the agent has the kernel's tools, and may be allowed to run code."""
        verdict = (self.actor.consent.policy | of_the_turn).judge(Kind.KERNEL).verdict
        may_run = verdict is Verdict.ALLOW or (verdict is Verdict.ASK and is_attended)
        has_tools = (
            self.launch.kernel if self.is_dormant else self.toolbox and self.toolbox.endpoint
        )
        return bool(has_tools) and may_run

    def option_values(self) -> dict[str, str | bool]:
        return {setting.id: setting.value for setting in self.conversation.settings.all()}

    def _add_cost(self, amount: float, currency: str) -> None:
        if self.told.prompts:  # Otherwise it is what a loaded session had cost before.
            self.connector.spending.add(self.id, Usage(cost=amount, currency=currency))

    def _trace_decision(self, call: ToolCall, question: Question) -> None:
        self.connector.memory.trace.decision(self.id, call, question)

    def note_prompt(self) -> None:
        self.has_history = True
        self.told.prompts += 1
        self.connector.host.made_here.add(self.id)

    def note_earlier_turns(self, ids: Iterable[str], prompts: int = 0) -> None:
        """Notes that the conversation goes on from these sessions or records."""
        self.told.prompts += prompts
        self.told.of_another_kernel |= not self.connector.host.made_here.issuperset(ids)

    def new_turn(self, prompt: str = "", options: TurnOptions | None = None) -> RunningTurn:
        return RunningTurn(prompt, self.connector.title, self.launch.roots.named[0], options)

    def starter(self, runner: TurnRunner, watch: Watch | None = None) -> Callable[[], None]:
        """Prepares a turn's view on the caller's thread. Returns the function that starts it."""
        turn = runner.turn
        turn.view = (watch or self.connector.host.watch)(turn, turn.control)

        async def run() -> None:
            turn.start_view()
            await runner.run()
            if turn.control.options.background:  # It may never be waited for.
                turn.give_warning()

        # The history keeps the turn and so `on_end`, which must not keep a closed session alive.
        of_session, of_agent = self.running, self.connector.running

        def on_end(_: object) -> None:
            of_session.discard(turn)
            of_agent.discard(turn)

        def start() -> None:
            self.running.add(turn)
            self.connector.running.add(turn)
            turn.control.future.add_done_callback(on_end)
            event_loop.submit(run())

        event_loop.loop()  # An interrupt can only be passed on once the loop exists.
        return start

    @contextlib.asynccontextmanager
    async def one_at_a_time(self, turn: RunningTurn) -> AsyncIterator[None]:
        """Holds the turn back until the turns before it, and any rewind, have ended."""
        if self._busy.locked():
            turn.set_state(TurnState.QUEUED)
        async with self._busy:
            await self.workspace.until_restored()
            yield

    @contextlib.asynccontextmanager
    async def acting(self, turn: RunningTurn, options: ActivityOptions) -> AsyncIterator[Activity]:
        """Opens the activity of a turn, to which the agent's updates and requests then go."""
        async with self.owner.activity(self, turn, options) as activity:
            self.activity = activity
            if self.conversation.turn is not turn:
                self.conversation.begin(turn)
            turn.name_session(self.id, self.connector.title)
            yield activity

    def before_a_question(self) -> Awaitable[object] | None:
        """Opens a turn for a question that comes outside any, and returns what to wait for."""
        return self.open_follow_up() if self.open_follow_up else None

    def require_idle(self) -> None:
        if self.running:
            raise UsageError("A turn is still running in this session. Stop it, or wait for it.")

    def cancel(self) -> None:
        """Cancels the running and queued turns. Any thread may call it."""
        for turn in list(self.running):
            turn.control.stop(StopCause.CANCEL)

    async def cancel_and_wait(self) -> None:
        turns = list(self.running)
        self.cancel()
        for turn in turns:
            await asyncio.shield(asyncio.wrap_future(turn.control.future))

    async def choose(self, key: str, value: str | bool) -> None:
        """Sets an option. For a dormant session, it is set when the session opens."""
        if self.is_dormant:
            return self.choices.defer(key, value)
        setter = self.option_setter(await self.ready())
        option_id, sent = await setter.set(key, value)
        self.choices.keep(option_id, sent, checked=True)
        self.choices.as_typed[key.lower()] = str(value)

    def option_setter(self, connection: Connection) -> OptionSetter:
        return OptionSetter(connection, self.id, self.conversation.settings, self.connector.timeout)

    async def fork(self) -> SessionState:
        connection = None if self.is_dormant else await self.ready()
        choices = (
            self.choices.for_a_fork(self.option_values()) if connection else self.choices.copy()
        )
        twin = SessionState(self.owner, choices)
        twin.told = replace(self.told)
        if connection:
            connection.require(Method.FORK_SESSION, "forking a session")
            await twin.attach(connection, Method.FORK_SESSION, self.id)
        twin.actor.notes_for_agent.extend(self.actor.notes_for_agent)
        self.workspace.history.share(self.actor, twin.actor)
        return twin

    async def become_a_fork(self, connection: Connection) -> None:
        """Goes on in a fork of the agent's session, which so stays as it is."""
        self.choices.inherited.update(self.option_values())
        await self.detach()
        await self.attach(connection, Method.FORK_SESSION, self.id)

    async def continue_from(self, id: str, progress: Progress) -> None:
        """Opens the stored session with that id, or else a new one with a warning."""
        self.id = id
        self.has_history = bool(id)
        await self.ready(progress)
        if self.has_history:
            self.note_earlier_turns([id], max(1, len(self.history)))
        elif not self.warnings:
            self.warnings.append("There is no earlier session to continue, so this is a new one.")

    async def close(self) -> None:
        """Ends the session in the agent, and then here."""
        if not self.is_dormant:
            connection = await self.ready()
            connection.require(Method.CLOSE_SESSION, "closing a session")
            await self.cancel_and_wait()
            await connection.request(agent_requests.close_session(self.id), self.connector.timeout)
        await self.release()

    async def release(self) -> None:
        """Gives up all that the session holds here. It cannot be used again."""
        self._is_closed = True
        self.owner.forget(self)
        await self.actor.terminals.close()
        await self.detach()

    async def ready(self, progress: Progress = ignore_progress) -> Connection:
        """Returns the connection, with this session open on it: afresh, or after a restart."""
        if self._is_closed:
            raise UsageError('This session is closed. Start another with "%acp new".')
        async with self._opening:
            while True:
                connection = await self.connector.connect(progress)
                if self.connection is not connection:
                    progress(TurnState.OPENING)
                    try:
                        await self._open_on(connection)
                    except AuthRequired:
                        if not await self.connector.restart_after_sign_in():
                            raise
                        continue
                if await self.connector.has_right_settings(connection):
                    return connection

    async def _open_on(self, connection: Connection) -> None:
        had_history = self.has_history
        if had_history and await self._pick_up(connection):
            return
        await self.attach(connection, Method.NEW_SESSION)
        if had_history:
            self.times_lost += 1
            self.told = Told(context_mark=self.told.context_mark)
            self.warnings.append(
                "The agent could not pick the conversation up, so this is a new one."
            )

    async def _pick_up(self, connection: Connection) -> bool:
        """Tries to go on with the conversation that an earlier connection held."""
        for method in (Method.RESUME_SESSION, Method.LOAD_SESSION):
            if not connection.hello.offers(method):
                continue
            try:
                await self.attach(connection, method, self.id)
                return True
            except AuthRequired:
                raise
            except (RpcError, Unsupported) as error:
                log.info("%s could not pick the conversation up: %s", method, error)
        return False

    def bind(self, connection: Connection, id: str, toolbox: Toolbox | None, result: Json) -> None:
        """Takes the response that opened the session, and routes the session's messages here."""
        self.id = id
        self.connection = connection
        self.toolbox = toolbox
        read_settings(self.conversation.settings, result)
        self.conversation.commands = (
            agent_requests.commands_in(result) or self.conversation.commands
        )
        connection.bind(id, Route(self, toolbox.dispatcher if toolbox else None))

    async def attach(self, connection: Connection, method: Method, source: str = "") -> None:
        """Opens the session in the agent. `source` is the session to load, resume or fork."""
        await with_one_server_if_needed(
            connection, lambda: self._attach(connection, method, source)
        )

    async def _attach(self, connection: Connection, method: Method, source: str) -> None:
        # An agent that has the session open already may keep the servers that it was first given.
        kept = self.toolbox if self.connection is connection else None
        toolbox = kept or Toolbox(connection, self.launch, self, self.workspace.kernel)
        if source:
            self.conversation.start_history()
        try:
            await self._send_opening(connection, method, source, toolbox)
        except BaseException:
            if not kept:
                if method in _KEEPS_THE_ID:
                    del connection.routes[source]
                await toolbox.close(failed=True)
            raise
        finally:
            replayed = self.conversation.end_history()
        self.history = replayed
        for turn in replayed:
            set_apart_attachments(turn)
            turn.name_session(self.id, self.connector.title)
        self.warnings = self._opening_warnings(connection, toolbox)
        self.has_history = bool(source)
        self.owner.remember(self)
        try:
            await self.choices.apply(self.option_setter(connection), self.launch, self.warnings)
        except BaseException:
            # It must not be prompted in a mode that does not ask, so it is opened again.
            self.connection = None
            await toolbox.close()
            raise

    async def _send_opening(
        self, connection: Connection, method: Method, source: str, toolbox: Toolbox
    ) -> None:
        call = opening_call(connection, self.connector, method, toolbox.servers, source)

        def on_result(result: Json) -> None:
            id = source if method in _KEEPS_THE_ID else agent_requests.session_id_in(result)
            if id and (method in _KEEPS_THE_ID or id not in connection.routes):
                self.bind(connection, id, toolbox, result)

        if method in _KEEPS_THE_ID:  # The agent replays the history before it responds.
            connection.bind(source, Route(self, toolbox.dispatcher))
        if toolbox.endpoint:
            await toolbox.endpoint.ready()
        result = await connection.request(call, self.connector.timeout, on_result)
        if self.connection is not connection and agent_requests.session_id_in(result):
            raise Unsupported(
                "The agent gave the new session the id of one that is open, so their messages "
                'could not be told apart. Use "%acp restart" to begin anew.'
            )
        if self.connection is not connection:
            raise ConnectError(f"The agent answered {method} without a session id.")
        if method == Method.LOAD_SESSION and not self.conversation.has_replayed:
            await until_quiet(self.conversation.turn, EMPTY_SECONDS)

    def _opening_warnings(self, connection: Connection, toolbox: Toolbox) -> list[str]:
        warnings = list(toolbox.warnings)
        if self.launch.roots.extra and not connection.hello.takes_added_folders:
            warnings.append("This agent cannot be told of added folders. Name them in a prompt.")
        if toolbox.dispatcher and not toolbox.dispatcher.listed and connection.preset.tools_ignored:
            warnings.append(connection.preset.tools_ignored)
        return warnings

    async def detach(self) -> None:
        """Stops routing the session's messages here, and tells the agent nothing."""
        connection = self.connection
        self.connection = None
        self.has_history = False
        if connection:
            connection.unbind(self)
        if self.toolbox:
            await self.toolbox.close()
