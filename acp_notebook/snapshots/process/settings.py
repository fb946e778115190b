"""The kinds of state that the process and its libraries have, each read as keys and values."""

from __future__ import annotations

import ast
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.bindings import MISSING
from acp_notebook.snapshots.variables.keepers import models
from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES

Values = dict[str, Any]
CONFLICT: Any = object()
"""The result of taking a change back from a value that has changed again."""
WHOLE = ""
"""The key of a setting that is a single value."""


@dataclass(frozen=True)
class Setting:
    """State that exists once `module` has been imported. Both functions are given that module."""

    name: str
    module: str
    read: Callable[[Any], Values]
    write: Callable[[Any, str, Any], object]
    """It is given a key and its value, or MISSING to remove the key."""
    words: str = ""
    """Libraries change it while they load. Code with one of these words means to change it."""

    def is_meant_by(self, statement: Statement) -> bool:
        return not self.words or not statement.words.isdisjoint(self.words.split())

    def is_set_by(self, statement: Statement, key: str) -> bool:
        """Says whether a statement plainly sets that key, if only to the value that it has."""
        if key == WHOLE:
            return not statement.calls.isdisjoint(self.words.split())
        targets = (
            node for node in statement.nodes if isinstance(node, ast.Subscript | ast.Attribute)
        )
        stores = any(isinstance(node.ctx, ast.Store) for node in targets)
        sets = stores or any(call.startswith(("set", "update")) for call in statement.calls)
        return sets and not statement.words.isdisjoint({key, key.rpartition(".")[2]})

    def is_same(self, one: Any, other: Any) -> bool:
        is_comparable = type(one) in PLAIN_TYPES or type(one) in (list, tuple)
        try:
            return one is other or (is_comparable and type(one) is type(other) and one == other)
        except ValueError:  # A list holds arrays.
            return False

    def without_change(self, before: Any, after: Any, now: Any) -> Any:
        """Returns `now` with the change from `before` to `after` taken back, or CONFLICT."""
        return before if self.is_same(now, after) else CONFLICT

    def summary(self, changes: dict[str, tuple[Any, Any]]) -> str:
        """Says in a few words what changed. It names keys, and never their values."""
        by_verb: dict[str, list[str]] = {}
        for key, (before, after) in changes.items():
            verb = "removed" if after is MISSING else "added" if before is MISSING else "changed"
            by_verb.setdefault(verb, []).append(key)
        return ", ".join(
            f"{', '.join(keys) if len(keys) <= 3 else f'{len(keys):,} keys'} {verb}".strip()
            for verb, keys in by_verb.items()
        )


class _Folder(Setting):
    def summary(self, changes: dict[str, tuple[Any, Any]]) -> str:
        before, after = changes[WHOLE]
        is_near = PurePath(before).parts[:2] == PurePath(after).parts[:2]
        return f"changed to {os.path.relpath(after, before) if is_near else after}"


class _List(Setting):
    """A list to which others go on adding at either end, as each library that is imported does."""

    def is_set_by(self, statement: Statement, key: str) -> bool:
        return False

    def without_change(self, before: Any, after: Any, now: Any) -> Any:
        for start in range(len(now) - len(after) + 1):
            if now[start : start + len(after)] == after:
                return now[:start] + before + now[start + len(after) :]
        added = [each for each in after if each not in before]
        has_only_added = added and len(after) == len(before) + len(added)
        return [each for each in now if each not in added] if has_only_added else CONFLICT

    def summary(self, changes: dict[str, tuple[Any, Any]]) -> str:
        before, after = map(len, changes[WHOLE])
        count = f"{abs(after - before):,} {'entry' if abs(after - before) == 1 else 'entries'}"
        return (
            "changed" if before == after else f"{count} {'added' if after > before else 'removed'}"
        )


class RandomState(Setting):
    """The state of a global generator. Writing None seeds it afresh."""

    def is_meant_by(self, statement: Statement) -> bool:
        return not statement.calls.isdisjoint(self.words.split())


