"""The list of a kernel's change sets, whoever made them. An undo is a rewind with a filter.

Variables and files belong to the kernel, so there is one list. Each step checks that what it
replaces is still as the turn left it, so turns can be taken back out of order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

from acp_notebook import limits
from acp_notebook.change_history.change_set import Author, ChangeSet
from acp_notebook.change_history.steps import Part
from acp_notebook.errors import UsageError
from acp_notebook.shapes import counted, one_line
from acp_notebook.snapshots.report import Attempt

Check = Callable[[list[ChangeSet]], None]
"""It is given the turns that are about to be taken or brought back, and may raise to stop that."""
_NUMBER = attrgetter("number")
_CHANGED_AT = attrgetter("changed_at", "number")


@dataclass(eq=False)
class _TakenBack:
    """One undo or rewind, as what a redo needs."""

    reverses: dict[ChangeSet, list[Part]]
    is_undo: bool
    was_redone: bool = False

    @property
    def change_sets(self) -> list[ChangeSet]:
        """The oldest is first."""
        return sorted(self.reverses, key=_CHANGED_AT)

    async def redo(self, attempt: Attempt) -> list[ChangeSet] | None:
        """Returns the change sets that it brings back, or None if all was refused."""
        refused_before = len(attempt.report.refused)
        change_sets = self.change_sets
        done = [await each.redo(self.reverses[each], attempt) for each in change_sets]
        if not any(done) and attempt.report.refused[refused_before:]:
            return None
        if not self.is_undo:
            attempt.report.prompts.extend(each.prompt for each in change_sets)
        self.was_redone = True
        self.reverses = {each: parts for each, parts in self.reverses.items() if any(parts)}
        return change_sets


class History:
    """Use it on the event loop, and for one undo, rewind or redo at a time.

    With an `author`, a method looks only at that session's turns.
    """

    def __init__(self) -> None:
        self.count = 0
        """How many turns there have been."""
        self._change_sets: list[ChangeSet] = []
        """The oldest is first. A rewound one stays in its place."""
        self._touched: dict[ChangeSet, None] = {}
        """The same, in the order in which they were made or last redone."""
        self._to_redo: list[_TakenBack] = []
        self._last_rewind = _TakenBack({}, is_undo=False)

    def __iter__(self) -> Iterator[ChangeSet]:
        return iter(self._change_sets[:])

    def standing(self, author: Author | None = None) -> list[ChangeSet]:
        """Returns the turns that can be rewound, oldest first."""
        return [each for each in self if not each.is_rewound and _is_by(each, author)]

    @property
    def unfinished(self) -> list[ChangeSet]:
        """The turns of the last rewind, which --force can finish until anything else happens."""
        return self._last_rewind.change_sets[::-1]

    @property
    def next_to_redo(self) -> ChangeSet | None:
        """The turn that a redo would bring back first."""
        return self._to_redo[-1].change_sets[0] if self._to_redo else None

    def add(self, change_set: ChangeSet) -> None:
        self.count = change_set.number
        self._close_last_rewind()
        self._change_sets.append(change_set)
        self._touched[change_set] = None
        self._keep_to_the_limits()

    def share(self, author: Author, fork: Author) -> None:
        """Makes a session's turns so far those of its fork too."""
        for each in self:
            if author in each.authors:
                each.authors.add(fork)

    def _from(self, number: int) -> list[ChangeSet]:
        """Returns the turns from that one on, with those of which a rewind has left something."""
        numbers = [each.number for each in self._change_sets]
        if number not in numbers:
            there = f"Its turns are {numbers[0]} to {numbers[-1]}" if numbers else "It is empty"
            raise UsageError(f'The history has no turn {number}. {there}: see "%acp history".')
        later = self._change_sets[numbers.index(number) :]
        return [each for each in later if each.has_steps or not each.is_rewound]

    async def undo(self, attempt: Attempt, author: Author | None, check: Check) -> list[ChangeSet]:
        """Takes back the files and cells of the turn that was last made or redone."""
        latest = next((each for each in reversed(self._touched) if _is_by(each, author)), None)
        if latest is None or latest.is_rewound:
            return []
        check([latest])
        reverses = await self._take_back([latest], attempt)
        if reverses[latest]:
            self._to_redo.append(_TakenBack(reverses, is_undo=True))
        return [latest]

    async def rewind(
        self, attempt: Attempt, author: Author | None, turns: int, to: int | None, check: Check
    ) -> list[ChangeSet]:
        """Returns the turns that it took back, oldest first.

        With `force` or `chosen` right after a rewind that left something, it finishes that one.
        So does any rewind after one that was held up by a file, since that is a second try.
        """
        is_insistent = attempt.force or attempt.chosen is not None
        unfinished = [
            each for each in self.unfinished if _is_by(each, author) and each.number >= (to or 0)
        ]
        is_held_up = any(each.last_outcome.is_held_up for each in unfinished)
        if not (is_held_up or (is_insistent and any(each.has_leftovers for each in unfinished))):
            unfinished = []
        more = (
            self._latest(max(0, turns - len(unfinished)), author) if to is None else self._from(to)
        )
        if not (change_sets := sorted({*unfinished, *more}, key=_NUMBER)):
            raise UsageError(f"Turn {to} and all after it are rewound already.")
        check(change_sets)
        return await self.rewind_turns(attempt, change_sets, finishes=bool(unfinished))

    async def rewind_turns(
        self, attempt: Attempt, change_sets: list[ChangeSet], *, finishes: bool = False
    ) -> list[ChangeSet]:
        """Rewinds just these turns. `finishes` makes that a part of the last rewind."""
        if not (attempt.dry_run or finishes):
            self._close_last_rewind()
        rewind = self._last_rewind
        reverses = await self._take_back(change_sets, attempt)
        if not attempt.dry_run:
            for each, parts in reverses.items():
                rewind.reverses.setdefault(each, []).extend(parts)
            self._to_redo = [*(each for each in self._to_redo if each is not rewind), rewind]
            if attempt.force and not any(each.has_more for each in change_sets):
                self._close_last_rewind()
        attempt.report.prompts.extend(each.prompt for each in change_sets)
        return change_sets

    async def redo(
        self, attempt: Attempt, author: Author | None, check: Check, of: ChangeSet | None = None
    ) -> list[ChangeSet]:
        """Takes back the latest undo or rewind, or that `of` one turn. Returns its turns.

        One that is refused stays the next to redo. The exception is the rest of one that has
        been redone in part, which must not keep the user from the earlier ones.
        """
        for taken_back in self._to_redo[::-1]:
            if not any(_is_by(each, author) and of in (None, each) for each in taken_back.reverses):
                continue
            check(taken_back.change_sets)
            if not self._drop_the_superseded(taken_back, attempt):
                break
            change_sets = await taken_back.redo(replace(attempt, is_undo=taken_back.is_undo))
            if change_sets is not None:
                self._note_redo(change_sets, is_undo=taken_back.is_undo)
                return change_sets
            if not taken_back.was_redone:
                break
        return []

    def _drop_the_superseded(self, taken_back: _TakenBack, attempt: Attempt) -> bool:
        """A cell shows one answer, so an earlier one is not redone. Says whether any is left."""
        standing = self.standing()
        for each in taken_back.change_sets:
            if any(_supersedes(later, each) for later in standing):
                name = f'the turn "{one_line(each.prompt, 60)}"'
                attempt.report.refuse(name, "its cell has a newer answer", can_be_forced=False)
                for part in taken_back.reverses.pop(each):
                    part.forget()
        self._to_redo = [each for each in self._to_redo if each.reverses]
        return bool(taken_back.reverses)

    def _latest(self, count: int, author: Author | None) -> list[ChangeSet]:
        standing = self.standing(author)
        whose = "session" if author else "kernel"
        if count and not standing:
            raise UsageError(f"This {whose} has no turn to rewind.")
        if count > len(standing):
            raise UsageError(
                f"Only {counted(len(standing), 'turn')} of this {whose} can be rewound, so nothing "
                f"was changed. To take back all of them, rewind {len(standing)}."
            )
        return standing[::-1][:count]

    async def _take_back(
        self, change_sets: list[ChangeSet], attempt: Attempt
    ) -> dict[ChangeSet, list[Part]]:
        """Goes from the latest turn to the oldest, and returns the reverses of each."""
        reverses = {}
        for each in sorted(self._change_sets, key=_CHANGED_AT)[::-1]:
            if each in change_sets:
                reverses[each] = (await each.take_back(attempt)).reverses
            else:  # An earlier turn's new file may be all that is left of what this one destroyed.
                attempt.note_loss(each.last_outcome.loss)
        return reverses

    def _note_redo(self, change_sets: list[ChangeSet], *, is_undo: bool) -> None:
        self._to_redo = [each for each in self._to_redo if each.reverses]
        pending = [each for each in self._to_redo if not (each.is_undo or each.was_redone)]
        for each in change_sets:
            self._touched[each] = self._touched.pop(each)
            is_still_rewound = any(each in rewind.reverses for rewind in pending)
            if not (is_undo or is_still_rewound):
                each.stand_again()
        if not is_undo:
            self._close_last_rewind()

    def _close_last_rewind(self) -> None:
        """From now on --force means the next turn. Only `to` still reaches what was left."""
        self._last_rewind = _TakenBack({}, is_undo=False)

    def _keep_to_the_limits(self) -> None:
        """A long loop of questions must not push out the turns that changed something."""
        talk = [each for each in self._change_sets if each.is_only_talk]
        work = [each for each in self._change_sets if not each.is_only_talk]
        # A rewind must never reach past work that it can no longer take back.
        last_lost = max((each.number for each in work[: -limits.REWIND_TURNS]), default=0)
        too_old = (each for each in self._change_sets if each.number <= last_lost)
        for each in {*too_old, *talk[: -limits.HISTORY_TALK_TURNS]}:
            self._drop(each)
        turn_bytes = 0
        for each in reversed(work[:-1]):
            turn_bytes += each.turn.weight if each.turn else 0
            if turn_bytes > limits.RECENT_TURNS_BYTES:
                each.release_turn()

    def _drop(self, change_set: ChangeSet) -> None:
        change_set.forget_steps()
        self._change_sets.remove(change_set)
        del self._touched[change_set]
        for taken_back in self._to_redo:
            for part in taken_back.reverses.pop(change_set, []):
                part.forget()
        self._to_redo = [each for each in self._to_redo if each.reverses]


def _supersedes(later: ChangeSet, earlier: ChangeSet) -> bool:
    """Says whether `later` comes from a later run of the same cell."""
    new, old = later.front_end, earlier.front_end
    is_same_cell = bool(old.cell_id) and new.cell_id == old.cell_id
    return is_same_cell and later.number > earlier.number and new.request_id != old.request_id


def _is_by(change_set: ChangeSet, author: Author | None) -> bool:
    return author is None or author in change_set.authors
