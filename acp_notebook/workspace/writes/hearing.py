"""Hears, through an audit hook, of each path that the agent's code is about to change.

Python tells the hook before it opens, renames or removes a file, and before it starts a program.
Only the agent's code counts, with the threads and tasks that it starts. A job of the user's may be
running in the same process.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from acp_notebook.log import log_failure
from acp_notebook.workspace.writes.naming import in_command
from acp_notebook.workspace.writes.targets import Effect, Targets

_EFFECTS = {
    "os.truncate": Effect.WRITE,
    "sqlite3.connect": Effect.WRITE,
    "os.mkdir": Effect.MAKE,
    "os.remove": Effect.REMOVE,
    "os.rmdir": Effect.REMOVE,
    "shutil.rmtree": Effect.REMOVE,
}
_STARTS_A_THREAD = ("_thread.start_new_thread", "_thread.start_joinable_thread")
_EVENTS = {*_EFFECTS, *_STARTS_A_THREAD, "open", "os.rename", "os.link", "os.symlink"}
_EVENTS |= {"os.system", "subprocess.Popen"}


@dataclass(eq=False)
class _Listener:
    on_targets: Callable[[Targets], None] | None
    """None once the code has ended. Its threads and tasks may go on."""
    process: int = field(default_factory=os.getpid)


_NOBODY = _Listener(None)
_in_context: ContextVar[_Listener | None] = ContextVar("listener", default=None)
_by_thread: WeakKeyDictionary[threading.Thread, _Listener] = WeakKeyDictionary()


@contextlib.contextmanager
def _listening(listener: _Listener) -> Iterator[None]:
    token = _in_context.set(listener)
    try:
        yield
    finally:
        _in_context.reset(token)


@contextlib.contextmanager
def hearing(on_targets: Callable[[Targets], None]) -> Iterator[None]:
    """Spans the agent's code, which waits for `on_targets` before each change."""
    _install()
    listener = _Listener(on_targets)
    try:
        with _listening(listener):
            yield
    finally:
        listener.on_targets = None


@cache
def _install() -> None:
    """A hook cannot be removed, so it is added only once an agent runs code."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    listener = _in_context.get() or _by_thread.get(threading.current_thread(), _NOBODY)
    on_targets = listener.on_targets
    if on_targets is None or listener.process != os.getpid():
        return
    try:
        with _listening(_NOBODY):  # Our own copying is not the agent's.
            if event not in _STARTS_A_THREAD:
                on_targets(_targets_of(event, arguments))
            elif isinstance(thread := getattr(arguments[0], "__self__", None), threading.Thread):
                _by_thread[thread] = listener
    except Exception as error:  # It would be raised in the agent's code.
        log_failure("Saving a file before code changed it", error)


def _text(path: object) -> str:
    """Returns nothing for a descriptor, whose file was heard of when it was opened."""
    return os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""


def _targets_of(event: str, arguments: tuple[Any, ...]) -> Targets:
    cwd = Path.cwd()
    first = _text(arguments[0])
    if event == "os.system":
        return in_command(first, cwd)
    if event == "subprocess.Popen":
        words = _text(arguments[1]) or list(map(_text, arguments[1]))
        return in_command(words, cwd / _text(arguments[2]))
    targets = Targets()
    if event == "open":
        targets.add(first, cwd)
    elif event == "os.rename":
        targets.add_move(first, _text(arguments[1]), cwd)
    elif event in ("os.link", "os.symlink"):
        targets.add(_text(arguments[1]), cwd, Effect.MAKE)
    elif _EFFECTS[event] is Effect.WRITE or arguments[-1] in (None, -1):
        # Otherwise the name is relative to a descriptor, as for each file of a `shutil.rmtree`.
        targets.add(first, cwd, _EFFECTS[event])
    return targets
