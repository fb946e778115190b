"""Puts a turn's variables back, and leaves those that the user has changed since."""

from __future__ import annotations

import contextlib
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from acp_notebook.log import log_failure
from acp_notebook.snapshots.report import Attempt
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.bindings import GONE, MISSING
from acp_notebook.snapshots.variables.changes import (
    CHANGED_SINCE,
    Change,
    VariableChanges,
    is_import,
)
from acp_notebook.snapshots.variables.checkpoint import Checkpoint
from acp_notebook.snapshots.variables.graph import Graph, Node, TooManyObjects, identities
from acp_notebook.snapshots.variables.keepers import containers
from acp_notebook.snapshots.variables.keepers.base import CannotRestore
from acp_notebook.snapshots.variables.keepers.choosing import keeper_of
from acp_notebook.snapshots.variables.memory import spare_memory
from acp_notebook.snapshots.variables.progress import Progress

SPARED = "your rewind left it too"
SET_SINCE = "you have set it since"
_SEARCHED_BYTES = 8 * 2**20
"""A larger object in a later variable is not searched for restored ones."""


@dataclass(frozen=True)
class Since:
    """The names that the user's cells have used since the turn."""

    imported: Set[str]
    packages: Set[str]
    """The top-level modules that those imports are from."""
    read: Set[str]
    bound: Set[str]
    statements: list[Statement]


