"""Digests a variable by its value, and finds the objects through which code could change it.

A checkpoint compares objects by identity, for which it has to keep them alive. Here an equal value
that was made anew must count as the same, and nothing of the user's may be held.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from acp_notebook import limits
from acp_notebook.prompts.values.kinds import frame_library, is_from, type_and_shape
from acp_notebook.replay.table_digests import reader_of
from acp_notebook.replay.value_digests import ADDRESS, ValueDigest
from acp_notebook.snapshots.variables.keepers import arrays, models, objects
from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES
from acp_notebook.snapshots.variables.keepers.bulk import is_bulky
from acp_notebook.snapshots.variables.keepers.choosing import CONSTANT, keeper_of
from acp_notebook.snapshots.variables.reach import Uses, uses_of

_REFERENCE_BYTES = 500
"""A number or a text in a container takes as long to digest as this much of an array."""
_OBJECT_BYTES = 5000
"""The same for a container, an instance or a column."""
_SAMPLE = 1000


class Walk:
    """The mutable objects that can be reached from some values, as far as `room` allows."""

    def __init__(self, namespace: dict[str, Any], room: int, *, into_tables: bool) -> None:
        self.ids: set[int] = set()
        self.uses = Uses()
        """The global names that the notebook's functions among them use."""
        self._namespace = namespace
        self._room = room
        self._held: list[object] = []
        """What keepers have made for the walk, whose ids must not be used again meanwhile."""
        self._into_tables = into_tables

    @property
    def is_whole(self) -> bool:
        return self._room >= 0

    def add(self, values: Iterable[Any]) -> None:
        waiting = list(values)
        while waiting and self.is_whole:
            value = waiting.pop()
            if type(value) in (str, bytes):
                self._room -= 10 * len(value) if self._into_tables else 0
            elif id(value) not in self.ids:
                waiting += [each for each in self._parts(value) if type(each) not in PLAIN_TYPES]

    def add_names(self, names: Iterable[str]) -> set[str]:
        """Follows the variables, and those that their functions read. Returns all the names."""
        followed: set[str] = set()
        waiting = set(names)
        while waiting:
            followed |= waiting
            self.add(map(self._namespace.get, waiting))
            waiting = (self.uses.read | self.uses.measured) - followed
        return followed

    def _parts(self, value: Any) -> Iterable[Any]:
        keeper = keeper_of(value)
        if keeper is CONSTANT:
            self._room -= 4 * _REFERENCE_BYTES
            return ()
        self.ids.add(id(value))
        self.ids.update(keeper.memory(value))
        self._room -= _OBJECT_BYTES
        if type(value) is FunctionType and value.__globals__ is self._namespace:
            self.uses.add(uses_of(value.__code__))
        if reader_of(type(value)):
            if not self._into_tables:
                return ()
            self._room -= keeper.size(value) or getattr(value, "nbytes", 0)
            if frame_library(value):
                self._room -= 30 * _OBJECT_BYTES * sum(value.shape[1:])
        elif isinstance(keeper, objects.Instance) and not keeper.is_trusted and _is_opaque(value):
            return ()
        elif isinstance(value, list | tuple | dict | set) and _is_too_long(value, self._room):
            self._room = -1
        self._room -= _REFERENCE_BYTES * sum(each.size for each in keeper.object_arrays(value))
        if not self.is_whole:
            return ()
        references = keeper.references(value)
        self._held.append(references)
        self._room -= _REFERENCE_BYTES * len(references)
        return keeper.children(value, references) if self.is_whole else ()


def _is_too_long(container: Any, room: int) -> bool:
    item_bytes = _OBJECT_BYTES if is_bulky(container) else _REFERENCE_BYTES
    return sys.getsizeof(container) > 100_000 and item_bytes * len(container) > room


def _is_opaque(value: Any) -> bool:
    """A library's object is, since reading it may fill its caches. A dataclass is plain data."""
    return not hasattr(type(value), "__dataclass_fields__")


class _Digest(ValueDigest):
    """Runs no query and draws no figure, and leaves out what reading a value changes."""

    def _contents(self, value: Any) -> str:
        keeper = keeper_of(value)
        if isinstance(keeper, objects.Instance) and not reader_of(type(value)):
            is_read = keeper.is_trusted or not _is_opaque(value)
            return self._items(list(keeper.references(value))) if is_read else ""
        return super()._contents(value)

    def _description(self, value: Any) -> str:
        keeper = keeper_of(value)
        if type(value) is CodeType:  # Its file and its lines differ each time that a cell runs.
            return self._items([value.co_code, value.co_names, value.co_consts])
        if keeper is CONSTANT:
            is_ours = type(value).__module__.startswith("acp_notebook")
            return "" if is_ours else ADDRESS.sub("", repr(value))
        is_a_model = isinstance(keeper, models.Booster) or is_from(value, "sklearn", "Tree")
        if isinstance(keeper, objects.Stateful | objects.Cache) and not is_a_model:
            return ""  # To draw from a random generator, or to fill a cache, is to read it.
        references = keeper.references(value)
        if isinstance(keeper, objects.Function | objects.Class):
            references = tuple(keeper.children(value, references))
        return self._items([*references, keeper.facts(value)])


def _sample(value: Any) -> Any:
    """Returns evenly spaced rows or items."""
    if frame_library(value) or type(value) in (list, tuple, str, bytes):
        rows = value.iloc if frame_library(value) == "pandas" else value
        return rows[:: len(value) // _SAMPLE + 1]
    if is_from(value, "numpy", "ndarray"):
        return arrays.plain(value).flat[:: value.size // _SAMPLE + 1]
    return None


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    ids: frozenset[int] = frozenset()
    """The mutable objects in the value, and the arrays that own its memory."""
    is_whole: bool = True
    """If not, the digest covers only its shape and a sample, and proves only a change."""


def fingerprint(value: Any, namespace: dict[str, Any]) -> Fingerprint:
    """Raises whatever the value's own methods raise."""
    walk = Walk(namespace, limits.WATCHED_BYTES, into_tables=True)
    walk.add([value])
    if walk.is_whole:
        return Fingerprint(_Digest(value, str).digest, frozenset(walk.ids))
    sample = _sample(value)
    of_sample = Walk(namespace, limits.WATCHED_BYTES, into_tables=True)
    of_sample.add([sample])
    outline = [type_and_shape(value), sample if of_sample.is_whole else None]
    return Fingerprint(_Digest(outline, str).digest, frozenset(walk.ids), is_whole=False)
