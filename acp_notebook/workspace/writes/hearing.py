"""Hears, through an audit hook, of each path that the agent's code is about to change.

Python tells the hook before it opens, renames or removes a file, and before it starts a program.
Only the agent's code counts, with the threads and tasks that it starts. A job of the user's may be
running in the same process.
"""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from acp_notebook.log import log_failure
from acp_notebook.threads.origin import Origin, agents_code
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
_EVENTS = {*_EFFECTS, "open", "os.rename", "os.link", "os.symlink", "os.system", "subprocess.Popen"}
_MAKES_A_TEMPORARY = ("tempfile.mkstemp", "tempfile.mkdtemp")
_EVENTS.update(_MAKES_A_TEMPORARY)


@dataclass
class _Listener:
    origin: Origin
    on_targets: Callable[[Targets], None]
    temporary: set[Path] = field(default_factory=set)
    """What `tempfile` has made in the temporary folder. A library may still be using it."""

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _MAKES_A_TEMPORARY:
            path = Path(os.path.realpath(_text(arguments[0])))
            if path.parent == Path(tempfile.gettempdir()).resolve():
                self.temporary.add(path)
            return
        self.on_targets(_targets_of(event, arguments).without(self._is_temporary))

    def _is_temporary(self, path: Path, effect: Effect) -> bool:
        return not self.temporary.isdisjoint((path, *path.parents))


_listeners: list[_Listener] = []
_saving = threading.local()


@contextlib.contextmanager
def hearing(on_targets: Callable[[Targets], None]) -> Iterator[None]:
    """Spans the agent's code, which waits for `on_targets` before each change."""
    _install()
    with agents_code() as origin:
        _listeners.append(_Listener(origin, on_targets))
        try:
            yield
        finally:
            _listeners.pop()


@cache
def _install() -> None:
    """A hook cannot be removed, so it is added only once an agent runs code."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _listeners:
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    for listener in _listeners[-1:]:
        if listener.origin.is_agents() and not getattr(_saving, "is_under_way", False):
            _saving.is_under_way = True  # Our own copying is not the agent's.
            try:
                listener.hear(event, arguments)
            except Exception as error:  # It would be raised in the agent's code.
                log_failure("Saving a file before code changed it", error)
            finally:
                _saving.is_under_way = False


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
