"""Records what one turn has done to the settings and modules, and takes it back."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from operator import is_
from typing import Any

from acp_notebook.log import log_failure
from acp_notebook.snapshots.process import databases
from acp_notebook.snapshots.process.modules import globals_of, is_in_use, own_modules, set_imported
from acp_notebook.snapshots.process.settings import (
    CONFLICT,
    SETTINGS,
    WHOLE,
    RandomState,
    Setting,
    Values,
    module_of,
)
from acp_notebook.snapshots.report import Attempt
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.bindings import MISSING
from acp_notebook.snapshots.variables.changes import CHANGED_SINCE
from acp_notebook.snapshots.variables.keepers.choosing import keeper_of
from acp_notebook.snapshots.variables.restoring import SET_SINCE, SPARED, Since
from acp_notebook.transcript.changes import Changed, How

_Keys = dict[str, tuple[Any, Any]]
"""By key, the value before and the value after."""
_LARGE_BYTES = 2**20


def _read(setting: Setting) -> Values | None:
    try:
        return setting.read(module) if (module := module_of(setting)) is not None else None
    except Exception as error:  # The working folder may be gone, or a library half imported.
        log_failure(f"Reading {setting.name}", error)
        return None


def _read_all(own: set[str]) -> dict[Setting, Values]:
    settings = (*SETTINGS, *map(globals_of, own))
    return {setting: values for setting in settings if (values := _read(setting)) is not None}


def _differences(setting: Setting, before: Values, after: Values) -> _Keys:
    if list(before) == list(after) and all(map(is_, before.values(), after.values())):
        return {}
    pairs = {key: (before.get(key, MISSING), after.get(key, MISSING)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if not setting.is_same(*pair)}


def _size(keys: _Keys) -> int:
    with contextlib.suppress(Exception):  # A keeper that fails has logged it by now.
        return sum(keeper_of(before).size(before) for before, _ in keys.values())
    return 0


def _total_size(by_setting: dict[Setting, _Keys]) -> int:
    return sum(map(_size, by_setting.values()))


class ProcessChanges:
    """One turn's changes outside the variables. Use it on the main thread."""

    pinned = 0

    def __init__(self) -> None:
        self.by_setting: dict[Setting, _Keys] = {}
        self.only_drawn: set[Setting] = set()
        """The generators from which the turn has drawn, without seeding them."""
        self.imported: dict[str, Any] = {}
        """For each module of the user's that it first imported, MISSING. A redo has the module."""
        self.not_kept: dict[str, str] = {}
        self.size = 0

    def __bool__(self) -> bool:
        return bool(self.by_setting or self.imported)

    def rows(self) -> list[Changed]:
        """Returns the lines for the footer."""
        return [
            Changed(setting.name, How.CHANGED, setting.summary(keys))
            for setting, keys in self.by_setting.items()
            if setting not in self.only_drawn
        ]

    @contextlib.contextmanager
    def around(self, statement: Statement) -> Iterator[None]:
        """Spans one statement of the agent's code."""
        own = own_modules.names()
        before = _read_all(own)
        libraries = len(sys.modules) - len(own)
        tables = databases.tables_within_reach(statement)
        try:
            yield
        finally:
            self.not_kept |= databases.changed_tables(tables, statement)
            own_now = own_modules.names()
            imported = own_now - own
            self.imported |= dict.fromkeys(imported, MISSING)
            has_loaded = len(sys.modules) - len(own | imported) > libraries
            for setting, after in _read_all(own_now).items():
                is_a_draw = isinstance(setting, RandomState) and setting in before
                if is_a_draw or not has_loaded or setting.is_meant_by(statement):
                    self._add(setting, before.get(setting), after, statement)

    def _add(
        self, setting: Setting, before: Values | None, after: Values, statement: Statement
    ) -> None:
        is_random = isinstance(setting, RandomState)
        before = {WHOLE: None} if before is None and is_random else before
        if before is None or not (changed := _differences(setting, before, after)):
            return
        if is_random and setting.is_meant_by(statement):
            self.only_drawn.discard(setting)
        elif is_random and setting not in self.by_setting:
            self.only_drawn.add(setting)
        keys = self.by_setting.setdefault(setting, {})
        for key, (old, new) in changed.items():
            # If the user has changed it between two runs, a rewind goes back to the user's value.
            first = setting.without_change(*keys.pop(key), old) if key in keys else CONFLICT
            first = old if first is CONFLICT else first
            if not setting.is_same(first, new):
                keys[key] = first, new
        if not keys:
            del self.by_setting[setting]
        self.size = _total_size(self.by_setting)

    def drop(self, why: str, above: int) -> None:
        """Frees the large values that modules had. The other settings are too small to matter."""
        for setting, keys in list(self.by_setting.items()):
            if _size(keys) > max(above, _LARGE_BYTES):
                del self.by_setting[setting]
                self.not_kept[setting.name] = why
        self.size = _total_size(self.by_setting)

    def take_back(
        self, attempt: Attempt, namespace: dict[str, Any], since: Since
    ) -> ProcessChanges:
        """Returns the changes that reverse it. Call it once the variables have been restored."""
        reverse = ProcessChanges()
        reverse.only_drawn = set(self.only_drawn)
        for setting, keys in list(self.by_setting.items()):
            if undone := self._take_back(setting, keys, attempt, since):
                reverse.by_setting[setting] = undone
            if not attempt.dry_run and (undone is not None or setting in self.only_drawn):
                del self.by_setting[setting]
        for name, module in {} if attempt.dry_run else self.imported.items():
            is_wanted = name.partition(".")[0] in since.packages or is_in_use(name, namespace)
            if (module is MISSING) == (name in sys.modules) and not (
                module is MISSING and is_wanted
            ):
                reverse.imported[name] = sys.modules.get(name, MISSING)
                set_imported(name, module)
        if not attempt.dry_run:
            self.imported = {}
            self.size = _total_size(self.by_setting)
            reverse.size = _total_size(reverse.by_setting)
        return reverse

    def _take_back(
        self, setting: Setting, keys: _Keys, attempt: Attempt, since: Since
    ) -> _Keys | None:
        """Restores all of one setting or none of it. None stands for one that is left."""
        report = attempt.report
        is_listed = setting not in self.only_drawn
        if setting.module not in sys.modules:
            return {}
        now = {**(_read(setting) or {}), **attempt.pretended.get(setting, {})}
        undone = {}
        why_left = SPARED if setting.name in attempt.spared else ""
        for key, (before, after) in keys.items():
            value = now.get(key, MISSING)
            wanted = setting.without_change(before, after, value) if key in now else CONFLICT
            if wanted is CONFLICT and not setting.is_same(value, after):
                why_left = why_left or ("" if setting.is_same(value, before) else CHANGED_SINCE)
            elif any(setting.is_set_by(each, key) for each in since.statements):
                why_left = why_left or SET_SINCE
            undone[key] = value, before if wanted is CONFLICT else wanted
        # To go back after the user's own draws would repeat the numbers that those gave.
        if why_left and not (attempt.force and is_listed):
            if is_listed:
                report.refuse(setting.name, why_left, can_be_forced=True)
            return None
        try:
            for key, (_, wanted) in undone.items():
                if attempt.dry_run:
                    attempt.pretended.setdefault(setting, {})[key] = wanted
                else:
                    setting.write(module_of(setting), key, wanted)
        except Exception as error:
            log_failure(f"Restoring {setting.name}", error)
            why = getattr(error, "strerror", None) or type(error).__name__
            report.irreversible.append(f"{setting.name}: it could not be put back ({why})")
            return None
        if is_listed:
            report.note_restored(setting.name)
        written = _read(setting) or {}
        return {key: (value, written.get(key, MISSING)) for key, (value, _) in undone.items()}
