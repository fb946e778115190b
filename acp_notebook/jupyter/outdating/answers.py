"""One watched turn: the values that its answer rests on, and what has changed them since."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.jupyter.outdating.fingerprints import Fingerprint
from acp_notebook.jupyter.outdating.own_cells import OwnCells
from acp_notebook.jupyter.outdating.variables import UNDEFINED, root_of
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.shapes import first_items
from acp_notebook.transcript.turn import LaterChange, Transcript

_NAMED = 4


@dataclass(frozen=True, eq=False)
class Cause:
    """What may have changed a variable."""

    name: str = ""
    """Such as `cell [7]`. It is empty if that is not known."""
    cell_id: str = ""
    set_first: frozenset[str] = frozenset()
    """The names that its code assigns without reading them."""


@dataclass(frozen=True)
class _Change:
    causes: tuple[Cause, ...]
    """One for each cell, in the order in which they first changed the value."""
    is_deleted: bool


class Answer:
    """The main thread notes changes in it, and the event loop publishes them."""

    def __init__(self, turn: Transcript, front_end: FrontEnd, cell_run: Cause | None) -> None:
        self.turn = turn
        self.front_end = front_end
        self.cell_run = cell_run
        """The run of the cell that asked."""
        self.cells: OwnCells | None = None
        """Set once the turn has ended."""
        self.values: dict[str, Fingerprint] = {}
        """What it read, as the turn left it."""
        self._scratch: set[str] = set()
        """The names that its code set itself before it read them, such as a loop's variable."""
        self._changes: dict[str, _Change] = {}
        self._unchecked: set[str] = set()
        self._published: list[str] = []

    def end(self) -> OwnCells:
        """Forgets the values that the turn has changed itself, so that they are taken anew."""
        for key in list(filter(self.has_changed, self.values)):
            del self.values[key]
            self._changes.pop(key, None)
        self.cells = OwnCells(self.turn)
        return self.cells

    def rest_on(self, key: str, value: Fingerprint, *, is_scratch: bool = False) -> None:
        if not is_scratch:
            self._scratch.discard(key)
        elif key not in self.values:
            self._scratch.add(key)
        self.values.setdefault(key, value)

    def note(self, key: str, before: Fingerprint, now: Fingerprint, cause: Cause | None) -> bool:
        """Takes a new reading of a value, and says whether that alters the marks.

        There is no `cause` for the turn's own doing.
        """
        if key not in self.values:
            return False
        if now.digest == before.digest:
            if now.is_whole or key in self._unchecked or cause is None:
                return False
            self._unchecked.add(key)
        elif now.digest == self.values[key].digest:
            self._changes.pop(key, None)
        elif cause is None:
            if key not in self._changes:
                self.values[key] = now
        elif key in self._scratch and (key in cause.set_first or now is UNDEFINED):
            del self.values[key]  # The name has been put to another use.
            self._changes.pop(key, None)
        else:
            causes = self._changes[key].causes if key in self._changes else ()
            if all(each.cell_id != cause.cell_id for each in causes):
                causes = (*causes, cause)
            self._changes[key] = _Change(causes, now is UNDEFINED)
        return True

    def has_changed(self, key: str) -> bool:
        return root_of(key) in {each.name for each in self.turn.changes.variables}

    @property
    def needs_places(self) -> bool:
        return bool(self._changes and self.front_end.cell_id)

    def _differences(self) -> list[str]:
        """Only the first cell is named, since what those after it show mostly follows from it."""
        return list(self.cells.of_the_replay.values())[:1] if self.cells else []

    @property
    def has_new_differences(self) -> bool:
        return self._differences() != self._published

    def publish_differences(self) -> None:
        """Marks a replay whose cells show something else."""
        found = self._differences()
        for reason in set(self._published) - set(found):
            self.turn.withdraw_out_of_date(reason)
        for reason in found:
            self.turn.mark_out_of_date(reason)
        self._published = found

    def publish_changes(self, is_above: Callable[[str, str], bool]) -> None:
        """`is_above` says whether one cell comes before another."""
        if self.cells is None or self.turn.changes.rewound:
            return self.turn.note_later_changes([])

        def outdates(cause: Cause) -> bool:
            return is_above(cause.cell_id, self.front_end.cell_id)

        groups: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
        for key, change in sorted(self._changes.copy().items()):
            cause = next(filter(outdates, change.causes), change.causes[0])
            # It may have been changed by one cell, and deleted by another.
            verb = "deleted" if change.is_deleted and len(change.causes) == 1 else "changed"
            groups[verb, cause.name, outdates(cause)].append(key)
        marks = [LaterChange(each, outdates=True) for each in list(self.cells.later.values())[:1]]
        for (verb, by, is_outdating), keys in groups.items():
            clause = f"{_listed(keys)} {'have' if keys[1:] else 'has'} been {verb}"
            marks.append(LaterChange(f"{clause} by {by}" if by else clause, is_outdating))
        if unchecked := sorted(self._unchecked - self._changes.copy().keys()):
            why = "may have changed, which could not be checked in full"
            marks.append(LaterChange(f"{_listed(unchecked)} {why}"))
        self.turn.note_later_changes(marks)


def _listed(keys: list[str]) -> str:
    *others, last = first_items(keys, _NAMED)
    return f"{', '.join(others)} and {last.removeprefix('and ')}" if others else last
