"""The steps by which changes are taken back, and the report on them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from acp_notebook.permissions.gate import Refused
from acp_notebook.shapes import one_line
from acp_notebook.transcript.entries import ToolCall
from acp_notebook.transcript.states import Kind
from acp_notebook.workspace.files.proposals import EDITING_KINDS, named_paths
from acp_notebook.workspace.roots import Roots


@dataclass
class UndoReport:
    """What an undo, a rewind or a redo did."""

    restored: list[str] = field(default_factory=list)
    """The variables, files and cells that were put back."""
    refused: list[str] = field(default_factory=list)
    """Those that were left as they are, each with the reason."""
    irreversible: list[str] = field(default_factory=list)
    """What cannot be taken back, such as the commands that ran."""
    prompts: list[str] = field(default_factory=list)
    """The prompts of the turns that were rewound or brought back. An undo has none."""


class Step(Protocol):
    """One change to a file or a cell, which can be taken back."""

    @property
    def name(self) -> str:
        """What a report calls the file or the cell."""

    @property
    def removes(self) -> bool:
        """Whether taking it back removes the file or the cell."""

    async def take_back(self, *, force: bool) -> Step | None:
        """Returns the step that reverses this, or None if there was nothing left to do.

        Raises Refused with the reason if it cannot. `force` overrides the user's later changes.
        """


async def take_back(steps: list[Step], report: UndoReport, *, force: bool = False) -> list[Step]:
    """Takes the steps back from last to first, and returns the steps that reverse that.

    Each is removed from `steps`, unless it is refused: then it stays, to be tried again.
    """
    reverses = []
    restored = []
    for index in reversed(range(len(steps))):
        step = steps[index]
        try:
            reverse = await step.take_back(force=force)
        except Refused as why:
            report.refused.append(f"{step.name}: {why}")
            continue
        del steps[index]
        if reverse:
            reverses.append(reverse)
            restored.append(f"{step.name} (removed)" if step.removes else step.name)
    report.restored = list(dict.fromkeys([*report.restored, *reversed(restored)]))
    return reverses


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
