"""The background event loop on which all connections live, and the bridge to it."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from acp_notebook.capabilities.mainthread import main_thread
from acp_notebook.errors import UsageError

T = TypeVar("T")

if sys.platform == "win32":
    _Base = asyncio.ProactorEventLoop  # The selector loop cannot start processes there.
else:
    _Base = asyncio.SelectorEventLoop


class _Loop(_Base):
    # nest-asyncio patches the class of the kernel's loop, which is this one's parent.
    _run_once = asyncio.BaseEventLoop._run_once  # type: ignore[attr-defined]


_loop: _Loop | None = None
_starting = threading.Lock()


def loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = _Loop()
            threading.Thread(target=_loop.run_forever, name="acp-notebook", daemon=True).start()
        return _loop


def soon(callback: Callable[..., object], *args: Any) -> None:
    """Runs `callback` on the loop. Safe in a signal handler, once the loop exists."""
    (_loop or loop()).call_soon_threadsafe(callback, *args)


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop())


def interrupted(message: str) -> KeyboardInterrupt:
    """An interrupt that IPython shows in one line."""
    error = KeyboardInterrupt(message)
    lines = [f"\x1b[31mKeyboardInterrupt\x1b[0m: {message}"]
    error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
    return error


def refuse_on_loop() -> None:
    if threading.current_thread().name == "acp-notebook":
        raise UsageError("A handler cannot wait for the agent. Make the call from your own code.")


def block(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Runs `work` on the loop and waits for it. An interrupt cancels it and lets it tidy up."""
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
    future, stopped = main_thread.wait(lambda: submit(run()), lambda: soon(cancel), serve=False)
    if stopped or future.cancelled():
        raise interrupted("Stopped waiting for the agent.")
    return future.result()
