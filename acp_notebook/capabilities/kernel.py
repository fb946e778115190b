"""The live kernel as an agent uses it: running code and looking at variables."""

from __future__ import annotations

import asyncio
import re
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Protocol, TypeVar

from acp_notebook.capabilities.mainthread import Job, JobCancelled, main_thread
from acp_notebook.capabilities.summaries import list_variables, summarise
from acp_notebook.errors import did_you_mean, invalid
from acp_notebook.masking import secrets
from acp_notebook.permissions.gate import Refused
from acp_notebook.shapes import as_text, clip
from acp_notebook.transcript.entries import Action, Display, Failure, Output, Stream, ToolCall

T = TypeVar("T")

RESULT_TEXT = 12_000
RESULT_IMAGES = 6
IMAGE_LIMIT = 4_000_000
DISPLAY_LIMIT = 200
ANSI = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Clear:
    """The code called `clear_output`."""


Event = str | Display | Failure | Clear


class Kernel(Protocol):
    """The user's interpreter. Call these on the main thread."""

    def variables(self) -> Mapping[str, Any]: ...

    def run(self, code: str, emit: Callable[[Event], None]) -> bool:
        """Returns whether the code ran without an error."""

    def recent_cells(self, since: int) -> tuple[str, str, int]:
        """The cells run after number `since`, a label for them, and the number to pass next."""


@dataclass
class Result:
    """What a tool gives the agent."""

    text: str
    images: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of MIME type and base64."""
    failed: bool = False


@dataclass
class Run:
    """Code that began to run. `ok` stays None if it was stopped."""

    action: Action
    ok: bool | None = None


def output_text(output: Output) -> str:
    if isinstance(output, Stream):
        return output.text
    if isinstance(output, Failure):
        return output.traceback + "\n"
    return as_text(output.data.get("text/markdown") or output.data.get("text/plain")) + "\n"


def result_of(outputs: list[Output], ok: bool) -> Result:
    text = ANSI.sub("", secrets.mask("".join(map(output_text, outputs)))).strip("\n")
    pictures = [
        (kind, data)
        for output in outputs
        if isinstance(output, Display)
        for kind in ("image/png", "image/jpeg")
        if (data := as_text(output.data.get(kind)))
    ]
    images = [image for image in pictures if len(image[1]) <= IMAGE_LIMIT][-RESULT_IMAGES:]
    # The heading also stops agents from reading an output such as `2` as a JSON result.
    parts = ["The code ran." if ok else "The code failed.", clip(text, RESULT_TEXT)]
    if len(pictures) > len(images):
        parts.append(f"({len(pictures) - len(images)} images were shown only to the user.)")
    return Result("\n".join(filter(None, parts)), images, failed=not ok)


def record(call: ToolCall, event: Event) -> None:
    if isinstance(event, str):
        call.write(event)
    elif isinstance(event, Clear):
        call.outputs.clear()
    elif isinstance(event, Display) and (
        shown := [o for o in call.outputs if isinstance(o, Display) and o.id and o.id == event.id]
    ):
        shown[0].data = event.data
    elif len(call.outputs) < DISPLAY_LIMIT or isinstance(event, Failure):
        call.outputs.append(event)
    elif not isinstance(call.outputs[-1], Stream):
        call.write(f"[Displays after the first {DISPLAY_LIMIT} outputs are left out.]\n")


class KernelAccess:
    """One session's use of the kernel. It is open only while a turn of that session runs."""

    def __init__(self, kernel: Kernel | None) -> None:
        self.kernel = kernel
        self.runs: list[Run] = []
        """This turn's, in order."""
        self._jobs: set[Job[Any]] = set()
        self._on_interrupt: Callable[[], None] | None = None

    def open(self, on_interrupt: Callable[[], None]) -> None:
        self._on_interrupt, self.runs = on_interrupt, []

    def close(self) -> None:
        self._on_interrupt = None
        for job in self._jobs:
            job.cancel()

    def require(self) -> Kernel:
        if self.kernel is None:
            raise Refused("The user has not offered a kernel to this agent.")
        if self._on_interrupt is None:
            raise Refused(
                "The kernel can be used only during a turn that was started on its main thread."
            )
        return self.kernel

    async def _job(self, work: Callable[[Kernel], T]) -> T:
        kernel = self.require()
        assert self._on_interrupt

        def guarded() -> T:
            try:
                return work(kernel)
            finally:
                secrets.refresh(kernel.variables())

        job = main_thread.submit(guarded, self._on_interrupt)
        self._jobs.add(job)
        try:
            return await job.result()
        except JobCancelled:
            raise Refused("The user stopped it.") from None
        finally:
            self._jobs.discard(job)

    async def run(self, action: Action, on_event: Callable[[Event], None]) -> bool:
        loop, events, due = asyncio.get_running_loop(), deque[Event](), False

        def deliver() -> None:
            nonlocal due
            due = False
            batch = [events.popleft() for _ in range(len(events))]
            for is_text, group in groupby(batch, key=lambda event: isinstance(event, str)):
                for event in ["".join(map(str, group))] if is_text else group:
                    on_event(event)

        def emit(event: Event) -> None:
            nonlocal due
            events.append(event)
            if not due:
                due = True
                loop.call_soon_threadsafe(loop.call_later, 0.01, deliver)

        self.runs.append(run := Run(action))
        try:
            run.ok = await self._job(lambda kernel: kernel.run(action.code, emit))
            return run.ok
        finally:
            deliver()

    async def list_variables(self) -> Result:
        return Result(await self._job(lambda kernel: list_variables(kernel.variables())))

    async def inspect(self, name: str) -> Result:
        def work(kernel: Kernel) -> Result:
            variables = kernel.variables()
            if name not in variables:
                raise invalid(
                    f"There is no variable {name!r}.{did_you_mean(name, list(variables))} "
                    "list_variables shows the names; use run_python for an expression."
                )
            secrets.refresh(variables)
            summary = main_thread.breakable(lambda: summarise(name, variables[name]))
            return Result(summary.text, [("image/png", summary.png)] if summary.png else [])

        return await self._job(work)
