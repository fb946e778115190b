"""The variables that one piece of code can reach, as they were just before it ran."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from acp_notebook import limits
from acp_notebook.log import log_failure
from acp_notebook.snapshots.variables.bindings import MISSING, SHELL_FUNCTIONS, Binding, users_names
from acp_notebook.snapshots.variables.graph import (
    NODE_BYTES,
    NOT_COPIED,
    Graph,
    Node,
    Nodes,
    TooManyObjects,
)
from acp_notebook.snapshots.variables.keepers import arrays, frames, models
from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES, Keeper
from acp_notebook.snapshots.variables.keepers.bulk import BULK
from acp_notebook.snapshots.variables.keepers.choosing import (
    CONSTANT,
    has_no_state,
    is_users_module,
    keeper_of,
)
from acp_notebook.snapshots.variables.outlines import Outline
from acp_notebook.snapshots.variables.progress import SKIPPED, Progress
from acp_notebook.snapshots.variables.reach import Uses

TOO_LARGE = "it is too large for --checkpoint-size"

_MEASURABLE = {"numpy", "pandas", "polars", "pyarrow"}
_CONTAINERS = (list, tuple, dict, set)
_SAMPLE = 10_000


def outline_of(value: Any, nodes: Nodes) -> Outline | None:
    """Returns the outline of a variable's value, or None if it is not defined."""
    if value is MISSING:
        return None
    node = nodes.get(id(value))
    try:
        if node and node.keeper.can_keep:
            return node.keeper.outline(value, node.facts)
    except Exception as error:
        log_failure("Describing a value", error)
    return CONSTANT.outline(value, None)


