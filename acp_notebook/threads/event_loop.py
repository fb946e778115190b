"""The background event loop on which all connections live, and the bridge to it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Sized
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from acp_notebook.errors import UsageError
from acp_notebook.threads.mainthread import main_thread

T = TypeVar("T")

if sys.platform == "win32":
    _Base = asyncio.ProactorEventLoop  # The selector loop cannot start processes there.
else:
    _Base = asyncio.SelectorEventLoop


class _Loop(_Base):
    # nest-asyncio patches the class of the kernel's loop, which is this one's parent.
    _run_once = asyncio.BaseEventLoop._run_once  # type: ignore[attr-defined]  # noqa: SLF001


THREAD_NAME = "acp-notebook"

_loop: _Loop | None = None
_starting = threading.Lock()
_was_forked = False
_parents_loops: list[_Loop] = []
"""The loops that a forked child inherits. Freeing them would close its parent's selectors."""


def loop() -> asyncio.AbstractEventLoop:
    """Returns the loop, and starts its thread on first use."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = _Loop()
            threading.Thread(target=_loop.run_forever, name=THREAD_NAME, daemon=True).start()
        return _loop


def _start_afresh_in_child() -> None:
    """Gives a forked child a loop of its own, since it has no thread for its parent's."""
    global _loop, _starting, _was_forked
    if _loop is not None:
        _parents_loops.append(_loop)
    _loop = None
    _starting = threading.Lock()
    _was_forked = True
    main_thread.reset()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh_in_child)


def ready_callbacks(of: asyncio.AbstractEventLoop) -> Sized:
    """Returns the callbacks that a loop is about to run. asyncio has no public way to see them."""
    return getattr(of, "_ready", ())


def was_forked() -> bool:
    """Says whether this process is a fork of one that had imported this package."""
    return _was_forked


def soon(callback: Callable[..., object], *args: Any) -> None:
    """Runs `callback` on the loop. Safe in a signal handler, once the loop exists."""
    (_loop or loop()).call_soon_threadsafe(callback, *args)


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Starts `work` on the loop. Any thread may call it."""
    return asyncio.run_coroutine_threadsafe(work, loop())


def interrupted(message: str) -> KeyboardInterrupt:
    """Returns an interrupt that IPython shows in one line, and that can be pickled."""
    error = KeyboardInterrupt(message)
    lines = [f"\x1b[31mKeyboardInterrupt\x1b[0m: {message}"]
    vars(error)["_render_traceback_"] = partial(list, lines)
    return error


def is_running_here() -> bool:
    return threading.current_thread().name == THREAD_NAME


def refuse_on_loop() -> None:
    if is_running_here():
        raise UsageError("A handler cannot wait for the agent. Make the call from your own code.")


async def to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """Shields work from cancellation, and waits for its end even if the caller is cancelled."""
    task = asyncio.create_task(work)
    while not task.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()


def block(work: Callable[[], Coroutine[Any, Any, T]], *, serve: bool = False) -> T:
    """Runs `work` on the loop and waits for it. An interrupt cancels it and lets it tidy up.

    With `serve`, the main thread runs its jobs meanwhile.
    """
    refuse_on_loop()
    tasks: list[asyncio.Task[Any]] = []

    async def run() -> T:
        if task := asyncio.current_task():
            tasks.append(task)
        return await work()

    def cancel() -> None:
        if tasks:
            tasks[0].cancel()
        else:
            loop().call_later(0.01, cancel)

    loop()
    future, stopped = main_thread.wait(lambda: submit(run()), lambda: soon(cancel), serve=serve)
    if stopped or future.cancelled():
        raise interrupted("Stopped waiting for the agent.")
    return future.result()
