"""The rules of --allow and --deny: a kind, or a kind with a pattern, as in `edit(src/**)`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn

from acp_notebook import command_lines
from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.permissions import paths
from acp_notebook.transcript.states import Kind

ALL = "all"
"""Stands for every kind."""
KINDS: tuple[str, ...] = (*(kind.value for kind in Kind), ALL)
CHANGING_KINDS = (Kind.EDIT, Kind.DELETE, Kind.MOVE)
PATH_KINDS = (Kind.READ, Kind.SEARCH, *CHANGING_KINDS)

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


def _refuse(text: str, position: int, problem: str) -> NoReturn:
    raise UsageError(f"{problem}\n    {text}\n    {' ' * position}^")


def _problem_with(rule: Rule) -> str:
    if rule.kind not in (Kind.EXECUTE, *PATH_KINDS):
        return f"{rule.kind} takes no pattern. Only execute, {', '.join(PATH_KINDS)} do."
    if not rule.pattern:
        return f"The pattern is empty. For every such action, write only {rule.kind}."
    if rule.kind != Kind.EXECUTE:
        return paths.problem_with(rule.pattern)
    outside_quotes = _QUOTED.sub("", rule.pattern)
    if command_lines.WINDOWS:
        outside_quotes = outside_quotes.replace("\\", "/")
    if re.search(r"[;&|<>`$\\]|^\^|:\*$", outside_quotes):
        return "A pattern is one command's words, as in execute(git diff *)."
    if re.search(r",\s|\{.*,.*\}|^[^\s,]*,", outside_quotes):
        return (
            "A rule has one pattern. Write one rule for each, or put a word with a comma in quotes."
        )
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
