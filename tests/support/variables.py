"""A namespace in this process, with the checkpoints that a kernel would take around its code."""

from acp_notebook.snapshots.report import Attempt
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.snapshots.variables.tracking import VariablesStep
from acp_notebook.threads import event_loop

IMPORTS = """
import collections, dataclasses, functools, random, sqlite3, threading
import numpy as np, pandas as pd, polars as pl, pyarrow as pa
"""


class Space:
    def __init__(self, setup="", size=None):
        self.names, self.cells, self.budget = {"__name__": "__main__"}, [], Budget(size)
        self.turns, self.rewound = [], []
        self.user(IMPORTS)
        self.user(setup)

    def namespace(self):
        return self.names

    def as_python(self, code):
        return code

    def cells_run(self):
        return self.cells

    def __getitem__(self, expression):
        return eval(expression, self.names)

    def user(self, code):
        self.cells.append(code)
        exec(code, self.names)

    def turn(self, *runs):
        """Runs each piece of code as an agent's, and returns the lines of the footer."""
        self.turns.append(step := VariablesStep(self, self.budget))
        for code in runs:
            with step.around(code, [], []):
                exec(code, self.names)
        return [str(each) for each in step.changes.described.values()]

    @property
    def not_kept(self):
        return self.turns[-1].changes.not_kept

    def _move(self, source, target, force):
        attempt, step = Attempt(force=force), source.pop()
        if step:
            step_back = event_loop.block(lambda: step.take_back(attempt), serve=True)
        target.append(step and step_back)
        return attempt.report

    def rewind(self, force=False):
        return self._move(self.turns, self.rewound, force)

    def redo(self):
        return self._move(self.rewound, self.turns, False)
