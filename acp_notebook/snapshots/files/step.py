"""The step that takes back what a turn did to one path."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from acp_notebook.snapshots.files.git import Head
from acp_notebook.snapshots.files.store import Store
from acp_notebook.snapshots.files.versions import Version
from acp_notebook.snapshots.report import HOLDS_LATER_CHANGES
from acp_notebook.transcript.changes import Changed

UNSEEN_INSIDE = "it is a folder whose files we do not look at"


@dataclass(eq=False)
class FileStep:
    """The step of an undo, a rewind or a redo that takes one path from `after` to `before`."""

    path: Path
    name: str
    before: Version
    after: Version
    store: Store
    doubt: str = ""
    """Why it takes --force to rewind it."""
    is_the_agents: bool = True
    may_be_a_runs: bool = False
    """It is not known to be the agent's, but came while the agent's command or code ran."""
    head: Head | None = None
    """If git changed it, where HEAD has to be again before it is touched."""
    moved_from: str = ""
    moved_to: str = ""
    is_redo: bool = False
    may_be_shown: bool = False
    """Whether its text may go into the footer."""
    is_an_edit: bool = False
    """Only the agent's edits changed it, and those display their diffs."""
    row: Changed | None = None
    """Its line in the footer."""

    def reversed_from(self, now: Version) -> FileStep:
        """Returns the step that brings back `now`, once this one has replaced it."""
        moved = replace(self, moved_from=self.moved_to, moved_to=self.moved_from)
        is_as_left = self.is_redo or now.is_same(self.after)
        doubt = self.doubt or ("" if is_as_left else HOLDS_LATER_CHANGES)
        return replace(moved, before=now, after=self.before, is_redo=not self.is_redo, doubt=doubt)

    @property
    def is_of_a_folder(self) -> bool:
        """Whether it only makes or removes a folder, which no report mentions."""
        return not (self.before.has_contents or self.after.has_contents)

    @property
    def why_not_kept(self) -> str:
        """Why it could never be taken back, as far as that is known at the end of the turn."""
        if self.after.is_folder and self.after.has_contents and not self.moved_from:
            return UNSEEN_INSIDE
        return "" if self.moved_to else self.before.why_not_saved
