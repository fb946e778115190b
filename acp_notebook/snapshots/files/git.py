"""Asks git where HEAD is, and what it changed in moving HEAD. It never changes a repository."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from acp_notebook import limits, open_files
from acp_notebook.command_lines import join_command
from acp_notebook.log import log
from acp_notebook.snapshots.files.versions import signature_of

_FILES_OF_HEAD = ("HEAD", "logs/HEAD", "reftable/tables.list")
"""Git writes one of these whenever HEAD moves."""


def _git(repository: str, *words: str) -> str:
    """Returns what git printed, or nothing if it is missing or fails."""
    env = {name: value for name, value in os.environ.items() if name != "GIT_DIR"}
    try:
        printed = subprocess.check_output(
            ["git", "-C", repository, *words],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            timeout=limits.CHECKPOINT_SECONDS,
        )
    except (OSError, subprocess.SubprocessError) as error:
        log.debug("Git gave no answer: %s", type(error).__name__)
        return ""
    return os.fsdecode(printed)


@dataclass(frozen=True)
class Head:
    """Where HEAD was in one repository."""

    repository: str
    commit: str
    branch: str
    """Empty if HEAD was detached."""
    moves: int = field(compare=False)
    """The length of its reflog."""

    def __str__(self) -> str:
        return f"{self.branch} ({self.commit[:7]})" if self.branch else self.commit[:7]

    def only_committed_since(self, earlier: Head) -> bool:
        """Says whether HEAD came here by commits alone, which change no file."""
        count = self.moves - earlier.moves
        if self.branch != earlier.branch or count <= 0:
            return self == earlier
        words = ["log", "-g", f"-{count}", "--no-show-signature", "--format=%gs"]
        moves = _git(self.repository, *words).splitlines()
        return all(move.startswith(("commit:", "commit (amend):")) for move in moves)

    def files_changed_since(self, earlier: Head) -> list[Path]:
        words = ["diff-tree", "-r", "-z", "--name-only", earlier.commit, self.commit]
        return [Path(self.repository, n) for n in _git(self.repository, *words).split("\0") if n]

    def command_back_to(self, earlier: Head, cwd: Path) -> str:
        """Returns the command, for a shell in `cwd`, that puts HEAD where it was."""
        words = ["git"] if cwd.is_relative_to(self.repository) else ["git", "-C", self.repository]
        if not earlier.branch:
            words += ["switch", "--detach", earlier.commit[:12]]
        elif self.branch != earlier.branch:
            words += ["switch", earlier.branch]
        else:
            keep = [] if self.only_committed_since(earlier) else ["--keep"]
            words += ["reset", *keep, earlier.commit[:12]]
        return join_command(words)


def repository_of(folder: Path) -> str | None:
    """Returns the top of the repository that a folder is in."""
    return next((str(top) for top in (folder, *folder.parents) if (top / ".git").exists()), None)


@lru_cache(maxsize=256)
def _head(repository: str, signatures: object) -> Head | None:
    found = _git(repository, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    if len(found) != 2:
        return None
    moves = _git(repository, "rev-list", "--walk-reflogs", "--count", "HEAD")
    branch = "" if found[1] == "HEAD" else found[1].removeprefix("refs/heads/")
    return Head(repository, found[0], branch, int(moves or 0))


def head_of(repository: str) -> Head | None:
    """Returns None if there is no commit yet. Git is run only if HEAD may have moved."""
    folder = os.path.join(repository, ".git")
    try:
        if os.path.isfile(folder):  # In a worktree or a submodule, it names the real folder.
            named = os.fsdecode(open_files.read_bytes(Path(folder))).removeprefix("gitdir:")
            folder = os.path.join(repository, named.strip())
        paths = filter(os.path.exists, (os.path.join(folder, name) for name in _FILES_OF_HEAD))
        return _head(repository, tuple(map(signature_of, paths)))
    except (OSError, ValueError):
        return None
