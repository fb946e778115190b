"""The kernel's line to the JupyterLab extension, in any number of windows.

Every window hears all that is sent, so a request names the one that is to act. The other side is
labextension/src/link.ts. Use it on the event loop.
"""

from __future__ import annotations

import asyncio
import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.errors import Refused
from acp_notebook.jupyter.kernel.tap import Tap
from acp_notebook.shapes import Json, as_dict, as_text, dig
from acp_notebook.threads import event_loop

COMM = "acp-notebook"
PROTOCOL = 1
PING = "roll"
"""The request that every window answers. Installed extensions know it by this word."""
HELLO_SECONDS = 5.0
"""How long a front end has to show that it has the extension."""
GRACE_SECONDS = 3.0
"""How long a window has to answer a ping, if another window could take its place."""
PING_SECONDS = 15.0
"""The same, if none could."""
REPLY_SECONDS = 20.0
KEPT_ENDINGS = 50


@dataclass
class Window:
    """One page's connection to the kernel, for one notebook."""

    path: str
    root: str
    heard: float
    notebook: str
    """Its Jupyter session, which outlasts a change of the path. Older extensions give the path."""
    gone: bool = False


class Link:
    """Knows the windows, and carries requests to them and their answers back."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self.windows: dict[str, Window] = {}
        """By the session id of their requests."""
        self.handlers: dict[str, Callable[[str, Json], object]] = {}
        self.undelivered: deque[tuple[str, Json]] = deque(maxlen=KEPT_ENDINGS)
        """The final outputs of turns whose window had closed, for the next window that opens."""
        self.last_turn_in_cell: dict[str, str] = {}
        """By the id of a cell, the id of the turn that ended in it last."""
        self._deadlines: dict[str, float] = {}
        self._replies: dict[str, asyncio.Future[Json]] = {}
        if tap.installed:
            tap.listeners[COMM] = lambda message: event_loop.soon(self._receive, message)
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
        """Ends the wait for a hello, which an extension would have sent before a widget did."""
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
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._replies[id] = reply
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

    def windows_beside(self, origin: str) -> list[str]:
        """Returns the windows that show the same notebook as `origin`, less those that are gone."""
        shown = self.windows[origin].notebook if origin in self.windows else None
        return [id for id, each in self.windows.items() if each.notebook == shown and not each.gone]

    async def find(self, origin: str, successor: str) -> str:
        """Returns who acts for `origin`: itself, else `successor`, else any other, else nobody."""
        asked = time.monotonic()
        self.send(PING, {}, id=PING)
        while candidates := self.windows_beside(origin):
            answered = [client for client in candidates if self.windows[client].heard >= asked]
            preferred = next((client for client in (origin, successor) if client in candidates), "")
            if preferred in answered:
                return preferred
            if answered and not preferred:
                return answered[-1]
            patience = GRACE_SECONDS if answered else PING_SECONDS
            if time.monotonic() - asked > patience:
                for client in set(candidates) - set(answered):
                    self.windows[client].gone = True
            else:
                await asyncio.sleep(0.005)
        return ""

    def _receive(self, message: Json) -> None:
        if message.get("protocol") != PROTOCOL:
            return
        client = as_text(dig(message, "from", "client"))
        path = as_text(dig(message, "from", "path"))
        root = as_text(dig(message, "from", "root"))
        notebook = as_text(dig(message, "from", "session")) or path
        self.windows[client] = Window(path, root, time.monotonic(), notebook)
        for origin, ending in list(self.undelivered):
            if client in self.windows_beside(origin):
                self.undelivered.remove((origin, ending))
                self.send("finish", ending, to=client)
        if handler := self.handlers.get(as_text(message.get("act"))):
            handler(client, message)
        elif (reply := self._replies.get(as_text(message.get("id")))) and not reply.done():
            reply.set_result(message)
