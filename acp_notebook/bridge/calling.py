"""One call of a shared kernel's tool, on a connection of its own. Closing that stops the call.

Each side sends lines of JSON. The other side is `sharing/listener.py`.

The kernel itself speaks no MCP for this, since the bridge must list the tools while no kernel is
there.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TypedDict, cast

from acp_notebook import limits
from acp_notebook.bridge.records import VERSION, Record, is_alive
from acp_notebook.errors import ConnectError, ConnectionLost, UsageError
from acp_notebook.shapes import Json
from acp_notebook.tools.catalog import PROGRESS_SECONDS
from acp_notebook.wire.transport import Lines

_SILENT = "The kernel is too busy to answer. The call waits for it."


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: Json
    agent: str
    """The name that the user is shown."""
    session: str
    """Tells the agent from others of its name. It may rewind only the entries of its session."""
    process: int


class Reply(TypedDict):
    text: str
    images: list[list[str]]
    """Each is a MIME type, and its data in base64."""
    failed: bool


class Call:
    """One thread makes the call, and any other may `stop` it."""

    def __init__(self, record: Record, request: Request) -> None:
        self.record = record
        self.request = request
        self._socket = socket.socket()
        self._is_stopped = False
        self.is_sent = threading.Event()

    def stop(self) -> None:
        self._is_stopped = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def make(self, on_progress: Callable[[str], None], ahead: Call | None = None) -> Reply:
        """Waits for the reply, and says every few seconds what for. Raises AcpError.

        The kernel gets it after the call `ahead`, so that calls run in the order of the client's.
        """
        try:
            while ahead and not ahead.is_sent.wait(PROGRESS_SECONDS):
                on_progress(_SILENT)
            return self._make(on_progress)
        finally:
            self.is_sent.set()

    def _make(self, on_progress: Callable[[str], None]) -> Reply:
        record = self.record
        if record.version != VERSION:
            raise UsageError(
                f"{record.name} is shared by another release of acp-notebook. Set this agent up "
                'again with the line that "%acp share" shows there.'
            )
        request = json.dumps({"token": record.token, "request": asdict(self.request)})
        if len(request) > limits.CALL_BYTES:
            raise UsageError(f"The call is over {limits.CALL_BYTES >> 20} MB. Send less at once.")
        with self._socket:
            self._connect()
            with contextlib.suppress(OSError):
                if reply := self._exchange(request, on_progress):
                    return reply
        raise ConnectionLost(
            f"The kernel of {record.name} ended before this call did, so its code may have run "
            "in part. If it was restarted, its variables are gone."
        )

    def _connect(self) -> None:
        self._socket.settimeout(PROGRESS_SECONDS)
        try:
            self._socket.connect(("127.0.0.1", self.record.port))
        except OSError as error:
            raise ConnectError(
                f"{self.record.name} is shared, but cannot be reached from here ({error}). Run "
                "this on the kernel's machine, and outside any sandbox that blocks loopback."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _send(self, line: str) -> None:
        self._socket.settimeout(None)
        self._socket.sendall(line.encode() + b"\n")
        self._socket.settimeout(PROGRESS_SECONDS)

    def _exchange(self, request: str, on_progress: Callable[[str], None]) -> Reply | None:
        challenge = os.urandom(16).hex()
        self._send(challenge)
        lines = Lines()
        is_trusted = False
        waiting = _SILENT
        while not self._is_stopped:
            try:
                data = self._socket.recv(2**20)
            except TimeoutError:
                if not is_alive(self.record.kernel):  # Its forks may keep the connection open.
                    break
                on_progress(waiting)
                continue
            if not data:
                break
            for line in lines.feed(data):
                if is_trusted:
                    message = json.loads(line)
                    if "reply" in message:
                        return cast(Reply, message["reply"])
                    on_progress(waiting := message["waiting"])
                elif line != self.record.proof(challenge):
                    raise ConnectError(
                        f"Another program has the port of {self.record.name}, so nothing was "
                        "sent. Run this on the kernel's machine."
                    )
                elif not self._is_stopped:
                    is_trusted = True
                    self._send(request)
                    self.is_sent.set()
        return None
