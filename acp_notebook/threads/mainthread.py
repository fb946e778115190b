"""Runs jobs on the main thread while it waits for the agent, and keeps it interruptible.

An interrupt never unwinds our own code: it becomes a callback, and raises only inside the part
of a job that has declared itself `breakable`.
"""

from __future__ import annotations

import _imp
import asyncio
import contextlib
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any, Generic, TypeVar

from acp_notebook.threads.interrupting import (
    NUDGE,
    interrupt_children,
    interrupts_as_on_posix,
    nudge,
)

T = TypeVar("T")
Breaker = Callable[[FrameType | None], None]
"""Breaks into running code from a signal handler, usually by raising."""

_INTERRUPTS_TO_GIVE_UP = 3
"""The interrupt at which a wait ends, whatever state its work is in."""


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def free_import_lock() -> None:
    """Releases the import lock, which an interrupt inside `importlib` can leave held."""
    with contextlib.suppress(RuntimeError):  # This thread does not hold it, or no longer does.
        while True:
            _imp.release_lock()


def raise_interrupt(frame: FrameType | None) -> None:
    raise KeyboardInterrupt


class JobCancelled(Exception):
    """The job was stopped before it could finish."""


class Job(Generic[T]):
    """Work that must run on the main thread, such as the agent's code or `input()`."""

    def __init__(
        self, work: Callable[[], T], on_interrupt: Callable[[], None], may_start: Callable[[], bool]
    ) -> None:
        self.work = work
        self.may_start = may_start
        self.on_interrupt = on_interrupt
        self.future: Future[T] = Future()
        self.cancelled = False
        self.earlier_processes: frozenset[int] = frozenset()
        """The processes that were there before the job, and are never its to interrupt."""

    def cancel(self) -> None:
        """Call on the event loop. Keeps interrupting the job until it ends."""
        if not self.cancelled:
            self.cancelled = True
            if not self.future.cancel():
                self._keep_interrupting(first=True)

    def _keep_interrupting(self, *, first: bool = False) -> None:
        if not self.future.done():
            nudge(to_break=True)
            if self.earlier_processes and not first:
                interrupt_children(but_for=self.earlier_processes)
            asyncio.get_running_loop().call_later(0.5, self._keep_interrupting)

    async def ended(self) -> None:
        """Waits on the event loop until the job has ended, in whatever way."""
        with contextlib.suppress(Exception):
            await asyncio.shield(asyncio.wrap_future(self.future))

    async def result(self) -> T:
        """Waits on the event loop. If the wait is cancelled, so is the job."""
        done = asyncio.wrap_future(self.future)
        try:
            await asyncio.wait([done])
        except asyncio.CancelledError:
            self.cancel()
            done.add_done_callback(lambda _: done.cancelled() or done.exception())
            raise
        if done.cancelled():
            raise JobCancelled
        return done.result()


