"""Reads from compiled code which variables it can use. See docs/take-changes-back.md."""

from __future__ import annotations

import ast
import dis
import re
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

from acp_notebook.notebooks.statements import parse_python

_LOADS = {"LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"}
_BINDINGS = {"STORE_NAME", "STORE_GLOBAL", "DELETE_NAME", "DELETE_GLOBAL"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"}  # LOAD_METHOD is for Python 3.11.
_DYNAMIC_NAMES = {"globals", "locals", "vars", "eval", "exec", "get_ipython", "__main__"}
_DYNAMIC_ATTRIBUTES = {"get_ipython", "user_ns", "__globals__", "f_globals", "modules"}
"""With any of these, code can use a variable without naming it."""
_MEASURES = {"shape", "ndim", "size", "nbytes"}
"""The attributes of a frame or an array through which it cannot be changed."""
_PADDING = {"PUSH_NULL", "PRECALL", "EXTENDED_ARG"}
_PLAIN_SHELL_LINE = re.compile(r"get_ipython\(\)\.(system|getoutput)\((?=[^{\n]*$)", re.MULTILINE)


@dataclass
class Uses:
    """The global names that code uses, with those of the functions that it defines."""

    read: set[str] = field(default_factory=set)
    measured: set[str] = field(default_factory=set)
    """The names that it reads for no more than their size, as in `sales.shape` or `len(rows)`."""
    bound: set[str] = field(default_factory=set)
    """The names that it assigns or deletes."""
    attributes: set[str] = field(default_factory=set)
    is_dynamic: bool = False
    """It may use any variable."""

    def mark_dynamic(self) -> None:
        self.is_dynamic = True

    def add(self, other: Uses) -> None:
        self.read |= other.read
        self.measured |= other.measured
        self.bound |= other.bound
        self.attributes |= other.attributes
        self.is_dynamic |= other.is_dynamic


@lru_cache(maxsize=2048)
def uses_of(code: CodeType) -> Uses:
    """Returns the names that compiled code uses. Do not change the result, since it is cached."""
    uses = Uses()
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    for previous, step, following in zip([steps[-1], *steps], steps, steps[1:], strict=False):
        if step.opname in _LOADS:
            is_measured = (following.opname == "LOAD_ATTR" and following.argval in _MEASURES) or (
                (previous.opname, previous.argval) == (step.opname, "len")
                and (following.opname, following.arg) == ("CALL", 1)
                and not step.is_jump_target
            )
            (uses.measured if is_measured else uses.read).add(step.argval)
        elif step.opname in _BINDINGS:
            uses.bound.add(step.argval)
        elif step.opname in _ATTRIBUTES:
            uses.attributes.add(step.argval)
        elif "IMPORT_STAR" in (step.opname + step.argrepr) or step.argval == "__main__":
            uses.mark_dynamic()
    if uses.read & _DYNAMIC_NAMES or uses.attributes & _DYNAMIC_ATTRIBUTES:
        uses.mark_dynamic()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            uses.add(uses_of(constant))
    return uses


def compiled(source: str) -> CodeType | None:
    """Takes a cell once IPython has turned its magics into Python. None means a syntax error."""
    source = _PLAIN_SHELL_LINE.sub("print(", source)
    try:
        with warnings.catch_warnings(action="ignore"):  # They are given when the code is run.
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            code: CodeType = compile(source, "", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    return code


def uses_in(source: str) -> Uses:
    """Returns the names that a cell uses, once IPython has turned its magics into Python."""
    code = compiled(source)
    return uses_of(code) if code else Uses()


def imported_in(source: str) -> dict[str, str]:
    """Returns the names that a cell's import statements bind, each with the module it is from."""
    return {
        alias.asname or alias.name.partition(".")[0]: getattr(node, "module", None) or alias.name
        for statement in parse_python(source) or []
        for node in ast.walk(statement)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
