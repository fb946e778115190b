"""The paths that a command or code names for changing."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from acp_notebook.snapshots.files.places import walk
from acp_notebook.spelling import spelled

_LONGEST_NAME = 255


class Effect(Enum):
    """What is done to a path."""

    WRITE = auto()
    """A file is written, or a folder is made with all that it holds. Links are followed."""
    MAKE = auto()
    """An empty folder or a link is made."""
    REMOVE = auto()
    """The path is deleted, or the files under it are."""
    MOVE = auto()
    """The path is renamed on one disk. That needs no copy, since it can be renamed back."""


def _device_of(path: Path) -> int:
    return os.lstat(next(filter(os.path.lexists, (path, *path.parents)))).st_dev


def _real(name: str, cwd: Path, *, follow: bool) -> Path | None:
    if not name or "\0" in name or "\n" in name or "://" in name:
        return None
    if max(map(len, name.replace(os.sep, "/").split("/"))) > _LONGEST_NAME:
        return None
    try:
        path = cwd / os.path.expanduser(name)
        if follow or name.endswith(("/", ".")):
            return Path(os.path.realpath(path))
        return Path(os.path.realpath(path.parent), path.name)
    except (OSError, ValueError):
        return None


@dataclass
class Targets:
    """Real paths, each with what is done to it."""

    effects: set[tuple[Path, Effect]] = field(default_factory=set)

    def add(self, name: str, cwd: Path, effect: Effect = Effect.WRITE) -> None:
        """Adds a word that may be a path. One that cannot be is passed over."""
        # A program may replace a link, or write through it.
        for follow in (False, True) if effect is Effect.WRITE else (False,):
            if path := _real(name, cwd, follow=follow):
                # On Windows the two are equal, and the set keeps the first.
                self.effects |= {(spelled(path), effect), (path, effect)}

    def add_move(self, source: str, destination: str, cwd: Path) -> None:
        old = _real(source, cwd, follow=False)
        new = _real(destination, cwd, follow=False)
        if old and new:
            is_rename = _device_of(old.parent) == _device_of(new.parent)
            self.add(source, cwd, Effect.MOVE if is_rename else Effect.REMOVE)
            self.add(destination, cwd)

    def add_copy(self, source: str, destination: str, cwd: Path) -> None:
        """Adds the files that a copy writes, also in a folder that exists already."""
        self.add(destination, cwd)
        top = _real(source, cwd, follow=True)
        if top and os.path.isdir(cwd / destination):
            for path in walk(top):
                self.add(os.path.join(destination, path.relative_to(top)), cwd)

    def copy_what_is_moved(self) -> None:
        """Call if a moved file may be changed under its new name before we look again."""
        self.effects = {
            (path, Effect.REMOVE if effect is Effect.MOVE else effect)
            for path, effect in self.effects
        }

    def without(self, is_passed_over: Callable[[Path, Effect], bool]) -> Targets:
        """Returns the rest. What is moved to a path that is passed over then needs a copy."""
        rest = Targets({each for each in self.effects if not is_passed_over(*each)})
        if rest != self:
            rest.copy_what_is_moved()
        return rest

    def with_contents(self) -> list[tuple[Path, bool]]:
        """Returns the paths, and all under those that go, each with whether it needs a copy."""
        found: dict[Path, bool] = {}
        for path, effect in sorted(self.effects, key=lambda each: each[0]):
            inside = walk(path) if effect in (Effect.REMOVE, Effect.MOVE) else ()
            for each in (path, *inside):
                found[each] = found.get(each, False) or effect in (Effect.WRITE, Effect.REMOVE)
        return list(found.items())
