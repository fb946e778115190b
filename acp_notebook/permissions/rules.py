"""The rules of --allow and --deny: a kind, or a kind with a pattern, as in `edit(src/**)`."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.permissions.shell import RUNS_OTHER_COMMANDS
from acp_notebook.transcript.states import Kind

ALL = "all"
"""Stands for every kind."""
CELLS = "cells"
"""Changes to the notebook's cells, which `edit` covers too."""
KINDS: tuple[str, ...] = (*(kind.value for kind in Kind), CELLS, ALL)
PATH_KINDS = (Kind.READ, Kind.SEARCH, Kind.EDIT, Kind.DELETE, Kind.MOVE)

_SEPARATORS = re.compile(r"[\s,]*")
_KIND = re.compile(r"[^\s,()]*")
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_PATTERN = re.compile(r"""\(((?:[^()'"]|'[^']*'|"[^"]*")*)\)""")


@dataclass(frozen=True)
class Rule:
    kind: str
    pattern: str = ""

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})" if self.pattern else str(self.kind)

    def matches_command(self, words: Sequence[str]) -> bool:
        return _matches(shlex.split(self.pattern), words, any_number="*")

    def may_match_command(self, words: Sequence[str]) -> bool:
        """For a denial: also by the program's bare name, and behind `sudo`, `env` and the like."""
        is_wrapped = os.path.basename(words[0]) in RUNS_OTHER_COMMANDS
        starts = range(min(len(words), 20) if is_wrapped else 1)
        return self.matches_command(words) or any(
            self.matches_command([os.path.basename(words[n]), *words[n + 1 :]]) for n in starts
        )

    def _parts(self, root: Path) -> tuple[Path, list[str]]:
        """Returns the real path up to the pattern's first `*`, and the names from there on."""
        pattern = self.pattern.strip("'\"")
        parts = list(Path(os.path.expanduser(pattern)).parts)
        fixed = next((n for n, part in enumerate(parts) if "*" in part), len(parts))
        return Path(os.path.realpath(root.joinpath(*parts[:fixed]))), parts[fixed:] or ["**"]

    def matches_path(self, path: Path, root: Path) -> bool:
        """A pattern with no `*` stands for that file, or for all that is in that folder."""
        folder, rest = self._parts(root)
        if not path.is_relative_to(folder):
            return False
        return _matches(rest, path.relative_to(folder).parts, any_number="**")

    def may_match_inside(self, folder: Path, root: Path) -> bool:
        """Says whether a folder may hold something that the pattern matches."""
        fixed, _ = self._parts(root)
        return folder.is_dir() and (fixed.is_relative_to(folder) or folder.is_relative_to(fixed))


def _matches(pattern: Sequence[str], items: Sequence[str], *, any_number: str) -> bool:
    """Matches item by item. Inside an item, `*` stands for any characters."""
    reached = {0}
    for part in pattern:
        if part == any_number and reached:
            reached = set(range(min(reached), len(items) + 1))
        else:
            glob = re.sub(r"[\[?]", r"[\g<0>]", part)
            reached = {n + 1 for n in reached if n < len(items) and fnmatchcase(items[n], glob)}
    return len(items) in reached


def _refuse(text: str, position: int, problem: str) -> NoReturn:
    raise UsageError(f"{problem}\n    {text}\n    {' ' * position}^")


def _problem_with(rule: Rule) -> str:
    if rule.kind not in (Kind.EXECUTE, *PATH_KINDS):
        return f"{rule.kind} takes no pattern. Only execute, {', '.join(PATH_KINDS)} do."
    if not rule.pattern:
        return f"The pattern is empty. For every such action, write only {rule.kind}."
    if rule.kind == Kind.EXECUTE:
        outside_quotes = _QUOTED.sub("", rule.pattern)
        if re.search(r"[;&|<>`$\\]", outside_quotes) or rule.pattern.endswith(":*"):
            return "A pattern is one command's words, as in execute(git diff *)."
    return ""


def _rules_in(text: str) -> Iterable[Rule]:
    position = 0
    while (position := _end_of(_SEPARATORS, text, position)) < len(text):
        start = position
        position = _end_of(_KIND, text, start)
        kind = text[start:position].lower()
        if kind not in KINDS:
            guess = did_you_mean(kind, list(KINDS))
            word = kind or text[start]
            kinds = f"The kinds are {', '.join(KINDS)}."
            _refuse(text, start, f'"{word}" is not a kind of action.{guess} {kinds}')
        if not text.startswith("(", position):
            yield Rule(kind)
            continue
        if not (pattern := _PATTERN.match(text, position)):
            advice = "Put the whole rule in quotes, as in --allow 'execute(pytest *)'."
            _refuse(text, position, f"This bracket, or a quote in it, is not closed. {advice}")
        rule = Rule(kind, pattern[1].strip())
        if problem := _problem_with(rule):
            _refuse(text, position + 1, problem)
        position = pattern.end()
        yield rule


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def parse_rules(given: str | Iterable[str]) -> frozenset[Rule]:
    """Reads comma-separated rules, in one string or several. Raises UsageError at a mistake."""
    texts = [given] if isinstance(given, str) else given
    return frozenset(rule for text in texts for rule in _rules_in(text))