def set_item(mapping: Any, key: str, value: Any) -> None:
    if value is MISSING:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def _set_filters(module: Any, key: str, filters: list[Any]) -> None:
    module.resetwarnings()  # This also makes Python forget which warnings it has shown.
    module.filters.extend(filters)


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if type(value) is dict:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _set_option(pandas: Any, key: str, value: Any) -> None:
    with warnings.catch_warnings(action="ignore"):  # It may be a deprecated one.
        pandas.set_option(key, value)


def _rc_params(matplotlib: Any) -> Values:
    """Leaves out those that drawing a first figure sets, and that cannot simply be set back."""
    values: Values = dict(dict.items(matplotlib.rcParams))
    for key in ("backend", "backend_fallback", "interactive"):
        values.pop(key, None)
    return values


def _set_torch(torch: Any, key: str, value: Any) -> None:
    getattr(torch, f"set_{key}")(value)


_SEEDING = "seed manual_seed set_seed seed_everything setstate set_state set_rng_state"
SETTINGS = (
    _Folder(
        "working folder",
        "os",
        lambda os: {WHOLE: os.getcwd()},
        lambda os, _, folder: os.chdir(folder),
        "chdir cd",
    ),
    Setting(
        "os.environ",
        "os",
        lambda os: dict(os.environ),
        lambda os, key, value: set_item(os.environ, key, value),
        "environ env set_env load_dotenv Config",
    ),
    _List(
        "sys.path",
        "sys",
        lambda sys: {WHOLE: sys.path[:]},
        lambda sys, _, path: sys.path.__setitem__(slice(None), path),
        "path addsitedir",
    ),
    _List(
        "warning filters",
        "warnings",
        lambda warnings: {WHOLE: warnings.filters[:]},
        _set_filters,
        "filterwarnings simplefilter resetwarnings",
    ),
    RandomState(
        "random state",
        "random",
        lambda random: {WHOLE: random.getstate()},
        lambda random, _, state: random.setstate(state) if state else random.seed(),
        _SEEDING,
    ),
    RandomState(
        "numpy's random state",
        "numpy.random",
        lambda random: {WHOLE: pickle.dumps(random.get_state(legacy=False))},
        lambda random, _, state: random.set_state(pickle.loads(state)) if state else random.seed(),
        _SEEDING,
    ),
    RandomState(
        "torch's random state",
        "torch",
        lambda torch: {WHOLE: bytes(models.tensor_bytes(torch.get_rng_state()))},
        lambda torch, _, state: (
            models.set_generator(torch.default_generator, state) if state else torch.seed()
        ),
        _SEEDING,
    ),
    Setting(
        "torch's settings",
        "torch",
        lambda torch: {
            "default_dtype": torch.get_default_dtype(),
            "grad_enabled": torch.is_grad_enabled(),
        },
        _set_torch,
        "set_default_dtype set_grad_enabled",
    ),
    Setting(
        "numpy's print options",
        "numpy",
        lambda numpy: numpy.get_printoptions(),
        lambda numpy, key, value: numpy.set_printoptions(**{key: value}),
        "set_printoptions",
    ),
    Setting(
        "numpy's error handling",
        "numpy",
        lambda numpy: numpy.geterr(),
        lambda numpy, key, value: numpy.seterr(**{key: value}),
        "seterr",
    ),
    Setting(
        "pandas' options",
        "pandas",
        lambda pandas: dict(_flattened(vars(pandas.options)["d"])),
        _set_option,
        "options set_option reset_option",
    ),
    Setting(
        "scikit-learn's settings",
        "sklearn",
        lambda sklearn: sklearn.get_config(),
        lambda sklearn, key, value: sklearn.set_config(**{key: value}),
        "set_config",
    ),
    Setting(
        "rcParams",
        "matplotlib",
        _rc_params,
        lambda matplotlib, key, value: dict.__setitem__(matplotlib.rcParams, key, value),
        "rcParams rc rcdefaults use set set_theme set_style set_context set_palette",
    ),
)


def module_of(setting: Setting) -> Any:
    return sys.modules.get(setting.module)
