"""Digests all the data in a value, however deep, since the agent can read all of it.

A `repr` will not do: that of a frame or an array leaves rows out, and follows display options.
"""

from __future__ import annotations

import datetime
import inspect
import re
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import is_dataclass
from decimal import Decimal
from itertools import chain
from types import MappingProxyType, MemberDescriptorType
from typing import Any

import xxhash

from acp_notebook.prompts.values.kinds import is_from
from acp_notebook.prompts.values.libraries import describer_of
from acp_notebook.prompts.values.summaries import summarise
from acp_notebook.replay.table_digests import TableHasher, reader_of

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_SCALARS = frozenset(
    {type(None), bool, int, float, complex, str, bytes, Decimal, datetime.date, datetime.datetime}
)
"""The usual types whose `repr` says all. A collection of only these need not be walked."""
_MAPPINGS = (dict, MappingProxyType)
_SETS = (set, frozenset)
_SEQUENCES: tuple[type[Any], ...] = (list, tuple, deque, type({}.values()), type({}.items()))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PLAIN_MODULES = ("__main__", "argparse", "collections", "types")


def _is_record(kind: type) -> bool:
    """Says whether attributes hold an instance's data, and not a library's caches and handles."""
    if kind.__module__.partition(".")[0] == "acp_notebook" or issubclass(kind, type):
        return False
    if is_dataclass(kind) or hasattr(kind, "model_fields") or hasattr(kind, "__attrs_attrs__"):
        return True
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_installed = "-packages" in file or file.startswith(_STANDARD_LIBRARY)
    return kind.__module__ in _PLAIN_MODULES or bool(file and not is_installed)


def _attributes(value: Any) -> dict[str, Any]:
    """Returns what an instance stores, in its dict and its slots. No property is called."""
    found = dict(getattr(value, "__dict__", {}))
    for base in type(value).__mro__:
        slots = vars(base).items() if "__slots__" in vars(base) else ()
        for name, slot in slots:
            if isinstance(slot, MemberDescriptorType):
                found[name] = getattr(value, name, None)
    return found


def _is_flat(items: Collection[Any]) -> bool:
    """Says whether the items are scalars, or else lists, tuples or dicts of scalars."""
    kinds = set(map(type, items))
    if kinds == {dict}:
        keys, values = chain.from_iterable(items), chain.from_iterable(map(dict.values, items))
        kinds = set(map(type, chain(keys, values)))
    elif kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(items)))
    return kinds <= _SCALARS


def holds_data(value: object) -> bool:
    """Says whether the value has contents that a summary may leave out."""
    containers: tuple[type[Any], ...] = (str, bytes, bytearray, *_MAPPINGS, *_SETS, *_SEQUENCES)
    return isinstance(value, containers) or bool(reader_of(type(value))) or _is_record(type(value))


class ValueDigest:
    """One walk over one value. It may raise whatever the value's own methods raise."""

    def __init__(self, value: Any, portable: Callable[[str], str]) -> None:
        """`portable` takes this machine's folder and secrets out of a text."""
        self._root = value
        self._portable = portable
        self._seen: dict[int, tuple[Any, str]] = {}
        """By id, each object and its digest. Holding the object keeps its id from being reused."""
        self.holds_objects = False
        """Whether a table or a record is inside it, whose `repr` may leave data out."""
        self.digest = self._hashed(self._text(value))

    def _hashed(self, text: str) -> str:
        return xxhash.xxh3_128_hexdigest(self._portable(text).encode(errors="surrogatepass"))

    def _text(self, value: Any) -> str:
        if type(value) in _SCALARS:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "..."  # This stands for it inside itself.
            text = f"{type(value).__name__}({self._contents(value)})"
            self._seen[id(value)] = value, self._hashed(text)
        return self._seen[id(value)][1]

    def _contents(self, value: Any) -> str:
        if isinstance(value, _MAPPINGS):
            return self._pairs(value)
        if isinstance(value, _SETS):  # Its own order differs from one process to the next.
            return ", ".join(sorted(map(self._text, value)))
        if isinstance(value, _SEQUENCES):
            return self._items(list(value))
        if read := reader_of(type(value)):
            self.holds_objects |= value is not self._root
            table = TableHasher(self._digest_of_cells)
            read(table, value)
            return table.hexdigest()
        if _is_record(type(value)) and (attributes := _attributes(value)):
            self.holds_objects = True
            return f"{self._pairs(attributes)} {value if isinstance(value, str) else ''}"
        return self._description(value)

    def _digest_of_cells(self, cells: Any) -> str:
        """A table makes lists of its cells as it goes, which this walk's memo would keep alive."""
        walk = type(self)(cells, self._portable)
        self.holds_objects |= walk.holds_objects
        return walk.digest

    def _pairs(self, mapping: Mapping[Any, Any]) -> str:
        return f"{self._items(list(mapping))}: {self._items(list(mapping.values()))}"

    def _items(self, items: list[Any]) -> str:
        return repr(items) if _is_flat(items) else ", ".join(map(self._text, items))

    def _description(self, value: Any) -> str:
        """Any other object counts as it would if it were attached by itself."""
        is_code = inspect.isclass(value) or inspect.isroutine(value)
        is_picture = is_from(value, "matplotlib", "Figure") or is_from(value, "PIL", "Image")
        if is_code or is_picture or describer_of(value):
            summary = summarise("", value, sys.maxsize)
            return ADDRESS.sub("", summary.text) + summary.png
        try:
            return ADDRESS.sub("", repr(value))
        except Exception:  # Then its type is all that is known of it.
            return ""
