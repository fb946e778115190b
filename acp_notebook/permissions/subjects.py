"""What an action is done to, as far as a rule's pattern can judge it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from acp_notebook.credentials import holds_credentials
from acp_notebook.off_limits import is_off_limits
from acp_notebook.permissions import command_files, commands, matching
from acp_notebook.permissions.paths import DeniedPaths
from acp_notebook.permissions.rules import CHANGING_KINDS, PATH_KINDS
from acp_notebook.permissions.shell import ShellLine, read_line
from acp_notebook.shapes import as_dict, as_text
from acp_notebook.spelling import real_path
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import ToolCall

_PATH_KEY = re.compile(r"(?i).*path|source|destination")
_MOST_ENTRIES = 5000
"""A folder with more entries is not scanned, and so may hold a denied file."""

ChangedBy = Callable[[str, Path], Mapping[str, Iterable[Path]]]
"""Returns, by kind, the paths that a shell line names for changing when it runs in a folder."""


@dataclass(frozen=True)
class Subject:
    """A command, or some paths. Some actions, such as listing the variables, have neither."""

    command: str = ""
    runs_as_written: bool = True
    """The command has no environment variable that matters, and starts inside the roots."""
    paths: tuple[Path, ...] = ()
    """Real paths, with links resolved."""
    root: Path = Path()
    """The working folder."""
    added_roots: tuple[Path, ...] = ()
    spelled: tuple[str, ...] = ()
    """The paths as they were given, since a denial may name a link on the way."""
    is_unknown: bool = False
    """It acts on files, but does not say which."""
    skips_denied: bool = False
    """Whoever acts on a folder passes over the denied files in it."""
    folder: str = ""
    """Where the command starts, if that is not the working folder."""
    changed_by: ChangedBy | None = None

    @classmethod
    def of_paths(cls, names: Iterable[str | Path], root: Path, *added_roots: Path) -> Subject:
        try:
            given = [root / os.path.expanduser(name) for name in names]
            real = tuple(dict.fromkeys(map(real_path, given)))
        except (OSError, ValueError):
            return cls(is_unknown=True)
        spelled = tuple(map(os.path.abspath, given))
        return cls(paths=real, root=root, added_roots=added_roots, spelled=spelled)

    @classmethod
    def of_call(cls, call: ToolCall, roots: tuple[Path, ...], changed_by: ChangedBy) -> Subject:
        """Reads an agent's request, but never its title. A remote agent has no roots."""
        given = as_dict(call.raw_input)
        kind = matching.kind_of(call)
        if kind == Kind.EXECUTE and given:
            command = matching.command_text(call)
            named = matching.folders_of(call)
            if not roots:
                return cls(command, not named and matching.runs_as_written(call))
            folders = cls.of_paths(named, roots[0])
            is_at_home = not (folders.outside or folders.is_unknown)
            return cls(
                command,
                is_at_home and matching.runs_as_written(call),
                root=roots[0],
                added_roots=roots[1:],
                folder=str(next(iter(folders.paths), "")),
                changed_by=changed_by,
            )
        if kind not in PATH_KINDS:
            return cls()
        names = [*call.paths, *(as_text(diff.get("path")) for diff in call.known_diffs)]
        names += [as_text(value) for key, value in given.items() if _PATH_KEY.fullmatch(key)]
        if kind == Kind.SEARCH and "pattern" in given and not any(names):
            names = ["."]
        if not (roots and any(names)):
            return cls(is_unknown=True)
        return cls.of_paths(filter(None, names), *roots)

    @property
    def roots(self) -> tuple[Path, ...]:
        return (self.root, *self.added_roots)

    @cached_property
    def line(self) -> ShellLine:
        line = read_line(self.command)
        if not self.runs_as_written:
            line.mark_not_plain()
        return line

    @property
    def _start(self) -> Path:
        return Path(os.path.realpath(self.root / self.folder))

    @cached_property
    def _folders(self) -> list[Path] | None:
        """The folders that the command may run in, or None if that is not known."""
        return command_files.folders_of(self.line, self._start)

    @cached_property
    def commands_to_allow(self) -> list[list[str]]:
        """The commands that need a rule each. Empty if no pattern can allow the line."""
        homes = (Path(os.path.realpath(self.root)), self._start)
        folders = self._folders or []
        is_inside = [any(map(folder.is_relative_to, homes)) for folder in folders]
        return commands.to_be_allowed(self.line, stays_inside=bool(folders) and all(is_inside))

    @cached_property
    def _files_read(self) -> Subject:
        folders = self._folders or [self._start]
        return Subject.of_paths(command_files.names_read(self.line, folders), self.root)

    @cached_property
    def _files_changed(self) -> dict[str, Subject]:
        named = self.changed_by(self.command, self._start) if self.changed_by else {}
        return {kind: Subject.of_paths(paths, self.root) for kind, paths in named.items()}

    def files_for(self, kind: str) -> Subject:
        """Returns its paths, or for a command those that it names for an action of this kind."""
        if not self.command:
            return self
        if self.line.is_too_long:
            return Subject(is_unknown=True)
        return self._files_read if kind == Kind.READ else self._files_changed.get(kind, Subject())

    @cached_property
    def outside(self) -> tuple[Path, ...]:
        """The paths that are in no root."""
        return tuple(path for path in self.paths if not any(map(path.is_relative_to, self.roots)))

    @property
    def credentials(self) -> list[str]:
        """The files that are made for credentials."""
        names = dict.fromkeys([*self.spelled, *map(str, self.paths)])
        return [name for name in names if holds_credentials(name) and not os.path.isdir(name)]

    @property
    def credentials_read(self) -> Subject:
        """The files for credentials that a command names for reading."""
        return Subject.of_paths(self.files_for(Kind.READ).credentials, *self.roots)

    @property
    def may_be_read_unasked(self) -> bool:
        return not (self.is_unknown or self.command or self.outside or self.credentials)

    def why_it_asks(self, kind: str) -> str:
        """Returns why an action asks where others of its kind do not, as sentences."""
        is_reading = kind in (Kind.READ, Kind.SEARCH, Kind.EXECUTE)
        if is_reading and (files := self.files_for(Kind.READ).credentials):
            return (
                f"{os.path.basename(files[0])} is made for credentials, and any that "
                "are not recognised would go to the model."
            )
        if kind in CHANGING_KINDS and self.outside:
            return f"{self.outside[0]} is outside the roots."
        return ""

    def is_in(self, denied: DeniedPaths) -> bool:
        return any(path in denied for path in (*map(str, self.paths), *self.spelled))

    @cached_property
    def _contents(self) -> list[str] | None:
        """What its folders hold. None if that is too much, or not all of it may be listed."""
        found: list[str] = []
        for folder, subfolders, files in chain.from_iterable(map(os.walk, self.paths)):
            inner = [os.path.join(folder, name) for name in subfolders]
            found += (*inner, *(os.path.join(folder, name) for name in files))
            if len(found) > _MOST_ENTRIES or any(map(is_off_limits, inner)):
                return None
        return found

    def may_touch(self, denied: DeniedPaths) -> bool:
        """Says whether it may act on a denied path, such as one in a folder that it names."""
        if self.is_unknown or self.is_in(denied):
            return True
        if self.skips_denied or not any(map(denied.may_be_in, self.paths)):
            return False
        return self._contents is None or any(each in denied for each in self._contents)
