"""ACP over Streamable HTTP."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from http import HTTPStatus
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import AcpError, ConnectionLost, RpcError
from acp_notebook.log import quiet_libraries
from acp_notebook.proxies import is_loopback
from acp_notebook.shapes import Json, as_dict
from acp_notebook.wire import addressing
from acp_notebook.wire.remote import Remote, public_url
from acp_notebook.wire.transport import too_long

_PAUSES = (0.0, 0.1, 0.3, 0.6, 1.0, 2.0)
"""The backoff in seconds before each consecutive attempt to open a stream."""
_STEADY_SECONDS = 5.0
"""A stream that lasted this long was working, even if it was silent."""
_REFUSALS = {
    HTTPStatus.CONFLICT: "The server refused the message as a conflict (HTTP 409). Try it again",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: (
        "The server refused the message as too large (HTTP 413). Send less at once"
    ),
}
"""The HTTP statuses that fail one message and leave the connection open."""


class HttpTransport(Remote):
    """Messages go out as POSTs, and come in on event streams: one, and one more per session.

    The Python SDK's transport cannot answer a request of the TypeScript SDK's server, or resume a
    session on it, since it leaves out the session's header and opens its stream too late.
    """

    async def _connect(self) -> Any:
        import httpx2

        quiet_libraries("httpx2", "httpcore2", "hpack", "h2")
        self._id = ""
        self._asked: dict[str, str] = {}
        """The session id of each pending request from the agent."""
        self._attaching: dict[str, str] = {}
        """The session id of each pending `session/load` or `session/resume`."""
        self._followed: dict[str, asyncio.Task[None]] = {}
        self._awaited: dict[str, str] = {}
        """The session id of each pending request to the agent."""
        self._last_event: dict[str, str] = {}
        """The `Last-Event-ID` of each stream, from which the server can resume it."""
        direct = httpx2.AsyncHTTPTransport(http2=True) if is_loopback(self._url) else None
        return httpx2.AsyncClient(http2=True, timeout=None, transport=direct)

    def _about(self, session: str) -> dict[str, str]:
        headers = {"Acp-Connection-Id": self._id, "Acp-Session-Id": session}
        return self._with_cookies() | {name: value for name, value in headers.items() if value}

    async def _put(self, text: str) -> None:
        message = json.loads(text)
        id = repr(message.get("id"))
        session = addressing.session_of(message)
        if "method" not in message:
            session = self._asked.pop(id, "")
        elif "id" in message:
            self._awaited[id] = session
            if message["method"] in addressing.REOPENING_METHODS:
                self._attaching[id] = session
        headers = {"Content-Type": "application/json", **self._about(session)}
        response = await self._link.post(self._url, content=text, headers=headers)
        if response.status_code == 404 and id in self._attaching:
            # The Python SDK's server wants no header for a session that it has yet to open.
            del headers["Acp-Session-Id"]
            response = await self._link.post(self._url, content=text, headers=headers)
        if self._id and response.status_code in _REFUSALS:
            return self._fail(message, session, _REFUSALS[response.status_code])
        response.raise_for_status()
        self._keep_cookies(response.headers.get_list("Set-Cookie"))
        if not self._id:
            if not (connection := response.headers.get("Acp-Connection-Id")):
                raise ValueError("its answer has no Acp-Connection-Id header")
            self._id = connection
            self._follow("")
        if response.status_code == 200:
            self._deliver(response.text)
        self._follow(session)

    def _fail(self, message: Json, session: str, reason: str) -> None:
        """Fails the request that waits on a message which the server has refused."""
        self.log.write(f"[acp-notebook] {reason}.\n")
        error = RpcError(RpcError.INVALID_PARAMS, reason).to_json()
        failure = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "error": error})
        if "result" in message:
            self._asked[repr(message["id"])] = session
            self.send(failure)
        elif "error" in message:
            self._receiver.lost(ConnectionLost(f"{reason}."))
        elif "id" in message:
            self._deliver(failure)

    def _deliver(self, text: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):  # The receiver reports bad JSON.
            message = as_dict(json.loads(text))
            id = repr(message.get("id"))
            if "method" not in message:
                self._awaited.pop(id, None)
                attached = self._attaching.pop(id, "")
                self._follow(addressing.session_opened_by(message) or attached)
            elif "id" in message:
                self._asked[id] = addressing.session_of(message)
            if subagent := addressing.subagent_announced_by(message):
                self._follow(subagent)
        self._receiver.received(text)

    def _follow(self, session: str) -> None:
        if session not in self._followed:
            self._followed[session] = asyncio.create_task(self._listen(session))

    async def _listen(self, session: str) -> None:
        """Reads a stream, and reconnects whenever the server closes it."""
        try:
            failures = 0
            while failures < len(_PAUSES):
                await asyncio.sleep(_PAUSES[failures])
                status, has_worked = await self._read_stream(session)
                failures = 0 if has_worked else failures + 1
                if session in self._attaching.values():  # The server may not know it yet.
                    failures = min(failures, 1)
                elif status == HTTPStatus.NOT_FOUND and not self._needs_stream(session):
                    return
            if self._needs_stream(session):
                self._receiver.lost(self._no_stream(status))
        except Exception as error:
            self._receiver.lost(error if isinstance(error, AcpError) else self._dropped())
        finally:
            del self._followed[session]

    def _needs_stream(self, session: str) -> bool:
        return not session or session in self._awaited.values()

    def _no_stream(self, status: int) -> AcpError:
        if status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
            return self._dropped()
        return ConnectionLost(f"{public_url(self._url)} refuses its event stream (HTTP {status}).")

    async def _read_stream(self, session: str) -> tuple[int, bool]:
        """Reads until the stream ends. Returns its status, and whether it worked for a time."""
        import httpx2

        headers = {"Accept": "text/event-stream", **self._about(session)}
        if last := self._last_event.get(session):
            headers["Last-Event-ID"] = last
        opened = time.monotonic()
        has_delivered = False
        async with self._link.stream("GET", self._url, headers=headers) as response:
            if response.status_code != HTTPStatus.OK:
                return response.status_code, False
            events = httpx2.EventSource(response, max_event_size=limits.MESSAGE_BYTES)
            try:
                async for event in events:
                    self._last_event[session] = event.id
                    has_delivered = True
                    self._deliver(event.data)
            except httpx2.SSEError:
                if "text/event-stream" in response.headers.get("Content-Type", ""):
                    raise too_long() from None
                raise
        return HTTPStatus.OK, has_delivered or time.monotonic() - opened > _STEADY_SECONDS

    async def _shut(self) -> None:
        for task in self._followed.values():
            task.cancel()
        try:
            if self._id:
                await self._link.delete(self._url, headers=self._about(""), timeout=2)
        finally:
            await self._link.aclose()
