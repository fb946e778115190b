"""Runs a cell for the agent, with its output going into that cell as it comes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from acp_notebook.errors import Refused
from acp_notebook.masking import MaskedStream, secrets
from acp_notebook.messages.cells import (
    AddOutput,
    CellOutputs,
    ClearOutputs,
    EndRun,
    RestoreOutputs,
    StartRun,
)
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.notebooks.cell_kinds import for_ipython
from acp_notebook.notebooks.reading import PROMPT_CELL
from acp_notebook.shapes import Json, well_formed
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.tool_calls import Action, Display, Failure, Output, Stream
from acp_notebook.workspace.kernel import KernelAccess
from acp_notebook.workspace.results import Clear, ErrorText, Event, Outputs, Result


def code_of(front_end: FrontEnd, source: str, kind: str) -> str:
    """Returns what the kernel runs for a cell. Raises Refused for one that cannot be run."""
    code = for_ipython(source) if front_end.prompt_kernel else source
    if kind != "code" or PROMPT_CELL.fullmatch(code):
        raise Refused("Only a cell of Python code can be run, and this is text or a prompt.")
    return code


def _masked(data: Json) -> Json:
    return {
        mime: secrets.mask(value) if mime.startswith("text/") and isinstance(value, str) else value
        for mime, value in data.items()
    }


def cell_output(output: Output | str, count: int | None) -> Json:
    """Returns an output as a notebook holds it."""
    if isinstance(output, Display):
        shown = {"data": _masked(output.data), "metadata": output.metadata}
        if output.is_result:
            return {"output_type": "execute_result", "execution_count": count, **shown}
        return {"output_type": "display_data", **shown}
    if isinstance(output, Failure):
        lines = secrets.mask(output.traceback).split("\n")
        name, _, value = lines[-1].partition(": ")
        name = output.signature.partition(" ")[0] or name
        return {"output_type": "error", "ename": name, "evalue": value, "traceback": lines}
    text = well_formed(secrets.mask(output.text if isinstance(output, Stream) else output))
    name = "stderr" if isinstance(output, ErrorText) else "stdout"
    return {"output_type": "stream", "name": name, "text": text}


@dataclass
class OutputsStep:
    """The step of a rewind that gives a cell its earlier outputs again."""

    front_end: FrontEnd
    name: str
    id: str
    earlier: CellOutputs
    count: int | None
    """The execution count that the cell has unless the user has run it since."""
    removes: bool = False

    async def take_back(self, attempt: Attempt) -> OutputsStep:
        count = self.count
        if attempt.dry_run:  # The latest turn that ran the cell decides.
            count = attempt.pretended.setdefault(("outputs", self.id), count)
        replaced = await self.front_end.ask(
            RestoreOutputs(self.id, self.earlier, count, attempt.force, attempt.dry_run)
        )
        return replace(self, earlier=replaced, count=self.earlier["count"])


class CellRun:
    """One run of one cell."""

    def __init__(
        self, front_end: FrontEnd, action: Action, id: str, *, is_the_users: bool = False
    ) -> None:
        """`is_the_users` says that the user has asked for the run, so it is no part of the turn."""
        self._front_end = front_end
        self._is_the_users = is_the_users
        self.run = Run(action, cell_id=id)
        self.earlier: CellOutputs | None = None
        """What the cell showed before, once the run has begun."""
        self._seen = Outputs()
        self._masks = {str: MaskedStream(), ErrorText: MaskedStream()}

    def _add(self, output: Output | str) -> None:
        display_id = output.id if isinstance(output, Display) else ""
        shown = cell_output(output, self.run.count)
        self._front_end.tell(AddOutput(self.run.cell_id, shown, display_id))

    def _on_event(self, event: Event) -> None:
        self._seen.add(event)
        if isinstance(event, str):
            kind = ErrorText if isinstance(event, ErrorText) else str
            event = kind(self._masks[kind].feed(event))
        else:
            self._flush_text()
        if isinstance(event, Clear):
            self._front_end.tell(ClearOutputs(self.run.cell_id))
        elif event:
            self._add(event)

    def _flush_text(self) -> None:
        for kind, mask in self._masks.items():
            if rest := mask.feed("", last=True):
                self._add(kind(rest))

    async def __call__(
        self, kernel: KernelAccess, source: str, show: Callable[[Event], None]
    ) -> Result:
        """Runs the cell, provided that it still holds `source`."""
        front_end = self._front_end
        run = self.run
        code = code_of(front_end, source, "code")
        started = await front_end.ask(StartRun(run.cell_id, source, front_end.cell_id))
        self.earlier = started["earlier"]
        run.is_above = started["is_above_prompt"]
        try:
            if self._is_the_users:
                await kernel.run_for_the_user(run, code, self._on_event)
            else:
                await kernel.run_code(run.action, code, self._on_event, run=run)
        finally:
            self._flush_text()
            front_end.tell(EndRun(run.cell_id, run.count))
            if run.began:
                front_end.amend_queued(started["queued"], "", run.count)
            if run.began and self._is_the_users and not run.ok:
                front_end.fail_queued(started["queued"])
        if run.failure:
            show(Failure(run.failure.traceback.rpartition("\n")[2]))
        return self._seen.result(run)
