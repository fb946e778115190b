"""Finds the folders that a shell line enters, and the files that it names for reading."""

from __future__ import annotations

import glob
import os
import re
from itertools import islice, pairwise
from pathlib import Path

from acp_notebook.permissions.commands import names_given, only_names, program_of, with_wrapped
from acp_notebook.permissions.shell import Glob, ShellLine

_GIT_ONLY_NAMES = re.compile(r"git (status|check-ignore|ls-files|rm|restore)\b")
_READS_FOLDERS = re.compile(
    r"[ef]?grep .*(-[a-zA-Z]*[rR]|--recursive).*|(rg|ag|ack)( .*)?|findstr .*/[a-zA-Z]*[sS].*", re.S
)
_COPIES_FOLDERS = re.compile(r"tar|zip|cp|rsync|scp|diff|(x|robo)?copy|copy-item|compress-archive")
LONGEST_PATH = 1024
"""A longer word is not looked for on the disk."""
_MOST_FOLDERS = 16
_MOST_LEVELS = 2
"""A glob through more levels of folders is not expanded, and stands for all under its start."""
_MOST_MATCHES = 10_000


def folders_of(line: ShellLine, start: Path) -> list[Path] | None:
    """Returns the real path of each folder that the line may enter. None if that is not known."""
    current = {str(start)}
    entered = set(current)
    for words in line.commands:
        if words[0] != "cd":
            continue
        if len(words) != 2 or type(words[1]) is not str or words[1].startswith(("-", "~-", "~+")):
            return None
        name = os.path.expanduser(words[1])
        reached = {os.path.normpath(os.path.join(folder, name)) for folder in current}
        current = reached if line.is_a_chain else current | reached
        entered |= reached
        if len(entered) > _MOST_FOLDERS:
            return None
    return [Path(os.path.realpath(folder)) for folder in sorted(entered)]


def names_read(line: ShellLine, folders: list[Path]) -> list[str]:
    """Returns the files and folders whose content the line may show or copy, going by its words."""
    found = [os.path.join(folder, name) for name in line.sources for folder in folders]
    for words in (each for command in line.commands for each in with_wrapped(command)):
        program = program_of(words[0])
        if only_names(program) or _GIT_ONLY_NAMES.match(" ".join(words)):
            continue
        given = [word for before, word in pairwise(words) if (program, before) != ("git", "-m")]
        names = [*given, *names_given([program, *given], line)]
        paths = [path for name in names for folder in folders for path in _existing(name, folder)]
        if _READS_FOLDERS.fullmatch(" ".join([program, *words[1:]])):
            operands = [word for word in words[1:] if not word.startswith("-")]
            found += paths if paths and len(operands) > 1 else [*paths, *map(str, folders)]
        else:
            takes_folders = _COPIES_FOLDERS.fullmatch(program) or Glob in map(type, given)
            found += [path for path in paths if takes_folders or os.path.isfile(path)]
    return found + (names_read(line.with_escapes, folders) if line.with_escapes else [])


def _existing(name: str, folder: Path) -> list[str]:
    if len(name) > LONGEST_PATH:
        return []
    spelled = re.sub(r"^\$\{?HOME\b\}?", "~", re.sub(r"^\$\{?PWD\b\}?", ".", name))
    path = os.path.expanduser(spelled)
    if isinstance(name, Glob) and len(re.findall(r"[*?\]][^/]*/", path)) > _MOST_LEVELS:
        path = os.path.dirname(re.split(r"[*?\[]", path)[0]) or "."
        return [os.path.join(folder, path)]
    if isinstance(name, Glob):
        matches = islice(glob.iglob(path, root_dir=folder), _MOST_MATCHES)
        return [os.path.join(folder, match) for match in matches]
    path = os.path.join(folder, path)
    return [path] if name and os.path.exists(path) else []
