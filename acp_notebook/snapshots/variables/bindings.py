"""The user's names, and the hold that a checkpoint has on the object of each."""

from __future__ import annotations

import contextlib
import io
import re
import weakref
from typing import Any

from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES

MISSING: Any = object()
"""The value of a name that is not defined."""
GONE: Any = object()
"""The value of a name whose object we did not hold on to, and that has been freed."""
_IPYTHONS_OWN = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[dio]h|_exit_code|__\w+__|In|Out")
SHELL_FUNCTIONS = {"exit", "quit", "get_ipython"}


def users_names(namespace: dict[str, Any]) -> list[str]:
    """Returns the names in the namespace, less those that IPython keeps there."""
    names = (name for name in list(namespace) if isinstance(name, str))
    return [n for n in names if n not in SHELL_FUNCTIONS and not _IPYTHONS_OWN.fullmatch(n)]


def _has_to_be_closed(value: Any) -> bool:
    """A file is closed when its last name goes, and what is written must not wait for us."""
    kind = type(value)
    if not issubclass(kind, io.IOBase) or kind in (io.BytesIO, io.StringIO):
        return False
    return not (_is_a_plain_file(value) and (value.closed or not value.writable()))


def _is_a_plain_file(value: Any) -> bool:
    """Says whether it is what `open` returns, so that a flush writes all that closing would."""
    with contextlib.suppress(ValueError):  # Its buffer has been detached.
        value = value.buffer if type(value) is io.TextIOWrapper else value
        is_buffered = type(value) in (io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
        value = value.raw if is_buffered else value
        return type(value) is io.FileIO and (value.closed or value.seekable())
    return False


class Binding:
    """The object that a name was bound to. A weak binding does not keep it alive."""

    def __init__(self, value: Any, *, is_weak: bool = False, by_id_alone: bool = False) -> None:
        self._value = value
        self._reference: weakref.ref[Any] | None = None
        self._id = id(value)
        if is_weak or _has_to_be_closed(value):
            self._value = GONE
            with contextlib.suppress(TypeError):
                self._reference = None if by_id_alone else weakref.ref(value)

    def keep_open(self) -> None:
        """Holds on to a file that is being written, once all that it has so far is on disk."""
        if self._value is GONE and _is_a_plain_file(file := self.value):
            with contextlib.suppress(OSError):
                file.flush()
                self._value = file

    @property
    def value(self) -> Any:
        alive = self._reference() if self._reference else None
        return self._value if alive is None else alive

    def stands_for(self, value: Any) -> bool:
        """Says whether `value` is that very object, or an equal number or text."""
        own = self.value
        if own is GONE:
            return self._reference is None and id(value) == self._id
        is_plain = type(own) in PLAIN_TYPES and type(own) is type(value)
        return own is value or (is_plain and own == value)
