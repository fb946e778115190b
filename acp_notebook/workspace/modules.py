"""Knows which of the user's modules have changed on disk since the kernel imported them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from acp_notebook import open_files
from acp_notebook.shapes import first_items
from acp_notebook.snapshots.variables.keepers.choosing import globals_in
from acp_notebook.spelling import real_path

_NOT_THE_USERS = (os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))


@dataclass(frozen=True)
class _Imported:
    path: Path
    spec: object
    """A reload gives the module a new one."""
    signature: tuple[int, int]
    digest: bytes


def _signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _digest(path: Path) -> bytes:
    return hashlib.sha256(open_files.read_bytes(path)).digest()


def _attribute(name: str, key: str) -> object:
    return globals_in(sys.modules.get(name)).get(key)


class ImportedModules:
    """Only the main thread may change it."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._own: dict[str, _Imported] = {}
        self._by_spec: dict[int, _Imported] = {}
        """By the id of its spec, each version so far. A rewind may bring an earlier one back."""
        self._autoreloaded: set[str] = set()

    def note_autoreloaded(self, covers: Callable[[str], bool]) -> None:
        self._autoreloaded = set(filter(covers, self._own))

    def left_stale_by(self, written: Container[Path]) -> list[str]:
        """Returns the modules of these files that the next cell would not get as they are."""
        own = [name for name, each in list(self._own.items()) if each.path in written]
        return [name for name in own if self.is_stale(name) and name not in self._autoreloaded]

    def note_imports(self) -> None:
        """Call after any code has run. What it imported or reloaded is then as its file is."""
        new: set[str] = set()
        if len(sys.modules) != len(self._seen) and (new := sys.modules.keys() - self._seen):
            self._seen = set(sys.modules)
        own = self._own.items()
        for name in [*new, *(n for n, m in own if m.spec is not _attribute(n, "__spec__"))]:
            if known := self._by_spec.get(id(_attribute(name, "__spec__"))):
                self._own[name] = known
            else:
                self.note_as_current(name)

    def note_as_current(self, name: str) -> None:
        file = _attribute(name, "__file__")
        if not isinstance(file, str):
            if self._own.pop(name, None):  # It was removed, and is new if it is imported again.
                self._seen.discard(name)
        elif (
            file.endswith(".py") and "-packages" not in file and not file.startswith(_NOT_THE_USERS)
        ):
            with contextlib.suppress(OSError):
                path = real_path(file)
                spec = _attribute(name, "__spec__")
                self._own[name] = _Imported(path, spec, _signature(path), _digest(path))
                if spec is not None:
                    self._by_spec[id(spec)] = self._own[name]

    def is_the_users(self, value: object) -> bool:
        return type(value) is ModuleType and value.__name__ in self._own

    def is_stale(self, name: str) -> bool:
        imported = self._by_spec.get(id(_attribute(name, "__spec__")))
        if imported is None:
            return False
        with contextlib.suppress(OSError):
            is_touched = _signature(imported.path) != imported.signature
            return is_touched and _digest(imported.path) != imported.digest
        return False

    def stale(self) -> list[str]:
        return [name for name in self._own if self.is_stale(name)]


def how_to_reload(name: str) -> str:
    return (
        f'To load it as it is now, run "import importlib, {name}; importlib.reload({name})", and '
        'repeat any "from ... import" of it.'
    )


def stale_sentence(names: list[str]) -> str:
    """Returns what both the user and the agent are told of stale modules, or ""."""
    listed = ", ".join(first_items(names, 5))
    return listed and f"The kernel runs an older version of {listed}. {how_to_reload(names[0])}"


imported_modules = ImportedModules()
"""There is one for the process, as there is one `sys.modules`."""
