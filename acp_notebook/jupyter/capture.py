"""Collects what the agent's code prints and displays, and keeps it from hanging the kernel."""

from __future__ import annotations

import base64
import builtins
import contextlib
import getpass
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from acp_notebook.capabilities.kernel import Clear, Event
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Display

_MISSING = object()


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


def _needs_the_front_end(data: Json) -> bool:
    """Interactive plots and widgets cannot be drawn by us, so the cell gets them directly."""
    if "<script" in str(data.get("text/html", "")):
        return True
    return any(mime.startswith("application/vnd") for mime in data) and "text/html" not in data


@contextlib.contextmanager
def captured(shell: Any, emit: Callable[[Event], None]) -> Iterator[None]:
    """Patches the streams rather than swapping them, since loggers hold on to the objects."""
    pid, publish = os.getpid(), shell.display_pub.publish

    def writer(original: Callable[[str], object]) -> Callable[[str], object]:
        def write(text: str) -> object:
            if os.getpid() != pid or not isinstance(text, str) or not active:
                return original(text)
            emit(text)
            return len(text)

        return write

    def display(data: Json, metadata: Json | None = None, *args: Any, **options: Any) -> None:
        if _needs_the_front_end(data):
            publish(data, metadata, *args, **options)
            data = {"text/plain": "[An interactive output, shown to the user in the cell.]"}
        data = {
            mime: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for mime, value in data.items()
        }
        emit(Display(data, (options.get("transient") or {}).get("display_id", "")))

    active = True
    with contextlib.ExitStack() as stack:
        for owner, name, value in (
            (sys.stdout, "write", writer(sys.stdout.write)),
            (sys.stderr, "write", writer(sys.stderr.write)),
            # These put back whatever the code itself may swap.
            (sys, "stdout", sys.stdout),
            (sys, "stderr", sys.stderr),
            (sys, "stdin", io.StringIO()),
            (sys.stdout, "close", lambda: None),
            (sys.stderr, "close", lambda: None),
            (builtins, "input", _no_input),
            (getpass, "getpass", _no_input),
            (shell, "ask_exit", _no_exit),
            (shell.display_pub, "publish", display),
            (shell.display_pub, "clear_output", lambda wait=False: emit(Clear())),
        ):
            stack.enter_context(_replaced(owner, name, value))
        try:
            yield
        finally:
            active = False
