"""Instances, classes and functions, and the few compiled types that expose their state."""

from __future__ import annotations

import contextlib
import gc
import pickle
from collections.abc import Callable, Iterable, Set
from functools import cached_property
from itertools import chain
from types import FunctionType, MemberDescriptorType
from typing import Any

import xxhash

from acp_notebook.snapshots.variables.keepers.base import CannotRestore, Keeper, References
from acp_notebook.snapshots.variables.outlines import MOST_PARTS, Outline, label

_UNSET = None, "unset"
"""Stands for an empty slot or closure cell."""
_SET_BY_READING = {"__slotnames__", "__annotations__", "__annotations_cache__", "_abc_impl"}
"""Python adds these to a class by itself."""


def slots_of(kind: type) -> list[MemberDescriptorType]:
    """Returns the slots that classes written in Python have given their instances."""
    with_slots = (each for each in kind.__mro__ if "__slots__" in vars(each))
    members = chain.from_iterable(vars(each).values() for each in with_slots)
    return [member for member in members if isinstance(member, MemberDescriptorType)]


def _flattened(attributes: dict[str, Any]) -> References:
    return (*attributes, *attributes.values())


def _unflattened(references: References) -> dict[str, Any]:
    half = len(references) // 2
    return dict(zip(references[:half], references[half:], strict=True))


def _outline(kind: str, attributes: dict[str, Any]) -> Outline:
    if len(attributes) > MOST_PARTS:
        return Outline(kind)
    parts = {label(name): id(item) for name, item in attributes.items()}
    public = {name: part for name, part in parts.items() if not name.startswith("_")}
    return Outline(kind, part_name="attribute", parts=public)


class Instance(Keeper):
    """An object whose whole state is in its attributes. There is one keeper for each class."""

    def __init__(self, kind: type, *, is_trusted: bool) -> None:
        self.is_trusted = is_trusted
        """Its attributes can be put back even if one of them is a resource."""
        self._slots = slots_of(kind)
        self._has_dict = bool(kind.__dictoffset__)
        members = chain.from_iterable(vars(each).items() for each in kind.__mro__)
        self._caches = {name for name, each in members if isinstance(each, cached_property)}
        if kind.__module__.startswith(("pandas.", "statsmodels.")):
            self._caches.add("_cache")

    def _attributes(self, value: Any) -> dict[str, Any]:
        """Returns its attributes, less the caches that merely reading it fills."""
        own: dict[str, Any] = object.__getattribute__(value, "__dict__") if self._has_dict else {}
        if self._caches:
            return {name: item for name, item in own.items() if name not in self._caches}
        return own

    def _slot_values(self, value: Any) -> Iterable[Any]:
        for slot in self._slots:
            try:
                yield slot.__get__(value)
            except AttributeError:
                yield _UNSET

    def size(self, value: Any) -> int:
        return 16 * (len(self._slots) + len(self._attributes(value)))

    def references(self, value: Any) -> References:
        return (type(value), *self._slot_values(value), *_flattened(self._attributes(value)))

    def restore(self, value: Any, copy: References) -> None:
        kind, *rest = copy
        if type(value) is not kind:
            object.__setattr__(value, "__class__", kind)
        for slot, item in zip(self._slots, rest, strict=False):
            if item is _UNSET:
                with contextlib.suppress(AttributeError):
                    slot.__delete__(value)
            else:
                slot.__set__(value, item)
        if self._has_dict:
            attributes = object.__getattribute__(value, "__dict__")
            attributes.clear()
            attributes.update(_unflattened(copy[1 + len(self._slots) :]))

    def outline(self, value: Any, facts: Any) -> Outline:
        names = (slot.__name__ for slot in self._slots)
        in_slots = dict(zip(names, self._slot_values(value), strict=True))
        return _outline(type(value).__name__, in_slots | self._attributes(value))


def _members(kind: type) -> dict[str, Any]:
    return {name: item for name, item in sorted(vars(kind).items()) if name not in _SET_BY_READING}


