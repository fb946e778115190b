"""A keeper snapshots and restores one object. The objects in it have keepers of their own."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable, Sequence, Set
from numbers import Number
from types import CodeType
from typing import Any

from acp_notebook.snapshots.variables.outlines import Outline

References = Sequence[Any]
PLAIN_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes, CodeType})


def plain_bytes(items: Sequence[Any]) -> int:
    """Estimates the bytes of the texts and numbers among the items, from a sample."""
    sample = items[:: len(items) // 13 + 1]
    plain = sum(sys.getsizeof(item) for item in sample if type(item) in PLAIN_TYPES)
    return plain * len(items) // max(1, len(sample))


class CannotRestore(Exception):
    """A keeper cannot put an object back. The message is a clause for the user."""


class Keeper:
    """This base class is for an immutable object that holds no mutable one."""

    can_keep = True
    hashes_its_parts = False
    """Restoring it needs its parts to be restored first, as for the keys of a dict."""

    def size(self, value: Any) -> int:
        """Returns the size of its snapshot, in bytes."""
        return sys.getsizeof(value) if isinstance(value, str | bytes) else 0

    def weight(self, references: References) -> int:
        """Estimates the bytes of what these references keep alive, and no other keeper counts."""
        return plain_bytes(references)

    def references(self, value: Any) -> References:
        """Returns the objects in it, which are compared by identity to detect a change."""
        return ()

    def facts(self, value: Any) -> Any:
        """Returns the rest of its state in a small form, such as a digest, compared with `==`."""
        return None

    def children(self, value: Any, references: References) -> Iterable[Any]:
        """Returns the objects that code can reach through it."""
        return references

    def memory(self, value: Any) -> Iterable[int]:
        """Returns the ids of the numpy arrays that own its data, which others may view too."""
        return ()

    def covers(self, references: References) -> Iterable[int]:
        """Returns the ids of the other objects that its snapshot puts back too."""
        return ()

    def object_arrays(self, value: Any) -> list[Any]:
        """Returns the numpy arrays of Python objects that are part of it."""
        return []

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        """Returns what `restore` needs. `viewed` is the `memory` of the user's numpy arrays."""
        return references

    def restore(self, value: Any, copy: Any) -> None:
        """Puts the object back as it was, in place."""

    def outline(self, value: Any, facts: Any) -> Outline:
        """Returns the facts by which a change to it is described."""
        kind = type(value)
        is_number = kind in (bool, float, complex) or (kind is int and abs(value) < 10**20)
        if is_number or (kind.__module__ == "numpy" and isinstance(value, Number)):
            return Outline(kind.__name__, str(value))
        if kind in (str, bytes):  # Its text may be a secret.
            return Outline(kind.__name__, f"{len(value):,}", "characters")
        return Outline("None" if value is None else kind.__name__)


class Wrapper(Keeper):
    """An immutable object that refers to others, such as a bound method."""

    def children(self, value: Any, references: References) -> Iterable[Any]:
        if hasattr(type(value), "cache_info"):  # A library's cache is none of the user's state.
            return [value.__wrapped__]
        return [value.obj] if isinstance(value, memoryview) else gc.get_referents(value)


class Resource(Keeper):
    """An object whose state is out of our reach, such as a connection, a generator or a lock."""

    can_keep = False

    def children(self, value: Any, references: References) -> Iterable[Any]:
        """Returns what an iterator works on, since it can change those values."""
        is_lazy = hasattr(type(value), "__next__") and not hasattr(type(value), "fileno")
        return gc.get_referents(value) if is_lazy else ()
