"""A journal as one agent uses it."""

from __future__ import annotations

import asyncio
import contextlib
import os
from functools import cached_property
from pathlib import Path
from typing import Literal

from acp_notebook import limits
from acp_notebook.agents.launch import Launch, PathLike
from acp_notebook.engine.handshake import not_started
from acp_notebook.engine.host import Host
from acp_notebook.errors import JournalError, UsageError, did_you_mean
from acp_notebook.notebooks.saved_answers import NotAnswered
from acp_notebook.records.file import JournalFile
from acp_notebook.records.notebook_store import data_folder
from acp_notebook.records.record import TurnRecord
from acp_notebook.records.saved_rows import SavedRows
from acp_notebook.replay.conversation import Cell, Use
from acp_notebook.replay.in_the_notebook import cell_digest
from acp_notebook.replay.matching import Matcher
from acp_notebook.shapes import counted
from acp_notebook.snapshots.files.taking import leave_out
from acp_notebook.spelling import real_path
from acp_notebook.wire.process import locate


class Journal:
    """A journal's file, and what this agent has replayed from it so far."""

    def __init__(
        self, path: PathLike, host: Host, *, replay_only: bool = False, is_private: bool = False
    ) -> None:
        self.typed = os.fspath(path)
        """The path as the user gave it."""
        self.replay_only = replay_only
        self.is_private = is_private
        """It is the notebook's own, in Jupyter's data folder."""
        self.file = JournalFile(real_path(Path(path).expanduser()))
        self.file.refresh()
        self.notebook = host.notebook
        self.has_cell_ids = False
        """The latest prompt came with an id that will stand for the same cell tomorrow."""
        self.matcher = Matcher(self._saved_cells)
        self.uses: list[Use] = []
        """Each turn that a record has answered or was made of, oldest first."""
        self.just_rewound: set[str] = set()
        """The ids of the records that were rewound since the cell that connects last ran."""
        self.saved_answers = host.saved_answers
        """While a notebook is verified, these answer the prompts that the file does not."""
        self._host = host
        leave_out(self.file.path)
        leave_out(self.file.lock_path)

    @classmethod
    def of(
        cls, path: PathLike | Literal[False] | None, host: Host, *, replay_only: bool
    ) -> Journal | None:
        """Returns the journal that the options of `connect` ask for, if any."""
        if answers := host.saved_answers:  # No agent may start, and no journal may change.
            return cls(path or answers.file.with_name("absent.acp.jsonl"), host, replay_only=True)
        if replay_only and not path:
            raise UsageError("--replay-only needs --journal FILE.")
        if host.is_in_a_notebook():
            host.notebook.note_use(host.running_cell()[0])
            leave_out(data_folder().resolve())
            if path is None:
                return cls._of_the_notebook(host)
        journal = cls(path, host, replay_only=replay_only) if path else None
        if journal and replay_only and not journal.file.path.exists():
            raise JournalError(
                f"There is no journal {journal.file.path} to replay. Check the path."
            )
        return journal

    @classmethod
    def _of_the_notebook(cls, host: Host) -> Journal:
        advice = "Fix that, or connect with --no-journal."
        try:
            host.notebook.keep_outputs()
        except OSError as error:
            problem = f"{data_folder()} cannot be written: {error.strerror}."
            raise JournalError(f"Prompts cannot be recorded, since {problem} {advice}") from None
        path = host.notebook.store.journal_path
        try:
            return cls(path, host, is_private=True)
        except JournalError as error:
            raise JournalError(f"In {path.parent}: {error} {advice}") from None

    @cached_property
    def unfinished(self) -> JournalFile:
        """Beside a notebook's own journal, the rows of the calls of `map` that may go on."""
        return JournalFile(self.file.path.with_name("unfinished.jsonl"))

    def start_over(self, *, replay_only: bool) -> None:
        """Call when the cell that connects is run again."""
        self.replay_only = replay_only
        self.file.refresh()
        self.matcher.start_over()
        self.just_rewound.clear()

    def _saved_cells(self) -> set[str]:
        return {cell_digest(cell.id) for cell in self.notebook.cells if cell.id}

    def running_cell(self) -> Cell:
        id, run = self._host.running_cell()
        self.has_cell_ids = self.notebook.keeps(id)
        # With no ids, the whole notebook or script counts as one run of one cell.
        if not id:
            return Cell("", None)
        self.notebook.note_use(id)
        return Cell(cell_digest(id), run)

    async def add(self, record: TurnRecord) -> int:
        """Writes a record. Returns how many old ones a notebook's own journal had to drop."""
        return await asyncio.to_thread(self._add, record)

    def _add(self, record: TurnRecord) -> int:
        if self.is_private:
            with contextlib.suppress(OSError):  # Writing the record then fails, and says why.
                self.notebook.store_for_writing()
        self.file.add(record)
        if not self.is_private:
            return 0
        in_use = {record.id, *(use.record.id for use in self.uses)}
        return self.file.keep_within(limits.NOTEBOOK_JOURNAL_BYTES, last_to_go=in_use)

    def check_agent(self, name: str, launch: Launch) -> str:
        """Checks an agent without starting it, and says what is left to check.

        Raises if its command is missing and the journal has nothing to replay for it either.
        """
        recorded = list(self.file.index.option_names)
        may_replay = name in recorded or bool(self.file.rows)
        guess = did_you_mean(name, recorded)
        if self.replay_only:
            return "" if may_replay else f"The journal holds no turn of {name}.{guess}"
        try:
            if launch.argv:
                locate(launch.argv, launch.users_environment, launch.local_folder)
        except (OSError, ValueError) as error:
            if not may_replay:
                raise not_started(launch, error) from None
            return f"{launch.argv[0]} is not installed here, so only recorded prompts will work."
        return "Whether the agent starts is checked at the first prompt that needs it."

    def saved_rows(self, asked: str) -> SavedRows | None:
        """Returns the answers that a saved output has for a batch that asked just this."""
        if self.saved_answers:
            turns = self.saved_answers.batches_that_asked(asked)
        else:
            turns = [cell.turn for cell in self.notebook.cells if cell.answers and cell.turn]
        found = (SavedRows.from_json(t.rows) for t in turns if t.rows.get("asked") == asked)
        return max(filter(None, found), key=lambda rows: len(rows.answers), default=None)

    def check_unrecorded_rows(self, count: int) -> None:
        """Raises if a batch has rows with no recorded answer, and the agent may not be asked."""
        lack = f"No answer is recorded for {counted(count, 'row')}"
        never = "A row whose code changed the kernel is never recorded."
        if count and self.saved_answers:
            raise NotAnswered(f"{lack}. Run the cell, and save the notebook. {never}")
        if count and self.replay_only:
            raise JournalError(
                f"{lack}. Run the notebook without --replay-only to record them. {never}"
            )

    def check_option(self, agent: str, key: str) -> None:
        """Refuses an option that the agent did not have when it was last recorded."""
        known = self.file.index.option_names.get(agent)
        if known and key.lower() not in known:
            raise UsageError(
                f'{agent} had no option "{key}" when it was last recorded, only '
                f'{", ".join(known)}. "%acp config" starts it, and lists what it has now.'
            )
