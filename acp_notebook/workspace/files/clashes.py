"""Keeps both versions of a file that the user and the agent have changed at the same time."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from pathlib import Path

from acp_notebook import open_files, textfiles
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.states import Severity
from acp_notebook.workspace.files.merging import merge
from acp_notebook.workspace.roots import Roots

Tell = Callable[[Notice, str], None]
"""Shows a notice in the turn, and gives the agent a sentence with its next prompt."""


class Clashes:
    """Merges the two versions or keeps both, and tells the user and the agent which it did."""

    def __init__(self, roots: Roots, tell: Tell) -> None:
        self._roots = roots
        self._tell = tell

    def _keep_agents_version(self, path: Path, data: bytes) -> str:
        """Writes it beside the file under a name that is free, and returns that name."""
        for number in count(1):
            ending = "" if number == 1 else f"-{number}"
            copy = path.with_name(f"{path.stem}.agent-version{ending}{path.suffix}")
            if not copy.exists():
                textfiles.write_bytes(copy, data)
                break
            if copy.is_file() and open_files.read_bytes(copy) == data:
                break
        return self._roots.short(copy)

    def after_a_save(self, path: Path, base: str, users: bytes, agents: bytes) -> bytes:
        """Returns what a file should hold, which the user saved and the agent then overwrote."""
        name = self._roots.short(path)
        saved = f"{name} was saved while the question was open"
        users_text = users.decode()
        agents_text = agents.decode(errors="replace")
        merged = merge(base, textfiles.normalised(users_text), textfiles.normalised(agents_text))
        if merged is not None:
            self._tell(
                Notice(
                    Severity.WARNING, f"{saved}. It now holds both your changes and the agent's."
                ),
                f"The user changed {name} while you edited it. It holds both sets of changes.",
            )
            return textfiles.in_style_of(users_text, merged).encode()
        copy = self._keep_agents_version(path, agents)
        self._tell(
            Notice(
                Severity.WARNING,
                f"{saved}, with changes to the same lines as the agent's.",
                f"Your version stays in {name}. The agent's is in {copy}.",
            ),
            f"Your edit of {name} clashed with the user's and is not in it. Yours is in {copy}.",
        )
        return users

    def with_an_editor(self, path: Path) -> None:
        """Keeps a copy of the agent's version, since the user's editor will overwrite it."""
        name = self._roots.short(path)
        copy = self._keep_agents_version(path, textfiles.read_bytes(path) or b"")
        self._tell(
            Notice(
                Severity.WARNING,
                f"The agent's edit of {name} clashes with the unsaved changes in your editor.",
                "The editor keeps your version. When you save it, choose Overwrite: "
                f"the agent's version is also in {copy}.",
            ),
            f"Your edit of {name} clashes with the user's unsaved changes, so it may be replaced.",
        )
