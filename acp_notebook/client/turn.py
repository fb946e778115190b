"""A turn as the user holds it, and the controls that steer it while it runs."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any

from acp_notebook.capabilities.front import Front
from acp_notebook.capabilities.mainthread import main_thread, on_main_thread
from acp_notebook.client import runtime
from acp_notebook.errors import UsageError
from acp_notebook.permissions.desk import Desk
from acp_notebook.shapes import one_line
from acp_notebook.transcript.turn import Transcript


class Control:
    """What a front end can do to a running turn. `stop` and `interrupt` suit any thread."""

    def __init__(self) -> None:
        self.desk, self.front = Desk(), Front()
        self.future: Future[None] = Future()
        self.why = ""
        """What stopped the turn: `cancel`, `button`, `interrupt` or `timeout`."""
        self.stopping, self.giving_up = asyncio.Event(), asyncio.Event()
        self.background = False
        self.alone = False
        """The turn is all that its cell shows."""
        self.in_its_cell: Callable[[], bool] = lambda: True
        """Whether the cell that started the turn is the one that is running."""

    def stop(self, why: str) -> None:
        runtime.soon(self.stop_now, why)

    def interrupt(self) -> None:
        self.stop("interrupt")

    def stop_now(self, why: str) -> None:
        """Call on the event loop."""
        self.desk.withdrawn = True
        if self.why and why == "interrupt":
            self.giving_up.set()
        self.why = self.why or why
        self.stopping.set()


class Turn(Transcript):
    """One prompt and its answer: `text`, `stop_reason`, `tool_calls`, `usage` and `value`."""

    def __init__(self, prompt: str = "", agent: str = "") -> None:
        super().__init__(prompt, agent)
        self.error: BaseException | None = None
        """What `wait` raises, if the turn failed or was stopped."""
        self._control = Control()

    def cancel(self) -> None:
        """Asks the agent to stop. The turn then ends with the stop reason `cancelled`."""
        self._control.stop("cancel")

    def wait(self) -> Turn:
        """Blocks until a background turn has ended."""
        if not self.done:
            refuse_inside_agent_code()
        return self._wait(lambda: None)

    def _wait(self, start: Callable[[], object]) -> Turn:
        def started() -> Future[None]:
            start()
            return self._control.future

        _, interrupted = main_thread.wait(started, self._control.interrupt, serve=True)
        if interrupted and not isinstance(self.error, KeyboardInterrupt):
            error = runtime.interrupted("Interrupted as the turn ended.")
            error.turn = self  # type: ignore[attr-defined]
            raise error
        return self._outcome()

    def _outcome(self) -> Turn:
        if self.error:
            raise self.error
        return self

    def __await__(self) -> Generator[Any, None, Turn]:
        return self._wait_async(lambda: True).__await__()

    async def _wait_async(self, may_serve: Callable[[], bool]) -> Turn:
        loop, bell = asyncio.get_running_loop(), asyncio.Event()

        def ring(*_: object) -> None:
            with contextlib.suppress(RuntimeError):  # The caller's loop has closed.
                loop.call_soon_threadsafe(bell.set)

        self._control.future.add_done_callback(ring)
        main_thread.wakers.append(ring)
        try:
            while not self._control.future.done():
                if on_main_thread() and may_serve():
                    main_thread.drain()
                await bell.wait()
                bell.clear()
        except asyncio.CancelledError:
            self.cancel()
            raise
        finally:
            main_thread.wakers.remove(ring)
        return self._outcome()

    def finish(self, stop_reason: str) -> None:
        try:
            super().finish(stop_reason)
        finally:
            self._control.future.set_result(None)

    def __repr__(self) -> str:
        return f"<Turn {self.stop_reason or self.state}: {one_line(self.text, 60)!r}>"


def refuse_inside_agent_code() -> None:
    runtime.refuse_on_loop()
    if main_thread.running and on_main_thread():
        raise UsageError("Code that an agent runs cannot prompt an agent, or wait for one.")
