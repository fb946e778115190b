"""Records what one turn has done to the variables, over all the code that it ran."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from acp_notebook.snapshots.variables import outlines
from acp_notebook.snapshots.variables.bindings import MISSING, Binding, users_names
from acp_notebook.snapshots.variables.checkpoint import Checkpoint, outline_of
from acp_notebook.snapshots.variables.graph import (
    NODE_BYTES,
    NOT_COPIED,
    Graph,
    Node,
    Nodes,
    TooManyObjects,
    identities,
)
from acp_notebook.snapshots.variables.keepers import arrays
from acp_notebook.snapshots.variables.keepers.choosing import CONSTANT, is_users_module, keeper_of
from acp_notebook.snapshots.variables.memory import spare_memory
from acp_notebook.snapshots.variables.outlines import Outline
from acp_notebook.transcript.changes import Changed, How

CHANGED_SINCE = "it has changed since"
_NOT_COMPARED = "it is not known whether it has changed since"


@dataclass(eq=False)
class Change:
    """What a turn did to one variable."""

    before: Binding
    after: Binding
    to_restore: set[int] = field(default_factory=set)
    """The ids of the objects whose originals a rewind puts back."""
    watched: set[int] = field(default_factory=set)
    """The ids of the objects that are in it after the turn."""
    retained: int = 0
    """The bytes of the old objects that only we keep alive."""
    doubt: str = ""
    """Why it takes --force to restore it."""
    has_new_resource: bool = False
    """The turn has put an object in it whose state cannot be compared."""
    is_released: bool = False

    def note_run(self, value: Any, nodes: Nodes, retained: int, old_resources: set[int]) -> None:
        """Records the variable's value after a run, and the objects in it if they were compared."""
        self.after = Binding(value)
        self.watched = {key for key, node in nodes.items() if node.keeper.can_keep}
        self.retained += retained
        self.is_released = False
        self.has_new_resource |= bool(nodes.keys() - self.watched - old_resources)
        if not nodes:
            self.doubt = _NOT_COMPARED

    def release(self, doubt: str) -> None:
        """Drops the references to the value that the turn left."""
        self.after = Binding(self.after.value, is_weak=True)
        self.watched = set()
        self.doubt = doubt
        self.is_released = True


def is_import(value: Any) -> bool:
    """Says whether it is a module, or a function or class of a library."""
    if issubclass(type(value), ModuleType | BuiltinFunctionType):
        return True
    if type(value) is FunctionType:
        return not is_users_module(value.__module__)
    return callable(value) and keeper_of(value) is CONSTANT


def _weight(node: Node) -> int:
    """Returns the bytes of an object, with an estimate for the texts and numbers in it."""
    return node.size + NODE_BYTES + node.keeper.weight(node.references)


def _described(name: str, old: Outline | None, new: Outline | None, same: bool) -> Changed:
    how = How.MADE if old is None else How.DELETED if new is None else How.CHANGED
    summary = outlines.summary(old, new, is_same_object=same)
    detail = outlines.detail(old, new)
    # The columns of a pivot are values of the data, as the keys of a dict often are.
    has_keys = any(each.part_name in ("key", "column") for each in (old, new) if each)
    return Changed(name, how, summary, detail, may_hold_data=has_keys)


