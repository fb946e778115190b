"""The current fingerprints of the variables that answers rest on, shared by all turns."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from acp_notebook.jupyter.outdating.fingerprints import Fingerprint, Walk, fingerprint
from acp_notebook.log import log_failure
from acp_notebook.notebooks.looking import only_looks
from acp_notebook.prompts.values.parts import find_part
from acp_notebook.snapshots.variables.bindings import users_names
from acp_notebook.snapshots.variables.changes import is_import
from acp_notebook.snapshots.variables.reach import Uses, compiled, uses_of
from acp_notebook.workspace.kernel import Kernel

UNDEFINED = Fingerprint("undefined")
_UNREADABLE = Fingerprint("unreadable", is_whole=False)
_ALIAS_ROOM = 50_000_000
"""How far the variables that a cell names are searched for watched objects, in a `Walk`'s unit."""
_WRAPPING_MAGIC = re.compile(r"\A\s*%%(?:time|capture)\b.*|(?<![^\n=]) *%time +")


def root_of(expression: str) -> str:
    """Returns `df` for `df.price`."""
    return re.split(r"[.\[]", expression, maxsplit=1)[0]


@dataclass(frozen=True)
class Code:
    """A cell or a run of the agent's, by the names that it uses."""

    source: str
    uses: Uses
    set_first: frozenset[str]
    """The names that it assigns before it reads them, so that their old values do not matter."""

    @classmethod
    def of(cls, source: str, kernel: Kernel) -> Code:
        try:
            code = compiled(kernel.as_python(_WRAPPING_MAGIC.sub("", source)))
        except SyntaxError:
            code = None
        if code is None:
            return cls(source, Uses(), frozenset())
        return cls(source, uses_of(code), frozenset(_set_first(code)))


def _set_first(code: CodeType) -> Iterator[str]:
    read = set()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            read.add(step.argval)
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL") and step.argval not in read:
            yield step.argval


class Variables:
    """A key is a variable's name, or a part such as `df.price`. Use it on the main thread."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.known: dict[str, Fingerprint] = {}
        self._identities: dict[str, int] = {}
        """By key, the id of the object that its variable was bound to."""

    @property
    def _namespace(self) -> dict[str, Any]:
        return self._kernel.namespace()

    def is_watchable(self, key: str) -> bool:
        """Says whether it is a variable of the user's, and no module or library function."""
        name = root_of(key)
        is_users = name in self._namespace and bool(users_names({name: None}))
        return is_users and not is_import(self._namespace[name])

    def read_by(self, code: Code) -> set[str]:
        """Returns the names that code reads, by itself or through the notebook's functions."""
        walk = Walk(self._namespace, _ALIAS_ROOM, into_tables=False)
        return walk.add_names(code.uses.read | code.uses.measured)

    def refresh(self, key: str) -> Fingerprint:
        self.known[key] = self._fingerprint(key)
        self._identities[key] = id(self._namespace.get(root_of(key)))
        return self.known[key]

    def _fingerprint(self, key: str) -> Fingerprint:
        try:
            part = find_part(key, self._namespace)
            if part is None or part.name != key:
                return UNDEFINED
            found = fingerprint(part.value, self._namespace)
            if key == root_of(key):
                return found
            # A part can also be replaced through whatever holds it.
            holders = Walk(self._namespace, _ALIAS_ROOM, into_tables=False)
            holders.add([self._namespace[root_of(key)]])
            return Fingerprint(found.digest, found.ids | holders.ids, found.is_whole)
        except Exception as error:  # A value's own methods may raise anything.
            log_failure("Comparing a variable", error)
            return _UNREADABLE

    def keep_only(self, keys: Iterable[str]) -> None:
        self.known = {key: self.known[key] for key in keys}
        self._identities = {key: self._identities[key] for key in self.known}

    def rebound(self) -> set[str]:
        """Returns the keys whose variable is now another object."""
        now = self._namespace.get
        return {key for key, was in self._identities.items() if id(now(root_of(key))) != was}

    def within_reach_of(self, code: Code) -> set[str]:
        """Returns the keys whose value the code can change. Call it before the code runs."""
        if not self.known or only_looks(code.source, self._namespace):
            return set()
        walk = Walk(self._namespace, _ALIAS_ROOM, into_tables=False)
        names = walk.add_names(code.uses.read) | code.uses.bound | walk.uses.bound
        if code.uses.is_dynamic or walk.uses.is_dynamic or not walk.is_whole:
            return set(self.known)
        return {
            key
            for key, known in self.known.items()
            if root_of(key) in names or not known.ids.isdisjoint(walk.ids)
        }
