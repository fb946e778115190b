"""The only module that touches ipykernel's internals.

A kernel does not read its shell stream while a cell runs, so a click would wait for the cell that
is waiting for it. The tap sits in front of the stream's callback, takes the messages for our own
comms, and passes all others on untouched.

Subshells, top-level `await` and re-entering the loop each lose clicks, or queued cells, on some
version of ipykernel. If the tap cannot be installed, questions use `input()`.
"""

from __future__ import annotations

import contextvars
import select
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from acp_notebook.log import log_failure
from acp_notebook.messages.base import HELLO
from acp_notebook.notebooks.reading import MARK
from acp_notebook.shapes import Json, as_dict, as_list, as_text, dig
from acp_notebook.threads import event_loop
from acp_notebook.threads.interrupting import nudge
from acp_notebook.threads.mainthread import main_thread


class Origin:
    """The request that is running now, kept so that any thread can write to its cell later."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._parent = kernel.get_parent("shell") or {}
        self.attended = bool(getattr(kernel, "_allow_stdin", False))
        self.client = as_text(dig(self._parent, "header", "session"))
        metadata = self._parent.get("metadata")
        self.cell_id = as_text(dig(metadata, "cellId") or dig(metadata, "colab", "cell_id"))
        self.deleted_cells = [as_text(id) for id in as_list(dig(metadata, "deletedCells"))]
        """The cells that the user has deleted since the front end's last request."""
        self.code = as_text(dig(self._parent, "content", "code"))
        self.request_id = as_text(dig(self._parent, "header", "msg_id"))
        self.execution_count = len(kernel.shell.history_manager.input_hist_raw) - 1
        self.has_made_cells = bool(dig(self._parent, "metadata", MARK, "has_cells"))
        """JupyterLab sends a cell's metadata along, where the extension has noted this."""
        self.asks_again = dig(metadata, "acp_notebook_fresh") is True
        """The extension's "Ask again" has run the cell, which then counts as having --fresh."""
        self.hello = as_dict(dig(metadata, HELLO))
        """The extension's greeting, or nothing from a front end without the extension."""

    @property
    def is_in_a_notebook(self) -> bool:
        return bool(self.attended and self.cell_id)

    def publish(self, kind: str, content: Json, *, late: bool = False) -> None:
        """`late` output goes with the newest request, since some clients read no other's."""
        kernel = self._kernel
        parent = contextvars.Context().run(kernel.get_parent, "shell") if late else self._parent
        kernel.session.send(kernel.iopub_socket, kind, content, parent=parent, ident=kind.encode())


def keep_output_on_its_thread(kernel: Any) -> None:
    """Keeps an interrupt from making the kernel think that its output thread has ended.

    For each message, ipykernel calls that thread's `is_alive`. Before Python 3.13, an interrupt
    inside that call marks the thread as ended for good. Every thread then writes to the socket
    itself, and our messages and the main thread's get mixed up.
    """
    thread: Any = getattr(getattr(kernel, "iopub_thread", None), "thread", None)
    if thread is not None:
        thread.is_alive = lambda: thread in threading.enumerate()


class Tap:
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.listeners: dict[str, Callable[[Json], None]] = {}
        """By comm id. They are called on the thread that reads the stream."""
        self._stream: Any = getattr(kernel, "shell_stream", None)
        self._next: Any = getattr(self._stream, "_recv_callback", None)
        self.installed = callable(self._next) and getattr(self._stream, "_recv_copy", 1) is False
        if self._stream is not None and self.installed:
            self._stream._recv_callback = self._on_frames  # noqa: SLF001
            if not getattr(kernel, "shell_channel_thread", None):
                self._read_on_main_thread()

    def _on_frames(self, frames: list[Any]) -> Any:
        try:
            taken = bool(self.listeners) and self._take(frames)
        except Exception as error:  # The kernel itself reports a malformed or unsigned message.
            log_failure("Reading a message from the front end", error)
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
        """Reads the stream during a cell on ipykernel 6, which Colab pins: no other thread may."""
        import zmq

        stream = self._stream
        descriptor = stream.socket.getsockopt(zmq.FD)
        polling = False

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
            polling = main_thread.busy
            if polling:
                # Signals are kept rare. The descriptor can miss a message, so one goes anyway.
                if count % 10 == 9 or select.select([descriptor], [], [], 0)[0]:
                    nudge()
                event_loop.loop().call_later(0.1, poll, count + 1)

        def start_polling() -> None:
            if not polling:
                poll()

        main_thread.pump = pump
        main_thread.wakers.append(start_polling)

    def list_comm(self, id: str) -> None:
        """Has `comm_info` name a comm that is never opened, so that a front end can find it."""
        import comm

        listed = comm.create_comm(target_name=id, comm_id=id, primary=False)
        comm.get_comm_manager().register_comm(listed)

    def broadcast(self, id: str, data: Json) -> None:
        """Sends a comm message outside any request. Front ends ignore a comm they do not know."""
        content = {"comm_id": id, "data": data}
        self._kernel.session.send(self._kernel.iopub_socket, "comm_msg", content, ident=b"comm")

    def call_soon(self, callback: Callable[[], None]) -> None:
        """Has the kernel's own loop run `callback`."""
        self._kernel.io_loop.add_callback(callback)
        if self._kernel.eventloop:
            event_loop.soon(self._send_a_request)

    def _send_a_request(self) -> None:
        """After `%gui qt` or `%matplotlib qt`, the kernel's loop runs only when a message comes."""
        import zmq

        app = self._kernel.parent
        separator = ":" if app.transport == "tcp" else "-"
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        with context.socket(zmq.DEALER) as socket:
            socket.linger = 1000
            socket.connect(f"{app.transport}://{app.ip}{separator}{app.shell_port}")
            self._kernel.session.send(socket, "comm_info_request", {"target_name": MARK})
