"""The kernel's line to the JupyterLab extension, in any number of windows.

Every window hears all that is sent, so a request names the one that is to act. The other side is
labextension/src/link.ts. Use it on the event loop.
"""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.client import runtime
from acp_notebook.jupyter.tap import Tap
from acp_notebook.permissions.gate import Refused
from acp_notebook.shapes import Json, as_dict, as_text, dig

COMM, PROTOCOL = "acp-notebook", 1
HELLO_SECONDS = 5.0
"""How long a front end has to show that it has the extension."""
GRACE_SECONDS, ROLL_SECONDS = 3.0, 15.0
"""How long a window has to answer when another could stand in; and when none could."""
REPLY_SECONDS = 20.0


@dataclass
class Window:
    """One page's connection to the kernel, for one notebook."""

    path: str
    root: str
    heard: float
    gone: bool = False


class Link:
    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self.windows: dict[str, Window] = {}
        """By the session id of their requests."""
        self.handlers: dict[str, Callable[[str, Json], object]] = {}
        self._deadlines: dict[str, float] = {}
        self._replies: dict[str, asyncio.Future[Json]] = {}
        if tap.installed:
            tap.listeners[COMM] = lambda message: runtime.soon(self._receive, message)
            tap.list_comm(COMM)

    @property
    def wanted(self) -> bool:
        """Whether anything but a console or a batch run has used this kernel."""
        return bool(self._deadlines or self.windows)

    def expect(self, client: str) -> None:
        """Starts the wait for a front end's hello. The next status is its cue."""
        if self._tap.installed:
            self._deadlines.setdefault(client, time.monotonic() + HELLO_SECONDS)

    def stop_expecting(self, client: str) -> None:
        """Its widget has reported in, which an extension would have done before."""
        self._deadlines[client] = 0

    async def has_extension(self, client: str, patience: float = HELLO_SECONDS) -> bool:
        end = time.monotonic() + patience
        while client not in self.windows:
            if time.monotonic() > min(end, self._deadlines.get(client, 0)):
                break
            await asyncio.sleep(0.01)
        return client in self.windows

    def send(self, op: str, args: Json, **address: str) -> None:
        self._tap.broadcast(COMM, {"protocol": PROTOCOL, "op": op, "args": args, **address})

    async def request(self, client: str, op: str, args: Json) -> Json:
        id = uuid.uuid4().hex
        reply = self._replies[id] = asyncio.get_running_loop().create_future()
        self.send(op, args, to=client, id=id)
        try:
            message = await asyncio.wait_for(reply, REPLY_SECONDS)
        except TimeoutError:
            late = f"The browser did not answer in {REPLY_SECONDS:g} s, and may yet do it."
            raise Refused(late) from None
        finally:
            del self._replies[id]
        if "error" in message:
            raise Refused(as_text(message["error"]))
        return as_dict(message.get("result"))

    def fellows(self, origin: str) -> list[str]:
        """The windows that show the same notebook as `origin`, and are not known to have gone."""
        path = self.windows[origin].path if origin in self.windows else None
        return [c for c, window in self.windows.items() if window.path == path and not window.gone]

    async def find(self, origin: str, heir: str) -> str:
        """Who acts for `origin`: itself, else `heir`, else any other. Empty if none answers."""
        asked = time.monotonic()
        self.send("roll", {}, id="roll")
        while fellows := self.fellows(origin):
            here = [client for client in fellows if self.windows[client].heard >= asked]
            first = next((client for client in (origin, heir) if client in fellows), "")
            waited = time.monotonic() - asked
            if first in here or (here and not first):
                return first or here[-1]
            if waited > (GRACE_SECONDS if here else ROLL_SECONDS):
                for client in set(fellows) - set(here):
                    self.windows[client].gone = True
            else:
                await asyncio.sleep(0.005)
        return ""

    def _receive(self, message: Json) -> None:
        if message.get("protocol") != PROTOCOL:
            return
        client, path, root = (as_text(dig(message, "from", k)) for k in ("client", "path", "root"))
        self.windows[client] = Window(path, root, time.monotonic())
        if handler := self.handlers.get(as_text(message.get("act"))):
            handler(client, message)
        elif (reply := self._replies.get(as_text(message.get("id")))) and not reply.done():
            reply.set_result(message)
