"""Names the effects of a turn that no rewind can take back."""

from __future__ import annotations

from acp_notebook.permissions.rules import CHANGING_KINDS
from acp_notebook.shapes import one_line
from acp_notebook.snapshots.report import UndoReport
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.files.proposals import named_paths
from acp_notebook.workspace.roots import Roots


def add_what_is_out_of_reach(report: UndoReport, turn: Transcript, roots: Roots) -> None:
    """Adds the code, commands and requests that ran, and the edits of files that we lack."""
    for run in (each for each in turn.runs if not each.is_pure):
        code = one_line(run.action.code, 80)
        report.irreversible.append(f"any other effect of the kernel code: {code}")
    for call in () if turn.replayed else turn.tool_calls:  # A replay does only its code again.
        if not call.was_permitted:
            continue
        kind = call.action.kind if call.action else call.kind
        what = one_line((call.action and call.action.code) or call.title, 80)
        has_local_file = roots.local and named_paths(call, roots.cwd)
        if kind == Kind.EXECUTE:
            report.irreversible.append(f"any other effect of the command: {what}")
        elif kind == Kind.FETCH:
            report.irreversible.append(f"the request: {what}")
        elif kind in CHANGING_KINDS and not (call.action or has_local_file):
            report.refused.append(f"{what}: it names no file on this machine")
