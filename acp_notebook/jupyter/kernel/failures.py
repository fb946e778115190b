"""Describes an error in the agent's code, so that a replay can reach the same state."""

from __future__ import annotations

import ast
import linecache
import traceback

from acp_notebook.errors import UsageError
from acp_notebook.jupyter.kernel.history import format_error
from acp_notebook.transcript.tool_calls import Failure

_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
_MAY_HAVE_AN_EFFECT = (ast.Call, ast.Await, ast.NamedExpr, ast.comprehension)


def _reads(node: ast.AST, name: str) -> int:
    """Returns how often `name` occurs under that node."""
    return sum(isinstance(each, ast.Name) and each.id == name for each in ast.walk(node))


def _did_nothing(statement: ast.stmt, error: BaseException) -> bool:
    """Says whether a statement that raised is certain to have changed nothing before it did."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return isinstance(error, ImportError) and len(statement.names) == 1
    if isinstance(error, UsageError):  # One of our magics has refused.
        return ast.unparse(statement).startswith("get_ipython().run_line_magic('acp'")
    name = getattr(error, "name", None)
    if type(error) is not NameError or not name or not isinstance(statement, _SIMPLE_STATEMENTS):
        return False
    if isinstance(statement, ast.Assign) and _reads(statement.value, name) == 0:
        return False  # The name is in a target, and another target may have been set.
    # A call that needs every use of the missing name cannot have been made.
    uses = _reads(statement, name)
    effects = (node for node in ast.walk(statement) if isinstance(node, _MAY_HAVE_AN_EFFECT))
    return all(isinstance(node, ast.Call) and _reads(node, name) == uses for node in effects)


def _statements(frame: traceback.FrameSummary) -> list[ast.stmt]:
    return ast.parse("".join(linecache.getlines(frame.filename))).body


def _completed(frames: list[traceback.FrameSummary], error: BaseException) -> int | None:
    """Returns how many statements ran, if the one that failed did nothing."""
    first = frames[0]
    if isinstance(error, NameError) and len(frames) > 1:
        return None  # It was raised inside a function, which may have done anything before.
    body = _statements(first)
    line = first.lineno or 0
    on_the_line = [s for s in body if s.lineno <= line <= (s.end_lineno or s.lineno)]
    if len(on_the_line) == 1 and _did_nothing(on_the_line[0], error):
        return body.index(on_the_line[0])
    return None


def _frames(error: BaseException, file: str) -> list[traceback.FrameSummary]:
    frames = list(traceback.extract_tb(error.__traceback__))
    while frames and frames[0].filename != file:
        del frames[0]
    return frames


def failure_of(error: BaseException, file: str) -> Failure:
    """`file` is the name that the agent's code was compiled under."""
    frames = _frames(error, file)
    text, kind = format_error(error, start=file), type(error).__name__
    if not frames:
        return Failure(text, kind)
    return Failure(text, f"{kind} on line {frames[0].lineno}", _completed(frames, error))