class Class(Keeper):
    """A class of the user's own."""

    def references(self, value: Any) -> References:
        return _flattened(_members(value))

    def children(self, value: Any, references: References) -> Iterable[Any]:
        for name, item in _members(value).items():
            # Libraries keep their own machinery under such names.
            if not name.startswith("__") or callable(item) or isinstance(item, classmethod):
                yield item
        yield from value.__bases__

    def restore(self, value: Any, copy: References) -> None:
        old = _unflattened(copy)
        now = _members(value)
        for name in now.keys() - old.keys():
            type.__delattr__(value, name)
        for name, item in old.items():
            if now.get(name, _UNSET) is not item:
                type.__setattr__(value, name, item)

    def outline(self, value: Any, facts: Any) -> Outline:
        return _outline("class", _members(value))


class Function(Keeper):
    """A function, with its defaults, its attributes and the cells of its closure."""

    def references(self, value: FunctionType) -> References:
        return value.__code__, value.__defaults__, value.__kwdefaults__

    def children(self, value: FunctionType, references: References) -> Iterable[Any]:
        return *references, value.__dict__, value.__closure__

    def restore(self, value: FunctionType, copy: References) -> None:
        value.__code__, value.__defaults__, value.__kwdefaults__ = copy


class ClosureCell(Keeper):
    """One variable of a closure."""

    def references(self, value: Any) -> References:
        try:
            return (value.cell_contents,)
        except ValueError:
            return ()

    def restore(self, value: Any, copy: References) -> None:
        if copy:
            value.cell_contents = copy[0]
        else:
            del value.cell_contents


class Holder(Keeper):
    """An object of which only one attribute is the user's state."""

    def __init__(self, attribute: str) -> None:
        self._attribute = attribute

    def children(self, value: Any, references: References) -> Iterable[Any]:
        return [getattr(value, self._attribute)]


class Stateful(Keeper):
    """A compiled object with a getter and a setter for its state, such as a random generator."""

    def __init__(self, read: Callable[[Any], Any], write: Callable[[Any, Any], object]) -> None:
        self._read = read
        self._write = write

    def size(self, value: Any) -> int:
        return len(self._pickled(value))

    def _pickled(self, value: Any) -> bytes:
        return pickle.dumps(self._read(value))

    def facts(self, value: Any) -> Any:
        return xxhash.xxh3_128_digest(self._pickled(value))

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        return self._pickled(value)

    def restore(self, value: Any, copy: bytes) -> None:
        self._write(value, pickle.loads(copy))


class Buffer(Stateful):
    """A BytesIO or a StringIO. `base` is that type."""

    def __init__(self, base: Any) -> None:
        super().__init__(
            lambda value: None if value.closed else base.__getstate__(value), self._set
        )
        self._base = base

    def _set(self, value: Any, state: Any) -> None:
        if state is None:
            self._base.close(value)
        else:
            self._base.__setstate__(value, state)  # It raises if the buffer has been closed.


class Cache(Keeper):
    """A function of the user's under `functools.cache` or `lru_cache`.

    Python has no public way to reach its entries, but the garbage collector knows them. With no
    `maxsize` they are a plain dict. Otherwise they are a linked list, which can only be emptied.
    """

    def _entries(self, value: Any) -> dict[Any, Any]:
        dicts = (each for each in gc.get_referents(value) if type(each) is dict)
        return [each for each in dicts if each is not value.__dict__][-1]

    def references(self, value: Any) -> References:
        entries = self._entries(value)
        if value.cache_info().maxsize is None:
            return _flattened(entries)
        return tuple(sorted(entries, key=id))

    def children(self, value: Any, references: References) -> Iterable[Any]:
        own = id(self._entries(value)), id(value.__dict__)
        return [*(each for each in gc.get_referents(value) if id(each) not in own), *references]

    def restore(self, value: Any, copy: References) -> None:
        if copy and value.cache_info().maxsize is not None:
            raise CannotRestore("a cache with a maxsize can only be emptied, by its cache_clear()")
        value.cache_clear()
        self._entries(value).update(_unflattened(copy))

    def outline(self, value: Any, facts: Any) -> Outline:
        return Outline("cached function", f"{value.cache_info().currsize:,}", "cached values")
