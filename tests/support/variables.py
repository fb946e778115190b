"""A namespace in this process, with the checkpoints that a kernel would take around its code."""

import ast

from acp_notebook.damage.findings import Findings
from acp_notebook.snapshots.report import Attempt
from acp_notebook.snapshots.tracking import VariablesStep
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.threads import event_loop
from acp_notebook.transcript.changes import Changes
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import Action
from acp_notebook.workspace.memory_guard import MemoryGuard
from acp_notebook.workspace.observing import observed

IMPORTS = """
import collections, dataclasses, functools, random, sqlite3, threading
import numpy as np, pandas as pd, polars as pl, pyarrow as pa
"""


class Space:
    def __init__(self, setup="", size=None):
        self.names, self.cells, self.budget = {"__name__": "__main__"}, [], Budget(size)
        self.turns, self.rewound, self.agents_cells = [], [], set()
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
        damage, self.runs = Findings(), []
        for code in runs:
            self.runs.append(run := Run(Action(Kind.KERNEL, "", code)))
            guard = MemoryGuard(self.budget)
            with (
                step.around(code, run.changed, run.unseen),
                observed(step, damage, guard, run) as around,
            ):
                for statement in ast.parse(code).body:
                    with around(statement):
                        exec(compile(ast.Module([statement], []), "", "exec"), self.names)
        variables, settings = step.describe(damage.by_variable())
        others = damage.apart_from({each.name for each in variables})
        self.changes = Changes(variables, settings=settings, other_warnings=others)
        return [str(each) for each in self.changes.in_the_kernel]

    @property
    def not_kept(self):
        return self.turns[-1].not_kept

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
