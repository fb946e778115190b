"""JSON-RPC over a transport. Every message is handed over as it arrives, in wire order.

The SDK's connection is not used. It runs each notification as a task, so updates can be handled out
of order and after the response that follows them. Importing it also takes 0.7 s.
"""

from __future__ import annotations

import asyncio
import json
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from acp_notebook import limits
from acp_notebook.errors import AcpError, ConnectionLost, LimitExceeded, RpcError
from acp_notebook.log import log_failure
from acp_notebook.shapes import Json, as_dict, as_text, one_line, split_at
from acp_notebook.wire.framing import pieces_of
from acp_notebook.wire.transport import Transport

CANCEL_REQUEST = "$/cancel_request"

Reply = Coroutine[Any, Any, Json]
Observer = Callable[[bool, str], None]
"""Called with whether a message is outgoing, and its text."""


class Handler(Protocol):
    def on_request(self, method: str, params: Json, size: int) -> Reply:
        """Handles a request's synchronous part, and returns the coroutine that answers it."""

    def on_notification(self, method: str, params: Json, size: int) -> None: ...

    def on_lost(self, error: AcpError) -> AcpError:
        """Returns the error that waiting callers should see."""


class Peer:
    """Our end of one JSON-RPC connection. Use it on the event loop."""

    def __init__(self, transport: Transport, handler: Handler) -> None:
        self.transport = transport
        self._handler = handler
        self.observe: Observer = lambda outgoing, text: None
        self.error: AcpError | None = None
        """The error that closed the connection, or None while it is open."""
        self.last_id = -1
        self._waiting: dict[int, tuple[asyncio.Future[Json], Callable[[Json], None] | None]] = {}
        self._serving: dict[asyncio.Task[Json], object] = {}
        self.strays: list[str] = []
        """The first lines that were not ACP."""
        self._stray = 0
        self._closing: asyncio.Task[None] | None = None

    def request(
        self, method: str, params: Any, on_result: Callable[[Json], None] | None = None
    ) -> asyncio.Future[Json]:
        """Sends now. `on_result` runs before any later message is handled.

        Cancelling the future sends `$/cancel_request`.
        """
        if self.error:
            raise type(self.error)(*self.error.args)
        self.last_id += 1
        id = self.last_id
        future: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[id] = future, on_result

        def forget(_: object) -> None:
            if self._waiting.pop(id, None):
                self.notify(CANCEL_REQUEST, {"requestId": id})
            elif not future.cancelled():
                future.exception()  # Mark it as retrieved, since its caller may have gone.

        future.add_done_callback(forget)
        self._send({"id": id, "method": method, "params": params})
        return future

    def notify(self, method: str, params: Any) -> None:
        self._send({"method": method, "params": params})

    def _send(self, message: Json) -> None:
        if self.error is None:
            if message.get("params", ...) is None:
                del message["params"]
            text = json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":"))
            self.observe(True, text)
            self.transport.send(text)

    def received(self, text: str) -> None:
        if self.error or not text:
            return
        try:
            self._take_line(text)
        except MemoryError:
            self.lost(LimitExceeded("The kernel has no memory left for the agent's messages."))
        except Exception as error:  # To go on could leave a caller waiting for ever.
            log_failure("Handling a message", error)
            self.transport.log.write(f"[acp-notebook] {traceback.format_exc()}")
            self.lost(ConnectionLost(f"A message could not be handled: {type(error).__name__}."))

    def _take_line(self, line: str) -> None:
        try:
            pieces = pieces_of(line)
        except RecursionError:
            deep = f"The agent sent JSON nested over {limits.MESSAGE_NESTING} levels deep."
            return self.lost(LimitExceeded(deep))
        for text, message in pieces:
            if message is None:
                self._on_stray(text)
            elif not self.error:
                self._take(text, message)

    def _take(self, text: str, message: Json) -> None:
        self.observe(False, text)
        method = as_text(message.get("method"))
        params = as_dict(message.get("params"))
        if not method:
            self._on_response(message)
        elif "id" in message:
            self._on_request(message["id"], method, params, len(text))
        elif method == CANCEL_REQUEST:
            for task, id in self._serving.items():
                if id == params.get("requestId"):
                    # Later, so that a handler that has not begun still gets to clean up.
                    task.get_loop().call_soon(task.cancel)
        else:
            self._handler.on_notification(method, params, len(text))

    def _on_stray(self, text: str) -> None:
        if text.strip():
            start, _ = split_at(text, 2000)
            self.transport.log.write(f"[stdout, not ACP] {start}\n")
            if len(self.strays) < 10:
                self.strays.append(start)
        self._stray += len(text) + 100
        if self._stray > limits.STRAY_OUTPUT_BYTES:
            self.lost(LimitExceeded("The agent keeps writing text that is not ACP to stdout."))

    def _on_response(self, message: Json) -> None:
        id = message.get("id")
        if type(id) is not int or id not in self._waiting:
            if "error" in message:
                self.transport.log.write(f"[error for no request] {one_line(str(message), 2000)}\n")
            return
        future, on_result = self._waiting[id]
        result = as_dict(message.get("result"))
        error = message.get("error")
        if on_result and error is None and not future.done():
            on_result(result)  # Before the pop, so that `lost` can still fail the future.
        self._waiting.pop(id, None)
        if future.done():
            return
        if error is None:
            return future.set_result(result)
        error = as_dict(error)
        code = error["code"] if type(error.get("code")) is int else RpcError.INTERNAL
        future.set_exception(RpcError(code, as_text(error.get("message")), error.get("data")))

    def _on_request(self, id: object, method: str, params: Json, size: int) -> None:
        if len(self._serving) >= limits.OPEN_REQUESTS:
            flood = f"The agent had over {limits.OPEN_REQUESTS} requests open at once."
            return self.lost(LimitExceeded(flood))
        try:
            task = asyncio.create_task(self._handler.on_request(method, params, size))
        except RpcError as error:
            return self._send({"id": id, "error": error.to_json()})
        self._serving[task] = id
        task.add_done_callback(self._respond)

    def _respond(self, task: asyncio.Task[Json]) -> None:
        id = self._serving.pop(task)
        error = RpcError(RpcError.CANCELLED, "Cancelled") if task.cancelled() else task.exception()
        if error is None:
            return self._send({"id": id, "result": task.result()})
        if not isinstance(error, RpcError):
            log_failure("Answering a request", error)
            error = RpcError(RpcError.INTERNAL, f"{type(error).__name__}: {error}")
        self._send({"id": id, "error": error.to_json()})

    def lost(self, error: AcpError) -> None:
        if self.error:
            return
        self.error = error
        self.error = self._handler.on_lost(error)
        waiting = self._waiting
        self._waiting = {}
        for future, _ in waiting.values():
            if not future.done():
                future.set_exception(type(self.error)(*self.error.args))
        for task in self._serving:
            task.get_loop().call_soon(task.cancel)
        self._closing = asyncio.create_task(self.transport.close())

    async def close(self) -> None:
        self.lost(ConnectionLost("The agent was disconnected."))
        assert self._closing
        await asyncio.shield(self._closing)
