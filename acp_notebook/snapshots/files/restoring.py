"""Puts the files of one turn back, without ever leaving less than there was.

It brings back what was there first, and removes what is new last. So it knows whether a new file
may be all that is left of an old one. What it removes or replaces goes to the trash.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial

from acp_notebook.errors import Refused, cause_of
from acp_notebook.open_files import OpenForWriting
from acp_notebook.snapshots.files.git import head_of
from acp_notebook.snapshots.files.putting_back import (
    has_a_link_above,
    put_back,
    rename_capitals,
    trash,
)
from acp_notebook.snapshots.files.step import UNSEEN_INSIDE, FileStep
from acp_notebook.snapshots.files.store import IN_USE, Saver
from acp_notebook.snapshots.files.versions import ABSENT, UNKNOWN, Version, signature_of
from acp_notebook.snapshots.report import Attempt
from acp_notebook.spelling import folded, forget_spellings, ignores_case

_IN_THE_TRASH = "it was too large to keep for a redo, and is in the trash"


class Restoring:
    """One attempt at the file steps of one turn. It blocks, so keep it off the event loop."""

    def __init__(self, steps: list[FileStep], attempt: Attempt) -> None:
        self.left = dict.fromkeys(steps)
        """The steps that are not done, in order."""
        self.reverses: list[FileStep] = []
        self.offers: list[FileStep] = []
        """The steps left that would be done if the user asked for that very file."""
        self.loss = ""
        """The name of a file that the turn may have destroyed, and that is not back."""
        self.is_held_up = False
        """A file of the agent's was open or could not be written, which the user can mend."""
        self._attempt = attempt
        self._report = attempt.report
        self._store = steps[0].store
        self._saver = Saver(self._store, for_good=True)
        self._in_use = OpenForWriting(in_any_process=True)
        self._new_links = {s.path for s in steps if s.after.is_link and s.path.is_symlink()}
        self._now: dict[FileStep, Version] = {}
        self._to_do: dict[FileStep, None] = {}
        self._holders: dict[Version, FileStep] = {}
        """Where each version is now that is to leave its path."""
        self._twins: dict[FileStep, FileStep] = {}
        """On a disk that ignores case, the file that has a step's path with other capitals."""
        self._failed: set[FileStep] = set()
        self._trashed: list[str] = []
        self._done: list[FileStep] = []

    def run(self) -> Restoring:
        forget_spellings()
        with self._saver:
            self._plan()
            wanted = [step for step in self._to_do if step.before.exists]
            blocked = [step for step in wanted if self._is_blocked(step)]
            # What was moved goes back first, since its new path may have an old file to get back.
            for step in sorted(
                set(wanted) - set(blocked), key=lambda s: (self._now[s].exists, s.path)
            ):
                self._try(step)
            self._remove_new_files(but_for=set(blocked))
            self._remove_new_folders()
            for step in sorted(blocked, key=lambda step: step.path):
                self._try(step)
        self.loss = self._first_loss(set())
        above = {each for s in self.left if not s.is_of_a_folder for each in s.path.parents}
        self.left = {s: None for s in self.left if not s.is_of_a_folder or s.path in above}
        for step in sorted(self._done, key=lambda step: step.name):
            self._report.note_restored(step.name, is_removed=not step.before.exists)
        self._report.trashed = sorted({*self._report.trashed, *self._trashed})
        return self

    def _look(self, step: FileStep) -> Version:
        if str(step.path) in self._attempt.pretended:
            pretended: Version = self._attempt.pretended[str(step.path)]
            return pretended
        if has_a_link_above(step.path):
            return ABSENT if self._is_under_a_new_link(step) else UNKNOWN
        now = self._store.look(step.path)[0]
        # The bytes of a small file tell whether it is the same, whatever its times say.
        is_comparable = any(each.blob and each.blob.digest for each in (step.before, step.after))
        is_as_large = now.size in (step.before.size, step.after.size)
        return self._saver.save(step.path) if is_comparable and is_as_large else now

    def _is_under_a_new_link(self, step: FileStep) -> bool:
        return bool(self._new_links) and not self._new_links.isdisjoint(step.path.parents)

    def _plan(self) -> None:
        for step in list(self.left):
            now = self._now[step] = self._look(step)
            if now.is_same(step.before):
                self._finish(step)
            elif not step.is_of_a_folder and self._may_go_ahead(step, now):
                self._to_do[step] = None
        self._holders = {self._now[s]: s for s in self._to_do if self._now[s].has_contents}
        # A file that stays where it is cannot be renamed back, which may strand a further step.
        while lost := [
            s for s in self._to_do if s.before.why_not_saved and s.before not in self._holders
        ]:
            for step in lost:
                self._give_up(step, step.before.why_not_saved)
                self._holders.pop(self._now[step], None)
        files = {folded(str(s.path)): s for s in self.left if self._now[s].has_contents}
        for step in self._to_do:
            twin = files.get(folded(str(step.path)))
            if twin and not self._now[step].exists and ignores_case(str(twin.path)):
                self._twins[step] = twin
        above = {folder for step in self._to_do for folder in step.path.parents}
        for step in self.left:
            is_wanted = step.is_the_agents or step.is_redo or step.path in above
            if step.is_of_a_folder and is_wanted and self._now[step].is_same(step.after):
                self._to_do[step] = None

    def _may_go_ahead(self, step: FileStep, now: Version) -> bool:
        is_forced = self._is_forced(step)
        if step.path in self._in_use:
            self._give_up(step, IN_USE)
            is_a_database = not self._in_use.is_a_log(step.path)
            self.is_held_up |= step.is_the_agents and not (is_a_database or step.why_not_kept)
        elif step.head and not step.is_redo and head_of(step.head.repository) != step.head:
            self._refuse(step, "HEAD has moved, and it differs between the two commits")
        elif step.before.why_not_saved and not (step.moved_to or step.is_the_agents):
            self._give_up(step, step.before.why_not_saved)
        elif now is UNKNOWN or (now.is_folder and not step.after.is_folder):
            self._refuse(step, "it has changed since")
        elif step.doubt and not (step.is_redo or is_forced):
            self._refuse(step, step.doubt, can_be_chosen=True, can_be_forced=True)
        elif not (now.is_same(step.after) or is_forced):
            self._refuse(step, "it has changed since", can_be_chosen=True, can_be_forced=True)
        else:
            return True
        return False

    def _is_forced(self, step: FileStep) -> bool:
        return self._attempt.force or self._is_chosen(step)

    def _is_chosen(self, step: FileStep) -> bool:
        return self._attempt.chosen in (step.name, step.moved_from, step.moved_to)

    def _refuse(
        self, step: FileStep, why: str, *, can_be_chosen: bool = False, can_be_forced: bool = False
    ) -> None:
        self._to_do.pop(step, None)
        if can_be_chosen and not step.why_not_kept:
            self.offers.append(step)
        if not step.is_of_a_folder:
            self._report.refuse(step.name, why, can_be_forced=can_be_forced)

    def _give_up(self, step: FileStep, why: str) -> None:
        self._to_do.pop(step, None)
        self._failed.add(step)
        self._report.irreversible.append(f"{step.name}: {why}")

    def _finish(self, step: FileStep) -> None:
        del self.left[step]
        self._to_do.pop(step, None)
        self._attempt.done.add(step.row)

    def _is_blocked(self, step: FileStep) -> bool:
        """Says whether something new is in the way: at a folder's path, or with other capitals."""
        now = self._now[step]
        if now.exists:
            return now.is_folder or step.before.is_folder
        if twin := self._twins.get(step):
            return twin is not self._holders.get(step.before)
        existing = next(filter(os.path.lexists, (step.path, *step.path.parents)))
        return existing == step.path or not existing.is_dir() or self._is_under_a_new_link(step)

    def _agents_left(self, but_for: set[FileStep]) -> Iterator[FileStep]:
        """Yields the steps for what the agent may have removed or overwritten, and is not back."""
        for step in self.left:
            if step.before.has_contents and step not in but_for:
                is_a_log = self._in_use.is_a_log(step.path)
                if step.is_the_agents or (step.may_be_a_runs and not (is_a_log or step.moved_to)):
                    yield step

    def _first_loss(self, but_for: set[FileStep]) -> str:
        """Returns the name of one that is deleted, or that not even --force would bring back."""
        left = self._agents_left(but_for)
        lost = (s for s in left if s in self._failed or s.why_not_kept or not s.after.exists)
        return next((step.name for step in lost), "")

    def _remove_new_files(self, but_for: set[FileStep]) -> None:
        loss = self._first_loss(but_for) or self._attempt.loss
        originals = {s.before.size: s for s in self._agents_left(but_for) if s.before.size}
        for step in [s for s in self._to_do if not (s.before.exists or s.is_of_a_folder)]:
            now = self._now[step]
            original = originals.get(now.size)
            if original and now.differs_from(original.before):
                original = None
            if now.is_folder:
                self._give_up(step, UNSEEN_INSIDE)
            elif self._is_chosen(step) or not (loss or original):
                self._try(step)
            else:
                name = original.name if original else loss
                why = f"{name} is not back, and this new file may hold what is left of it"
                self._refuse(step, why, can_be_chosen=True)

    def _remove_new_folders(self) -> None:
        folders = [s for s in self._to_do if s.is_of_a_folder and not s.before.exists]
        for step in sorted(folders, key=lambda step: step.path, reverse=True):
            self._try(step)

    def _try(self, step: FileStep) -> None:
        """Carries out one step, unless it was done as the other end of a move."""
        if step not in self._to_do:
            return
        try:
            self._restore(step)
        except (Refused, OSError) as why:
            self._failed.add(step)
            # The trash of Windows refuses an open file. Elsewhere a refusal means there is none.
            error = why.__cause__ or why if sys.platform == "win32" else why
            self.is_held_up |= isinstance(error, OSError) and not step.is_of_a_folder
            unwritten = f"it could not be written ({cause_of(why)})"
            self._refuse(step, str(why) if isinstance(why, Refused) else unwritten)
        else:
            self._note_done(step)

    def _note_done(self, step: FileStep) -> None:
        self._finish(step)
        if self._attempt.dry_run:
            self._attempt.pretended[str(step.path)] = step.before
        if not step.is_of_a_folder:
            self._done.append(step)
            self._attempt.written[step.path] = step.name
        self.reverses.append(step.reversed_from(self._now[step]))

    def _restore(self, step: FileStep) -> None:
        now = self._now[step]
        holder = self._holders.get(step.before)
        # A copy serves if the file cannot simply be renamed back.
        if holder and now.exists and not step.before.why_not_saved:
            holder = None
        if not self._attempt.dry_run:
            self._write(step, holder)
        elif now.is_file and self._holders.get(now) is step:
            self._trashed.append(step.name)
        if self._holders.get(now) is step:
            del self._holders[now]
        if holder:
            del self._holders[step.before]
            if not holder.before.exists:
                self._note_done(holder)

    def _write(self, step: FileStep, holder: FileStep | None) -> None:
        twin = self._twins.get(step)
        if twin and twin is holder:
            rename_capitals(twin.path, step.path)
        elif twin and twin in self.left:
            raise Refused(f"{twin.name} has taken its place")
        else:
            put_back(
                step.path, step.before, holder.path if holder else None, partial(self._clear, step)
            )
            if step.before.has_contents:
                self._store.recognise(signature_of(step.path), step.before)

    def _clear(self, step: FileStep, can_stay: bool) -> None:
        """Keeps what is at the path for a redo, and moves it to the trash.

        With `can_stay`, the agent's own version is replaced even where there is no trash.
        """
        path = step.path
        now = self._store.look(path)[0]
        if step in self._twins or not now.exists:
            return
        if now.is_folder:
            path.rmdir()
            return
        if not now.is_same(self._now[step]):
            raise Refused("it has changed since")
        now = self._now[step] = self._saver.save(path)
        if now.is_link and not now.why_not_saved:
            path.unlink()  # It holds nothing but a path, and the trash takes no broken link.
            return
        if sys.platform == "win32" and now.why_not_saved:  # It deletes what its bin cannot hold.
            raise Refused(now.why_not_saved)
        try:
            trash(path)
        except Refused:
            is_the_agents = step.is_redo or (now.is_same(step.after) and not step.doubt)
            if not (can_stay and is_the_agents) or now.why_not_saved:
                raise
        else:
            self._trashed.append(step.name)
            now.problem = _IN_THE_TRASH
