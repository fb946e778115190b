"""Collects what the agent's code prints and displays, and keeps it from hanging the kernel."""

from __future__ import annotations

import base64
import builtins
import contextlib
import getpass
import io
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import IPython
from comm.base_comm import BaseComm
from IPython.utils.ipstruct import Struct

from acp_notebook.jupyter.kernel.widget_updates import WidgetUpdates
from acp_notebook.notebooks.reading import MARK
from acp_notebook.shapes import Json
from acp_notebook.threads.origin import agents_code
from acp_notebook.transcript.showing import for_the_cell_alone
from acp_notebook.transcript.tool_calls import Display
from acp_notebook.workspace.kernel import Interactive, ShownIn
from acp_notebook.workspace.results import Clear, ErrorText, Event, ProcessErrorText, ProcessText

IS_RESULT = "acp_notebook_result"
"""The key in a display's `transient` that marks the value of the last expression."""
_MISSING = object()
_NEEDS_A_CELL = "[An interactive output, which nobody has seen. Only a cell can show it.]"


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Shadows an attribute on this one object."""
    before = vars(owner).get(name, _MISSING)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _MISSING:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


def _no_input(*args: object, **kwargs: object) -> NoReturn:
    raise EOFError("code that an agent runs cannot ask for input")


def _no_exit() -> NoReturn:
    raise SystemExit


def _raise_again(*args: object, **options: object) -> None:
    if error := sys.exception():
        raise error


def _show_page(data: Json | str, *args: object, **options: object) -> None:
    """Prints what `name?` would send to the pager."""
    print(data if isinstance(data, str) else data.get("text/plain", ""))


def _drain_descriptors() -> None:
    """Gives ipykernel's threads a moment to pass on what a process has just written."""
    if sys.platform != "win32":
        import fcntl
        import termios

        for _ in range(100):
            if not any(any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4))) for fd in (1, 2)):
                return
            time.sleep(0.002)


def _as_text(data: Json) -> Json:
    return {
        mime: base64.b64encode(value).decode() if isinstance(value, bytes) else value
        for mime, value in data.items()
    }


@contextlib.contextmanager
def captured(shell: Any, emit: Callable[[Event], None], shown_in: ShownIn) -> Iterator[None]:
    """Patches the streams rather than swapping them, since loggers hold on to the objects."""
    publisher = shell.display_pub
    publish = publisher.publish
    updates = WidgetUpdates(BaseComm.send)

    def writer(stream: Any, own: type[str], of_a_process: type[str]) -> Callable[[str], object]:
        original = stream.write
        # ipykernel's thread that passes on what is written to the stream's file descriptor.
        watcher = getattr(stream, "watch_fd_thread", None)

        def write(text: str) -> object:
            if threading.current_thread() is watcher:
                emit(of_a_process(text))
            elif isinstance(text, str) and origin.is_agents():
                emit(own(text))
            else:
                return original(text)
            return len(text)

        return write

    def display(data: Json, metadata: Json | None = None, *args: Any, **options: Any) -> None:
        transient = options.get("transient") or {}
        display_id = transient.get("display_id", "")
        metadata = metadata or {}
        stand_in = shown_in is not ShownIn.ITS_CELL and for_the_cell_alone(data)
        if stand_in and shown_in is ShownIn.NO_CELL:
            emit(Display({"text/plain": _NEEDS_A_CELL}, display_id, {}, IS_RESULT in transient))
        elif stand_in:
            # By this id, a page that is reloaded meanwhile knows whether it has the output.
            id = str(display_id) if display_id else uuid.uuid4().hex
            stamped = metadata | {MARK: {"id": id, "revision": 0}}
            publish(data, stamped, *args, **options)
            output = Display(_as_text(data), id, stamped)
            emit(Interactive(stand_in, display_id, metadata, IS_RESULT in transient, output=output))
        else:
            emit(Display(_as_text(data), display_id, metadata, IS_RESULT in transient))

    def clear(wait: bool = False) -> None:
        emit(Clear())

    with agents_code() as origin, contextlib.ExitStack() as stack:
        for owner, name, value in (
            (sys.stdout, "write", writer(sys.stdout, str, ProcessText)),
            (sys.stderr, "write", writer(sys.stderr, ErrorText, ProcessErrorText)),
            # These restore the objects that the code itself may replace.
            (sys, "stdout", sys.stdout),
            (sys, "stderr", sys.stderr),
            (sys, "stdin", io.StringIO()),
            (sys.stdout, "close", lambda: None),
            (sys.stderr, "close", lambda: None),
            (builtins, "input", _no_input),
            (getpass, "getpass", _no_input),
            (shell, "hooks", Struct(shell.hooks, show_in_pager=_show_page)),
            (shell, "ask_exit", _no_exit),
            (publisher, "publish", origin.choose(display, publish)),
            (publisher, "clear_output", origin.choose(clear, publisher.clear_output)),
            (BaseComm, "send", origin.choose(updates.send, BaseComm.send)),
        ):
            stack.enter_context(_replaced(owner, name, value))
        if IPython.version_info < (8,):  # Colab's. Its %time shows an error, and then succeeds.
            show = origin.choose(_raise_again, shell.showtraceback)
            stack.enter_context(_replaced(shell, "showtraceback", show))
        try:
            yield
        finally:
            updates.end_period()
            if hasattr(sys.stdout, "watch_fd_thread"):
                with contextlib.suppress(OSError):  # The code may have closed or replaced them.
                    _drain_descriptors()
