"""Applies `.gitignore` files as git does, whether or not the folder is a repository."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from acp_notebook.log import log
from acp_notebook.searching import walk

IGNORE_FILE = ".gitignore"


@lru_cache(maxsize=256)
def _compiled(text: str) -> Any:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(text.splitlines())
    except ValueError:  # Git passes over a malformed pattern. Here the file then ignores nothing.
        log.warning("A %s has a malformed pattern, so none of it is applied.", IGNORE_FILE)
        return GitIgnoreSpec.from_lines([])


@dataclass(frozen=True)
class IgnoreRules:
    """The `.gitignore` files that apply in one folder."""

    files: tuple[tuple[str, str], ...] = ()
    """The folder and the text of each `.gitignore` that applies, innermost first."""

    @classmethod
    def of(cls, folder: Path) -> IgnoreRules:
        """Returns the rules in `folder`: its own, and those above it in its repository."""
        folders = []
        for parent in (folder, *folder.parents):
            folders.append(parent)
            if (parent / ".git").exists():
                break
        rules = cls()
        for parent in reversed(folders):
            rules = rules.inside(str(parent))
        return rules

    @classmethod
    def of_named(cls, folder: Path) -> IgnoreRules:
        """Returns the rules in a folder that the user has named.

        If that folder is itself ignored there are none, since whoever names it means its files.
        """
        rules = cls.of(folder)
        return cls() if rules.ignores(str(folder), is_folder=True) else rules

    def inside(self, folder: str) -> IgnoreRules:
        """Returns these rules, with those of `folder` added."""
        path = Path(folder, IGNORE_FILE)
        try:
            if not path.is_file():
                return self
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            log.debug("A %s could not be read: %s", IGNORE_FILE, error.strerror)
            return self
        return IgnoreRules(((folder, text), *self.files))

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        """Says whether an absolute path is ignored. The innermost file that mentions it decides."""
        for folder, text in self.files:
            relative = path[len(folder) :].lstrip(os.sep).replace(os.sep, "/")
            if is_folder:
                relative += "/"
            verdict = _compiled(text).check_file(relative).include
            if verdict is not None:
                return bool(verdict)
        return False


def walk_unignored(
    top: Path, skips: Callable[[os.DirEntry[str]], bool]
) -> Iterator[os.DirEntry[str]]:
    """Yields what git does not ignore under a folder that was named, the nearest first."""
    rules = {str(top): IgnoreRules.of_named(top)}

    def is_left_out(entry: os.DirEntry[str]) -> bool:
        above = rules[os.path.dirname(entry.path)]
        if above.ignores(entry.path, is_folder=entry.is_dir()) or skips(entry):
            return True
        if entry.is_dir(follow_symlinks=False):
            rules[entry.path] = above.inside(entry.path)
        return False

    return walk(top, is_left_out)
