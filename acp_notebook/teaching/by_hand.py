"""Sends the messages that the user types, right or wrong, and keeps track of what they opened."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from acp_notebook.client.agent import Agent
from acp_notebook.engine.agent import AgentState
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.host import View
from acp_notebook.engine.options import TurnOptions
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.toolbox import Toolbox
from acp_notebook.engine.turn import RunningTurn, refuse_inside_agent_code, wait_for
from acp_notebook.errors import RpcError, UsageError
from acp_notebook.protocol import official
from acp_notebook.protocol.v1.agent_requests import OPENING_METHODS, read_stop_reason, session_id_in
from acp_notebook.protocol.v1.dialect import Dialect
from acp_notebook.protocol.v1.lifecycle import Lifecycle
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v2.capabilities import is_v2
from acp_notebook.protocol.v2.dialect import DialectV2
from acp_notebook.shapes import Json, dig
from acp_notebook.threads import event_loop
from acp_notebook.transcript.states import StopReason

_BARE = re.compile(r'"(?:[^"\\]|\\.)*"|(\$[A-Za-z_][\w.]*)')
AFTERMATH_SECONDS = 0.1
"""How long we wait after a notification, so that what it causes is drawn with it."""
CANCEL_SECONDS = 5.0


def parse(text: str) -> Any:
    """Reads JSON in which a `$name` may stand without its quotes. No text gives None."""
    quoted = _BARE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)
    try:
        return json.loads(quoted) if text.strip() else None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"Nothing was sent, since that is not JSON: {error}. Write it on one line, with double "
            "quotes and a lower-case true or false, as in "
            '%acp send initialize {"protocolVersion": 1}'
        ) from None


@dataclass
class Sent:
    """A message that has gone out."""

    remarks: list[str]
    first: int
    """How many messages the trace had before it."""
    reply: Json = field(default_factory=dict)
    """`result` or `error`, once it has come."""


class _Prompt(Prompting):
    """A prompt typed by hand, with the usual view, questions and Stop."""

    def __init__(
        self, session: SessionState, turn: RunningTurn, send: Callable[[], asyncio.Future[Json]]
    ):
        super().__init__(session, turn, Request(""))
        self._send = send

    async def _open(self) -> Connection:
        assert self._session.connection
        return self._session.connection

    async def _exchange(self, connection: Connection, blocks: list[Json]) -> str:
        self._connection = connection
        self.turn.note_sent(blocks)
        self._session.note_prompt()
        try:
            return read_stop_reason(
                await connection.dialect.until_turn_ends(self._session.id, self._send)
            )
        except RpcError:
            return StopReason.ERROR  # The reply is shown, and is part of the lesson.


class ByHand:
    """The messages that the user sends on one connection."""

    def __init__(self, agent: AgentState, connection: Connection) -> None:
        self._agent = agent
        self._connector = agent.connector
        self.connection = connection
        self._known: Json = {"cwd": agent.connector.launch.roots.named[0]}
        """The values that a `$name` can stand for."""
        if agent.current.id:
            self._known["sessionId"] = agent.current.id
        self._offered: tuple[SessionState, Toolbox] | None = None
        """The session whose tools `$mcpServers` has just stood for."""
        self._drawn = connection.trace.total
        """How many of the trace's messages have been drawn."""

    def take_undrawn(self, sent: Sent, *, has_waited: bool) -> tuple[int, int]:
        """Returns the numbers of the first and the last message to draw for what was sent."""
        # What came since the last command is drawn too, unless other commands have been at work.
        first = self._drawn if self._connector.options.is_manual else sent.first
        self._drawn = self.connection.trace.total if has_waited else sent.first + 1
        return first + 1, self._drawn

    def _sessions(self) -> dict[str, SessionState]:
        return {s.id: s for s in self._agent.open_sessions if s.connection is self.connection}

    @property
    def lifecycle(self) -> Lifecycle:
        sessions = self._sessions()
        running = [id for id, session in sessions.items() if session.running]
        return Lifecycle(self.connection.dialect, self.connection.hello, list(sessions), running)

    def _fill(self, value: Any) -> Any:
        """Replaces each string `$name` with that field of the latest result to have it."""
        if isinstance(value, list):
            return [self._fill(item) for item in value]
        if isinstance(value, dict):
            return {key: self._fill(item) for key, item in value.items()}
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        if value.startswith("$cwd/"):
            return f"{self._known['cwd']}{value[4:]}"
        if value == "$mcpServers":
            session = self._agent.new_session()
            toolbox = Toolbox(self.connection, session.launch, session, session.workspace.kernel)
            self._offered = session, toolbox
            return toolbox.servers
        found: Any = self._known
        try:
            for key in value[1:].split("."):
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, ValueError, TypeError):
            return value
        return found

    def send(self, method: str, params: Any, *, notification: bool | None, wait: bool) -> Sent:
        """Sends one message. With `notification=None`, the method decides which kind it is."""
        refuse_inside_agent_code()
        self._connector.require_usable()
        if notification is None:
            is_request = bool(official.definition(method, "Request"))
            notification = not is_request and bool(official.definition(method, "Notification"))

        async def fill() -> Any:
            return self._fill(params)

        filled = event_loop.block(fill)
        version = self.connection.dialect.version
        if method == Method.INITIALIZE and dig(filled, "protocolVersion") == DialectV2.version:
            version = DialectV2.version
        remarks = self.lifecycle.remarks(method, filled, version, notification=notification)
        sent = Sent(remarks, self.connection.trace.total)
        session = self._sessions().get(session_id_in(filled))
        if notification:
            event_loop.block(lambda: self._notify(method, filled, session))
        elif method == Method.PROMPT and session and not session.running:
            self._prompt(session, lambda: self._request(method, filled, sent), wait=wait)
        else:
            event_loop.block(lambda: self._exchange(method, filled, sent, wait=wait))
        return sent

    async def _notify(self, method: str, params: Any, session: SessionState | None) -> None:
        self.connection.peer.notify(method, params)
        if method == Method.CANCEL and session and (turns := list(session.running)):
            session.activity.gate.questions.withdraw()
            session.activity.kernel.close()
            ends = [asyncio.wrap_future(turn.control.future) for turn in turns]
            await asyncio.wait(ends, timeout=CANCEL_SECONDS)
        else:
            await asyncio.sleep(AFTERMATH_SECONDS)

    def _prompt(
        self, session: SessionState, send: Callable[[], asyncio.Future[Json]], *, wait: bool
    ) -> None:
        turn = session.new_turn(options=TurnOptions(background=not wait))
        prompt = _Prompt(session, turn, send)
        # A turn that outlasts its cell would give an unattended run nothing but a placeholder.
        is_shown = wait or self._connector.host.running_cell()[0]
        start = session.starter(prompt, None if is_shown else lambda turn, control: View())

        async def gone_out() -> None:
            while not prompt.was_sent and not turn.done:
                await asyncio.sleep(0)

        if wait:
            wait_for(turn, start)
        else:
            start()
            event_loop.block(gone_out)

    async def _exchange(self, method: str, params: Any, sent: Sent, *, wait: bool) -> None:
        reply = self._request(method, params, sent)
        if wait:
            timeout = self._connector.timeout
            try:
                await asyncio.wait_for(asyncio.shield(reply), timeout)
            except RpcError:
                pass  # The reply is shown, and is part of the lesson.
            except TimeoutError:
                sent.remarks.append(f"No reply came within {timeout:g} s.")

    def _request(self, method: str, params: Any, sent: Sent) -> asyncio.Future[Json]:
        named = session_id_in(params)
        offered = self._offered
        self._offered = None

        def on_result(result: Json) -> None:
            sent.reply["result"] = result
            self._known |= result
            sessions = self._sessions()
            id = session_id_in(result) or named
            if method == Method.INITIALIZE:
                self.connection.dialect = DialectV2() if is_v2(result) else Dialect()
                self.connection.hello = self.connection.dialect.read_hello(result)
            elif method in OPENING_METHODS and id:
                session = offered[0] if offered else sessions.get(id) or self._agent.new_session()
                self._adopt(session, offered[1] if offered else session.toolbox, id, result)
            elif method in (Method.CLOSE_SESSION, Method.DELETE_SESSION) and named in sessions:
                self._agent.forget(sessions[named])

        def on_done(reply: asyncio.Future[Json]) -> None:
            if not reply.cancelled() and isinstance(error := reply.exception(), RpcError):
                sent.reply["error"] = error.to_json()

        reply = self.connection.peer.request(method, params, on_result)
        self._known["requestId"] = self.connection.peer.last_id
        reply.add_done_callback(on_done)
        if method == Method.LOAD_SESSION and named not in self.lifecycle.running:
            self._keep_replay_apart(named, reply)
        return reply

    def _keep_replay_apart(self, session_id: str, reply: asyncio.Future[Json]) -> None:
        """Keeps the replay of a session that has been open here out of its last turn."""
        if route := self.connection.routes.get(session_id):
            conversation = route.session.conversation
            conversation.start_history()
            reply.add_done_callback(lambda _: conversation.end_history())

    def _adopt(self, session: SessionState, toolbox: Toolbox | None, id: str, result: Json) -> None:
        """Makes a session that the user has opened by hand the current one."""
        self._known["sessionId"] = id
        session.conversation.start_history()  # A replay is for the diagram, not the next turn.
        session.bind(self.connection, id, toolbox, self.connection.dialect.read_result(result))
        session.conversation.end_history()
        self._agent.remember(session)
        self._agent.current = session


_hands: WeakKeyDictionary[Agent, ByHand] = WeakKeyDictionary()


def hand_of(agent: Agent) -> ByHand:
    """Returns what the user has sent so far on the agent's present connection."""
    connector = agent.engine.connector
    connection = connector.connection or event_loop.block(connector.connect)
    if agent not in _hands or _hands[agent].connection is not connection:
        _hands[agent] = ByHand(agent.engine, connection)
    return _hands[agent]