def _may_hold_objects(value: Any) -> bool:
    """Says whether a table has more than texts and numbers in it, by a sample of a long one."""
    for array in keeper_of(value).object_arrays(value):
        sample = array.flat[:: array.size // _SAMPLE + 1]
        if not all(map(has_no_state, set(map(type, sample)))):
            return True
    return False


def _why_not_kept(name_value: Any, node: Node) -> str:
    kind = type(node.value)
    library = kind.__module__.lstrip("_").partition(".")[0]
    type_name = kind.__name__ if library in ("builtins", "main__") else f"{library} {kind.__name__}"
    verb = "is" if node.value is name_value else "holds"
    article = "an" if type_name[0] in "aeioxAEIOX" else "a"
    return f"it {verb} {article} {type_name}, whose state cannot be kept"


class Checkpoint:
    """Make it, `follow` the code's names, `plan`, and `take` it. Use it on the main thread."""

    def __init__(self, namespace: dict[str, Any], room: int, progress: Progress) -> None:
        self.namespace = namespace
        self.progress = progress
        self.graph = Graph(namespace, room, progress)
        self.members: dict[str, Nodes] = {}
        """The objects in each variable that the code can use."""
        self.writable: Nodes = {}
        """The objects that the code can change."""
        self.not_kept: dict[str, str] = {}
        """By name, why a change to a variable could not be taken back."""
        self.imported: set[str] = set()
        """The names that the code imports from the user's own modules."""
        self.resources: set[int] = set()
        """The ids of the objects in those variables whose state cannot be kept."""
        self.has_all_within_reach = True
        """Each object that the code can reach has a node, so it has made any other that it has."""
        self.bindings: dict[str, Binding] = {}
        self.outlines: dict[str, Outline | None] = {}
        self.size = 0
        self.pinned = 0
        self._room = room
        self._read: set[str] = set()
        self._weak: set[str] = set()

    def follow(self, uses: Uses, imported: Mapping[str, str], *, only_reads: bool) -> None:
        """Finds all that code with these names can reach, through the notebook's functions too.

        `imported` has the module of each name that it imports. With `only_reads`, the code is
        known to change no plain data.
        """
        reached = self.graph.uses
        reached.add(uses)
        self.has_all_within_reach = not only_reads
        own_modules = {name: each for name, each in imported.items() if is_users_module(each)}
        self.imported.update(own_modules)
        while names := (self._readable(reached, only_reads) | own_modules.keys()) - self._read:
            self._read |= names
            for name in sorted(names):
                self.writable |= self.add(name, [sys.modules.get(own_modules.get(name, ""))])
        if "base" in reached.attributes:
            self._follow_further(arrays.Array, lambda view: [arrays.owner_of(view)])
        if "backward" in reached.attributes:
            self._follow_further(models.Tensor, models.leaves_of)
        for name in users_names(self.namespace):
            value = self.namespace.get(name)
            is_alias = id(value) in self.writable and type(value) not in PLAIN_TYPES
            if name not in self.members and (is_alias or name in reached.bound):
                self.add(name)
        if "resize" in reached.attributes:
            self._release_arrays()

    def _readable(self, uses: Uses, only_reads: bool) -> set[str]:
        names = set(users_names(self.namespace)) if uses.is_dynamic else set()
        has_own_len = "len" in self.namespace or "len" in uses.bound
        for name in ((uses.read | uses.measured) & self.namespace.keys()) - SHELL_FUNCTIONS:
            value = self.namespace[name]
            kind = type(value)
            is_data = kind in _CONTAINERS or kind.__module__.partition(".")[0] in _MEASURABLE
            is_read = name in uses.read and (not only_reads or _may_hold_objects(value))
            if is_read or has_own_len or not is_data:
                names.add(name)
        return names

    def add(self, name: str, others: Iterable[Any] = ()) -> Nodes:
        """Follows one variable, and `others` as if they were in it. Returns what was found."""
        found: Nodes = {}
        if name in self.progress.skipped:
            self.not_kept[name] = SKIPPED
            self._weak.add(name)
            self.members[name] = found
            return found
        self.progress.begin(name)
        try:
            found = self.graph.reach([self.namespace.get(name), *others])
        except TooManyObjects:
            self.not_kept[name] = (
                f"it has too many objects in it for --checkpoint-size, "
                f"or over {limits.VARIABLE_OBJECTS:,}"
            )
            self._weak.add(name)
        self.members[name] = found
        return found

    def _follow_further(self, keeper: type[Keeper], leads_to: Callable[[Any], list[Any]]) -> None:
        for name in self._read:
            values = [n.value for n in self.members[name].values() if type(n.keeper) is keeper]
            self.writable |= self.add(name, [each for value in values for each in leads_to(value)])

    def _release_arrays(self) -> None:
        """Keeps no reference to the arrays, not even a weak one, so that numpy resizes them."""
        for name in self._read:
            value: Any = self.namespace.get(name)
            if type(keeper_of(value)) is arrays.Array and value.flags.owndata:
                self._forget({id(value)})
                self.not_kept[name] = "numpy cannot resize an array that a checkpoint holds"
                self.bindings[name] = Binding(value, is_weak=True, by_id_alone=True)

    def plan(self) -> None:
        """Decides what fits. The smallest objects come first, so a large one costs only itself."""
        nodes = self.graph.nodes
        self.size = sum(node.size for node in nodes.values()) + NODE_BYTES * len(nodes)
        left_out = set(self.graph.too_large)
        if self.size > self._room:
            for node in sorted(nodes.values(), key=lambda node: node.size, reverse=True):
                if self.size > self._room:
                    self.size -= node.size + NODE_BYTES
                    left_out.add(id(node.value))
        self._name_resources(left_out)
        for name, members in self.members.items():
            if left_out and not left_out.isdisjoint(members):
                self.not_kept[name] = TOO_LARGE
            if id(self.namespace.get(name)) in left_out:
                self._weak.add(name)
        self._forget(left_out)

    def _name_resources(self, left_out: set[int]) -> None:
        """Names the variables with a resource that the code can use, and drops those nodes."""
        resources = {key for key, node in self.graph.nodes.items() if not node.keeper.can_keep}
        for name in self._read:
            members = self.members[name]
            if found := (resources - left_out) & members.keys():
                outermost = next(node for key, node in members.items() if key in found)
                self.not_kept[name] = _why_not_kept(self.namespace.get(name), outermost)
        self.resources |= resources
        self._forget(resources - left_out)

    def _forget(self, keys: set[int]) -> None:
        for nodes in (self.graph.nodes, self.writable, *self.members.values()):
            for key in keys & nodes.keys():
                del nodes[key]

    def take(self) -> None:
        """Notes all the names, and copies what the code can change."""
        viewed = self._viewed_memory()
        for name, members in self.members.items():
            self.progress.begin(name, len(members))
            for key, node in members.items():
                self.graph.mark(node)
                if key in self.writable and node.copy is NOT_COPIED:
                    node.take_copy(viewed)
                self.has_all_within_reach &= node.keeper is not BULK
                self.progress.advance()
        self._name_resources(set())
        for name in users_names(self.namespace):
            if name not in self.bindings:
                value = self.namespace.get(name, MISSING)
                self.bindings[name] = Binding(value, is_weak=name in self._weak)
        for name in (self.graph.uses.bound - self._read) & self.bindings.keys():
            self.bindings[name].keep_open()
        for name, members in self.members.items():
            self.outlines[name] = outline_of(self.namespace.get(name, MISSING), members)

    def _viewed_memory(self) -> set[int]:
        """Returns the memory that the user has arrays of, if there is a frame that may view it."""
        if not any(type(node.keeper) is frames.PandasFrame for node in self.writable.values()):
            return set()
        values = [node.value for node in self.writable.values()] + list(self.namespace.values())
        viewed: set[int] = set()
        for value in values:
            keeper = keeper_of(value)
            if type(keeper) in (arrays.Array, frames.PandasArray):
                viewed.update(keeper.memory(value))
        return viewed

    def drop(self, why: str, above: int) -> None:
        """Frees the variables that take more than that many bytes."""
        for name, members in self.members.items():
            if (size := sum(node.size + NODE_BYTES for node in members.values())) > above:
                gone = set(members)
                self.not_kept |= {n: why for n, own in self.members.items() if gone & own.keys()}
                self._forget(gone)
                self.size = max(0, self.size - size)
                if name in self.bindings:
                    self.bindings[name] = Binding(self.bindings[name].value, is_weak=True)
