"""The base class of the HTTP and WebSocket transports."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Mapping
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import urlsplit

from acp_notebook.errors import AcpError, ConnectError, ConnectionLost
from acp_notebook.log import log_failure
from acp_notebook.wire.transport import Log, Receiver


def public_url(url: str) -> str:
    """Returns the URL without the parts that can hold a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _explain(error: BaseException, url: str) -> str:
    where = public_url(url)
    cause = error
    status = getattr(getattr(error, "response", None), "status_code", None)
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


class Remote:
    """Sends from a queue, so that messages keep their order and `send` never blocks."""

    def __init__(self, url: str, headers: Mapping[str, str], cookies: dict[str, str]) -> None:
        """`cookies` outlive the connection, since a server may identify a client by them."""
        self._url = url
        self._headers = dict(headers)
        self._cookies = cookies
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
            for name, cookie in SimpleCookie(header).items():
                self._cookies[name] = cookie.coded_value

    def _with_cookies(self) -> dict[str, str]:
        cookie = "; ".join(f"{name}={value}" for name, value in self._cookies.items())
        has_users_own = any(name.lower() == "cookie" for name in self._headers)
        if has_users_own or not cookie:
            return dict(self._headers)
        return self._headers | {"Cookie": cookie}

    def _dropped(self) -> AcpError:
        return ConnectionLost(f"The connection to {public_url(self._url)} dropped.")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._link is not None:
            try:
                await asyncio.wait_for(self._shut(), 3)
            except Exception as error:  # The server may have gone already.
                log_failure("Closing a remote connection", error)

    def _lost(self, error: Exception) -> AcpError:
        return ConnectionLost(_explain(error, self._url))

    async def _connect(self) -> Any:
        raise NotImplementedError

    async def _put(self, text: str) -> None:
        raise NotImplementedError

    async def _shut(self) -> None:
        raise NotImplementedError
