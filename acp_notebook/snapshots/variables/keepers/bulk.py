"""A long list of records, kept as one object with all the dicts, lists and tuples inside it.

A node of its own for each of a million dicts takes half a minute. Here each level of nesting is
read by a few calls that loop in C.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable
from itertools import chain, compress, islice, repeat
from operator import is_
from typing import Any

import xxhash

from acp_notebook.snapshots.variables.keepers.base import (
    PLAIN_TYPES,
    Keeper,
    References,
    plain_bytes,
)
from acp_notebook.snapshots.variables.keepers.choosing import keeper_of
from acp_notebook.snapshots.variables.outlines import Outline

FEWEST_ITEMS = 1000
_KINDS = frozenset({dict, list, tuple})


def is_bulky(value: Any) -> bool:
    """Says whether it is a long container whose last item is a container."""
    if type(value) not in _KINDS or len(value) < FEWEST_ITEMS:
        return False
    return type(next(reversed(value.values() if type(value) is dict else value))) in _KINDS


def _of_kind(kind: type, items: list[Any], kinds: set[type]) -> list[Any]:
    if kind not in kinds:
        return []
    if len(kinds) == 1:
        return items
    return list(compress(items, map(is_, map(type, items), repeat(kind))))


class Contents(list[Any]):
    """All the keys and items at any depth, and at the end a digest of the containers' lengths."""

    def __init__(self, root: Any) -> None:
        super().__init__()
        self.groups: list[tuple[list[Any], array[int]]] = []
        """Containers of one type and their lengths, in the order of their contents."""
        self.others: list[Any] = []
        """The objects that need keepers of their own."""
        level = [root]
        seen: set[int] = set()
        depth = 0
        while level:
            kinds = set(map(type, level))
            if other_kinds := kinds - _KINDS - PLAIN_TYPES:
                self.others += compress(level, map(other_kinds.__contains__, map(type, level)))
            start = len(self)
            for kind in (dict, list, tuple):
                containers = _of_kind(kind, level, kinds)
                if containers and depth > 1:  # Flat records are spared the search for cycles.
                    seen = seen or self.ids()
                    by_id = dict(zip(map(id, containers), containers, strict=True))
                    containers = [each for key, each in by_id.items() if key not in seen]
                    seen.update(by_id)
                if containers:
                    self._add(containers)
            level = self[start:]
            depth += 1
        lengths = xxhash.xxh3_128_hexdigest(b"".join(lengths for _, lengths in self.groups))
        self.append(sys.intern(lengths))

    def _add(self, containers: list[Any]) -> None:
        self.groups.append((containers, array("q", map(len, containers))))
        self.extend(chain.from_iterable(containers))
        if type(containers[0]) is dict:
            self.extend(chain.from_iterable(map(dict.values, containers)))

    def containers(self) -> Iterable[Any]:
        return chain.from_iterable(containers for containers, _ in self.groups)

    def ids(self) -> set[int]:
        return set(map(id, self.containers()))

    def put_back(self) -> None:
        start = 0
        for containers, lengths in self.groups:
            kind = type(containers[0])
            to_values = sum(lengths) if kind is dict else 0
            for first in range(0, len(containers), FEWEST_ITEMS):
                piece = slice(first, first + FEWEST_ITEMS)
                end = start + sum(lengths[piece])
                keys, items = self[start:end], self[start + to_values : end + to_values]
                if kind is not tuple:
                    _refill(containers[piece], lengths[piece], keys, items)
                start = end
            start += to_values


def _refill(containers: list[Any], lengths: array[int], keys: list[Any], items: list[Any]) -> None:
    """Gives dicts or lists their old contents, if any lacks them. A list has its items as keys."""
    are_dicts = type(containers[0]) is dict
    now = chain.from_iterable(map(dict.values, containers) if are_dicts else containers)
    if (
        array("q", map(len, containers)) == lengths
        and all(map(is_, chain.from_iterable(containers), keys))
        and all(map(is_, now, items))
    ):
        return
    old = zip(keys, items, strict=True) if are_dicts else iter(items)
    for container, length in zip(containers, lengths, strict=True):
        container.clear()
        (container.update if are_dicts else container.extend)(islice(old, length))


class Bulk(Keeper):
    """A container for which `is_bulky` holds."""

    hashes_its_parts = True

    def size(self, value: Any) -> int:
        items = list(value.values()) if type(value) is dict else value
        sample = items[:: len(items) // 20 + 1]
        return sum(map(self._pointer_bytes, sample)) * len(items) // len(sample)

    @classmethod
    def _pointer_bytes(cls, item: Any, depth: int = 3) -> int:
        if type(item) not in _KINDS or not depth:
            return 8
        inner = islice(item.values() if type(item) is dict else item, 100)
        sizes = [cls._pointer_bytes(each, depth - 1) for each in inner]
        each_item = sum(sizes) // max(1, len(sizes)) + (8 if type(item) is dict else 0)
        return 24 + each_item * len(item)

    def weight(self, references: References) -> int:
        assert isinstance(references, Contents)
        own = (sys.getsizeof(group[0]) * len(group) for group, _ in references.groups)
        return sum(own) + plain_bytes(references) // 2  # Records share their keys.

    def references(self, value: Any) -> References:
        return Contents(value)

    def children(self, value: Any, references: References) -> Iterable[Any]:
        assert isinstance(references, Contents)
        return references.others

    def covers(self, references: References) -> Iterable[int]:
        assert isinstance(references, Contents)
        return map(id, references.containers())

    def restore(self, value: Any, copy: Contents) -> None:
        copy.put_back()

    def outline(self, value: Any, facts: Any) -> Outline:
        return keeper_of(value).outline(value, facts)


BULK = Bulk()
