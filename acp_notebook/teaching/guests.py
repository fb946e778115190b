"""One client of a served agent: its own process, and only its own sessions."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable

from acp_notebook.client.launch import Launch
from acp_notebook.errors import AcpError, RpcError
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text, dig
from acp_notebook.wire.stdio import StdioTransport


def parse(text: str | bytes) -> Json | None:
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and message.keys() & {"id", "method"} else None


class Guest:
    """Relays between a client and its process.

    A process each is not enough to keep clients apart, since real agents store their sessions on
    disk. So `owned` holds the ids that this client was given, and no other is let through.
    """

    def __init__(
        self, launch: Launch, owned: set[str], deliver: Callable[[Json, str], None]
    ) -> None:
        """`deliver` gets each message for the client, and the session that it is about."""
        self._owned, self._deliver = owned, deliver
        self._process = StdioTransport(launch.argv, launch.environment(), launch.local_folder)
        self._asked: dict[str, tuple[str, str]] = {}
        self.ended = asyncio.Event()

    async def start(self) -> None:
        await self._process.open(self)

    def from_client(self, message: Json) -> None:
        method, params = as_text(message.get("method")), message.get("params")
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
        if (message := parse(text)) is None:
            return
        session = as_text(dig(message, "params", "sessionId"))
        # A replay and its response stay on one stream, whenever the session's own is opened.
        attaching = {s for m, s in self._asked.values() if m in ("session/load", "session/resume")}
        if "method" not in message:
            method, session = self._asked.pop(repr(message["id"]), ("", ""))
            result = as_dict(message.get("result"))
            if "sessions" in result:
                listed = as_dicts(result["sessions"])
                result["sessions"] = [
                    s for s in listed if as_text(s.get("sessionId")) in self._owned
                ]
            if method in ("session/new", "session/fork") and as_text(result.get("sessionId")):
                self._owned.add(result["sessionId"])
                session = ""
        elif dig(message, "params", "update", "sessionUpdate") == "subagent_update":
            self._owned.add(as_text(dig(message, "params", "update", "sessionId")))
        self._deliver(message, "" if session in attaching else session)

    def lost(self, error: AcpError) -> None:
        self.ended.set()

    async def close(self) -> None:
        self.ended.set()
        await self._process.close()

    @property
    def last_words(self) -> str:
        return self._process.log.ending()
