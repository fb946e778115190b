"""One client of a served agent: its own process, and only its own sessions."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable

from acp_notebook.agents.launch import Launch
from acp_notebook.errors import AcpError, RpcError
from acp_notebook.protocol.v1.agent_requests import session_id_in
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.wire import addressing
from acp_notebook.wire.framing import pieces_of


def parse(text: str | bytes) -> Json | None:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and message.keys() & {"id", "method"} else None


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
        self._process = launch.transport(cookies={})
        self._asked: dict[str, tuple[str, str]] = {}
        self.ended = asyncio.Event()

    async def start(self) -> None:
        await self._process.open(self)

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
            self._asked[repr(message["id"])] = method, as_text(named)
        self._process.send(json.dumps(message))

    def received(self, text: str) -> None:
        with contextlib.suppress(RecursionError):
            for _, message in pieces_of(text):
                if message:
                    self._to_client(message)

    def _to_client(self, message: Json) -> None:
        session = addressing.session_of(message)
        # A replay and its response stay on one stream, whenever the session's own is opened.
        attaching = {s for m, s in self._asked.values() if m in addressing.REOPENING_METHODS}
        if "method" not in message:
            method, session = self._asked.pop(repr(message["id"]), ("", ""))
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
            asyncio.get_running_loop().call_later(0.05, self._deliver_with_log, message, session)
        else:
            self._deliver(message, session)

    def _deliver_with_log(self, message: Json, session: str) -> None:
        if traceback := self._process.log.traceback():
            error = message["error"]
            error["data"] = as_dict(error.get("data")) | {"traceback": traceback}
        self._deliver(message, session)

    def lost(self, error: AcpError) -> None:
        self.ended.set()

    async def close(self) -> None:
        self.ended.set()
        await self._process.close()

    @property
    def end_of_log(self) -> str:
        return self._process.log.ending()
