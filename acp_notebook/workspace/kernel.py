"""The live kernel as an agent uses it: running code and looking at variables."""

from __future__ import annotations

import asyncio
import json
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby
from typing import Any, Protocol, TypeVar

from acp_notebook import limits
from acp_notebook.damage.findings import Findings
from acp_notebook.errors import Refused, invalid
from acp_notebook.log import log
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.notebooks.looking import only_looks, only_sets_names
from acp_notebook.snapshots.statement import Around
from acp_notebook.snapshots.tracking import Interpreter, VariablesStep
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import Job, JobCancelled, main_thread
from acp_notebook.transcript.bundles import WIDGET, text_of
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.showing import Showing
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import (
    Action,
    Display,
    Failure,
    Stream,
    ToolCall,
)
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.changes.runs import Watch
from acp_notebook.workspace.memory_guard import MemoryGuard
from acp_notebook.workspace.modules import imported_modules, stale_sentence
from acp_notebook.workspace.observing import observed, showing_progress
from acp_notebook.workspace.results import Clear, ErrorText, Event, ProcessText, Result
from acp_notebook.workspace.writes.hearing import hearing
from acp_notebook.workspace.writes.naming import in_code
from acp_notebook.workspace.writes.targets import Targets

T = TypeVar("T")
WatchFiles = Callable[[], AbstractAsyncContextManager[Watch]]
"""Spans a command or a run of code."""

_BATCH_SECONDS = 0.01


class ShownIn(Enum):
    """Where code's interactive outputs go, which only a cell can draw."""

    ITS_CELL = auto()
    THE_PROMPTS_CELL = auto()
    NO_CELL = auto()


@dataclass(eq=False)
class Interactive(Display):
    """Stands for a plot or a widget that went straight to the cell. `output` is the real one."""

    output: Display | None = None


@dataclass(frozen=True)
class RecentCells:
    """The cells that the user has run since some point, as text for the agent."""

    text: str = ""
    label: str = ""
    mark: int = 0
    """The point to ask from next."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """By id, those of the cells that the text has whole and names."""


class Kernel(Interpreter, Protocol):
    """The user's interpreter. Call these on the main thread."""

    def variables(self) -> Mapping[str, Any]: ...

    def run(
        self,
        code: str,
        emit: Callable[[Event], None],
        around: Around,
        statements: int | None,
        shown_in: ShownIn,
    ) -> bool:
        """Returns whether the code ran without an error. `statements` runs only the first few."""

    def run_as_cell(
        self, code: str, emit: Callable[[Event], None], around: Around, run: Run
    ) -> bool:
        """Does what `run` does, as a cell of the user's history. It sets `run.count` first."""

    def list_variables(self) -> str:
        """Returns the name, type and shape of each variable."""

    def summarise(self, name: str) -> tuple[str, str]:
        """Describes a variable or a part of one, with its picture in base64 if it has one."""

    def recent_cells(self, since: int) -> RecentCells: ...


def _with_secrets(code: str) -> str:
    try:
        return secrets.unmask_code(code, "python")
    except Unresolved as why:
        raise invalid(f"Not run: {why}. Use the variable that holds the secret.") from None


def _named_in(code: str, kernel: Kernel) -> Targets:
    return main_thread.breakable(lambda: in_code(kernel.as_python(code), kernel.namespace()))


def kernel_action(code: str) -> Action:
    """Returns the action that runs an agent's code. Raises if its secrets cannot be put back."""
    _with_secrets(code)
    secrets.learn(code)
    return Action(Kind.KERNEL, "Run in the kernel", code, "python")


def _display_with_id(call: ToolCall, id: str) -> Display | None:
    for output in call.outputs:
        if id and isinstance(output, Display) and output.id == id:
            return output
    return None


def record(call: ToolCall, event: Event) -> None:
    """Changes a call's outputs as the event would change a cell's."""
    if isinstance(event, str):
        call.write(event)
    elif isinstance(event, Clear):
        call.outputs.clear()
    elif isinstance(event, Display) and (shown := _display_with_id(call, event.id)):
        shown.data = event.data
    elif len(call.outputs) < limits.SHOWN_OUTPUTS or isinstance(event, Failure):
        call.outputs.append(event)
    elif not isinstance(call.outputs[-1], Stream):
        call.write(f"[Displays after the first {limits.SHOWN_OUTPUTS} outputs are left out.]\n")


