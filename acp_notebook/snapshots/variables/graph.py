"""The object graph of some variables, with the state of each object."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import chain, compress, repeat
from types import FunctionType, ModuleType
from typing import Any

from acp_notebook import limits
from acp_notebook.log import log_failure
from acp_notebook.snapshots.variables.keepers import objects
from acp_notebook.snapshots.variables.keepers.base import Keeper, References
from acp_notebook.snapshots.variables.keepers.bulk import BULK, Contents, is_bulky
from acp_notebook.snapshots.variables.keepers.choosing import (
    CONSTANT,
    RESOURCE,
    has_no_state,
    is_users_module,
    keeper_of,
)
from acp_notebook.snapshots.variables.progress import Progress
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
    """It was first seen after a run of the turn's, so the turn has most likely made it."""
    has_no_past: bool = False
    """It is certain that the turn has made it."""

    def identities(self) -> Iterable[int]:
        """Returns the ids of all that putting it back writes to."""
        keeper = self.keeper
        return chain([id(self.value)], keeper.memory(self.value), keeper.covers(self.references))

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
        try:
            return (
                len(references) == len(self.references)
                and all(map(operator.is_, references, self.references))
                and bool(facts == self.facts)
            )
        except Exception as error:
            log_failure("Comparing a value", error)
            return False

    def is_current(self, seen: Node | None = None) -> bool:
        """Says whether the object is still as it was. `seen` is a node of it as it is now."""
        if seen and seen.keeper is self.keeper:
            return self.is_like(seen.references, seen.facts)
        try:
            return self.is_like(self.keeper.references(self.value), self.keeper.facts(self.value))
        except Exception as error:
            log_failure("Looking at a value", error)
            return False


Nodes = dict[int, Node]
"""By the id of the object."""


def identities(nodes: Iterable[Node]) -> set[int]:
    return set(chain.from_iterable(node.identities() for node in nodes))


class Graph:
    """The objects that have been reached so far. Use it on the main thread."""

    def __init__(self, namespace: dict[str, Any], room: int, progress: Progress) -> None:
        """An object that takes more than `room` bytes to keep is not looked into."""
        self.nodes: Nodes = {}
        self.too_large: set[int] = set()
        self.uses = Uses()
        """The global names that the notebook's functions among the objects use."""
        self._namespace = namespace
        self._room = room
        self._progress = progress
        self._trusted: set[int] = set()
        self._without_resources: set[int] = set()
        self._marked: set[int] = set()

    def trust(self, keys: Iterable[int]) -> None:
        """Has these objects kept by their attributes, though they may have gained a resource."""
        self._trusted.update(keys)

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
            self._progress.advance()
            waiting += known[key].children
            if len(found) > most:
                while len(known) > count_before:
                    known.popitem()
                raise TooManyObjects
        return found

    def mark(self, node: Node) -> None:
        """Reads the facts, such as digests, that reveal a later change to the object."""
        if id(node.value) not in self._marked:
            node.read_facts()
            self._marked.add(id(node.value))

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
        self._progress.advance()
        if old.is_like(references, facts):
            self.nodes[key] = old
            return False
        self.trust([key])
        node = self.nodes[key] = self._node_of(old.value, old.keeper, references)
        if node.keeper is old.keeper:
            node.facts = facts
        else:
            node.read_facts()
        return True

    def _node_of(self, value: Any, reader: Keeper | None = None, read: References = ()) -> Node:
        """Returns a node for the object. One that cannot be snapshotted counts as a resource.

        `read` are the references that the keeper `reader` has just found in it.
        """
        if value is self._namespace:
            self.uses.mark_dynamic()
            return Node(value, CONSTANT)
        try:
            keeper = BULK if is_bulky(value) else keeper_of(value)
            is_doubtful = _is_foreign(keeper) and id(value) not in self._trusted
            if not (is_doubtful and self._holds_a_resource(value)):
                size = keeper.size(value)
                if size <= self._room:
                    references = read if keeper is reader else keeper.references(value)
                    if self._has_the_namespace(references):
                        keeper = keeper_of(value)
                        references = keeper.references(value)
                    children = self._children(value, keeper, references)
                    return Node(value, keeper, size, references, children)
                self.too_large.add(id(value))
        except Exception as error:
            log_failure("Keeping a value", error)
        return Node(value, RESOURCE)

    def _has_the_namespace(self, references: References) -> bool:
        containers = references.containers() if isinstance(references, Contents) else ()
        return any(map(operator.is_, containers, repeat(self._namespace)))

    def _children(self, value: Any, keeper: Keeper, references: References) -> tuple[Any, ...]:
        found = list(keeper.children(value, references))
        kinds = {kind for kind in set(map(type, found)) if not has_no_state(kind)}
        found = list(compress(found, map(kinds.__contains__, map(type, found)))) if kinds else []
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
            if has_no_state(type(item)) or key in seen or key in self._without_resources:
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