class Restoring:
    """One rewind, or redo, of one turn's variables. Use it on the main thread."""

    def __init__(
        self, changes: VariableChanges, namespace: dict[str, Any], attempt: Attempt
    ) -> None:
        self._changes = changes
        self._namespace = namespace
        self._attempt = attempt
        self._report = attempt.report
        self.tried = set(changes.by_name)
        self.forced: set[str] = set()
        """The variables that only --force restored."""
        self.restored: set[str] = set()
        """The variables that are as they were."""
        self._now = Checkpoint(namespace, spare_memory(), Progress())
        """The variables as they are before the restoring, from which it can be taken back."""

    def run(self, since: Since) -> VariableChanges:
        """Returns the changes that reverse it. What is not restored stays in the given ones."""
        changes = self._changes
        now = self._now
        now.graph.trust(changes.originals)
        for name, change in changes.by_name.items():
            now.add(name, (changes.originals[key].value for key in change.to_restore))
        for node in now.graph.nodes.values():
            now.graph.mark(node)
        left = self._to_leave(since)
        if self._attempt.force:
            self.forced, left = set(left), {}
        for name, why in left.items():
            self._report.refuse(name, why, can_be_forced=True)
        names = [name for name in changes.by_name if name not in left]
        keys = set[int]().union(*(changes.by_name[name].to_restore for name in names))
        originals = [node for key, node in changes.originals.items() if key in keys]
        to_write = self._differing(originals)
        self._name_later_sharers(to_write, (since.read | since.bound) - self.tried)
        if self._attempt.dry_run:
            self._pretend(names, originals)
            return VariableChanges()
        wanted = {id(node.value) for node in to_write}
        now.writable = {key: node for key, node in now.graph.nodes.items() if key in wanted}
        now.plan()
        now.take()
        for name in self.forced & now.bindings.keys():
            now.bindings[name].keep_open()
        failed = self._write(to_write)
        for name in names:
            self._finish(name, failed)
        changes.prune()
        reverse = VariableChanges()
        reverse.add_run(now)
        return reverse

    def _pretend(self, names: list[str], originals: list[Node]) -> None:
        pretended = self._attempt.pretended
        pretended.update({("object", id(node.value)): node for node in originals})
        for name in names:
            self._add_to_report(name, self._changes.by_name[name], {})
            pretended["variable", name] = self._changes.by_name[name].before.value

    def _value_of(self, name: str) -> Any:
        return self._attempt.pretended.get(("variable", name), self._namespace.get(name, MISSING))

    def _is_as(self, node: Node) -> bool:
        pretended: Node | None = self._attempt.pretended.get(("object", id(node.value)))
        if pretended:
            return node.is_like(pretended.references, pretended.facts)
        return node.is_current(self._now.graph.nodes.get(id(node.value)))

    def _differing(self, originals: list[Node]) -> list[Node]:
        """Returns the originals that need writing, with all that overlap them."""
        differing = {node for node in originals if not self._is_as(node)}
        if len(differing) == len(originals):
            return originals
        written = identities(differing)
        return [n for n in originals if n in differing or not written.isdisjoint(n.identities())]

    def _name_later_sharers(self, to_write: list[Node], names: Set[str]) -> None:
        """Names the variables that the user has since given an object that is put back."""
        names = names & self._namespace.keys() if to_write else set()
        written = identities(to_write) if names else set()
        graph = Graph(self._namespace, _SEARCHED_BYTES, Progress())
        for name in sorted(names):
            value = self._namespace[name]
            held = {id(value), *keeper_of(value).memory(value)}
            with contextlib.suppress(TooManyObjects):
                held |= identities(graph.reach([value]).values())
            if not written.isdisjoint(held):
                self._report.sharing.append(name)

    def _to_leave(self, since: Since) -> dict[str, str]:
        """Returns the variables in which a change of the user's would be lost, and why."""
        changes = self._changes
        changed = {key for key, node in changes.latest.items() if not self._is_as(node)}
        left = {}
        for name, change in changes.by_name.items():
            value = self._value_of(name)
            if name in self._attempt.spared:
                left[name] = SPARED
            elif change.doubt:
                left[name] = change.doubt
            elif not change.after.stands_for(value) or not changed.isdisjoint(
                change.watched | change.to_restore
            ):
                left[name] = CHANGED_SINCE
            elif name in since.imported and is_import(value):
                left[name] = "you have imported it since"
            elif name in since.bound and value is not MISSING:
                left[name] = SET_SINCE
            elif name in since.read and change.has_new_resource:
                left[name] = "you have used it since, and its state cannot be compared"
        waiting = list(left)
        while waiting:
            kept = waiting.pop()
            in_it = identities(self._now.members[kept].values())
            for name in changes.by_name.keys() - left.keys():
                originals = (changes.originals[key] for key in changes.by_name[name].to_restore)
                if in_it & identities(each for each in originals if not self._is_as(each)):
                    left[name] = f"it shares data with {kept}, which is left too"
                    waiting.append(name)
        return left

    @staticmethod
    def _write(originals: list[Node]) -> dict[int, str]:
        """Puts the objects back. Returns, by the id of each that could not be, the reason."""
        failed = {}
        # Where copies overlap, the earliest must be the last to be written.
        latest_first = originals[::-1]
        parts = [node for node in latest_first if not node.keeper.hashes_its_parts]
        wholes = [
            node
            for node in latest_first
            if node.keeper.hashes_its_parts or type(node.keeper) is containers.Sequence
        ]
        for node in parts + wholes:
            try:
                node.keeper.restore(node.value, node.copy)
            except CannotRestore as why:
                failed[id(node.value)] = str(why)
            except Exception as error:
                log_failure("Restoring a value", error)
                failed[id(node.value)] = "a part of it could not be put back"
        return failed

    def _finish(self, name: str, failed: dict[int, str]) -> None:
        """Gives the name its old object again, and reports on it."""
        change = self._changes.by_name.pop(name)
        self._add_to_report(name, change, failed)
        if change.before.value is MISSING:
            self._namespace.pop(name, None)
        elif change.before.value is not GONE:
            self._namespace[name] = change.before.value

    def _add_to_report(self, name: str, change: Change, failed: dict[int, str]) -> None:
        value = change.before.value
        report = self._report
        why_not = next((why for key, why in failed.items() if key in change.to_restore), "")
        if value is not GONE and not why_not:
            self.restored.add(name)
        if value is MISSING:
            if self._value_of(name) is not MISSING:
                report.note_restored(name, is_removed=True)
            return
        if why_not:
            report.irreversible.append(f"{name}: {why_not}")
        elif value is GONE and name not in self._changes.not_kept:
            report.irreversible.append(f"{name}: its old value has been closed or freed")
        elif value is not GONE:
            is_whole = name not in self._changes.not_kept
            report.restored.append(name if is_whole else f"{name} (in part)")
        if name in self._now.not_kept:
            why = "there was no memory to keep what it held, so a redo will not bring that back"
            report.irreversible.append(f"{name}: {why}")
