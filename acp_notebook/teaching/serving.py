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

from acp_notebook.client.handshake import not_started
from acp_notebook.client.launch import Launch
from acp_notebook.errors import UsageError
from acp_notebook.shapes import Json, as_text, dig
from acp_notebook.teaching.guests import Guest, parse
from acp_notebook.wire.asgi import refuse, require_token, serving
from acp_notebook.wire.process import locate
from acp_notebook.wire.transport import MESSAGE_LIMIT

TOKEN_VARIABLE = "ACP_SERVE_TOKEN"
CLIENT_LIMIT = 16
PATIENCE = 60.0
"""For `initialize` to be answered, and for an HTTP client to open its stream."""
_COOKIE = "acp_client"
_UNENCRYPTED = "This is not encrypted. Put a TLS proxy in front, or use loopback and an SSH tunnel."


class _Visit:
    """A connection. Its messages wait in a queue for each stream; a WebSocket has only one."""

    def __init__(self, launch: Launch, owned: set[str], *, split: bool) -> None:
        self.id, self._split = token_urlsafe(24), split
        self.guest = Guest(launch, owned, self._deliver)
        self.queues: dict[str, asyncio.Queue[str]] = {"": asyncio.Queue()}
        self.listening = asyncio.Event()
        self._waiting = 0

    def _deliver(self, message: Json, session: str) -> None:
        # Until a client listens for a session, its messages can only reach it the general way.
        self.queues.get(session if self._split else "", self.queues[""]).put_nowait(
            text := json.dumps(message)
        )
        self._waiting += len(text)
        if self._waiting > 2 * MESSAGE_LIMIT:  # The client has stopped reading.
            self.guest.ended.set()

    async def messages(self, session: str = "") -> AsyncIterator[str]:
        """Gives an empty string now and then, and ends once the agent has."""
        queue = self.queues.setdefault(session, asyncio.Queue())
        while not (self.guest.ended.is_set() and queue.empty()):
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
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot listen on {host}:{port}: {error}. Try another.") from None
        address, self.port = self._socket.getsockname()[:2]
        self.public = not ipaddress.ip_address(address).is_loopback
        if self.public and token is None:
            self._socket.close()
            raise UsageError("Anyone who reaches this address could run commands. Keep the token.")
        named = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        place = f"[{named}]:{self.port}" if ":" in named else f"{named}:{self.port}"
        self.url, self.http_url = f"ws://{place}/acp", f"http://{place}/acp"
        self._launch, self._token = launch, token
        self._owned: dict[str, set[str]] = {}
        self._visits: dict[str, _Visit] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stack = contextlib.AsyncExitStack()
        self.warnings = [_UNENCRYPTED] * self.public

    @property
    def lines(self) -> str:
        """What a client types to connect."""
        header = f" --header 'Authorization: Bearer ${TOKEN_VARIABLE}'" * bool(self._token)
        return "\n".join(f"%acp connect {url}{header}" for url in (self.url, self.http_url))

    async def start(self) -> None:
        self._stack.callback(self._socket.close)
        self.warnings += (await self._launch.verify())[1]
        routes = [
            Route("/acp", self._http, methods=["GET", "POST", "DELETE"]),
            WebSocketRoute("/acp", self._websocket),
        ]
        app = Starlette(routes=routes)

        async def not_for_pages(scope: Scope, receive: Receive, send: Send) -> None:
            """Without a token, any page that the user has open could otherwise connect."""
            if "origin" in HTTPConnection(scope).headers:
                return await refuse("Pages need a token.", 403)(scope, receive, send)
            await app(scope, receive, send)

        guarded = require_token(app, self._token) if self._token else not_for_pages
        await self._stack.enter_async_context(serving(guarded, self._socket))

    async def close(self) -> None:
        for visit in self._visits.values():
            visit.guest.ended.set()
        await asyncio.gather(*self._tasks)
        await self._stack.aclose()

    def __repr__(self) -> str:
        return f"<Server of {self._launch.name} at {self.url}>"

    async def _admit(self, client: HTTPConnection, *, split: bool) -> tuple[_Visit, str] | Response:
        """A new visit and the cookie by which this client is known again, or a refusal."""
        if len(self._visits) >= CLIENT_LIMIT:
            return refuse(f"{CLIENT_LIMIT} clients are connected already.", 503)
        known = client.cookies.get(_COOKIE, "")
        key = known if known in self._owned else token_urlsafe(24)
        visit = _Visit(self._launch, self._owned.setdefault(key, set()), split=split)
        self._visits[visit.id] = visit
        try:
            await visit.guest.start()
        except (OSError, ValueError) as error:
            del self._visits[visit.id]
            return refuse(str(not_started(self._launch, error)), 502)
        self._tasks.add(task := asyncio.create_task(self._see_off(visit)))
        task.add_done_callback(self._tasks.discard)
        return visit, f"{_COOKIE}={key}; HttpOnly"

    async def _see_off(self, visit: _Visit) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(visit.guest.ended.wait(), 2 * PATIENCE)
        if visit.listening.is_set():
            await visit.guest.ended.wait()
        visit.guest.ended.set()
        for queue in visit.queues.values():
            queue.put_nowait("")
        await visit.guest.close()
        del self._visits[visit.id]

    async def _websocket(self, link: WebSocket) -> None:
        if isinstance(admitted := await self._admit(link, split=False), Response):
            return await link.send_denial_response(admitted)
        visit, cookie = admitted

        async def forward() -> None:
            with contextlib.suppress(Exception):  # The client has gone, which `receive` reports.
                async for text in visit.messages():
                    if text:
                        await link.send_text(text)
                await link.close(1011)

        try:
            headers = {"set-cookie": cookie, "acp-connection-id": visit.id}
            await link.accept(headers=[(k.encode(), v.encode()) for k, v in headers.items()])
            visit.listening.set()
            forwarding = asyncio.create_task(forward())
            while (event := await link.receive())["type"] != "websocket.disconnect":
                if message := parse(event.get("text") or ""):
                    visit.guest.from_client(message)
            forwarding.cancel()
        finally:
            visit.guest.ended.set()

    async def _http(self, request: Request) -> Response:
        id = request.headers.get("acp-connection-id")
        visit, message = self._visits.get(id or ""), None
        if request.method == "POST":
            body = bytearray()
            async for piece in request.stream():
                body += piece
                if len(body) > MESSAGE_LIMIT:
                    return refuse("The message is too large.", 413)
            if (message := parse(bytes(body))) is None:
                return refuse("The body must be one JSON-RPC message.", 400)
            if id is None and message.get("method") == "initialize":
                return await self._initialize(request, message)
        if visit is None:
            return refuse("Unknown connection. Begin with initialize.", 404 if id else 400)
        if request.method == "GET":
            events = self._events(visit, request.headers.get("acp-session-id", ""))
            return StreamingResponse(events, media_type="text/event-stream")
        if message is None:
            visit.guest.ended.set()
        else:
            # A client that prompts a session has its stream open, or is about to.
            if message.get("method") == "session/prompt":
                session = as_text(dig(message, "params", "sessionId"))
                visit.queues.setdefault(session, asyncio.Queue())
            visit.guest.from_client(message)
        return Response(status_code=202)

    async def _initialize(self, request: Request, message: Json) -> Response:
        if isinstance(admitted := await self._admit(request, split=True), Response):
            return admitted
        (visit, cookie), early = admitted, list[str]()
        visit.guest.from_client(message)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                async for text in visit.messages():
                    if (reply := parse(text)) and "method" not in reply:
                        for other in early:
                            visit.queues[""].put_nowait(other)
                        headers = {"Acp-Connection-Id": visit.id, "Set-Cookie": cookie}
                        return JSONResponse(reply, headers=headers)
                    early.append(text)
        visit.guest.ended.set()
        return refuse(f"The agent did not answer.{visit.guest.last_words}", 502)

    async def _events(self, visit: _Visit, session: str) -> AsyncIterator[str]:
        visit.listening.set()
        try:
            async for text in visit.messages(session):
                yield f"data: {text}\n\n" if text else ":\n\n"
        finally:
            if not session:
                visit.guest.ended.set()
