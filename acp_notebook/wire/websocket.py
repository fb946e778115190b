"""ACP over WebSocket."""

from __future__ import annotations

import asyncio
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import AcpError, LimitExceeded
from acp_notebook.log import quiet_libraries
from acp_notebook.proxies import is_loopback
from acp_notebook.wire.remote import Remote
from acp_notebook.wire.transport import Receiver, too_long


class WebSocketTransport(Remote):
    """Uses `websockets` directly: the SDK's transport cannot take a message over 1 MB."""

    async def _connect(self) -> Any:
        from websockets.asyncio.client import connect

        quiet_libraries("websockets")
        headers = self._with_cookies()
        link = await connect(
            self._url,
            additional_headers=headers,
            max_size=limits.MESSAGE_BYTES,
            close_timeout=1,
            proxy=None if is_loopback(self._url) else True,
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
