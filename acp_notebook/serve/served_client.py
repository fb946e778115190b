"""One client of a served agent: its own process, and only its own sessions."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable
from typing import NamedTuple

from acp_notebook.agents.launch import Launch
from acp_notebook.engine.handshake import not_started
from acp_notebook.errors import AcpError, ConnectionLost, RpcError
from acp_notebook.protocol.v1.agent_requests import session_id_in
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.wire import addressing
from acp_notebook.wire.framing import pieces_of
from acp_notebook.wire.transport import Transport

STDERR_SECONDS = 0.05
"""How long we wait for what the agent writes to stderr as it fails."""


def parse(text: str | bytes) -> Json | None:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and message.keys() & {"id", "method"} else None


class _Request(NamedTuple):
    """A request of the client's that has no response yet."""

    id: object = None
    method: str = ""
    session: str = ""


class ServedClient:
    """Relays between a client and its process.

    A process each is not enough to keep clients apart, since real agents store their sessions on
    disk. So `owned` holds the ids that this client was given, and no other is let through.
    """

    def __init__(
        self, launch: Launch, owned: set[str], deliver: Callable[[Json, str], None]
    ) -> None:
        """`deliver` gets each message for the client, and the session that it is about."""
        self._owned = owned
        self._deliver = deliver
        self._launch = launch
        self.code = launch.code
        """Identifies the `%%agent` code that its process was started with."""
        self._process: Transport | None = None
        self._asked: dict[str, _Request] = {}
        self._has_asked = False
        self._failure = ""
        """Why the process has ended, or could not be started."""
        self.ended = asyncio.Event()

    async def start(self) -> None:
        """Starts the process. If that fails, the client's first request is told why."""
        try:
            process = self._launch.transport(cookies={})
            await process.open(self)
            self._process = process
        except AcpError as error:
            self.lost(error)
        except (OSError, ValueError) as error:
            self.lost(not_started(self._launch, error))

    def from_client(self, message: Json) -> None:
        method = as_text(message.get("method"))
        params = message.get("params")
        named = dig(params, "sessionId")
        if method and named is not None and as_text(named) not in self._owned:
            if "id" in message:
                error = RpcError(RpcError.NOT_FOUND, "This client has no such session").to_json()
                self._deliver({"jsonrpc": "2.0", "id": message["id"], "error": error}, "")
            return
        if method and "id" in message:
            self._asked[repr(message["id"])] = _Request(message["id"], method, as_text(named))
            self._has_asked = True
        if self._failure:
            self._end_with_the_reason()
        elif self._process:
            self._process.send(json.dumps(message))

    def received(self, text: str) -> None:
        with contextlib.suppress(RecursionError):
            for _, message in pieces_of(text):
                if message:
                    self._to_client(message)

    def _to_client(self, message: Json) -> None:
        session = addressing.session_of(message)
        # A replay and its response stay on one stream, whenever the session's own is opened.
        attaching = {s for _, m, s in self._asked.values() if m in addressing.REOPENING_METHODS}
        if "method" not in message:
            _, method, session = self._asked.pop(repr(message["id"]), _Request())
            result = as_dict(message.get("result"))
            if "sessions" in result:
                listed = as_dicts(result["sessions"])
                result["sessions"] = [s for s in listed if session_id_in(s) in self._owned]
            opened = addressing.session_opened_by(message)
            if opened and method in (Method.NEW_SESSION, Method.FORK_SESSION):
                self._owned.add(opened)
                session = ""
        elif subagent := addressing.subagent_announced_by(message):
            self._owned.add(subagent)
        session = "" if session in attaching else session
        if dig(message, "error", "code") == RpcError.INTERNAL:
            # Its traceback travels on stderr, which the client cannot see.
            loop = asyncio.get_running_loop()
            loop.call_later(STDERR_SECONDS, self._deliver_with_log, message, session)
        else:
            self._deliver(message, session)

    def _deliver_with_log(self, message: Json, session: str) -> None:
        if self._process and (traceback := self._process.log.traceback()):
            error = message["error"]
            error["data"] = as_dict(error.get("data")) | {"traceback": traceback}
        self._deliver(message, session)

    def lost(self, error: AcpError) -> None:
        def note() -> None:
            # An error's message is masked, and the log may hold a secret of this machine.
            self._failure = self._failure or str(ConnectionLost(f"{error}{self.end_of_log}"))
            self._end_with_the_reason()

        asyncio.get_running_loop().call_later(STDERR_SECONDS, note)

    def _end_with_the_reason(self) -> None:
        """Fails each open request. A client that has sent none yet is waited for."""
        error = RpcError(RpcError.INTERNAL, self._failure).to_json()
        error["data"] = {RpcError.AGENT_ENDED: True}
        while self._asked:
            _, request = self._asked.popitem()
            session = "" if request.method in addressing.REOPENING_METHODS else request.session
            self._deliver({"jsonrpc": "2.0", "id": request.id, "error": error}, session)
        if self._has_asked:
            self.ended.set()

    async def close(self) -> None:
        self.ended.set()
        if self._process:
            await self._process.close()

    @property
    def end_of_log(self) -> str:
        return self._process.log.ending() if self._process else ""
