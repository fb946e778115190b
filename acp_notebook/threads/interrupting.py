"""How each system lets us break into the main thread, and into the programs that it waits for."""

from __future__ import annotations

import _thread
import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Container, Iterator
from functools import cache

from acp_notebook import windows

# Not SIGINT: a nudge that arrives after its job has ended must do nothing.
if sys.platform == "win32":
    NUDGE = signal.SIGBREAK
else:
    NUDGE = signal.SIGURG

detached: set[int] = set()
"""The processes that we have started ourselves, which an interrupt of the kernel must not reach."""


def nudge(*, to_break: bool = False) -> None:
    """Makes the main thread run its handler of NUDGE.

    On Windows a sleeping thread is woken only `to_break` it, since other waits then fail.
    """
    if sys.platform == "win32":
        _thread.interrupt_main(NUDGE)
        if to_break:
            windows.wake_main_thread()
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, NUDGE)


def interrupt_children(but_for: Container[int]) -> None:
    """`os.system` and its like ignore signals until their child has gone."""
    import psutil

    for child in psutil.Process().children(recursive=sys.platform != "win32"):
        with contextlib.suppress(psutil.Error, OSError):
            if child.pid in but_for or child.pid in detached:
                continue
            if sys.platform == "win32":  # It cannot send Ctrl+C to one process.
                for process in (*child.children(recursive=True), child):
                    process.kill()
            elif os.getpgid(child.pid) == os.getpgrp():
                child.send_signal(signal.SIGINT)


@contextlib.contextmanager
def interrupts_as_on_posix(but_for: Container[int]) -> Iterator[None]:
    """Meanwhile has Jupyter's interrupt wake the main thread and end new children on Windows too.

    There it only marks a signal as pending, whose handler waits for a sleep or a child to end.
    """
    if sys.platform != "win32":
        yield
    else:
        _spared.append(but_for)
        previous = signal.set_wakeup_fd(_signal_socket().fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
            _spared.pop()


if sys.platform == "win32":
    _spared: list[Container[int]] = []

    def _listen(heard: socket.socket) -> None:
        with contextlib.suppress(OSError):  # The process is ending.
            while numbers := heard.recv(64):
                for but_for in _spared[-1:] if signal.SIGINT in numbers else ():
                    windows.wake_main_thread()
                    interrupt_children(but_for)

    @cache
    def _signal_socket() -> socket.socket:
        """Returns the socket to which Python writes the number of each signal as it arrives."""
        heard, told = socket.socketpair()
        told.setblocking(False)
        threading.Thread(target=_listen, args=[heard], name="acp interrupts", daemon=True).start()
        return told
