"""The object graph of some variables, with the state of each object."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Set
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from acp_notebook import limits
from acp_notebook.log import log_failure
from acp_notebook.snapshots.variables.keepers import objects
from acp_notebook.snapshots.variables.keepers.base import Keeper, References
from acp_notebook.snapshots.variables.keepers.choosing import (
    CONSTANT,
    PLAIN_TYPES,
    RESOURCE,
    is_users_module,
    keeper_of,
)
from acp_notebook.snapshots.variables.reach import Uses, uses_of

NODE_BYTES = 250
"""Roughly the memory that one `Node` takes."""
NOT_COPIED: Any = object()


class TooManyObjects(Exception):
    """A variable has more objects in it than a checkpoint follows."""


@dataclass(slots=True, eq=False)
class Node:
    """One object as it was at some moment."""

    value: Any
    keeper: Keeper
    size: int = 0
    references: References = ()
    children: tuple[Any, ...] = ()
    facts: Any = None
    """Set by `Graph.mark`, since reading all the data of an array takes time."""
    copy: Any = NOT_COPIED
    is_new: bool = False
    """The turn made the object, so it has no past to keep."""

    def read_facts(self) -> None:
        try:
            self.facts = self.keeper.facts(self.value)
        except Exception as error:
            self._give_up(error)

    def take_copy(self, viewed: Set[int]) -> None:
        try:
            self.copy = self.keeper.copy(self.value, self.references, viewed)
        except Exception as error:  # MemoryError is one.
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        log_failure("Keeping a value", error)
        self.keeper = RESOURCE
        self.references = ()
        self.facts = None

    def is_like(self, references: References, facts: Any) -> bool:
        return (
            len(references) == len(self.references)
            and all(map(operator.is_, references, self.references))
            and bool(facts == self.facts)
        )

    def is_current(self) -> bool:
        """Says whether the object is still as it was."""
        try:
            return self.is_like(self.keeper.references(self.value), self.keeper.facts(self.value))
        except Exception as error:
            log_failure("Looking at a value", error)
            return False


Nodes = dict[int, Node]
"""By the id of the object."""


class Graph:
    """The objects that have been reached so far. Use it on the main thread."""

    def __init__(self, namespace: dict[str, Any], room: float = float("inf")) -> None:
        """An object that takes more than `room` bytes to keep is not looked into."""
        self.nodes: Nodes = {}
        self.too_large: set[int] = set()
        self.uses = Uses()
        """The global names that the notebook's functions among the objects use."""
        self._namespace = namespace
        self._room = room
        self._without_resources: set[int] = set()
        self._marked: set[int] = set()

    def reach(self, roots: Iterable[Any]) -> Nodes:
        """Returns the nodes of these objects, and of all in them. Raises TooManyObjects."""
        found: Nodes = {}
        known = self.nodes
        count_before = len(known)
        most = min(limits.VARIABLE_OBJECTS, max(1000, self._room / NODE_BYTES))
        waiting = list(roots)
        while waiting:
            value = waiting.pop()
            key = id(value)
            if key in found:
                continue
            if key not in known:
                known[key] = self._node_of(value)
            found[key] = known[key]
            waiting += known[key].children
            if len(found) > most:
                while len(known) > count_before:
                    known.popitem()
                raise TooManyObjects
        return found

    def mark(self, nodes: Nodes) -> None:
        """Reads the facts, such as digests, that reveal a later change to these objects."""
        for key in nodes.keys() - self._marked:
            nodes[key].read_facts()
        self._marked |= nodes.keys()

    def take_over(self, old: Node) -> bool:
        """Notes how the object of an earlier node is now, and says whether it has changed."""
        key = id(old.value)
        try:
            references = old.keeper.references(old.value)
            facts = old.keeper.facts(old.value)
        except Exception as error:
            log_failure("Looking at a value", error)
            return True
        self._marked.add(key)
        if old.is_like(references, facts):
            self.nodes[key] = old
            return False
        self.nodes[key] = self._node_of(old.value, facts)
        return True

    def _node_of(self, value: Any, facts: Any = None) -> Node:
        """Returns a node for the object. One that cannot be snapshotted counts as a resource."""
        if value is self._namespace:
            self.uses.mark_dynamic()
            return Node(value, CONSTANT, facts=facts)
        try:
            keeper = keeper_of(value)
            if not (_is_foreign(keeper) and self._holds_a_resource(value)):
                size = keeper.size(value)
                if size <= self._room:
                    references = keeper.references(value)
                    children = self._children(value, keeper, references)
                    return Node(value, keeper, size, references, children, facts)
                self.too_large.add(id(value))
        except Exception as error:
            log_failure("Keeping a value", error)
        return Node(value, RESOURCE, facts=facts)

    def _children(self, value: Any, keeper: Keeper, references: References) -> tuple[Any, ...]:
        found = [
            each for each in keeper.children(value, references) if type(each) not in PLAIN_TYPES
        ]
        if type(value) in (FunctionType, ModuleType):
            found += self._globals_of(value)
        return tuple(found)

    def _globals_of(self, value: FunctionType | ModuleType) -> tuple[Any, ...]:
        """Returns the globals of the user's own files that code can use through this object."""
        scope = value.__globals__ if isinstance(value, FunctionType) else vars(value)
        if isinstance(value, ModuleType):
            if scope is self._namespace:
                self.uses.mark_dynamic()
            names = self.uses.attributes
        elif scope is self._namespace:
            self.uses.add(uses_of(value.__code__))
            return ()
        elif is_users_module(scope.get("__name__")):
            uses = uses_of(value.__code__)
            self.uses.attributes.update(uses.attributes)
            names = uses.read
        else:
            return ()
        if not is_users_module(scope.get("__name__")):
            return ()
        return tuple(scope[name] for name in names if name in scope)

    def _holds_a_resource(self, value: Any) -> bool:
        """Says whether a library's object has a lock, a socket or the like anywhere in it.

        To put back only the rest of such an object would leave it broken.
        """
        seen: set[int] = set()
        waiting = [value]
        while waiting:
            item = waiting.pop()
            key = id(item)
            if type(item) in PLAIN_TYPES or key in seen or key in self._without_resources:
                continue
            seen.add(key)
            keeper = keeper_of(item)
            if not keeper.can_keep or len(seen) > limits.VARIABLE_OBJECTS:
                return True
            if not isinstance(keeper, objects.Function | objects.Class):
                waiting += keeper.children(item, keeper.references(item))
        self._without_resources |= seen
        return False


def _is_foreign(keeper: Keeper) -> bool:
    return isinstance(keeper, objects.Instance) and not keeper.is_trusted
