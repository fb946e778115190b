"""The folders that an agent may work in."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from acp_notebook.errors import RpcError, invalid
from acp_notebook.spelling import real_path


@dataclass(frozen=True)
class Roots:
    """A session's working folder, and the folders added with --add-dir."""

    cwd: Path
    extra: tuple[Path, ...] = ()
    local: bool = True
    """False when the folders are on the agent's machine, and so not ours to serve."""

    @property
    def all(self) -> tuple[Path, ...]:
        return (self.cwd, *self.extra)

    @property
    def named(self) -> list[str]:
        """The folders as the agent is told them."""
        return [str(root) if self.local else root.as_posix() for root in self.all]

    def resolve(self, path: object) -> Path:
        """Returns the real path, with links followed. Raises RpcError unless it is in a root."""
        if not isinstance(path, str) or "\0" in path or not os.path.isabs(path):
            raise invalid(f"The path must be absolute, such as {self.cwd / 'a.txt'}, not {path!r}.")
        try:
            real = real_path(path)
        except (OSError, ValueError) as error:
            raise invalid(f"{path!r} is not a usable path: {error}") from None
        if not self.local or not any(real.is_relative_to(root) for root in self.all):
            raise invalid(
                f"{path} is outside the roots ({', '.join(self.named)}). "
                "The user can add a folder with --add-dir."
            )
        return real

    def holds(self, path: str) -> bool:
        """Says whether a path, which may be relative, leads to a place inside a root."""
        try:
            self.resolve(os.path.join(self.cwd, os.path.expanduser(path)))
        except (RpcError, ValueError):
            return False
        return True

    def short(self, path: Path) -> str:
        """Returns a path as it is shown: relative, if it is in the working folder.

        That has `/` on every system, since it is saved in the notebook.
        """
        return path.relative_to(self.cwd).as_posix() if path.is_relative_to(self.cwd) else str(path)
