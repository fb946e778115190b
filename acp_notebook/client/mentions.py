"""Finds the variables and files that a prompt names with `@`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acp_notebook.client.attachments import Attachment, of_file, of_value
from acp_notebook.errors import UsageError, did_you_mean

_TOKEN = re.compile(
    r"""
      ^[ \t]*(?P<fence>`{3,}|~{3,})[^`\n]*\n (?s:.*?) (?:^[ \t]*(?P=fence)|\Z)
    | (?<!`)(?P<ticks>`{1,3})(?!`) (?:[^\n]|\n(?!\s*\n)){1,2000}? (?<!`)(?P=ticks)(?!`)
    | (?:^[ \t]*(?:>>>[ ]|\.\.\.[ ])?@[\w.]+(?:\(.*\))?[ \t]*\r?\n){1,20}
      (?=[ \t]*(?:\.\.\.[ ])?(?:async[ ]def|def|class)[ ]\w+[(:\[])
    | (?<![\w@./\\:+\])-])@(?:["“](?P<quoted>[^"”\n]+)["”]|(?P<bare>[^\s@,;"`]+))
    """,
    re.VERBOSE | re.MULTILINE,
)
_PUNCTUATION = ".:!?)]}'*>’”…。，？！"  # noqa: RUF001


def _file(word: str, cwd: Path) -> str | None:
    """The longest part of `word`, less the sentence's punctuation, that is a path."""
    while word.strip("./"):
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


def mentioned(
    text: str, variables: Mapping[str, Any], cwd: Path
) -> tuple[list[Attachment], list[str]]:
    """The attachments, and warnings about mentions that look mistyped."""
    found: dict[tuple[str, str], Attachment] = {}
    warnings = []
    for word, quoted in dict.fromkeys(_mentions(text)):
        name, path = re.match(r"\w*", word)[0], _file(word, cwd)  # type: ignore[index]
        if name in variables and not quoted and path in (None, name) and "/" not in word:
            if ("variable", name) not in found:
                found["variable", name] = of_value(name, variables[name])
        elif path:
            found["file", path] = of_file(cwd / os.path.expanduser(path), path)
        elif quoted:
            raise UsageError(f'There is no file "{word}" in {cwd}. Tab completes paths after @.')
        else:
            word = word.rstrip(_PUNCTUATION)
            guess = did_you_mean(word, list(variables))
            if guess or re.search(r"\.\w{1,7}$", word):
                warnings.append(f"@{word} is no variable or file, so it went as plain text.{guess}")
    return list(found.values()), warnings


def _ignored(folder: Path) -> list[tuple[Path, Any]]:
    """The `.gitignore` rules that hold in a folder, innermost first."""
    from pathspec import GitIgnoreSpec

    rules = []
    for parent in (folder, *folder.parents):
        if (file := parent / ".gitignore").is_file():
            lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
            rules.append((parent, GitIgnoreSpec.from_lines(lines)))
        if (parent / ".git").exists():
            break
    return rules


def complete_path(typed: str, cwd: Path, limit: int = 200) -> list[str]:
    """The paths that begin with `typed`. A folder ends in a slash."""
    head, slash, start = typed.rpartition("/")
    folder = Path(os.path.abspath(cwd / os.path.expanduser(head + slash)))
    found = []
    try:
        rules = _ignored(folder)
        for name in sorted(os.listdir(folder)):
            if not name.startswith(start) or (name.startswith(".") and not start):
                continue
            end = "/" if (folder / name).is_dir() else ""
            inside = ((s, (folder / name).relative_to(base).as_posix() + end) for base, s in rules)
            verdicts = (spec.check_file(path).include for spec, path in inside)
            if not next((verdict for verdict in verdicts if verdict is not None), False):
                found.append(head + slash + name + end)
            if len(found) >= limit:
                break
    except (OSError, ValueError):
        pass
    return found
