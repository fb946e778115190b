"""The calls that an outside agent makes in a row, as one turn."""

from __future__ import annotations

from acp_notebook.loose_code.turn import TurnWithNoCell
from acp_notebook.shapes import counted, one_line
from acp_notebook.transcript.states import Kind
from acp_notebook.views.describe import CallView
from acp_notebook.workspace.results import Result


class OutsideTurn(TurnWithNoCell):
    """We never see its prompt, so the first thing that it changed stands in for that."""

    def __init__(self, agent: str, cwd: str) -> None:
        super().__init__("", agent)
        self.cwd = cwd
        self.calls = 0

    def note_call(self, result: Result) -> None:
        self.calls += 1
        self.weight += len(result.text) + sum(len(data) for _, data in result.images)

    def name_it(self) -> None:
        """Sets the prompt. Call after a call that may have changed something."""
        looks = {id(run.action) for run in self.runs if run.only_looked and not run.cell_id}
        calls = [call for call in self.tool_calls if call.was_permitted]
        acts = [c for c in calls if c.kind != Kind.READ and id(c.action) not in looks] or calls
        if acts:
            more = f" (and {counted(len(acts) - 1, 'more call')})" if acts[1:] else ""
            self.prompt = one_line(CallView(acts[0], self.cwd).title, 60 - len(more)) + more