class MainThread:
    """The queue of jobs for the main thread, and the handling of interrupts while it waits."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forgets all jobs and listeners. A forked child must not run those of its parent."""
        self._jobs: deque[Job[Any]] = deque()
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._breaker: Breaker | None = None
        self._on_interrupt: list[Callable[[], None]] = []
        self._interrupts = 0
        self._must_break: Callable[[], bool] = bool
        self._pumping = False
        self.running: Job[Any] | None = None
        self.wakers: list[Callable[[], object]] = []
        """Callbacks for each new job, which schedule a call of `drain`."""
        self.pump: Callable[[FrameType | None], None] | None = None
        """Reads the shell stream on ipykernel 6, which Colab pins."""

    @property
    def busy(self) -> bool:
        return bool(self._jobs or self.running)

    @property
    def is_in_a_job(self) -> bool:
        """Whether the caller runs inside a job, as all that an agent's code calls does."""
        return self.running is not None and on_main_thread()

    def submit(
        self,
        work: Callable[[], T],
        on_interrupt: Callable[[], None],
        may_start: Callable[[], bool] = lambda: True,
    ) -> Job[T]:
        """Queues a job. `on_interrupt` is called if the user interrupts it.

        Other jobs pass it until it `may_start`, and whoever makes that true must call `drain`.
        """
        job = Job(work, on_interrupt, may_start)
        self._jobs.append(job)
        self._wake_ups.put(None)
        for wake in list(self.wakers):
            wake()
        return job

    def wait(
        self, start: Callable[[], Future[T]], on_interrupt: Callable[[], None], *, serve: bool
    ) -> tuple[Future[T], bool]:
        """Starts work and blocks until it is done. Also says whether it was interrupted.

        With `serve`, the queued jobs run meanwhile.
        """
        if not on_main_thread():
            future = start()
            with contextlib.suppress(BaseException):
                future.exception()
            return future, False
        before = self._interrupts
        with self._interrupts_go_to(on_interrupt):
            free_import_lock()
            future = start()
            future.add_done_callback(lambda _: self._wake_ups.put(None))
            while not future.done() and self._interrupts < before + _INTERRUPTS_TO_GIVE_UP:
                if serve:
                    self.drain()
                if self.pump:
                    self.pump(None)
                if self.running and self.running.cancelled:
                    on_interrupt()  # The agent's code is what waits here, and it was stopped.
                with contextlib.suppress(Empty):
                    self._wake_ups.get(timeout=0.02 if self.pump else 0.2)
        return future, self._interrupts > before

    def drain(self) -> None:
        """Runs the waiting jobs. Call on the main thread."""
        while self.running is None and (job := self._next_job()):
            with self._interrupts_go_to(job.on_interrupt):
                signal.signal(NUDGE, self._on_nudge)
                self.running = job
                self._jobs.remove(job)
                if job.future.set_running_or_notify_cancel():
                    self._run(job)
                self.running = None
                self._breaker = None
                free_import_lock()

    def _next_job(self) -> Job[Any] | None:
        return next((job for job in self._jobs.copy() if job.may_start()), None)

    def _run(self, job: Job[Any]) -> None:
        import psutil

        job.earlier_processes = frozenset(psutil.pids())
        try:
            with interrupts_as_on_posix(but_for=job.earlier_processes):
                result = job.work()
            job.future.set_result(result)
        except Exception as error:
            job.future.set_exception(error)
        except BaseException:
            job.future.set_exception(JobCancelled())

    def breakable(self, work: Callable[[], T], breaker: Breaker = raise_interrupt) -> T:
        """Runs `work` so that Stop and interrupts call `breaker`. Call it inside a job."""
        was_broken = False

        def note_and_break(frame: FrameType | None) -> None:
            nonlocal was_broken
            was_broken = True
            breaker(frame)

        self._breaker = note_and_break
        try:
            if self.running and self.running.cancelled:
                raise KeyboardInterrupt
            return work()
        except Exception as error:
            if was_broken:  # DuckDB, for one, turns an interrupt into an error of its own.
                raise KeyboardInterrupt from error
            raise
        finally:
            self._breaker = None

    def interruptible(self, work: Callable[[], T]) -> T:
        """Runs `work` so that only a further interrupt breaks it, even in a stopped job."""
        interrupts = self._interrupts

        def break_if_interrupted(frame: FrameType | None) -> None:
            if self._interrupts > interrupts or self._must_break():
                raise KeyboardInterrupt

        self._breaker = break_if_interrupted
        try:
            return work()
        finally:
            self._breaker = None

    @contextlib.contextmanager
    def breaking_if(self, condition: Callable[[], bool]) -> Iterator[None]:
        """Meanwhile a `nudge` breaks what is breakable if the condition holds. The job goes on."""
        outer = self._must_break
        self._must_break = condition
        try:
            yield
        finally:
            self._must_break = outer

    @contextlib.contextmanager
    def _interrupts_go_to(self, callback: Callable[[], None]) -> Iterator[None]:
        previous = signal.signal(signal.SIGINT, self._on_sigint)
        breaker = self._breaker
        self._breaker = None
        callbacks = self._on_interrupt
        callbacks.append(callback)
        try:
            yield
        finally:
            callbacks.pop()
            self._breaker = breaker
            signal.signal(signal.SIGINT, signal.SIG_DFL if previous is None else previous)

    def _on_sigint(self, signum: int, frame: FrameType | None) -> None:
        self._interrupts += 1
        for callback in set(self._on_interrupt):
            callback()
        if self._breaker:
            self._breaker(frame)

    def _on_nudge(self, signum: int, frame: FrameType | None) -> None:
        if self.running and self.pump and not self._pumping:
            breaker = self._breaker
            self._breaker = None
            self._pumping = True
            try:
                self.pump(frame)
            finally:
                self._breaker = breaker
                self._pumping = False
        if self.running and self._breaker and (self.running.cancelled or self._must_break()):
            self._breaker(frame)


main_thread = MainThread()
