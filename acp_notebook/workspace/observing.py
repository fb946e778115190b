"""What watches an agent's code while it runs, and shows how its checkpoint is getting on.

The code runs one statement at a time, and is observed before and after each. That tells a library's
own settings from the code's, and gives each table a source that is one step away.
"""

from __future__ import annotations

import ast
import asyncio
import contextlib
import time
from collections.abc import Iterator

from acp_notebook import limits
from acp_notebook.damage.findings import Findings
from acp_notebook.damage.watching import DamageWatch
from acp_notebook.snapshots.statement import Around, Statement
from acp_notebook.snapshots.tracking import VariablesStep
from acp_notebook.snapshots.variables.progress import Progress
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import TurnState
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.memory_guard import MemoryGuard

_PROGRESS_SECONDS = 0.5


@contextlib.contextmanager
def observed(
    variables: VariablesStep, damage: Findings, guard: MemoryGuard, run: Run
) -> Iterator[Around]:
    """Spans a run, inside a job. It gives what is to span each of the run's statements."""
    namespace = variables.kernel.namespace()
    watch = DamageWatch(namespace, damage, guard)

    @contextlib.contextmanager
    def around(tree: ast.stmt) -> Iterator[None]:
        statement = Statement(tree, namespace)
        guard.note_statement(statement)
        with variables.process.around(statement), watch.around(statement):
            yield
        run.count_statement()

    try:
        with guard.watching():
            yield around
    finally:
        run.warnings.extend(watch.sentences())


@contextlib.contextmanager
def showing_progress(turn: Transcript, progress: Progress) -> Iterator[None]:
    """Meanwhile the turn tells of a slow checkpoint, and offers to skip it. Use it on the loop."""
    loop = asyncio.get_running_loop()
    state = turn.state
    timer: asyncio.TimerHandle

    def hide() -> None:
        if turn.skip:
            turn.set_state(state)

    def update() -> None:
        nonlocal timer
        timer = loop.call_later(_PROGRESS_SECONDS, update)
        is_slow = time.monotonic() - progress.began > limits.SLOW_CHECKPOINT_SECONDS
        if progress.name and is_slow and (turn.skip or turn.state == state):
            turn.set_state(f"{TurnState.CHECKPOINTING} of {progress}", progress.skip)
        else:
            hide()

    timer = loop.call_later(_PROGRESS_SECONDS, update)
    try:
        yield
    finally:
        timer.cancel()
        hide()
