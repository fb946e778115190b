"""ACP over WebSocket and over Streamable HTTP."""

from __future__ import annotations

import asyncio
import contextlib
import json
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from acp_notebook.errors import AcpError, ConnectError, ConnectionLost, LimitExceeded
from acp_notebook.shapes import as_dict, as_text, dig
from acp_notebook.wire.transport import MESSAGE_LIMIT, Lines, Log, Receiver, too_long


def public_url(url: str) -> str:
    """The URL without the parts that can hold a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _explain(error: BaseException, url: str) -> str:
    where, cause = public_url(url), error
    status = getattr(error, "status_code", None)
    status = status or getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403):
        return (
            f"{where} refused the credentials (HTTP {status}). "
            "Pass valid ones with --header 'Authorization: Bearer TOKEN'."
        )
    if status:
        return f"{where} answered HTTP {status}. Check that this is the agent's ACP endpoint."
    while (inner := cause.__cause__ or cause.__context__) and not isinstance(cause, ssl.SSLError):
        cause = inner
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"The TLS certificate of {where} was not accepted: {cause.verify_message}. "
            "To trust a private authority, set SSL_CERT_FILE to its certificate."
        )
    if isinstance(cause, ssl.SSLError):
        return f"TLS with {where} failed: {cause.reason}. Check that the server speaks TLS."
    detail = str(cause) or type(cause).__name__
    return f"{where} could not be reached: {detail}. Check the address, and that it is running."


class _Remote:
    """Sends from a queue, so that messages keep their order and `send` never blocks."""

    def __init__(self, url: str, headers: Mapping[str, str], cookies: dict[str, str]) -> None:
        """`cookies` outlast the connection: a server may know a returning client by them."""
        self._url, self._headers, self._cookies = url, dict(headers), cookies
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._link: Any = None
        self.log = Log()

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        try:
            self._link = await self._connect()
        except Exception as error:
            raise ConnectError(_explain(error, self._url)) from None
        self._tasks = [asyncio.create_task(self._write())]

    def send(self, text: str) -> None:
        self._outbox.put_nowait(text)

    async def _write(self) -> None:
        try:
            while True:
                await self._put(await self._outbox.get())
        except Exception as error:
            self._receiver.lost(self._lost(error))

    def _keep_cookies(self, headers: list[str]) -> None:
        for header in headers:
            name, _, value = header.partition(";")[0].partition("=")
            self._cookies[name.strip()] = value.strip()

    def _with_cookies(self) -> dict[str, str]:
        cookie = "; ".join(f"{name}={value}" for name, value in self._cookies.items())
        own = any(name.lower() == "cookie" for name in self._headers)
        return self._headers | ({"Cookie": cookie} if cookie and not own else {})

    def _dropped(self) -> AcpError:
        return ConnectionLost(f"The connection to {public_url(self._url)} dropped.")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._link is not None:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._shut(), 3)

    def _lost(self, error: Exception) -> AcpError:
        return ConnectionLost(_explain(error, self._url))

    async def _connect(self) -> Any:
        raise NotImplementedError

    async def _put(self, text: str) -> None:
        raise NotImplementedError

    async def _shut(self) -> None:
        raise NotImplementedError


class WebSocketTransport(_Remote):
    """Uses `websockets` directly: the SDK's transport cannot take a message over 1 MB."""

    async def _connect(self) -> Any:
        from websockets.asyncio.client import connect

        headers = self._with_cookies()
        link = await connect(
            self._url, additional_headers=headers, max_size=MESSAGE_LIMIT, close_timeout=1
        )
        self._keep_cookies(link.response.headers.get_all("Set-Cookie") if link.response else [])
        return link

    async def _put(self, text: str) -> None:
        await self._link.send(text)

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        self._tasks.append(asyncio.create_task(self._read()))

    async def _read(self) -> None:
        try:
            while True:
                if isinstance(frame := await self._link.recv(), str):
                    self._receiver.received(frame)
        except Exception as error:
            self._receiver.lost(self._lost(error))

    async def _shut(self) -> None:
        await self._link.close()

    def _lost(self, error: Exception) -> AcpError:
        too_big = 1009
        if getattr(getattr(error, "rcvd", None), "code", None) == too_big:
            return LimitExceeded("The server refused a message as too large.")
        if getattr(getattr(error, "sent", None), "code", None) == too_big:
            return too_long()
        return self._dropped()