def _collect(showing: Showing, event: Event) -> None:
    if isinstance(event, ProcessText):  # Its order is chance, and a job of the user's may write it.
        return
    if isinstance(event, str):
        showing.write(event, is_stderr=isinstance(event, ErrorText))
    elif isinstance(event, Display):
        showing.display(event.data, event.id, is_result=event.is_result)
    elif isinstance(event, Failure):
        showing.fail(event.traceback)
    else:
        showing.clear()


def _as_plain_data(display: Display) -> Display:
    """Returns a display that holds only JSON, since code can put any object in a MIME bundle."""
    data = {}
    for mime, value in display.data.items():
        try:
            if type(value) is not str:
                value = json.loads(json.dumps(value, default=repr, skipkeys=True))
            data[str(mime)] = value
        except Exception as error:  # An object's own `repr` may raise anything.
            log.debug("A part of a display was left out: %s", type(error).__name__)
    metadata = json.loads(json.dumps(display.metadata, default=repr, skipkeys=True))
    return Display(data, str(display.id or ""), metadata, display.is_result)


class _EventQueue:
    """Carries events from the main thread to the event loop in batches, with their text joined."""

    def __init__(self, on_event: Callable[[Event], None]) -> None:
        self._on_event = on_event
        self._loop = asyncio.get_running_loop()
        self._events: deque[Event] = deque()
        self._is_scheduled = False

    def put(self, event: Event) -> None:
        """Any thread may call this."""
        self._events.append(event)
        if not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon_threadsafe(self._loop.call_later, _BATCH_SECONDS, self.deliver)

    def deliver(self) -> None:
        self._is_scheduled = False
        batch = [self._events.popleft() for _ in range(len(self._events))]
        for kind, events in groupby(batch, key=type):
            if issubclass(kind, str):
                self._on_event(kind("".join(map(str, events))))
            else:
                for event in events:
                    self._on_event(event)


