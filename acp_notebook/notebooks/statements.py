"""Reads a cell's code as statements, with IPython's syntax."""

from __future__ import annotations

import ast
import re
import warnings

from acp_notebook.records.record import RecordedRun
from acp_notebook.transcript.tool_calls import RunOutcome

WRAPPING_MAGICS = ("time", "timeit", "capture", "prun")
"""The magics whose argument is code."""
_FAILED_PARTWAY = (
    "# This failed partway when the agent ran it, and may have changed something by then."
)


def parse_python(source: str) -> list[ast.stmt] | None:
    """Takes code that has no magics left in it. Returns None for a syntax error."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Running the code is what warns of it.
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return None


def statements_of(code: str) -> list[ast.stmt] | None:
    """Returns None for code with a syntax error. A magic becomes a call of `get_ipython()`."""
    if (statements := parse_python(code)) is not None:
        return statements
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return parse_python(TransformerManager().transform_cell(code))
    except (SyntaxError, RuntimeError):
        return None


def what_ran(run: RecordedRun) -> str:
    return code_that_ran(run.code, run.outcome)


def code_that_ran(code: str, outcome: RunOutcome) -> str:
    """Returns code that does what the run did and raises nothing. Empty if it did nothing."""
    if outcome.ok:
        return code
    statements = statements_of(code)
    if outcome.was_stopped or not statements:
        return ""
    if outcome.completed is not None:
        return ast.unparse(ast.Module(statements[: outcome.completed], []))
    # What came after the failure never ran, and must not run if the error has gone away since.
    line = int(found[1]) if (found := re.search(r" on line (\d+)$", outcome.error)) else 0
    failed = [each for each in statements if _first_line(each) <= line <= (each.end_lineno or 0)]
    if not failed:
        return "" if outcome.error == "SyntaxError" else in_a_try(statements)
    before = ast.unparse(ast.Module(statements[: statements.index(failed[0])], []))
    return f"{before}\n{in_a_try(failed)}".lstrip()


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])])


def in_a_try(statements: list[ast.stmt]) -> str:
    """Returns code that runs the statements as far as they go, also to a `sys.exit()`."""
    handler = ast.parse(
        "try: pass\nexcept (Exception, SystemExit) as _error: print(repr(_error))"
    ).body[0]
    assert isinstance(handler, ast.Try)
    handler.body = statements
    return f"{_FAILED_PARTWAY}\n{ast.unparse(handler)}"
