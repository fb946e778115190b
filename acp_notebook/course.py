"""What the course's notebooks import to check an exercise."""

from __future__ import annotations

from functools import partial

from IPython.core.getipython import get_ipython

from acp_notebook.errors import AcpError, UsageError
from acp_notebook.jupyter.state import state_of
from acp_notebook.teaching.exercises import EXERCISES, Attempt, NotYet


def check(lesson: int) -> None:
    """Prints whether the last attempt at a lesson's exercise is right, or else what to do next."""
    shell = get_ipython()
    if shell is None or lesson not in EXERCISES:
        raise UsageError(
            f"Call this in a lesson's notebook, with its number: 1 to {len(EXERCISES)}."
        )
    state = state_of(shell)
    exercise = EXERCISES[lesson]
    try:
        source = exercise.last_attempt(state.history.runs)
        run_acp = partial(shell.run_line_magic, "acp")
        exercise.require_right(Attempt(source, shell.user_ns, state.agents, run_acp))
    except (NotYet, AcpError) as advice:
        print(f"Not yet. {advice}")
    else:
        print("Correct.")
