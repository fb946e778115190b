"""Python's own containers. A subclass's methods are never called, since they may do anything."""

from __future__ import annotations

import array
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Set
from itertools import chain
from typing import Any

import xxhash

from acp_notebook.snapshots.variables.keepers.base import Keeper, References
from acp_notebook.snapshots.variables.outlines import MOST_PARTS, Outline, label


def with_attributes(value: Any, children: Iterable[Any]) -> Iterable[Any]:
    """Adds the dict of attributes that an instance of a subclass has."""
    if type(value).__dictoffset__:
        return chain(children, [object.__getattribute__(value, "__dict__")])
    return children


class Sequence(Keeper):
    """A list, a deque or a tuple. `base` is that type."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def size(self, value: Any) -> int:
        return int(self.base.__sizeof__(value))

    def references(self, value: Any) -> References:
        return tuple(self.base.__iter__(value))

    def children(self, value: Any, references: References) -> Iterable[Any]:
        return with_attributes(value, references)

    def restore(self, value: Any, copy: References) -> None:
        self.base.clear(value)
        self.base.extend(value, copy)

    def outline(self, value: Any, facts: Any) -> Outline:
        return Outline(type(value).__name__, f"{self.base.__len__(value):,}", "items")


class Unordered(Sequence):
    """A set or a frozenset."""

    hashes_its_parts = True

    def references(self, value: Any) -> References:
        return tuple(sorted(self.base.__iter__(value), key=id))

    def restore(self, value: Any, copy: References) -> None:
        self.base.clear(value)
        self.base.update(value, copy)


class Mapping(Sequence):
    """A dict or an OrderedDict. Its references are all of its keys, and then all of its values."""

    hashes_its_parts = True

    def references(self, value: Any) -> References:
        return (*self.base.keys(value), *self.base.values(value))

    def children(self, value: Any, references: References) -> Iterable[Any]:
        if type(value) in (dict, OrderedDict):
            return references
        factory = value.default_factory if isinstance(value, defaultdict) else None
        return with_attributes(value, chain(references, [factory]))

    def restore(self, value: Any, copy: References) -> None:
        half = len(copy) // 2
        self.base.clear(value)
        for key, item in zip(copy[:half], copy[half:], strict=True):
            self.base.__setitem__(value, key, item)

    def outline(self, value: Any, facts: Any) -> Outline:
        count = dict.__len__(value)
        if count > MOST_PARTS:
            return super().outline(value, facts)
        parts = {label(key): id(item) for key, item in dict.items(value)}
        return Outline(type(value).__name__, f"{count:,}", "items", "key", parts)


class Bytes(Sequence):
    """A bytearray, or an array of the standard library."""

    def size(self, value: Any) -> int:
        return sys.getsizeof(value)

    def references(self, value: Any) -> References:
        return ()

    def facts(self, value: Any) -> Any:
        return xxhash.xxh3_128_digest(value)

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        return value.__copy__() if isinstance(value, array.array) else bytes(value)

    def restore(self, value: Any, copy: Any) -> None:
        self.base.__setitem__(value, slice(None), copy)
