"""Keeps the Python objects of an array alive, without visiting them one by one.

A column of text has millions of objects, and any loop over them in Python takes seconds. So we
compare their addresses as one block of bytes. That is exact as long as no address can be used
again, which is why the objects are held.
"""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES, plain_bytes

_KINDS_WITH_NO_STATE = {"string", "bytes", "boolean", "integer", "floating", "empty"}
"""What pandas' `infer_dtype` calls an array in which all that is not missing is immutable."""
_PIECE = 8192
"""The objects that stay in the processor's cache between being copied and being looked at."""


class Held:
    """A copy of a 1-dimensional array of objects. Arrays with the same objects share one."""

    def __init__(self, array: Any) -> None:
        self.array = sys.modules["numpy"].empty(len(array), object)
        found: list[Any] = []
        for start in range(0, len(array), _PIECE):
            self.array[start : start + _PIECE] = piece = array[start : start + _PIECE]
            found += _not_plain(piece)
        self.mutable = tuple(found)
        """The objects in it that are no texts or numbers."""
        self.weight = plain_bytes(self.array)


_by_addresses: WeakValueDictionary[bytes, Held] = WeakValueDictionary()


def held(array: Any, digest: bytes) -> Held:
    """Takes the array with the digest of its `addresses`."""
    return _by_addresses.get(digest) or _by_addresses.setdefault(digest, Held(array))


def addresses(array: Any) -> Any:
    """Returns a view of an array of objects as integers, and any other array as it is."""
    if array.dtype.kind != "O":
        return array
    numpy = sys.modules["numpy"]
    layout = array.__array_interface__
    layout = {key: layout[key] for key in ("data", "shape", "strides", "version")}
    layout["typestr"] = numpy.dtype("uintp").str
    return numpy.asarray(SimpleNamespace(__array_interface__=layout, owner=array))


def _not_plain(array: Any) -> list[Any]:
    pandas = sys.modules.get("pandas")
    begins_plainly = PLAIN_TYPES.issuperset(map(type, array[:10]))
    if pandas and begins_plainly and pandas.api.types.infer_dtype(array) in _KINDS_WITH_NO_STATE:
        return []
    return [each for each in array.tolist() if type(each) not in PLAIN_TYPES]
