"""The rules that a question offers to add for the session, or names when nobody can be asked."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from acp_notebook.permissions.commands import HAS_SUBCOMMANDS, SHELLS, WRAPPERS, program_of
from acp_notebook.permissions.rules import PATH_KINDS, Rule
from acp_notebook.permissions.shell import Unknown
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.states import Kind

_NEVER_GENERALISED = re.compile(
    r"python[\d.]*|py|node|perl|ruby|rscript|awk|sed|npx|uvx|rm|mv|dd|cd"
    r"|del|erase|rd|rmdir|move|ren|robocopy|(remove|move)-item"
)


def _command_pattern(words: list[str], *, is_exact: bool) -> str:
    """Returns nothing if no pattern says just that."""
    program = program_of(words[0])
    fixed = 2 if HAS_SUBCOMMANDS.fullmatch(program) else 1
    is_risky = any(each.fullmatch(program) for each in (SHELLS, WRAPPERS, _NEVER_GENERALISED))
    is_exact |= is_risky or (fixed == 2 and not re.match(r"\w", "".join(words[1:2])))
    kept = words if is_exact else words[:fixed]
    if any("*" in word or isinstance(word, Unknown) for word in kept):
        return ""
    return shlex.join(kept) if is_exact else f"{shlex.join(kept)} *"


def _exact_pattern(path: Path, root: Path) -> str:
    name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    if "*" in name:
        return ""
    return name if re.fullmatch(r"[\w./: -]+", name) else f'"{name}"'


def _path_pattern(path: Path, root: Path) -> str:
    if root not in path.parents:
        return ""
    if path.parent != root:
        folder = _exact_pattern(path.parent, root)
        return folder if folder[:1] in ('"', "") else f"{folder}/**"
    return f"*{path.suffix}" if path.suffix else _exact_pattern(path, root)


def rules_for_its_like(kind: str, subject: Subject) -> list[Rule]:
    """Returns narrow rules that allow this action and others like it, if there are such."""
    patterns = []
    if kind == Kind.EXECUTE and subject.command:
        is_exact = bool(subject.credentials_read.paths)
        patterns = [
            _command_pattern(words, is_exact=is_exact) for words in subject.commands_to_allow
        ]
    elif subject.why_it_asks(kind):
        patterns = [_exact_pattern(path, subject.root) for path in subject.paths]
    elif kind in PATH_KINDS:
        patterns = [_path_pattern(path, subject.root) for path in subject.paths]
    return [Rule(kind, pattern) for pattern in dict.fromkeys(patterns)] if all(patterns) else []
