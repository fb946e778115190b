"""Serves a stdio agent over WebSocket and Streamable HTTP, at one address."""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import json
import socket
from collections.abc import AsyncIterator
from secrets import token_urlsafe

from starlette.applications import Starlette
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from acp_notebook import limits
from acp_notebook.agents import served_tokens
from acp_notebook.agents.launch import Launch
from acp_notebook.engine.handshake import not_started
from acp_notebook.errors import UsageError
from acp_notebook.protocol.v1.methods import Method
from acp_notebook.serve.served_client import ServedClient, parse
from acp_notebook.shapes import Json
from acp_notebook.wire import addressing
from acp_notebook.wire.asgi import by_token, refuse, serving
from acp_notebook.wire.listening import listen
from acp_notebook.wire.process import locate

TOKEN_VARIABLE = "ACP_SERVE_TOKEN"
PATIENCE = 60.0
"""The timeout for the answer to `initialize`, and for an HTTP client to open its stream."""
_COOKIE = "acp_client"
_UNENCRYPTED = "This is not encrypted. Put a TLS proxy in front, or use loopback and an SSH tunnel."


class _Connection:
    """A connection. Its messages wait in a queue for each stream; a WebSocket has only one."""

    def __init__(self, launch: Launch, owned: set[str], *, split: bool) -> None:
        self.id = token_urlsafe(24)
        self._split = split
        self.agent = ServedClient(launch, owned, self._deliver)
        self.queues: dict[str, asyncio.Queue[str]] = {"": asyncio.Queue()}
        self.listening = asyncio.Event()
        self._waiting = 0

    def _deliver(self, message: Json, session: str) -> None:
        # Until a client opens a session's stream, its messages go on the connection's stream.
        queue = self.queues.get(session if self._split else "", self.queues[""])
        text = json.dumps(message)
        queue.put_nowait(text)
        self._waiting += len(text)
        if self._waiting > 2 * limits.MESSAGE_BYTES:  # The client has stopped reading.
            self.agent.ended.set()

    async def messages(self, session: str = "") -> AsyncIterator[str]:
        """Yields the messages until the agent ends, and an empty string as a keep-alive."""
        queue = self.queues.setdefault(session, asyncio.Queue())
        while not (self.agent.ended.is_set() and queue.empty()):
            try:
                text = await asyncio.wait_for(queue.get(), 15)
            except TimeoutError:
                text = ""
            self._waiting -= len(text)
            yield text