class KernelAccess:
    """One activity's use of the kernel."""

    def __init__(
        self,
        kernel: Kernel | None,
        variables: VariablesStep | None,
        damage: Findings,
        turn: Transcript,
        watch_files: WatchFiles,
        on_interrupt: Callable[[], None],
        on_interactive: Callable[[Display], None] | None,
        warn: Callable[[str], None],
        *,
        is_open: bool,
        is_free: Callable[[], bool],
    ) -> None:
        """Each run is added to the turn's. `on_interrupt` is called if the user interrupts one.

        Without a prompt's cell there is no `on_interactive`. Code waits until the kernel `is_free`.
        """
        self.kernel = kernel
        self._variables = variables
        self._damage = damage
        self._turn = turn
        self._watch_files = watch_files
        self._on_interrupt = on_interrupt
        self._on_interactive = on_interactive
        self._warn = warn
        self._is_open = is_open
        self.is_free = is_free
        self._jobs: set[Job[Any]] = set()

    @property
    def is_waiting(self) -> bool:
        """Whether a cell of the user's keeps its work from starting."""
        return bool(self._jobs) and not self.is_free()

    def unfinished(self) -> list[asyncio.Future[Any]]:
        """Returns something to wait on for each job that has been stopped, but has yet to end."""
        return [asyncio.ensure_future(job.ended()) for job in self._jobs if not job.future.done()]

    def close(self) -> None:
        """Stops the code that is running or waiting, and refuses any more."""
        self._is_open = False
        for job in self._jobs:
            job.cancel()

    def require(self) -> Kernel:
        """Returns the kernel, or raises Refused if the agent cannot use it now."""
        if self.kernel is None:
            raise Refused("The user has not offered a kernel to this agent.")
        if not self._is_open:
            raise Refused(
                "The kernel can be used only during a turn that was started on its main thread."
            )
        return self.kernel

    def _require_variables(self) -> VariablesStep:
        self.require()
        assert self._variables
        return self._variables

    async def _on_main_thread(self, work: Callable[[Kernel], T]) -> T:
        """Runs `work` on the main thread, and then looks for new secrets in the variables."""
        kernel = self.require()

        def work_and_refresh() -> T:
            try:
                return work(kernel)
            finally:
                secrets.refresh(kernel.variables())

        job = main_thread.submit(work_and_refresh, self._on_interrupt, self.is_free)
        self._jobs.add(job)
        job.future.add_done_callback(lambda _: event_loop.soon(self._jobs.discard, job))
        try:
            return await job.result()
        except JobCancelled:
            raise Refused("The user stopped it.") from None

    async def learn_secrets(self) -> None:
        """Looks for new secrets in the variables, as preparing a prompt does."""
        await self._on_main_thread(lambda kernel: None)

    async def foresee(self, code: str) -> tuple[dict[str, str], Targets]:
        """Returns the variables that code can reach and we cannot keep, and the paths it names."""
        variables = self._require_variables()
        with showing_progress(self._turn, variables.progress):
            return await self._on_main_thread(
                lambda kernel: (variables.not_kept_by(code), _named_in(code, kernel))
            )

    async def run(self, action: Action, on_event: Callable[[Event], None]) -> Run:
        """Runs an agent's code."""
        return await self.run_code(action, _with_secrets(action.code), on_event)

    async def run_code(
        self,
        action: Action,
        code: str,
        on_event: Callable[[Event], None],
        statements: int | None = None,
        run: Run | None = None,
    ) -> Run:
        """Runs `code`, which already has its secrets, and adds the run to the turn's."""
        run = run or Run(action)
        queue = _EventQueue(on_event)
        showing = Showing(code)
        can_only_look = False

        def emit(event: Event) -> None:
            if isinstance(event, Interactive) and event.output and self._on_interactive:
                real = _as_plain_data(event.output)
                event_loop.soon(self._on_interactive, real)
                told = real.data if WIDGET in real.data else {"text/plain": text_of(real.data)}
                event = replace(_as_plain_data(event), for_the_agent=told)
            elif isinstance(event, Display):
                event = _as_plain_data(event)
            elif isinstance(event, Failure):
                event = guard.failure(run.finished) or event
                run.failure = event if event.signature else None
            _collect(showing, event)
            queue.put(event)

        def work(kernel: Kernel) -> None:
            nonlocal can_only_look
            can_only_look = main_thread.breakable(lambda: only_looks(code, kernel.namespace()))
            run.is_pure = main_thread.breakable(lambda: only_sets_names(code, kernel.namespace()))
            named = _named_in(code, kernel)
            main_thread.breakable(lambda: files.expect(named))
            with (
                variables.around(code, run.changed, run.unseen),
                observed(variables, self._damage, guard, run) as around,
                hearing(files.hear),
            ):
                run.began = True
                if run.cell_id:
                    run.ok = kernel.run_as_cell(code, emit, around, run)
                else:
                    where = ShownIn.THE_PROMPTS_CELL if self._on_interactive else ShownIn.NO_CELL
                    run.ok = kernel.run(code, emit, around, statements, where)
            run.changed_the_kernel = bool(run.changed)
            run.stale_modules = stale_sentence(imported_modules.stale())

        variables = self._require_variables()
        variables.is_used = True
        guard = MemoryGuard(variables.budget)
        self._turn.runs.append(run)
        try:
            async with self._watch_files() as files:
                with showing_progress(self._turn, variables.progress):
                    await self._on_main_thread(work)
        finally:
            queue.deliver()
            run.shown = showing.shown()
        if run.stale_modules:
            self._warn(run.stale_modules)
        run.changed.extend(files.changed)
        is_unchanged = files.saw_no_change and not run.changed
        run.changed_nothing = is_unchanged and variables.sees_all_effects_of(code)
        run.only_looked = can_only_look and not run.changed
        return run

    async def run_for_the_user(
        self, run: Run, code: str, on_event: Callable[[Event], None]
    ) -> None:
        """Runs a cell that the user has queued. Its changes are not credited to the activity."""
        queue = _EventQueue(on_event)

        def emit(event: Event) -> None:
            queue.put(_as_plain_data(event) if isinstance(event, Display) else event)

        def work(kernel: Kernel) -> None:
            run.began = True
            run.ok = kernel.run_as_cell(code, emit, nullcontext, run)

        try:
            await self._on_main_thread(work)
        finally:
            queue.deliver()

    async def list_variables(self) -> Result:
        """Returns the name, type and shape of each variable, and no values."""
        return Result(await self._on_main_thread(lambda kernel: kernel.list_variables()))

    async def inspect(self, name: str) -> Result:
        """Returns the summary of one variable."""

        def work(kernel: Kernel) -> Result:
            secrets.refresh(kernel.variables())
            text, png = main_thread.breakable(lambda: kernel.summarise(name))
            return Result(text, [("image/png", png)] if png else [])

        return await self._on_main_thread(work)
