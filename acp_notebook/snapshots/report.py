"""What an undo, a rewind or a redo is asked to do, and the report on what it did."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook.transcript.changes import Changed
from acp_notebook.transcript.turn import Transcript

HOLDS_LATER_CHANGES = "it also holds changes that were made after the turn"
"""Why a step needs --force again, once a redo has brought back what --force had taken."""


@dataclass
class UndoReport:
    """What an undo, a rewind or a redo did."""

    restored: list[str] = field(default_factory=list)
    """The variables, files and cells that were put back."""
    refused: list[str] = field(default_factory=list)
    """Those that were left as they are, each with the reason."""
    irreversible: list[str] = field(default_factory=list)
    """What cannot be taken back, such as the commands that ran."""
    prompts: list[str] = field(default_factory=list)
    """The prompts of the turns that were rewound or brought back. An undo has none."""
    trashed: list[str] = field(default_factory=list)
    """The files that were removed or replaced, and whose last versions are in the trash."""
    removed: list[str] = field(default_factory=list)
    """The names of those in `restored` that the turns had made, and that are gone again."""
    sharing: list[str] = field(default_factory=list)
    """Later variables that changed too, since they hold an object that was restored."""
    can_be_forced: bool = field(default=False, repr=False)
    """Whether --force would take back some of what was refused."""
    is_held_up: bool = field(default=False, repr=False)
    """Whether a file was open or could not be written, so that the next rewind tries it again."""

    @property
    def put_back(self) -> list[str]:
        """What is in `restored`, less what was removed."""
        removed = set(map(_as_removed, self.removed))
        return [line for line in self.restored if line not in removed]

    def note_restored(self, name: str, *, is_removed: bool = False) -> None:
        self.restored.append(_as_removed(name) if is_removed else name)
        if is_removed:
            self.removed.append(name)

    def refuse(self, name: str, why: object, *, can_be_forced: bool) -> None:
        self.refused.append(f"{name}: {why}")
        self.can_be_forced |= can_be_forced

    def drop_repeats(self) -> None:
        """Names each thing once, though several turns changed it."""
        for lines in (self.restored, self.removed, self.refused, self.irreversible, self.sharing):
            lines[:] = dict.fromkeys(lines)


def _as_removed(name: str) -> str:
    return f"{name} (removed)"


@dataclass
class Attempt:
    """One undo, rewind or redo, on its way through the steps of one or more turns."""

    force: bool = False
    """Also take back what the user has changed since, and what is not known to be the agent's."""
    chosen: str | None = None
    """The name of the one file that the user has asked for, whatever speaks against it."""
    dry_run: bool = False
    is_undo: bool = False
    """Leave the variables, and the journal's record that makes them again."""
    makes_way: bool = False
    """It is for a new answer to the same prompt, so the old one's record stays as it is."""
    only_variables: bool = False
    """Leave all else, and the turn standing, since its code is about to run again."""
    spared: frozenset[str] = frozenset()
    """Variables that are to stay as they are."""
    report: UndoReport = field(default_factory=UndoReport)
    loss: str = ""
    """The name of a file that a later turn destroyed. New files may be all that is left of it."""
    done: set[Changed | None] = field(default_factory=set)
    """The footer's line for each variable, file and cell that is back."""
    pretended: dict[object, Any] = field(default_factory=dict)
    """In a dry run, what each would hold by now, so that an earlier turn is judged against that."""
    written: dict[Path, str] = field(default_factory=dict)
    """The files whose editors have to follow, each with its name."""
    footers: list[Transcript] = field(default_factory=list)
    """The turns whose footers tell of it."""

    def note_loss(self, name: str) -> None:
        self.loss = name or self.loss
