"""A bare connection for checking an agent: it offers nothing, and remembers all that it hears."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from acp_notebook.client.handshake import not_started
from acp_notebook.client.launch import Launch
from acp_notebook.errors import AcpError, RpcError
from acp_notebook.shapes import Json, as_dicts, as_text, dig
from acp_notebook.wire.remote import remote_transport
from acp_notebook.wire.rpc import Peer, Reply
from acp_notebook.wire.stdio import StdioTransport
from acp_notebook.wire.trace import Message, Reader

HEARD_LIMIT = 20_000


class Failed(Exception):
    """A check's failure: what is wrong, and the message that shows it."""

    def __init__(self, reason: str, evidence: object = None) -> None:
        super().__init__(reason)
        self.evidence = evidence


class NotTried(Exception):
    """Why a check could not be made."""


class Probe:
    def __init__(self, launch: Launch, timeout: float) -> None:
        self._launch, self.timeout = launch, timeout
        self.transport = (
            remote_transport(launch.url, launch.headers, {})
            if launch.url
            else StdioTransport(launch.argv, launch.environment(), launch.local_folder)
        )
        self.peer, self._reader = Peer(self.transport, self), Reader()
        self.peer.observe = self._observe
        self.heard: list[Message] = []
        """What the agent has sent, in order."""

    async def open(self) -> None:
        try:
            await self.transport.open(self.peer)
        except (OSError, ValueError) as error:
            raise not_started(self._launch, error) from None

    def _observe(self, outgoing: bool, text: str) -> None:
        message = self._reader.read((0.0, "out" if outgoing else "in", text))
        if not outgoing and (len(self.heard) < HEARD_LIMIT or message.answers):
            self.heard.append(message)

    def on_request(self, method: str, params: Json, size: int) -> Reply:
        if method != "session/request_permission":
            raise RpcError(RpcError.METHOD_NOT_FOUND, "Method not found")

        async def reject() -> Json:
            for option in as_dicts(params.get("options")):
                if option.get("kind") == "reject_once":
                    return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
            return {"outcome": {"outcome": "cancelled"}}

        return reject()

    def on_notification(self, method: str, params: Json, size: int) -> None:
        pass

    def on_lost(self, error: AcpError) -> AcpError:
        return type(error)(f"{error}{self.transport.log.ending()}")

    async def ask(self, method: str, params: Json, timeout: float | None = None) -> Message:
        """The agent's reply, be it a result or an error."""
        start, timeout = len(self.heard), timeout or self.timeout
        try:
            await asyncio.wait_for(self.peer.request(method, params), timeout)
        except TimeoutError:
            raise Failed(f"{method} got no answer within {timeout:g} s.") from None
        except RpcError:
            pass
        except AcpError as error:
            raise Failed(f"At {method}: {error}") from None
        return next(m for m in self.heard[start:] if m.answers and m.method == method)

    async def result(self, method: str, params: Json, timeout: float | None = None) -> Message:
        """A reply that is no error."""
        reply = await self.ask(method, params, timeout)
        if dig(reply.body, "error", "code") == RpcError.AUTH_REQUIRED:
            raise NotTried("The agent wants a sign-in.")
        if reply.kind == "error":
            raise Failed(f"{method} was answered with an error.", reply.body)
        return reply

    def updates(self, after: int, wanted: Callable[[str], bool]) -> list[Message]:
        """Those heard after message number `after`, of a wanted kind."""
        return [
            message
            for message in self.heard
            if message.number > after
            and wanted(as_text(dig(message.body, "params", "update", "sessionUpdate")))
        ]

    @property
    def count(self) -> int:
        return self._reader.count
