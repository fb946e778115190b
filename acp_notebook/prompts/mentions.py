"""Finds the variables and files that a prompt names with `@`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.ignoring import IgnoreRules
from acp_notebook.prompts.attachments import Attachment, of_file, of_value
from acp_notebook.prompts.files import IsDenied
from acp_notebook.prompts.values.kinds import is_table_or_array
from acp_notebook.prompts.values.parts import find_part

_TOKEN = re.compile(
    r"""
      ^[ \t]*(?P<fence>`{3,}|~{3,})[^`\n]*\n (?s:.*?) (?:^[ \t]*(?P=fence)|\Z)
    | (?<!`)(?P<ticks>`{1,3})(?!`) (?:[^\n]|\n(?!\s*\n)){1,2000}? (?<!`)(?P=ticks)(?!`)
    | (?:^[ \t]*(?:>>>[ ]|\.\.\.[ ])?@[\w.]+(?:\(.*\))?[ \t]*\r?\n){1,20}
      (?=[ \t]*(?:\.\.\.[ ])?(?:async[ ]def|def|class)[ ]\w+[(:\[])
    | (?<![\w@./\\:+\])-])@(?:["“](?P<quoted>[^"”\n]+)["”]
      |(?P<bare>(?:\[["'][^"'\n]*["']\]|[^\s@,;"`])+))
    """,
    re.VERBOSE | re.MULTILINE,
)
_CELL = re.compile(r"cell:([\w-]+)")
_PUNCTUATION = ".:!?)]}'*>’”…。，？！"  # noqa: RUF001


def _file(word: str, cwd: Path) -> str | None:
    """Returns the longest part of `word`, less the sentence's punctuation, that is a path."""
    while word.strip("./") or "./" in word:
        if os.path.exists(cwd / os.path.expanduser(word)):
            return word
        if word.endswith(("'s", "’s")):  # noqa: RUF001
            word = word[:-1]
        elif word[-1] not in _PUNCTUATION:
            break
        word = word[:-1]
    return None


def _mentions(text: str) -> Iterator[tuple[str, bool]]:
    for match in _TOKEN.finditer(text):
        if word := match["quoted"] or match["bare"]:
            yield word, bool(match["quoted"])


def cell_ids_in(text: str) -> list[str]:
    """Returns the ids of the cells that a prompt names."""
    matches = (_CELL.match(word) for word, _ in _mentions(text))
    return list(dict.fromkeys(match[1] for match in matches if match))


def mentioned(
    text: str, variables: Mapping[str, Any], cwd: Path, is_denied: IsDenied = lambda path: False
) -> tuple[list[Attachment], list[str]]:
    """Returns the attachments, and warnings about mentions that look mistyped or do not fit."""
    found: dict[tuple[str, str], Attachment] = {}
    warnings = []
    for word, quoted in dict.fromkeys(_mentions(text)):
        if _CELL.match(word):
            continue
        name = re.split(r"\W", word, maxsplit=1)[0]
        path = _file(word, cwd)
        part = find_part(word, variables)
        if part and not quoted and path in (None, name) and "/" not in word[len(part.name) :]:
            if part.problem:
                warnings.append(f"{part.problem} So {part.name} was attached.")
            if ("variable", part.name) not in found:
                found["variable", part.name] = of_value(
                    part.name, part.value, is_in_the_kernel=True
                )
        elif path:
            found["file", path] = of_file(cwd / os.path.expanduser(path), path, is_denied)
        elif quoted:
            raise UsageError(f'There is no file "{word}" in {cwd}. Tab completes paths after @.')
        else:
            word = word.rstrip(_PUNCTUATION)
            beside = complete_path(word[: word.rfind("/") + 1], cwd)
            guess = did_you_mean(word, [*variables, *beside]) or did_you_mean(name, list(variables))
            if guess or re.search(r"\.\w{1,7}$", word):
                warnings.append(f"@{word} is no variable or file, so it stays plain text.{guess}")
    for attachment in found.values():
        # A large table is the usual case, and its label says that it goes as a summary.
        if attachment.too_large and not is_table_or_array(attachment.value):
            warnings.append(attachment.cut_warning)
    return list(found.values()), warnings


def complete_path(typed: str, cwd: Path, limit: int = 200) -> list[str]:
    """Returns the paths that begin with `typed`. A folder ends in a slash."""
    head, slash, start = typed.rpartition("/")
    folder = Path(os.path.abspath(cwd / os.path.expanduser(head + slash)))
    try:
        rules = IgnoreRules.of_named(folder)
        names = sorted(name for name in os.listdir(folder) if name.startswith(start))
    except (OSError, ValueError):
        return []
    found = []
    for name in names[: 10 * limit]:
        path = os.path.join(folder, name)
        end = "/" if os.path.isdir(path) else ""
        is_hidden = name.startswith(".") and not start
        if not (is_hidden or rules.ignores(path, is_folder=bool(end))):
            found.append(head + slash + name + end)
    return found[:limit]
