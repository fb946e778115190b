"""Holds back replayed code that has to run after one of the notebook's cells."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from acp_notebook import limits
from acp_notebook.records.record import RecordedRun
from acp_notebook.shapes import clip, one_line
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import Failure
from acp_notebook.workspace.kernel import Event, Kernel


@dataclass
class WaitingCode:
    """One session's replayed runs that each wait for a cell to run first."""

    _waiting: dict[RecordedRun, Callable[[], None]] = field(default_factory=dict)
    """For each run, the function that cancels its wait."""

    def add(self, kernel: Kernel, run: RecordedRun, code: str) -> None:
        assert run.follows

        def run_now() -> None:
            events: list[Event] = []
            self._waiting.pop(run, None)
            ok = kernel.run(code, events.append, run.outcome.completed)
            if ok != (run.outcome.ok or run.outcome.completed is not None):
                failures = (each.traceback for each in events if isinstance(each, Failure))
                traceback = clip("".join(failures), limits.RESULT_CHARACTERS)
                outcome = traceback or "It failed when it was recorded."
                print(f"{_ENDED_OTHERWISE}\n{outcome}", file=sys.stderr)

        self._waiting[run] = kernel.after_cell(*run.follows, run_now)

    def give_up(self) -> list[Notice]:
        """Cancels the waits, and returns a warning for each run that never took place."""
        notices = []
        for run, cancel in self._waiting.items():
            cancel()
            title = f'Replayed code was not run: "{one_line(run.code, 60)}".'
            detail = "It waited for a cell of its turn, which has not run since or was changed."
            notices.append(Notice(Severity.WARNING, title, detail))
        self._waiting = {}
        return notices


_ENDED_OTHERWISE = (
    "acp-notebook: replayed code that follows this cell has now ended otherwise, so the variables "
    "are not as they were recorded. Add --fresh to its prompt to ask again."
)
