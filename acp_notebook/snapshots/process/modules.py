"""The globals of the user's own modules. A reload is one more way in which they change."""

from __future__ import annotations

import sys
from functools import cache
from types import ModuleType
from typing import Any

from acp_notebook.snapshots.process.settings import Setting, Values, set_item
from acp_notebook.snapshots.variables.bindings import MISSING
from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES
from acp_notebook.snapshots.variables.keepers.choosing import globals_in, is_users_module

_SET_BY_PYTHON = ("__warningregistry__", "__builtins__")


class Globals(Setting):
    """The globals of one module. What changes inside their values is a checkpoint's to see."""

    def is_same(self, one: Any, other: Any) -> bool:
        return one is other or (type(one) in PLAIN_TYPES and super().is_same(one, other))

    def summary(self, changes: dict[str, tuple[Any, Any]]) -> str:
        return "reloaded" if "__spec__" in changes else super().summary(changes)


def _read(module: ModuleType) -> Values:
    """Leaves out its submodules, which an import adds."""
    prefix = f"{globals_in(module).get('__name__')}."
    return {
        key: value
        for key, value in list(globals_in(module).items())
        if key not in _SET_BY_PYTHON and globals_in(value).get("__name__") != prefix + key
    }


@cache
def globals_of(name: str) -> Globals:
    return Globals(f"module {name}", name, _read, lambda m, key, to: set_item(vars(m), key, to))


class OwnModules:
    """Finds the user's modules among thousands, looking at each name only once."""

    def __init__(self) -> None:
        self._seen: set[str] = {"__main__", "__mp_main__"}
        self._own: set[str] = set()

    def names(self) -> set[str]:
        if new := sys.modules.keys() - self._seen:
            self._seen |= new
            self._own.update(filter(is_users_module, new))
        return self._own & sys.modules.keys()


own_modules = OwnModules()


def is_in_use(name: str, namespace: dict[str, Any]) -> bool:
    """Says whether a variable holds the module, its package, or something that it defines."""
    for value in list(namespace.values()):
        kind = type(value)
        if kind is ModuleType:
            origin = value.__name__
        elif issubclass(kind, type) or kind.__name__ == "function":
            origin = value.__module__
        else:
            origin = kind.__module__
        if isinstance(origin, str) and origin.partition(".")[0] == name.partition(".")[0]:
            return True
    return False


def set_imported(name: str, module: Any) -> None:
    """Forgets that a module was imported, given MISSING, or brings it back."""
    set_item(sys.modules, name, module)
    package, _, attribute = name.rpartition(".")
    if parent := sys.modules.get(package):
        own = vars(parent).get(attribute, MISSING)
        if own is MISSING or type(own) is ModuleType:
            set_item(vars(parent), attribute, module)
