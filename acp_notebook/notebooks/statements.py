"""Reads a cell's code as statements, with IPython's syntax."""

from __future__ import annotations

import ast
import warnings

from acp_notebook.records.record import RecordedRun

_FAILED_PARTWAY = (
    "# This failed partway when the agent ran it, and may have changed something by then."
)


def _parse(source: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Running the code is what warns of it.
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return None


def statements_of(code: str) -> list[ast.stmt] | None:
    """Returns None for code with a syntax error. A magic becomes a call of `get_ipython()`."""
    if (statements := _parse(code)) is not None:
        return statements
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return _parse(TransformerManager().transform_cell(code))
    except (SyntaxError, RuntimeError):
        return None


def what_ran(run: RecordedRun) -> str:
    """Returns code that does what the run did and raises nothing. Empty if it did nothing."""
    outcome = run.outcome
    if outcome.ok:
        return run.code
    statements = statements_of(run.code)
    if outcome.was_stopped or not statements:
        return ""
    if outcome.completed is not None:
        return ast.unparse(ast.Module(statements[: outcome.completed], []))
    handler = ast.parse("try: pass\nexcept Exception as error: print(repr(error))").body[0]
    assert isinstance(handler, ast.Try)
    handler.body = statements
    return f"{_FAILED_PARTWAY}\n{ast.unparse(handler)}"
