"""numpy's arrays. Their bytes are put back into the same memory, so views stay views."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Set
from typing import Any

import xxhash

from acp_notebook.snapshots.variables.keepers.base import Keeper, References
from acp_notebook.snapshots.variables.keepers.containers import with_attributes
from acp_notebook.snapshots.variables.keepers.held import Held, addresses, held
from acp_notebook.snapshots.variables.outlines import Outline

_PIECE_BYTES = 2**20
"""Non-contiguous data is gathered in pieces that fit the processor's cache."""


def plain(array: Any) -> Any:
    """Returns a view of the array that has none of a subclass's behaviour."""
    ndarray = sys.modules["numpy"].ndarray
    return ndarray.view(array, ndarray)


def owner_of(array: Any) -> Any:
    """Returns the base array, which owns the memory that this one views."""
    while isinstance(array.base, sys.modules["numpy"].ndarray):
        array = array.base
    return array


def held_rows(array: Any) -> list[Held]:
    """Holds the objects in each row of an array of objects, which has 1 or 2 dimensions."""
    rows = array if array.ndim == 2 else array[None]
    return list(map(held, rows, row_digests(rows)))


def _bytes_of(array: Any) -> Any:
    if array.dtype.kind == "T":  # Strings of any length, which are stored outside the array.
        return ascii(array.tolist()).encode()
    if array.flags.c_contiguous:
        return array.reshape(-1).view("u1")
    return array.tobytes()


def digest(array: Any) -> bytes:
    """Returns a digest of the array's data. Python objects count by their identities."""
    array = addresses(array)
    if array.flags.f_contiguous:
        array = array.T
    if array.flags.c_contiguous or not array.nbytes:
        return xxhash.xxh3_128_digest(_bytes_of(array))
    hasher = xxhash.xxh3_128()
    step = max(1, _PIECE_BYTES * len(array) // array.nbytes)
    for start in range(0, len(array), step):
        hasher.update(_bytes_of(array[start : start + step]))
    return hasher.digest()


def row_digests(array: Any) -> list[bytes]:
    """Returns the `digest` of each row of a 2-dimensional array, whatever its memory layout."""
    array = addresses(array)
    if not array.size or array[0].flags.c_contiguous:
        return [digest(row) for row in array]
    hashers = [xxhash.xxh3_128() for _ in array]
    step = max(512, _PIECE_BYTES // (len(array) * array.itemsize))
    for start in range(0, array.shape[1], step):
        for hasher, row in zip(hashers, array[:, start : start + step].copy(), strict=True):
            hasher.update(_bytes_of(row))
    return [hasher.digest() for hasher in hashers]


def write_into(array: Any, data: Any) -> None:
    """Gives an array the old data. Raises ValueError if that is needed and cannot be done."""
    if array.flags.writeable:
        array[...] = data
    elif array.tobytes() != data.tobytes():
        view = array.view()
        view.flags.writeable = True
        view[...] = data


class WithObjects(Keeper):
    """A value that may have `object_arrays`. Among its references, each is one `Held`."""

    def weight(self, references: References) -> int:
        return sum(each.weight for each in references if type(each) is Held)

    def children(self, value: Any, references: References) -> Iterable[Any]:
        return ((each.mutable or None) if type(each) is Held else each for each in references)

    def _held(self, value: Any) -> list[Held]:
        return [row for array in self.object_arrays(value) for row in held_rows(array)]


class Array(WithObjects):
    """A numpy array."""

    def size(self, value: Any) -> int:
        return int(plain(value).nbytes)

    def object_arrays(self, value: Any) -> list[Any]:
        return [plain(value).ravel("K")] if value.dtype.kind == "O" else []

    def references(self, value: Any) -> References:
        return self._held(value)

    def facts(self, value: Any) -> Any:
        array = plain(value)
        return array.dtype, array.shape, array.flags.writeable, digest(array)

    def children(self, value: Any, references: References) -> Iterable[Any]:
        return with_attributes(value, super().children(value, references))

    def memory(self, value: Any) -> Iterable[int]:
        return [id(owner_of(value))]

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        return plain(value).copy(order="K"), value.flags.writeable

    def restore(self, value: Any, copy: Any) -> None:
        data, is_writeable = copy
        if value.dtype != data.dtype:
            value.dtype = data.dtype
        if value.size != data.size:
            value.resize(data.shape, refcheck=False)
        elif value.shape != data.shape:
            value.shape = data.shape
        if value.flags.owndata or is_writeable:
            value.flags.writeable = True
        write_into(plain(value), data)
        value.flags.writeable = is_writeable

    def outline(self, value: Any, facts: Any) -> Outline:
        shape = " by ".join(f"{length:,}" for length in value.shape)
        return Outline(f"{value.dtype.name} array", shape or "1", "values")
