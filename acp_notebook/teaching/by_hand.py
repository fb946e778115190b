"""Sends the messages that the user types, right or wrong, and keeps track of what they opened."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from acp_notebook.client import runtime
from acp_notebook.client.agent import Agent
from acp_notebook.client.connection import Connection
from acp_notebook.client.prompting import Prompting, Request
from acp_notebook.client.requests import Route
from acp_notebook.client.session import Session
from acp_notebook.client.toolbox import Toolbox
from acp_notebook.client.turn import Turn, refuse_inside_agent_code
from acp_notebook.errors import RpcError, UsageError
from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.teaching import official
from acp_notebook.teaching.lifecycle import Lifecycle

_OPENERS = ("session/new", "session/fork", "session/load", "session/resume")
_BARE = re.compile(r'"(?:[^"\\]|\\.)*"|(\$[A-Za-z_][\w.]*)')
AFTERMATH_SECONDS = 0.1
CANCEL_SECONDS = 5.0


def parse(text: str) -> Any:
    """JSON in which a `$name` may stand without its quotes. Nothing at all gives None."""
    quoted = _BARE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)
    try:
        return json.loads(quoted) if text.strip() else None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"Nothing was sent, since that is not JSON: {error}. Use double quotes, as in "
            '%acp send initialize {"protocolVersion": 1}'
        ) from None


@dataclass
class Sent:
    remarks: list[str]
    first: int
    """How many messages the trace had before it."""
    reply: Json = field(default_factory=dict)
    """`result` or `error`, once it has come."""


class _Prompt(Prompting):
    """A prompt typed by hand, with the usual view, questions and Stop."""

    def __init__(self, session: Session, turn: Turn, send: Callable[[], asyncio.Future[Json]]):
        super().__init__(session, turn, Request("", main_thread=True))
        self._send = send

    async def _open(self) -> Connection:
        assert self._session._connection
        return self._session._connection

    async def _exchange(self, connection: Connection, blocks: list[Json]) -> str:
        self._connection, self._session._has_history = connection, True
        try:
            return as_text((await self._send()).get("stopReason")) or "unknown"
        except RpcError:
            return "error"  # The reply is shown, and is part of the lesson.


class ByHand:
    """One connection."""

    def __init__(self, agent: Agent, connection: Connection) -> None:
        self._agent, self.connection = agent, connection
        self._known: Json = {"cwd": agent._launch.roots.named[0]}
        self._known |= {"sessionId": agent.session.id} if agent.session.id else {}
        self._offered: Session | None = None
        self.shown = agent.trace.total
        """How many of the trace's messages have been drawn."""

    def _sessions(self) -> dict[str, Session]:
        return {s.id: s for s in self._agent._open if s._connection is self.connection}

    @property
    def lifecycle(self) -> Lifecycle:
        sessions = self._sessions()
        running = [id for id, session in sessions.items() if session._running]
        return Lifecycle(self.connection.hello, list(sessions), running)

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
            self._offered = session = Session(self._agent)
            session._toolbox = Toolbox(self.connection, self._agent._launch, session._workspace)
            return session._toolbox.servers
        found: Any = self._known
        try:
            for key in value[1:].split("."):
                found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, ValueError, TypeError):
            return value
        return found

    def send(self, method: str, params: Any, *, notification: bool | None, wait: bool) -> Sent:
        """`notification=None` goes by what the method is."""
        refuse_inside_agent_code()
        self._agent._require_usable()
        if notification is None:
            notification = not official.definition(method, "Request") and bool(
                official.definition(method, "Notification")
            )

        async def fill() -> Any:
            return self._fill(params)

        filled = runtime.block(fill)
        remarks = self.lifecycle.remarks(method, filled, notification=notification)
        sent = Sent(remarks, self._agent.trace.total)
        session = self._sessions().get(as_text(as_dict(filled).get("sessionId")))
        if notification:
            runtime.block(lambda: self._notify(method, filled, session))
        elif method == "session/prompt" and session and not session._running:
            self._prompt(session, lambda: self._request(method, filled, sent), wait=wait)
        else:
            runtime.block(lambda: self._exchange(method, filled, sent, wait=wait))
        return sent

    async def _notify(self, method: str, params: Any, session: Session | None) -> None:
        self.connection.peer.notify(method, params)
        if method == "session/cancel" and session and (turns := list(session._running)):
            session._workspace.gate.desk.withdraw()
            session._workspace.kernel.close()
            ends = [asyncio.wrap_future(turn._control.future) for turn in turns]
            await asyncio.wait(ends, timeout=CANCEL_SECONDS)
        else:
            await asyncio.sleep(AFTERMATH_SECONDS)

    def _prompt(
        self, session: Session, send: Callable[[], asyncio.Future[Json]], *, wait: bool
    ) -> None:
        turn, host = Turn(agent=self._agent.title), self._agent._host
        turn.cwd, turn._control.background = self._known["cwd"], not wait
        # A turn that outlasts its cell would give an unattended run nothing but a placeholder.
        show = host.watch(turn, turn._control) if wait or host.running_cell()[0] else lambda: None
        errand = _Prompt(session, turn, send)

        async def run() -> None:
            show()
            await errand.run()

        async def gone_out() -> None:
            while errand._connection is None and not turn.done:
                await asyncio.sleep(0)

        session._running.add(turn)
        turn._control.future.add_done_callback(lambda _: session._running.discard(turn))
        if wait:
            turn._wait(lambda: runtime.submit(run()))
        else:
            runtime.submit(run())
            runtime.block(gone_out)

    async def _exchange(self, method: str, params: Any, sent: Sent, *, wait: bool) -> None:
        reply = self._request(method, params, sent)
        if wait:
            with contextlib.suppress(RpcError):
                try:
                    await asyncio.wait_for(asyncio.shield(reply), self._agent._timeout)
                except TimeoutError:
                    sent.remarks.append(f"No reply came within {self._agent._timeout:g} s.")

    def _request(self, method: str, params: Any, sent: Sent) -> asyncio.Future[Json]:
        named, session = as_text(as_dict(params).get("sessionId")), self._offered
        self._offered = None

        def on_result(result: Json) -> None:
            sent.reply["result"] = result
            self._known |= result
            if method == "initialize":
                self.connection.hello = result
            elif method in _OPENERS and (id := as_text(result.get("sessionId")) or named):
                self._adopt(session or self._sessions().get(id) or Session(self._agent), id, result)
            elif method in ("session/close", "session/delete") and named in self._sessions():
                self._agent._forget(self._sessions()[named])

        def on_done(reply: asyncio.Future[Json]) -> None:
            if not reply.cancelled() and isinstance(error := reply.exception(), RpcError):
                sent.reply["error"] = error.to_json()

        reply = self.connection.peer.request(method, params, on_result)
        self._known["requestId"] = self.connection.peer.last_id
        reply.add_done_callback(on_done)
        return reply

    def _adopt(self, session: Session, id: str, result: Json) -> None:
        session.id, session._connection, self._known["sessionId"] = id, self.connection, id
        session._conversation.settings.take(result)
        dispatcher = session._toolbox.dispatcher if session._toolbox else None
        session._conversation.start_history()  # A replay is for the diagram, not the next turn.
        self.connection.bind(id, Route(session._workspace, dispatcher))
        session._conversation.end_history()
        self._agent._remember(session)
        self._agent.session = session
