"""Puts a turn's variables back, and leaves those that the user has changed since."""

from __future__ import annotations

from collections.abc import Set
from typing import Any

from acp_notebook import limits
from acp_notebook.log import log_failure
from acp_notebook.snapshots.report import Attempt
from acp_notebook.snapshots.variables.changes import (
    CHANGED_SINCE,
    Change,
    VariableChanges,
    is_import,
)
from acp_notebook.snapshots.variables.checkpoint import GONE, MISSING, Checkpoint
from acp_notebook.snapshots.variables.graph import Node
from acp_notebook.snapshots.variables.memory import free_memory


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
        self._now = Checkpoint(namespace, max(0, free_memory() - limits.MEMORY_RESERVE_BYTES))
        """The variables as they are before the restoring, from which it can be taken back."""

    def run(self, *, imported_since: Set[str]) -> VariableChanges:
        """Returns the changes that reverse it. What is not restored stays in the given ones."""
        changes = self._changes
        now = self._now
        for name, change in changes.by_name.items():
            now.add(name, (changes.originals[key].value for key in change.to_restore))
        now.graph.mark(now.graph.nodes)
        left = self._to_leave(imported_since)
        if self._attempt.force:
            self.forced, left = set(left), {}
        for name, why in left.items():
            self._report.refuse(name, why, can_be_forced=True)
        names = [name for name in changes.by_name if name not in left]
        keys = set[int]().union(*(changes.by_name[name].to_restore for name in names))
        originals = [node for key, node in changes.originals.items() if key in keys]
        if self._attempt.dry_run:
            self._pretend(names, originals)
            return VariableChanges()
        to_write = self._differing(originals)
        wanted = {id(node.value) for node in to_write}
        now.writable = {key: node for key, node in now.graph.nodes.items() if key in wanted}
        now.plan()
        now.take()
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
            self._add_to_report(name, self._changes.by_name[name], set())
            pretended["variable", name] = self._changes.by_name[name].before.value

    def _value_of(self, name: str) -> Any:
        return self._attempt.pretended.get(("variable", name), self._namespace.get(name, MISSING))

    def _is_as(self, node: Node) -> bool:
        seen = self._attempt.pretended.get(("object", id(node.value)))
        seen = seen or self._now.graph.nodes.get(id(node.value))
        return node.is_like(seen.references, seen.facts) if seen else node.is_current()

    def _differing(self, originals: list[Node]) -> list[Node]:
        """Returns the originals that need writing, with all that view the same memory."""
        differing = {node for node in originals if not self._is_as(node)}
        memory = {owner for node in differing for owner in node.keeper.memory(node.value)}
        return [
            node
            for node in originals
            if node in differing or not memory.isdisjoint(node.keeper.memory(node.value))
        ]

    def _to_leave(self, imported_since: Set[str]) -> dict[str, str]:
        """Returns the variables in which a change of the user's would be lost, and why."""
        changes = self._changes
        changed = {key for key, node in changes.latest.items() if not self._is_as(node)}
        left = {}
        for name, change in changes.by_name.items():
            value = self._value_of(name)
            if name in self._attempt.spared:
                left[name] = "your rewind left it too"
            elif change.doubt:
                left[name] = change.doubt
            elif not change.after.stands_for(value) or not changed.isdisjoint(
                change.watched | change.to_restore
            ):
                left[name] = CHANGED_SINCE
            elif name in imported_since and is_import(value):
                left[name] = "you have imported it since"
        waiting = list(left)
        while waiting:
            kept = waiting.pop()
            in_it = self._identities(self._now.members[kept].values())
            for name in changes.by_name.keys() - left.keys():
                originals = (changes.originals[key] for key in changes.by_name[name].to_restore)
                if in_it & self._identities(each for each in originals if not self._is_as(each)):
                    left[name] = f"it shares data with {kept}, which is left too"
                    waiting.append(name)
        return left

    @staticmethod
    def _identities(nodes: Any) -> set[int]:
        return {key for node in nodes for key in (id(node.value), *node.keeper.memory(node.value))}

    @staticmethod
    def _write(originals: list[Node]) -> set[int]:
        """Puts the objects back, and returns the ids of any that could not be."""
        failed = set()
        # Where views overlap, the earliest copy must be the last to be written.
        latest_first = originals[::-1]
        for node in sorted(latest_first, key=lambda node: node.keeper.hashes_its_parts):
            try:
                node.keeper.restore(node.value, node.copy)
            except Exception as error:
                log_failure("Restoring a value", error)
                failed.add(id(node.value))
        return failed

    def _finish(self, name: str, failed: set[int]) -> None:
        """Gives the name its old object again, and reports on it."""
        change = self._changes.by_name.pop(name)
        self._add_to_report(name, change, failed)
        if change.before.value is MISSING:
            self._namespace.pop(name, None)
        elif change.before.value is not GONE:
            self._namespace[name] = change.before.value

    def _add_to_report(self, name: str, change: Change, failed: set[int]) -> None:
        value = change.before.value
        report = self._report
        if value is not GONE and not failed & change.to_restore:
            self.restored.add(name)
        if value is MISSING:
            if self._value_of(name) is not MISSING:
                report.note_restored(name, is_removed=True)
            return
        if failed & change.to_restore:
            report.irreversible.append(f"{name}: a part of it could not be put back")
        elif value is GONE and name not in self._changes.not_kept:
            report.irreversible.append(f"{name}: its old value has been closed or freed")
        elif value is not GONE:
            is_whole = name not in self._changes.not_kept
            report.restored.append(name if is_whole else f"{name} (in part)")
        if name in self._now.not_kept:
            why = "there was no memory to keep what it held, so a redo will not bring that back"
            report.irreversible.append(f"{name}: {why}")
