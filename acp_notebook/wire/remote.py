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
from acp_notebook.shapes import as_text, dig
from acp_notebook.wire.transport import MESSAGE_LIMIT, Log, Receiver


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

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url, self._headers = url, dict(headers)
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
        self._tasks = [asyncio.create_task(job) for job in (self._read(), self._write())]

    def send(self, text: str) -> None:
        self._outbox.put_nowait(text)

    async def _write(self) -> None:
        try:
            while True:
                await self._put(await self._outbox.get())
        except Exception as error:
            self._receiver.lost(self._lost(error))

    async def _read(self) -> None:
        try:
            while (text := await self._get()) is not None:
                self._receiver.received(text)
        except Exception as error:
            self._receiver.lost(self._lost(error))
        else:
            self._receiver.lost(self._dropped())

    def _dropped(self) -> AcpError:
        return ConnectionLost(f"The connection to {public_url(self._url)} dropped.")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._link is not None:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._link.close(), 3)

    def _lost(self, error: Exception) -> AcpError:
        return ConnectionLost(_explain(error, self._url))

    async def _connect(self) -> Any:
        raise NotImplementedError

    async def _put(self, text: str) -> None:
        raise NotImplementedError

    async def _get(self) -> str | None:
        raise NotImplementedError


class WebSocketTransport(_Remote):
    """Uses `websockets` directly: the SDK's transport cannot take a message over 1 MB."""

    async def _connect(self) -> Any:
        from websockets.asyncio.client import connect

        return await connect(
            self._url, additional_headers=self._headers, max_size=MESSAGE_LIMIT, close_timeout=1
        )

    async def _put(self, text: str) -> None:
        await self._link.send(text)

    async def _get(self) -> str | None:
        while not isinstance(frame := await self._link.recv(), str):
            pass
        return frame

    def _lost(self, error: Exception) -> AcpError:
        too_big = 1009
        if getattr(getattr(error, "sent", None), "code", None) == too_big:
            sides = "The server refused a message as too large"
            ours = f"The agent sent a message of over {MESSAGE_LIMIT >> 20} MB"
            return LimitExceeded(f"{sides if getattr(error, 'rcvd_then_sent', 0) else ours}.")
        return self._dropped()


class HttpTransport(_Remote):
    """The SDK's transport, but every message about a session names it in a header, responses too.

    Servers built on the TypeScript SDK refuse one that does not.
    """

    async def _connect(self) -> Any:
        import httpx2
        from acp.http import create_http_stream

        self._asked: dict[str, str] = {}
        self._about = ""

        async def name_session(request: httpx2.Request) -> None:
            if request.method == "POST" and self._about:
                request.headers["Acp-Session-Id"] = self._about

        hooks = {"request": [name_session]}
        self._client = httpx2.AsyncClient(http2=True, timeout=None, event_hooks=hooks)
        return create_http_stream(self._url, client=self._client, headers=self._headers)

    async def _put(self, text: str) -> None:
        message = json.loads(text)
        self._about = as_text(dig(message, "params", "sessionId"))
        if "method" not in message:
            self._about = self._asked.pop(repr(message["id"]), "")
        await self._link.send(message)

    async def _get(self) -> str | None:
        if (message := await self._link.receive()) is None:
            return None
        if "id" in message and "method" in message:
            self._asked[repr(message["id"])] = as_text(dig(message, "params", "sessionId"))
        return json.dumps(message)

    async def close(self) -> None:
        await super().close()
        if self._link is not None:
            await self._client.aclose()


def remote_transport(url: str, headers: Mapping[str, str]) -> WebSocketTransport | HttpTransport:
    return (WebSocketTransport if url.lower().startswith("ws") else HttpTransport)(url, headers)
