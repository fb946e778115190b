"""Records the answers of `map`'s rows, each under a digest of all that it was asked."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from acp_notebook.errors import JournalError
from acp_notebook.masking import secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.records.file import JournalFile
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import digest
from acp_notebook.records.saved_rows import failure_as_text
from acp_notebook.replay.queries import identify, portable_text
from acp_notebook.shapes import well_formed

_FAILED = "failed-"
"""Begins the key under which a row's error is recorded."""


@dataclass
class Shelf:
    """The rows under one prefix, in a journal's file or else in this process."""

    place: JournalFile | dict[str, str]
    prefix: str = ""
    _unwritten: dict[str, str] = field(default_factory=dict)
    _writing: asyncio.Task[None] | None = None

    def get(self, key: str) -> str | None:
        rows = self.place if isinstance(self.place, dict) else self.place.rows
        return rows.get(self.prefix + key)

    def put(self, key: str, text: str, on_failure: Callable[[JournalError], None]) -> None:
        """Rows that arrive during one write to a file are batched into the next."""
        if isinstance(self.place, dict):
            self.place[self.prefix + key] = text
            return
        self._unwritten[self.prefix + key] = text
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write(self.place, on_failure))

    async def _write(self, file: JournalFile, on_failure: Callable[[JournalError], None]) -> None:
        while self._unwritten:
            rows, self._unwritten = self._unwritten, {}
            try:
                await asyncio.to_thread(file.add_rows, rows)
            except JournalError as error:
                on_failure(error)

    async def flush(self, removing: Iterable[str]) -> None:
        """Waits until all is written, and then removes these keys."""
        if self._writing:
            await self._writing
        old = {self.prefix + key: text for key in removing if (text := self.get(key)) is not None}
        if isinstance(self.place, dict):
            for key in old:
                del self.place[key]
        elif old:
            await asyncio.to_thread(self.place.remove_rows, old)


class RowRecords:
    """The records of one batch. Use it on the event loop."""

    def __init__(
        self,
        shelves: Sequence[Shelf],
        paths: PortablePaths,
        settings: Sequence[object],
        attachments: list[Attachment],
        on_failure: Callable[[JournalError], None],
    ) -> None:
        """Answers go on all shelves, and are looked for on the first.

        `settings` and `attachments` are the part of the key that all rows share.
        """
        self._shelves = shelves
        self._paths = paths
        self._on_failure = on_failure
        self._shared = digest(*settings, self._digests(attachments))
        self._keys: dict[int, str] = {}
        """By a row's position."""
        self._asked: Counter[str] = Counter()
        self._notes: set[str] = set()
        self._outdated: set[str] = set()
        """The keys of the rows whose new answer is not recorded, and whose old one must go."""

    def _digests(self, attachments: list[Attachment]) -> list[str]:
        return [identify(each, self._paths).digest for each in attachments]

    def identify(self, position: int, prompt: str, attachments: list[Attachment]) -> None:
        """Gives a row its key. Rows that ask the very same each have their own, as samples do.

        A row that has a key keeps it, if it still asks the same.
        """
        question = digest(
            self._shared, portable_text(prompt, self._paths), self._digests(attachments)
        )
        if self._keys.get(position, "").startswith(question):
            return
        repeat = self._asked[question]
        self._asked[question] += 1
        self._keys[position] = f"{question}-{repeat}" if repeat else question

    def digest_of(self, positions: Sequence[int]) -> str:
        """Identifies all that these rows are asked, and where they are."""
        return digest([(position, self._keys.get(position)) for position in positions])

    def _find(self, key: str) -> str | None:
        text = self._shelves[0].get(key)
        return None if text is None else self._paths.restored(text)

    def answer(self, position: int) -> str | None:
        return self._find(self._keys[position])

    def failure(self, position: int) -> str | None:
        """Returns the error with which a row failed in an earlier run."""
        return self._find(_FAILED + self._keys[position])

    def note(self, *about: object) -> str | None:
        """Returns what an earlier run has noted about the batch as a whole."""
        return self._shelves[-1].get(self._key_of_note(about))

    def add_note(self, text: str, *about: object) -> None:
        self._shelves[-1].put(self._key_of_note(about), text, self._on_failure)

    def _key_of_note(self, about: Sequence[object]) -> str:
        self._notes.add(key := f"note-{digest(self._shared, *about)}")
        return key

    def leave_out(self, position: int) -> None:
        """Notes that a row's new answer is not recorded. `flush` removes any older one."""
        self._outdated.add(self._keys[position])

    def add(self, position: int, text: str) -> bool:
        """Says whether the answer could be recorded. With a secret masked, it would be another."""
        if secrets.occur_in(text):
            self.leave_out(position)
            return False
        stored = self._paths.without_root(well_formed(text))
        for shelf in self._shelves:
            shelf.put(self._keys[position], stored, self._on_failure)
        return True

    async def flush(self, errors: Mapping[int, Exception], spent: Sequence[Shelf]) -> None:
        """Records the errors, and takes the batch's rows off the shelves that are `spent`."""
        failed = {_FAILED + self._keys[n]: error for n, error in errors.items() if n in self._keys}
        for shelf in self._shelves:
            removing: Iterable[str] = self._outdated
            if any(shelf is each for each in spent):
                keys = self._keys.values()
                removing = [*keys, *(_FAILED + key for key in keys), *self._notes]
            else:
                for key in (key for key in failed if shelf.get(key) is None):
                    shelf.put(
                        key, self._paths.stored(failure_as_text(failed[key])), self._on_failure
                    )
            try:
                await shelf.flush(removing)
            except JournalError as error:
                self._on_failure(error)
