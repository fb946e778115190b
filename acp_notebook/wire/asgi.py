"""Runs a web application on our event loop, behind a bearer token.

This is the only module that touches uvicorn's internals.
"""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import socket
from collections.abc import AsyncIterator, Mapping

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from acp_notebook import limits
from acp_notebook.log import quiet_libraries
from acp_notebook.threads.importing import importing

IDLE_SECONDS = 24 * 3600
"""Clients close their idle connections sooner. If we did, a request could be lost on its way."""

quiet_libraries("uvicorn", "websockets")


def refuse(reason: str, status: int) -> PlainTextResponse:
    """Returns a response that rejects a request or a WebSocket."""
    response = PlainTextResponse(reason, status)
    # uvicorn 0.44, our floor, would add a second one when it refuses a WebSocket. 0.58 does not.
    del response.headers["content-length"]
    return response


def by_token(apps: Mapping[str, ASGIApp]) -> ASGIApp:
    """Returns an application that passes each request to the one whose bearer token it has."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        for token, app in apps.items():
            if scheme.lower() == b"bearer" and hmac.compare_digest(given, token.encode()):
                return await app(scope, receive, send)
        refusal = refuse("Wrong or missing token.", 401)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        await refusal(scope, receive, send)

    return guarded


def _load(config: uvicorn.Config) -> None:
    with importing():
        config.load()


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Serves `app`, without uvicorn's main loop, which wakes an idle kernel ten times a second."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        log_config=None,
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=limits.MESSAGE_BYTES,
        proxy_headers=False,
        timeout_keep_alive=IDLE_SECONDS,
    )
    await asyncio.to_thread(_load, config)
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