class VariableChanges:
    """One turn's changes to the variables, and what is needed to take them back."""

    def __init__(self) -> None:
        self.by_name: dict[str, Change] = {}
        self.originals: Nodes = {}
        """Copies of objects, from before the turn changed them. The earliest copy is first."""
        self.latest: Nodes = {}
        """The objects as the turn left them, by which a change of the user's is seen."""
        self.not_kept: dict[str, str] = {}
        """By name, why what the turn may have done to a variable cannot be taken back."""
        self.described: dict[str, Changed] = {}
        self.size = 0
        self.pinned = 0
        self._first_outlines: dict[str, Outline | None] = {}
        self._dropped: set[str] = set()

    def note_users_changes(self, checkpoint: Checkpoint) -> None:
        """Notices what the user has changed between two runs, as during a background turn."""
        nodes = checkpoint.graph.nodes
        changed = {
            key
            for key in self.latest.keys() & nodes.keys()
            if not self.latest[key].is_current(nodes[key])
        }
        for name, change in self.by_name.items():
            is_rebound = not change.after.stands_for(checkpoint.namespace.get(name, MISSING))
            if is_rebound or changed & (change.watched | change.to_restore):
                change.doubt = "something else changed it too, during the turn"

    def add_run(self, checkpoint: Checkpoint) -> list[Changed]:
        """Adds the changes since a checkpoint, and returns the descriptions of only those."""
        namespace = checkpoint.namespace
        progress = checkpoint.progress
        now = Graph(namespace, spare_memory(), progress)
        changed = set()
        for name, members in checkpoint.members.items():
            progress.begin(name, len(members))
            fresh = [node for key, node in members.items() if key not in now.nodes]
            changed |= {id(node.value) for node in fresh if now.take_over(node)}
        found: dict[str, Nodes] = {}
        for name in self._touched(checkpoint, changed):
            progress.begin(name)
            found[name] = {}
            if name not in progress.skipped:
                with contextlib.suppress(TooManyObjects):
                    found[name] = now.reach([namespace.get(name)])
            for node in found[name].values():
                now.mark(node)
        written = [checkpoint.graph.nodes[key] for key in changed]
        memory = {owner for node in written for owner in node.keeper.memory(node.value)}
        if written and (unseen := self.latest.keys() - now.nodes.keys()):
            shared = identities(written)
            for node in map(self.latest.__getitem__, unseen):
                if not shared.isdisjoint(node.identities()):
                    now.take_over(node)
        progress.begin("")
        # No field has changed so far, so an interrupt leaves them consistent.
        for key, node in now.nodes.items():
            known = self.latest.get(key)
            node.is_new = known.is_new if known else key not in checkpoint.graph.nodes
            is_made = node.is_new and checkpoint.has_all_within_reach
            node.has_no_past = known.has_no_past if known else is_made
        described = [self._add(name, checkpoint, changed, nodes) for name, nodes in found.items()]
        self.latest |= now.nodes
        self._tidy(checkpoint)
        described += self._views_of(memory, namespace, found)
        return [each for each in described if each]

    def add_unfinished_run(self, checkpoint: Checkpoint) -> None:
        """Takes all that the code could reach as changed, for when comparing was interrupted."""
        everything = set(checkpoint.writable)
        for name in self._touched(checkpoint, everything):
            self._add(name, checkpoint, everything, {})
            if name in self.described:
                summary = "may have changed; comparing it was interrupted"
                self.described[name] = Changed(name, How.CHANGED, summary, "")
        self._tidy(checkpoint)

    @staticmethod
    def _touched(checkpoint: Checkpoint, changed: set[int]) -> list[str]:
        """Returns the names that have been rebound, or whose value holds a changed object."""
        namespace = checkpoint.namespace
        touched = []
        for name in dict.fromkeys([*checkpoint.bindings, *users_names(namespace)]):
            before = checkpoint.bindings.get(name) or Binding(MISSING)
            is_rebound = not before.stands_for(namespace.get(name, MISSING))
            if is_rebound or not changed.isdisjoint(checkpoint.members.get(name, ())):
                touched.append(name)
        return touched

    def _add(
        self, name: str, checkpoint: Checkpoint, changed: set[int], nodes: Nodes
    ) -> Changed | None:
        """Notes one variable's change in one run. `nodes` are the objects that are in it now."""
        value = checkpoint.namespace.get(name, MISSING)
        before = checkpoint.bindings.get(name) or Binding(MISSING)
        old = checkpoint.outlines.get(name) or outline_of(before.value, {})
        new = outline_of(value, nodes)
        self._first_outlines.setdefault(name, old)
        members = checkpoint.members.get(name, {})
        if name not in self._dropped:
            self._keep_originals(name, before, members, changed, nodes)
            retained = self._retained(members, nodes)
            self.by_name[name].note_run(value, nodes, retained, checkpoint.resources)
        first = self._first_outlines[name]
        is_same = name in self.by_name and self.by_name[name].before.stands_for(value)
        self.described.pop(name, None)
        if first is None and name in checkpoint.imported and changed & members.keys():
            self.described[name] = Changed(name, How.CHANGED, "changed in place")
            return self.described[name]
        if first is None and (new is None or is_import(value)):
            return _described(name, old, new, False) if old and new is None else None
        if not is_same or self.by_name[name].to_restore:
            self.described[name] = _described(name, first, new, is_same)
        return _described(name, old, new, before.stands_for(value))

    def _keep_originals(
        self, name: str, before: Binding, members: Nodes, changed: set[int], nodes: Nodes
    ) -> None:
        wanted = changed & members.keys()
        if name not in self.by_name:
            self.by_name[name] = Change(before, before)
            wanted |= members.keys() & nodes.keys()  # With --force, these are put back too.
        change = self.by_name[name]
        for key in wanted:
            has_a_past = not (key in self.latest and self.latest[key].has_no_past)
            if members[key].copy is not NOT_COPIED and has_a_past:
                self.originals.setdefault(key, members[key])
                change.to_restore.add(key)

    def _retained(self, members: Nodes, nodes: Nodes) -> int:
        """Returns the bytes of the objects from before the turn that have left the variable."""
        total = 0
        for key, node in members.items():
            if nodes.get(key) is not node and not (key in self.latest and self.latest[key].is_new):
                total += max(0, _weight(node) - (_weight(nodes[key]) if key in nodes else 0))
        return total

    def _views_of(
        self, memory: set[int], namespace: dict[str, Any], known: dict[str, Nodes]
    ) -> list[Changed]:
        """Describes the arrays that the code did not name, but changed through a view."""
        found = []
        for name in users_names(namespace) if memory else ():
            value = namespace.get(name)
            keeper = keeper_of(value)
            is_array = type(keeper) is arrays.Array
            if is_array and name not in known and not memory.isdisjoint(keeper.memory(value)):
                summary = "shares its memory with an array that changed"
                found.append(Changed(name, How.CHANGED, summary, ""))
                self.described.setdefault(name, found[-1])
        return found

    def _tidy(self, checkpoint: Checkpoint) -> None:
        self.not_kept |= checkpoint.not_kept
        for key, node in checkpoint.graph.nodes.items():
            if self.originals.get(key) is not node:
                node.copy = NOT_COPIED
        self.prune()

    def prune(self) -> None:
        """Drops the objects that no change needs any more, and totals the size of the rest."""
        to_restore = set[int]().union(*(change.to_restore for change in self.by_name.values()))
        needed = to_restore.union(*(change.watched for change in self.by_name.values()))
        self.originals = {key: node for key, node in self.originals.items() if key in to_restore}
        self.latest = {key: node for key, node in self.latest.items() if key in needed}
        self.size = sum(node.size + NODE_BYTES for node in self.originals.values())
        self.size += sum(change.retained for change in self.by_name.values())
        self.pinned = sum(node.size + NODE_BYTES for node in self.latest.values())

    def let_go_of(self, name: str) -> None:
        """Frees the value that the turn left in a variable, since the user has replaced it."""
        self.by_name[name].release(CHANGED_SINCE)
        self.prune()

    def give_up_on(self, name: str, why: str) -> None:
        """Drops the old value of one variable, which can then not be restored."""
        del self.by_name[name]
        self._dropped.add(name)
        self.not_kept[name] = why

    def _bytes_for(self, name: str) -> int:
        change = self.by_name[name]
        kept = (self.originals[key].size + NODE_BYTES for key in change.to_restore)
        return change.retained + sum(kept)

    def shrink_to(self, size: int, why: str) -> None:
        """Gives up on the largest variables until the rest take no more than `size`."""
        while self.size > size:
            self.give_up_on(max(self.by_name, key=self._bytes_for), why)
            self.prune()

    def drop(self, why: str, above: int) -> None:
        """Frees the old values, and lets go of the new ones, that take more than `above` bytes."""
        for name, change in list(self.by_name.items()):
            if self._bytes_for(name) > above:
                self.give_up_on(name, why)
            elif sum(self.latest[key].size + NODE_BYTES for key in change.watched) > above:
                change.release(_NOT_COMPARED)
        self.prune()
