"""A bare connection for checking an agent: it has no capabilities, and records each message."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from acp_notebook.agents.launch import Launch
from acp_notebook.engine.handshake import not_started
from acp_notebook.errors import AcpError, RpcError
from acp_notebook.permissions.deciding import way_to_reject
from acp_notebook.protocol.v1.agent_requests import Call, session_id_in
from acp_notebook.protocol.v1.client_requests import permission_response
from acp_notebook.protocol.v1.dialect import Dialect
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.protocol.v1.updates import read_update
from acp_notebook.shapes import Json, dig
from acp_notebook.wire import addressing
from acp_notebook.wire.rpc import Peer, Reply
from acp_notebook.wire.trace import Message, MessageKind, Reader

HEARD_LIMIT = 20_000


class Failed(Exception):
    """A check's failure: what is wrong, and the message that shows it."""

    def __init__(self, reason: str, evidence: object = None) -> None:
        super().__init__(reason)
        self.evidence = evidence


class NotTried(Exception):
    """Why a check could not be made."""


def stop_reason_of(ending: Message) -> object:
    fields = ending.body.get("result") or dig(ending.body, "params", "update")
    return dig(fields, "stopReason")


class Probe:
    def __init__(self, launch: Launch, timeout: float) -> None:
        self._launch = launch
        self.timeout = timeout
        self.transport = launch.transport(cookies={})
        self.peer = Peer(self.transport, self)
        self.dialect = Dialect()
        self._reader = Reader()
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
        if not outgoing and (len(self.heard) < HEARD_LIMIT or not message.chunk):
            self.heard.append(message)

    def on_request(self, method: str, params: Json, size: int) -> Reply:
        if method != Method.REQUEST_PERMISSION:
            raise RpcError(RpcError.METHOD_NOT_FOUND, "Method not found")

        async def reject() -> Json:
            return permission_response(
                way_to_reject(self.dialect.read_permission_request(params).options)
            )

        return reject()

    def on_notification(self, method: str, params: Json, size: int) -> None:
        if method == Method.UPDATE:
            self.dialect.on_update(session_id_in(params), read_update(params))

    def on_lost(self, error: AcpError) -> AcpError:
        self.dialect.on_lost(error)
        return type(error)(f"{error}{self.transport.log.ending()}")

    async def ask(self, method: str, params: Json, timeout: float | None = None) -> Message:
        """Returns the agent's reply, be it a result or an error."""
        call = self.dialect.outgoing(Call(method, params))
        method = call.method
        start = len(self.heard)
        timeout = timeout or self.timeout
        try:
            await asyncio.wait_for(self.peer.request(method, call.params), timeout)
        except TimeoutError:
            raise Failed(f"{method} got no answer within {timeout:g} s.") from None
        except RpcError:
            pass
        except AcpError as error:
            raise Failed(f"At {method}: {error}") from None
        return next(m for m in self.heard[start:] if m.answers and m.method == method)

    async def result(self, method: str, params: Json, timeout: float | None = None) -> Message:
        """Returns a reply that is no error."""
        reply = await self.ask(method, params, timeout)
        if dig(reply.body, "error", "code") == RpcError.AUTH_REQUIRED:
            raise NotTried("The agent wants a sign-in.")
        if reply.kind == MessageKind.ERROR:
            raise Failed(f"{method} was answered with an error.", reply.body)
        return reply

    async def prompt(self, params: Json, timeout: float) -> Message:
        """Returns the message that ends the turn: the response in v1, and an update in v2."""
        start = len(self.heard)

        async def send() -> Json:
            return (await self.result(Method.PROMPT, params, timeout)).body

        ending = self.dialect.until_turn_ends(session_id_in(params), send)
        try:
            body = await asyncio.wait_for(ending, timeout + 1)
        except TimeoutError:
            raise Failed(f"The turn did not end within {timeout:g} s.") from None
        except AcpError as error:
            raise Failed(f"In the turn: {error}") from None
        heard = self.heard[start:]
        return next(m for m in heard if body in (m.body, dig(m.body, "params", "update")))

    def updates(self, after: int, wanted: Callable[[str], bool]) -> list[Message]:
        """Returns the updates of a wanted kind that came after message number `after`."""
        return [
            message
            for message in self.heard
            if message.number > after and wanted(addressing.update_kind(message.body))
        ]

    @property
    def count(self) -> int:
        return self._reader.count