class Server:
    """Make and close it on the event loop."""

    def __init__(self, launch: Launch, host: str, port: int, token: str | None) -> None:
        if launch.url:
            raise UsageError("Only a command can be served, and this is a URL already.")
        try:
            locate(launch.argv, launch.environment(), launch.local_folder)
        except (OSError, ValueError) as error:
            raise not_started(launch, error) from None
        try:
            self._socket = listen(host, port)
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot listen on {host}:{port}: {error}. Try another.") from None
        address, self.port = self._socket.getsockname()[:2]
        self.public = not ipaddress.ip_address(address).is_loopback
        if self.public and token is None:
            self._socket.close()
            raise UsageError("Anyone who reaches this address could run commands. Keep the token.")
        named = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        place = f"[{named}]:{self.port}" if ":" in named else f"{named}:{self.port}"
        self.url = f"ws://{place}/acp"
        self.http_url = f"http://{place}/acp"
        self._launch = launch
        self._token = token
        self._owned: dict[str, set[str]] = {}
        self._connections: dict[str, _Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stack = contextlib.AsyncExitStack()
        self.warnings = [_UNENCRYPTED] if self.public else []

    @property
    def lines(self) -> str:
        """What a client types to connect."""
        header = f" --header 'Authorization: Bearer ${TOKEN_VARIABLE}'" if self.public else ""
        return "\n".join(f"%acp connect {url}{header}" for url in (self.url, self.http_url))

    @property
    def runs_old_code(self) -> bool:
        """Whether a client's process was started before its `%%agent` cell was changed."""
        agents = [connection.agent for connection in list(self._connections.values())]
        return any(each.code != self._launch.code and not each.ended.is_set() for each in agents)

    async def start(self) -> None:
        self._stack.callback(self._socket.close)
        if self._token and not self.public:
            served_tokens.publish(self.url, self._token)
            self._stack.callback(served_tokens.withdraw, self.url)
        self.warnings += (await self._launch.verify())[1]
        routes = [
            Route("/acp", self._http, methods=["GET", "POST", "DELETE"]),
            WebSocketRoute("/acp", self._websocket),
        ]
        app = Starlette(routes=routes)

        async def not_for_pages(scope: Scope, receive: Receive, send: Send) -> None:
            """Refuses web pages. Without a token, any that the user has open could connect."""
            if "origin" in HTTPConnection(scope).headers:
                return await refuse("Pages need a token.", 403)(scope, receive, send)
            await app(scope, receive, send)

        guarded = by_token({self._token: app}) if self._token else not_for_pages
        await self._stack.enter_async_context(serving(guarded, self._socket))

    async def close(self) -> None:
        for connection in self._connections.values():
            connection.agent.ended.set()
        await asyncio.gather(*self._tasks)
        await self._stack.aclose()

    def __repr__(self) -> str:
        return f"<Server of {self._launch.name} at {self.url}>"

    async def _admit(
        self, client: HTTPConnection, *, split: bool
    ) -> tuple[_Connection, str] | Response:
        """Returns a new connection and the cookie that identifies its client, or a refusal."""
        if len(self._connections) >= limits.SERVED_CLIENTS:
            return refuse(f"{limits.SERVED_CLIENTS} clients are connected already.", 503)
        known = client.cookies.get(_COOKIE, "")
        key = known if known in self._owned else token_urlsafe(24)
        connection = _Connection(self._launch, self._owned.setdefault(key, set()), split=split)
        self._connections[connection.id] = connection
        await connection.agent.start()
        task = asyncio.create_task(self._close_when_ended(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return connection, f"{_COOKIE}={key}; HttpOnly"

    async def _close_when_ended(self, connection: _Connection) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(connection.agent.ended.wait(), 2 * PATIENCE)
        if connection.listening.is_set():
            await connection.agent.ended.wait()
        connection.agent.ended.set()
        for queue in connection.queues.values():
            queue.put_nowait("")
        await connection.agent.close()
        del self._connections[connection.id]

    async def _websocket(self, link: WebSocket) -> None:
        if isinstance(admitted := await self._admit(link, split=False), Response):
            return await link.send_denial_response(admitted)
        connection, cookie = admitted

        async def forward() -> None:
            with contextlib.suppress(Exception):  # The client has gone, which `receive` reports.
                async for text in connection.messages():
                    if text:
                        await link.send_text(text)
                await link.close(1011)

        try:
            headers = {"set-cookie": cookie, "acp-connection-id": connection.id}
            await link.accept(headers=[(k.encode(), v.encode()) for k, v in headers.items()])
            connection.listening.set()
            forwarding = asyncio.create_task(forward())
            while (event := await link.receive())["type"] != "websocket.disconnect":
                if message := parse(event.get("text") or ""):
                    connection.agent.from_client(message)
            forwarding.cancel()
        finally:
            connection.agent.ended.set()

    async def _http(self, request: Request) -> Response:
        id = request.headers.get("acp-connection-id")
        connection = self._connections.get(id or "")
        message = None
        if request.method == "POST":
            body = bytearray()
            async for piece in request.stream():
                body += piece
                if len(body) > limits.MESSAGE_BYTES:
                    return refuse("The message is too large.", 413)
            if (message := parse(bytes(body))) is None:
                return refuse("The body must be one JSON-RPC message.", 400)
            if id is None and message.get("method") == Method.INITIALIZE:
                return await self._initialize(request, message)
        if connection is None:
            return refuse("Unknown connection. Begin with initialize.", 404 if id else 400)
        if request.method == "GET":
            events = self._events(connection, request.headers.get("acp-session-id", ""))
            return StreamingResponse(events, media_type="text/event-stream")
        if message is None:
            connection.agent.ended.set()
        else:
            # A client that prompts a session has its stream open, or is about to.
            if message.get("method") == Method.PROMPT:
                session = addressing.session_of(message)
                connection.queues.setdefault(session, asyncio.Queue())
            connection.agent.from_client(message)
        return Response(status_code=202)

    async def _initialize(self, request: Request, message: Json) -> Response:
        if isinstance(admitted := await self._admit(request, split=True), Response):
            return admitted
        connection, cookie = admitted
        early: list[str] = []
        connection.agent.from_client(message)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                async for text in connection.messages():
                    if (reply := parse(text)) and "method" not in reply:
                        for other in early:
                            connection.queues[""].put_nowait(other)
                        headers = {"Acp-Connection-Id": connection.id, "Set-Cookie": cookie}
                        return JSONResponse(reply, headers=headers)
                    early.append(text)
        connection.agent.ended.set()
        return refuse(f"The agent did not answer.{connection.agent.end_of_log}", 502)

    async def _events(self, connection: _Connection, session: str) -> AsyncIterator[str]:
        connection.listening.set()
        try:
            async for text in connection.messages(session):
                yield f"data: {text}\n\n" if text else ":\n\n"
        finally:
            if not session:
                connection.agent.ended.set()
