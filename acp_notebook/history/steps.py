"""The steps by which changes are taken back."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import Protocol

from acp_notebook.errors import Refused
from acp_notebook.shapes import one_line
from acp_notebook.snapshots.files.restoring import Restoring
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.workspace.files.proposals import EDITING_KINDS, named_paths
from acp_notebook.workspace.roots import Roots


class SingleStep(Protocol):
    """One change to a cell or a journal, which can be taken back by itself."""

    @property
    def name(self) -> str:
        """What a report calls it."""

    @property
    def removes(self) -> bool:
        """Whether taking it back removes the cell or the record."""

    async def take_back(self, attempt: Attempt) -> SingleStep | None:
        """Returns the step that reverses this, or None if there was nothing left to do.

        Raises Refused with the reason if it cannot.
        """


Step = SingleStep | FileStep


@dataclass
class TakenBack:
    """What came of one attempt at some steps."""

    left: list[Step] = field(default_factory=list)
    """The steps that were refused, to be tried again."""
    reverses: list[Step] = field(default_factory=list)
    offers: list[FileStep] = field(default_factory=list)
    """The files that were left, and that the user can ask for one by one."""
    loss: str = ""
    """The name of a file that may have been destroyed, and that is not back."""


async def take_back(steps: list[Step], attempt: Attempt) -> TakenBack:
    """Takes the files back together, and the other steps from last to first."""
    report = attempt.report
    result = TakenBack()
    if files := [step for step in steps if isinstance(step, FileStep)]:
        done = await asyncio.to_thread(lambda: Restoring(files, attempt).run())
        result = TakenBack([*done.left], [*done.reverses], done.offers, done.loss)
    restored = []
    for step in reversed([step for step in steps if not isinstance(step, FileStep)]):
        try:
            reverse = await step.take_back(attempt)
        except Refused as why:
            report.refused.append(f"{step.name}: {why}")
            result.left.insert(0, step)
            continue
        if reverse:
            result.reverses.append(reverse)
            restored.append(f"{step.name} (removed)" if step.removes else step.name)
    report.restored = list(dict.fromkeys([*report.restored, *reversed(restored)]))
    return result


def add_what_is_out_of_reach(report: UndoReport, calls: list[ToolCall], roots: Roots) -> None:
    """Adds to a report the commands and code that ran, and the edits of files that we lack."""
    for call in calls:
        if not call.was_permitted:
            continue
        kind = call.action.kind if call.action else call.kind
        code = call.action.code if call.action else ""
        what = one_line(code or call.title, 80)
        has_local_file = roots.local and named_paths(call, roots.cwd)
        if kind == Kind.KERNEL:
            report.irreversible.append(f"kernel code: {what}")
        elif kind == Kind.EXECUTE:
            report.irreversible.append(f"command: {what}")
        elif kind in EDITING_KINDS and not (call.action or has_local_file):
            report.refused.append(f"{what}: it names no file on this machine")


def add_what_outlasts_a_rewind(report: UndoReport, calls: list[ToolCall], roots: Roots) -> None:
    """Adds to a report the commands, code and requests that may have had effects elsewhere."""
    ran = UndoReport()
    add_what_is_out_of_reach(ran, calls, roots)
    report.refused += ran.refused
    report.irreversible += [f"any other effect of the {what}" for what in ran.irreversible]
    fetches = (call for call in calls if call.kind == Kind.FETCH and call.was_permitted)
    report.irreversible += [f"the request: {one_line(call.title, 80)}" for call in fetches]
