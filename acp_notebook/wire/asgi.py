"""Runs a web application on our event loop, behind a bearer token."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import socket
from collections.abc import AsyncIterator

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from acp_notebook.wire.transport import MESSAGE_LIMIT


def refuse(reason: str, status: int) -> PlainTextResponse:
    """A response that can also turn down a WebSocket, where older uvicorn adds its own length."""
    response = PlainTextResponse(reason, status)
    del response.headers["content-length"]
    return response


def require_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(given, token.encode()):
            return await app(scope, receive, send)
        refusal = refuse("Wrong or missing token.", 401)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        await refusal(scope, receive, send)

    return guarded


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Skips uvicorn's main loop, which would wake an idle kernel ten times a second."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        log_config=None,
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=MESSAGE_LIMIT,
        proxy_headers=False,
    )
    await asyncio.to_thread(config.load)
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        for each in server.servers:
            each.close()
        for connection in list(server.server_state.connections):
            connection.transport.close()
        if tasks := server.server_state.tasks:
            _, late = await asyncio.wait(tasks, timeout=3)
            for task in late:
                task.cancel()
