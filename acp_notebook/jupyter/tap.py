"""The only module that touches ipykernel's internals.

A kernel does not read its shell stream while a cell runs, so a click would wait for the cell that
is waiting for it. The tap sits in front of the stream's callback, takes the messages for our own
comms, and passes all others on untouched.
"""

from __future__ import annotations

import contextvars
import select
from collections.abc import Callable
from types import FrameType
from typing import Any

from acp_notebook.capabilities.mainthread import main_thread, nudge
from acp_notebook.client import runtime
from acp_notebook.shapes import Json, as_dict, as_text, dig


class Origin:
    """The request that is running now, kept so that any thread can write to its cell later."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._parent = kernel.get_parent("shell") or {}
        self.attended = bool(getattr(kernel, "_allow_stdin", False))
        self.client = as_text(dig(self._parent, "header", "session"))
        self.cell_id = as_text(dig(self._parent, "metadata", "cellId"))
        self.code = as_text(dig(self._parent, "content", "code"))

    def publish(self, kind: str, content: Json, *, late: bool = False) -> None:
        """`late` output goes with the newest request, since some clients read no other's."""
        kernel = self._kernel
        parent = contextvars.Context().run(kernel.get_parent, "shell") if late else self._parent
        kernel.session.send(kernel.iopub_socket, kind, content, parent=parent, ident=kind.encode())


class Tap:
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.listeners: dict[str, Callable[[Json], None]] = {}
        """By comm id. They are called on the thread that reads the stream."""
        self._stream = getattr(kernel, "shell_stream", None)
        self._next: Any = getattr(self._stream, "_recv_callback", None)
        self.installed = callable(self._next) and getattr(self._stream, "_recv_copy", 1) is False
        if self.installed:
            self._stream._recv_callback = self._on_frames  # type: ignore[union-attr]
            if not getattr(kernel, "shell_channel_thread", None):
                self._read_on_main_thread()

    def _on_frames(self, frames: list[Any]) -> Any:
        try:
            taken = bool(self.listeners) and self._take(frames)
        except Exception:  # The kernel reports a message that is malformed or wrongly signed.
            taken = False
        return None if taken else self._next(frames)

    def _take(self, frames: list[Any]) -> bool:
        session = self._kernel.session
        _, parts = session.feed_identities(frames, copy=False)
        # Without the content, the signature is checked but not recorded as seen.
        message = session.deserialize(list(parts), content=False, copy=False)
        if message["msg_type"] != "comm_msg":
            return False
        content = session.unpack(message["content"])
        listener = self.listeners.get(content["comm_id"])
        if listener is None or content["data"].get("method") != "custom":
            return False
        session.deserialize(list(parts), content=True, copy=False)
        listener(as_dict(content["data"].get("content")))
        return True

    def _read_on_main_thread(self) -> None:
        """ipykernel 6 has no thread for the stream, and its socket is the main thread's alone."""
        import zmq

        stream: Any = self._stream
        descriptor, polling = stream.socket.getsockopt(zmq.FD), False

        def pump(frame: FrameType | None) -> None:
            while frame is not None:  # A signal may have landed in the middle of a read.
                if frame.f_code.co_name in ("_handle_recv", "flush", "recv_multipart", "send"):
                    return
                if frame.f_code.co_name == "breakable":
                    break
                frame = frame.f_back
            stream.flush(zmq.POLLIN)

        def poll(count: int = 0) -> None:
            nonlocal polling
            if polling := main_thread.busy:
                # Signals are kept rare. The descriptor can miss a message, so one goes each second.
                if count % 10 == 9 or select.select([descriptor], [], [], 0)[0]:
                    nudge()
                runtime.loop().call_later(0.1, poll, count + 1)

        main_thread.pump = pump
        main_thread.wakers.append(lambda: None if polling else poll())

    def list_comm(self, id: str) -> None:
        """Has `comm_info` name a comm that is never opened, so that a front end can find it."""
        import comm

        listed = comm.create_comm(target_name=id, comm_id=id, primary=False)
        comm.get_comm_manager().register_comm(listed)

    def broadcast(self, id: str, data: Json) -> None:
        """A comm message that belongs to no request. Front ends ignore a comm they do not know."""
        content = {"comm_id": id, "data": data}
        self._kernel.session.send(self._kernel.iopub_socket, "comm_msg", content, ident=b"comm")

    def call_soon(self, callback: Callable[[], None]) -> None:
        """Has the kernel's own loop run `callback`."""
        self._kernel.io_loop.add_callback(callback)
