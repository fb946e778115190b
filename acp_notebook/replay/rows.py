"""Records the answers of `map`'s rows, each under a digest of all that it was asked."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from acp_notebook.errors import JournalError
from acp_notebook.masking import secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.records.file import JournalFile
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import digest
from acp_notebook.replay.queries import identify
from acp_notebook.shapes import well_formed


class RowRecords:
    """The records of one batch. Use it on the event loop."""

    def __init__(
        self,
        file: JournalFile,
        paths: PortablePaths,
        settings: Sequence[object],
        attachments: list[Attachment],
        on_failure: Callable[[JournalError], None],
    ) -> None:
        """`settings` and `attachments` are the part of the key that all rows share."""
        file.refresh()
        self._file = file
        self._paths = paths
        self._on_failure = on_failure
        self._shared = digest(*settings, self._digests(attachments))
        self._keys: dict[int, str] = {}
        """By a row's position."""
        self._asked: Counter[str] = Counter()
        self._unwritten: dict[str, str] = {}
        self._outdated: dict[str, str] = {}
        """By key, the journal's answer for each row whose new one is not recorded."""
        self._writing: asyncio.Task[None] | None = None

    def _digests(self, attachments: list[Attachment]) -> list[str]:
        return [identify(each, self._paths).digest for each in attachments]

    def identify(self, position: int, prompt: str, attachments: list[Attachment]) -> None:
        """Gives a row its key. Rows that ask the very same each have their own, as samples do.

        A row that has a key keeps it, if it still asks the same.
        """
        question = digest(
            self._shared, self._paths.without_root(prompt), self._digests(attachments)
        )
        if self._keys.get(position, "").startswith(question):
            return
        repeat = self._asked[question]
        self._asked[question] += 1
        self._keys[position] = f"{question}-{repeat}" if repeat else question

    def find(self, position: int) -> str | None:
        text = self._file.rows.get(self._keys[position])
        return None if text is None else self._paths.restored(text)

    def leave_out(self, position: int) -> None:
        """Notes that a row's new answer is not recorded. `flush` removes any older one."""
        key = self._keys[position]
        if key in self._file.rows:
            self._outdated[key] = self._file.rows[key]

    def add(self, position: int, text: str) -> None:
        """Queues an answer. Those that arrive during one write are batched into the next."""
        if secrets.occur_in(text):  # With the secret masked, it would replay as another answer.
            self.leave_out(position)
            return
        key = self._keys[position]
        self._outdated.pop(key, None)
        self._unwritten[key] = self._paths.without_root(well_formed(text))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write())

    async def _write(self) -> None:
        while self._unwritten:
            rows = self._unwritten
            self._unwritten = {}
            try:
                await asyncio.to_thread(self._file.add_rows, rows)
            except JournalError as error:
                self._on_failure(error)

    async def flush(self) -> None:
        if self._writing:
            await self._writing
        if self._outdated:
            try:
                await asyncio.to_thread(self._file.remove_rows, self._outdated)
            except JournalError as error:
                self._on_failure(error)