class HttpTransport(_Remote):
    """Messages go out as POSTs, and come in on event streams: one, and one more per session.

    The Python SDK's transport cannot answer a request of the TypeScript SDK's server, or resume a
    session on it, since it leaves out the session's header and opens its stream too late.
    """

    async def _connect(self) -> Any:
        import httpx2

        self._id = ""
        self._asked: dict[str, str] = {}
        """For each open request of the agent's, its session."""
        self._attaching: dict[str, str] = {}
        """For each open load or resume, its session."""
        self._followed: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        return httpx2.AsyncClient(http2=True, timeout=None)

    def _about(self, session: str) -> dict[str, str]:
        headers = {"Acp-Connection-Id": self._id, "Acp-Session-Id": session}
        return self._with_cookies() | {name: value for name, value in headers.items() if value}

    async def _put(self, text: str) -> None:
        message = json.loads(text)
        id, session = repr(message.get("id")), as_text(dig(message, "params", "sessionId"))
        if "method" not in message:
            session = self._asked.pop(id, "")
        elif message["method"] in ("session/load", "session/resume"):
            self._attaching[id] = session
        headers = {"Content-Type": "application/json", **self._about(session)}
        response = await self._link.post(self._url, content=text, headers=headers)
        if response.status_code == 404 and id in self._attaching:
            # The Python SDK's server wants no header for a session that it has yet to open.
            del headers["Acp-Session-Id"]
            response = await self._link.post(self._url, content=text, headers=headers)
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

    def _deliver(self, text: str) -> None:
        with contextlib.suppress(ValueError, RecursionError):  # The receiver reports those.
            message = as_dict(json.loads(text))
            id = repr(message.get("id"))
            if "method" not in message:
                attached = self._attaching.pop(id, "")
                self._follow(as_text(dig(message, "result", "sessionId")) or attached)
            elif "id" in message:
                self._asked[id] = as_text(dig(message, "params", "sessionId"))
            if dig(message, "params", "update", "sessionUpdate") == "subagent_update":
                self._follow(as_text(dig(message, "params", "update", "sessionId")))
        self._receiver.received(text)

    def _follow(self, session: str) -> None:
        self._again.add(session)
        if session not in self._followed:
            self._followed[session] = asyncio.create_task(self._listen(session))

    async def _listen(self, session: str) -> None:
        """A session's stream may be refused until the server knows it, and ends when it closes."""
        headers = {"Accept": "text/event-stream", **self._about(session)}
        try:
            while session in self._again:
                self._again.discard(session)
                async with self._link.stream("GET", self._url, headers=headers) as response:
                    if response.status_code == 200:
                        await self._read_events(response)
                        self._again.discard(session)
            if not session:
                self._receiver.lost(self._dropped())
        except Exception as error:
            self._receiver.lost(error if isinstance(error, AcpError) else self._dropped())
        finally:
            del self._followed[session]

    async def _read_events(self, response: Any) -> None:
        lines, data = Lines(), list[str]()
        async for chunk in response.aiter_bytes():
            for line in lines.feed(chunk):
                if line.startswith("data:"):
                    data.append(line[5:].strip())
                elif data and not line.strip():
                    self._deliver("\n".join(data))
                    data = []
            if sum(map(len, data)) > MESSAGE_LIMIT:
                raise too_long()

    async def _shut(self) -> None:
        for task in self._followed.values():
            task.cancel()
        try:
            if self._id:
                await self._link.delete(self._url, headers=self._about(""), timeout=2)
        finally:
            await self._link.aclose()


def remote_transport(url: str, headers: Mapping[str, str], cookies: dict[str, str]) -> _Remote:
    kind = WebSocketTransport if url.lower().startswith("ws") else HttpTransport
    return kind(url, headers, cookies)
