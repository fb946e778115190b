"""The one loopback port on which the tools of all sessions listen. A token picks the session."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from acp_notebook.log import log_failure
from acp_notebook.threads.importing import importing
from acp_notebook.wire.listening import listen

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def _import_web_server() -> None:
    with importing():
        import acp_notebook.wire.asgi  # noqa: F401


class Port:
    """Is open for as long as it has an application. Use it on the event loop.

    It listens at once. Callers wait in the backlog until the web server has been imported.
    """

    current: ClassVar[Port | None] = None

    def __init__(self) -> None:
        self.socket = listen("127.0.0.1", 0)
        self.number: int = self.socket.getsockname()[1]
        self._apps: dict[str, ASGIApp] = {}
        self._on_failure: dict[str, Callable[[Exception], None]] = {}
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._serve())

    @classmethod
    def shared(cls) -> Port:
        """Returns the open port, and opens one if there is none."""
        if cls.current is None:
            cls.current = cls()
        return cls.current

    def add(self, token: str, app: ASGIApp, on_failure: Callable[[Exception], None]) -> None:
        """Serves `app` to requests that carry `token`."""
        self._apps[token] = app
        self._on_failure[token] = on_failure

    async def remove(self, token: str) -> None:
        del self._apps[token]
        del self._on_failure[token]
        if not self._apps:
            self._retire()
            self._closing.set()
            await asyncio.wait([self._task], timeout=10)

    def _retire(self) -> None:
        if Port.current is self:
            Port.current = None

    async def _serve(self) -> None:
        try:
            await asyncio.to_thread(_import_web_server)
            from acp_notebook.wire.asgi import by_token, serving

            async with serving(by_token(self._apps), self.socket):
                await self._closing.wait()
        except Exception as error:
            log_failure("The tools' port", error)
            self._retire()
            for report in self._on_failure.values():
                report(error)
        finally:
            self.socket.close()  # Otherwise calls would wait in the backlog for ever.


def _leave_to_the_parent() -> None:
    """Closes a forked child's copy of the socket, which would keep the parent's port open."""
    if Port.current:
        Port.current.socket.close()
    Port.current = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
