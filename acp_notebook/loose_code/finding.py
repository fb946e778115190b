"""Works out which code that ran in no cell the kernel now depends on, and how a cell runs it."""

from __future__ import annotations

import ast
import re

from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.notebooks.statements import code_that_ran, statements_of
from acp_notebook.records.capturing import outcome_of
from acp_notebook.shapes import well_formed
from acp_notebook.snapshots.variables.reach import imported_in, uses_in
from acp_notebook.transcript.runs import Run

_STOPPED = "# This was stopped partway, and may have changed something by then."
_HAS_A_SECRET = (
    "# A secret is left out here. Replace its placeholder with a variable that holds it."
)
_READS = re.compile(
    r"whos?$|\s*(select|from|with|describe|show|summarize|explain)\s", re.IGNORECASE
)
_WRITES = re.compile(
    r"\b(create|insert|update|delete|merge|drop|alter|attach|copy|set)\s", re.IGNORECASE
)


class LooseImports:
    """The imports that agents have run in no cell, which their later code may need."""

    def __init__(self) -> None:
        self._by_name: dict[str, str] = {}

    def needed_by(self, code: str) -> list[str]:
        """Returns those that the code uses and lacks, and remembers its own."""
        statements = statements_of(code) or []
        own = {
            name: ast.unparse(each)
            for each in statements
            if isinstance(each, ast.Import | ast.ImportFrom)
            for name in imported_in(ast.unparse(each))
        }
        self._by_name |= own
        used = {n.id for each in statements for n in ast.walk(each) if isinstance(n, ast.Name)}
        return sorted({self._by_name[name] for name in used & self._by_name.keys() - own.keys()})


def _only_queries(code: str) -> bool:
    """Says whether code lists variables, or has SQL that only reads. No checkpoint can tell."""
    nodes = (node for each in statements_of(code) or [] for node in ast.walk(each))
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return any(map(_READS.match, texts)) and not any(map(_WRITES.search, texts))


def _may_have_changed_the_kernel(run: Run) -> bool:
    is_in_doubt = bool(run.unseen) and not (run.only_looked or _only_queries(run.action.code))
    return run.changed_the_kernel or is_in_doubt


def code_to_keep(run: Run, imports: LooseImports) -> str:
    """Returns code that does again what a run in no cell did to the kernel, or "" for nothing."""
    code = code_that_ran(run.action.code, outcome_of(run, 1))
    needed = imports.needed_by(code)
    if not (_may_have_changed_the_kernel(run) and (code or not run.failure)):
        return ""
    stopped = [_STOPPED, *(f"# {line}" for line in run.action.code.splitlines())]
    masked = well_formed(secrets.mask_source("\n".join([*needed, code] if code else stopped)))
    return f"{_HAS_A_SECRET}\n{masked}" if PLACEHOLDER.search(masked) else masked


def is_harmless_to_repeat(run: Run) -> bool:
    """Says whether code that has run twice has left the kernel as running it once would."""
    uses = uses_in(run.action.code)
    only_assigns = run.is_pure and uses.bound.isdisjoint(uses.read | uses.measured)
    return run.ok and (only_assigns or not _may_have_changed_the_kernel(run))
