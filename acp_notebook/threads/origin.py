"""Distinguishes the agent's code from the user's concurrent threads and tasks."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

_current: ContextVar[Origin | None] = ContextVar("origin", default=None)


class Origin:
    """One run of the agent's code."""

    def __init__(self) -> None:
        self._is_active = True
        self._pid = os.getpid()
        self._threads: WeakSet[threading.Thread] = WeakSet()

    def is_agents(self) -> bool:
        """Says whether the caller is the agent's code, or a task or thread that it started."""
        if not self._is_active or os.getpid() != self._pid:
            return False
        return _current.get() is self or threading.current_thread() in self._threads

    def choose(self, ours: Callable[..., Any], users: Callable[..., Any]) -> Callable[..., Any]:
        """Returns a function that is `ours` for the agent's code, and `users` for all else."""

        def either(*args: Any, **options: Any) -> Any:
            return (ours if self.is_agents() else users)(*args, **options)

        return either

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Marks the code in the `with` block, and what it starts, as the agent's."""
        start = threading.Thread.start

        def start_and_note(thread: threading.Thread) -> None:
            if self.is_agents():
                self._threads.add(thread)
            start(thread)

        threading.Thread.start = start_and_note  # type: ignore[method-assign, assignment]
        token = _current.set(self)
        try:
            yield
        finally:
            self._is_active = False
            _current.reset(token)
            threading.Thread.start = start  # type: ignore[method-assign]


@contextlib.contextmanager
def agents_code() -> Iterator[Origin]:
    """Wraps a run of the agent's code. A nested block belongs to the outer run."""
    origin = _current.get()
    if origin and origin.is_agents():
        yield origin
        return
    origin = Origin()
    with origin.running():
        yield origin
