"""The three ways by which an agent reaches the tools: HTTP, a stdio relay, and ACP itself."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import importlib
import json
import socket
import sys
from collections.abc import Callable
from secrets import token_hex, token_urlsafe
from typing import TYPE_CHECKING, Any

from acp_notebook.errors import invalid
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_text
from acp_notebook.tools import relay
from acp_notebook.tools.catalog import SERVER_NAME
from acp_notebook.tools.dispatch import Dispatcher

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

REQUEST_LIMIT = 16 * 2**20


def preload() -> None:
    importlib.import_module("acp_notebook.tools.server")


class Endpoint:
    """One MCP server as an agent sees it. `entry` is its item in `mcpServers`."""

    entry: Json

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher

    async def _server(self) -> Server[Any]:
        await asyncio.to_thread(preload)
        from acp_notebook.tools.server import build

        return build(self.dispatcher)

    async def ready(self) -> None:
        """Returns when the agent can be told of it."""

    async def close(self) -> None:
        raise NotImplementedError


class _Listener(Endpoint):
    """Listens at once; callers wait in the backlog until the server has been imported."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self._token = token_urlsafe(32)
        secrets.keep("mcp-token", self._token)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._port = self._socket.getsockname()[1]
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        raise NotImplementedError

    async def close(self) -> None:
        self._closing.set()
        await asyncio.wait([self._task], timeout=10)
        self._socket.close()
        secrets.forget(self._token)


class HttpEndpoint(_Listener):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self.entry = {
            "type": "http",
            "name": SERVER_NAME,
            "url": f"http://127.0.0.1:{self._port}/mcp",
            "headers": [{"name": "Authorization", "value": f"Bearer {self._token}"}],
        }

    async def _serve(self) -> None:
        server = await self._server()
        from acp_notebook.wire.asgi import require_token, serving

        app = server.streamable_http_app(
            session_idle_timeout=None, max_request_body_size=REQUEST_LIMIT
        )
        # The manager ends first: that closes the streams that the web server would wait for.
        async with contextlib.AsyncExitStack() as web, server.session_manager.run():
            await web.enter_async_context(serving(require_token(app, self._token), self._socket))
            await self._closing.wait()


class RelayEndpoint(_Listener):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self.entry = {
            "name": SERVER_NAME,
            "command": sys.executable,
            "args": ["-I", relay.__file__, str(self._port)],
            "env": [{"name": relay.TOKEN_VARIABLE, "value": self._token}],
        }

    async def _serve(self) -> None:
        server = await self._server()
        from acp_notebook.tools.server import Link

        writers: set[asyncio.StreamWriter] = set()

        async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writers.add(writer)
            with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, EOFError):
                expected = self._token.encode() + b"\n"
                given = await asyncio.wait_for(reader.readexactly(len(expected)), 10)
                if hmac.compare_digest(given, expected):
                    link = Link(server, lambda m: writer.write(json.dumps(m).encode() + b"\n"))
                    with contextlib.closing(link):
                        while line := await reader.readline():
                            with contextlib.suppress(ValueError, RecursionError):
                                await link.send(json.loads(line))
            writers.discard(writer)

        listener = await asyncio.start_server(talk, sock=self._socket, limit=REQUEST_LIMIT)
        await self._closing.wait()
        listener.close()
        for writer in writers:
            writer.close()


class AcpEndpoint(Endpoint):
    """MCP over ACP: each `mcp/message` request is one stateless MCP request. It opens no port."""

    def __init__(self, dispatcher: Dispatcher, notify: Callable[[str, Json], None]) -> None:
        super().__init__(dispatcher)
        self.id, self._notify = token_hex(16), notify
        self.entry = {"type": "acp", "name": SERVER_NAME, "serverId": self.id}
        self._built = asyncio.create_task(self._server())

    async def ready(self) -> None:
        await asyncio.shield(self._built)

    async def message(self, params: Json) -> Json:
        method, request_id = as_text(params.get("method")), as_text(params.get("requestId"))
        if not method or not request_id:
            raise invalid('mcp/message needs a "method" and a "requestId".')
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

        def on_message(message: Json) -> None:
            if "method" in message:
                inner = {"method": message["method"], "params": message.get("params")}
                self._notify("mcp/message", {"serverId": self.id, "requestId": request_id, **inner})
            elif not reply.done():
                reply.set_result({k: message[k] for k in ("result", "error") if k in message})

        server = await asyncio.shield(self._built)
        from acp_notebook.tools.server import Link

        request = {"id": request_id, "method": method, "params": as_dict(params.get("params"))}
        with contextlib.closing(Link(server, on_message)) as link:
            await link.send({"jsonrpc": "2.0", **request})
            return await reply

    async def close(self) -> None:
        await asyncio.wait([self._built])
