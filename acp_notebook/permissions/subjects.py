"""What an action is done to, as far as a rule's pattern can judge it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from acp_notebook.permissions import matching
from acp_notebook.permissions.rules import PATH_KINDS, Rule
from acp_notebook.permissions.shell import RUNS_OTHER_COMMANDS, ShellLine, read_line
from acp_notebook.shapes import as_dict, as_text
from acp_notebook.transcript.entries import ToolCall
from acp_notebook.transcript.states import Kind

_HAS_SUBCOMMANDS = re.compile(r"git|npm|pnpm|yarn|pip3?|uv|conda|cargo|docker|make|poetry|go|gh")
_NEVER_GENERALISED = re.compile(r"python[\d.]*|node|perl|ruby|Rscript|awk|sed|npx|uvx|rm|mv|dd|cd")
_PATH_KEY = re.compile(r"(?i).*path|source|destination")


@dataclass(frozen=True)
class Subject:
    """With neither a command nor paths, it is not known."""

    command: str = ""
    runs_as_written: bool = True
    """No variable or foreign folder comes with the command."""
    paths: tuple[Path, ...] = ()
    """Real paths, with links resolved."""
    root: Path = Path()

    @property
    def line(self) -> ShellLine:
        line = read_line(self.command)
        line.is_plain &= self.runs_as_written
        return line

    @classmethod
    def of_paths(cls, names: Iterable[str], root: Path) -> Subject:
        try:
            real = [Path(os.path.realpath(root / os.path.expanduser(name))) for name in names]
        except (OSError, ValueError):
            return cls()
        return cls(paths=tuple(dict.fromkeys(real)), root=root)

    @classmethod
    def of_call(cls, call: ToolCall, root: Path | None) -> Subject:
        """Reads an agent's request, but never its title. `root` is None for a remote agent."""
        given = as_dict(call.raw_input)
        if call.kind == Kind.EXECUTE and given:
            folders = cls.of_paths(matching.folders_of(call), root or Path()).paths
            is_at_home = all(root and folder.is_relative_to(root) for folder in folders)
            return cls(matching.command_text(call), is_at_home and matching.runs_as_written(call))
        if call.kind not in PATH_KINDS or root is None:
            return cls()
        names = [*call.paths, *(as_text(diff.get("path")) for diff in call.known_diffs)]
        names += [as_text(value) for key, value in given.items() if _PATH_KEY.fullmatch(key)]
        return cls.of_paths(filter(None, names), root)


def _command_pattern(words: list[str]) -> str:
    program = os.path.basename(words[0])
    is_risky = program in RUNS_OTHER_COMMANDS or _NEVER_GENERALISED.fullmatch(program)
    fixed = 2 if _HAS_SUBCOMMANDS.fullmatch(program) else 1
    if is_risky or (fixed == 2 and not re.match(r"\w", "".join(words[1:2]))):
        return shlex.join(words)
    return f"{shlex.join(words[:fixed])} *"


def _path_pattern(path: Path, root: Path) -> str:
    relative = path.relative_to(root)
    if len(relative.parts) > 1:
        return f"{relative.parent.as_posix()}/**"
    return f"*{path.suffix}" if path.suffix else path.name


def rules_for_its_like(kind: str, subject: Subject) -> list[Rule]:
    """Returns narrow rules that allow this action and others like it, if there are such."""
    patterns = []
    if kind == Kind.EXECUTE and subject.command and (line := subject.line).is_plain:
        patterns = [_command_pattern(words) for words in line.commands]
        if any("*" in pattern.removesuffix(" *") for pattern in patterns):
            return []
    elif kind in PATH_KINDS and all(subject.root in path.parents for path in subject.paths):
        patterns = [_path_pattern(path, subject.root) for path in subject.paths]
    rules = [Rule(kind, pattern) for pattern in dict.fromkeys(patterns)]
    return rules if sum(len(pattern) for pattern in patterns) <= 100 else []
