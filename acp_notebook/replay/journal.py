"""A journal as one agent uses it."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from acp_notebook.agents.launch import Launch, PathLike
from acp_notebook.engine.handshake import not_started
from acp_notebook.engine.host import Host
from acp_notebook.errors import JournalError, UsageError, did_you_mean
from acp_notebook.notebooks.saved_answers import NotAnswered
from acp_notebook.records.file import JournalFile
from acp_notebook.replay.conversation import Cell, Use
from acp_notebook.replay.matching import Matcher
from acp_notebook.shapes import counted
from acp_notebook.snapshots.files.taking import leave_out
from acp_notebook.wire.process import locate


def _cell_digest(id: str) -> str:
    return hashlib.sha256(id.encode(errors="replace")).hexdigest()[:12]


class Journal:
    """A journal's file, and what this agent has replayed from it so far."""

    def __init__(self, path: PathLike, host: Host, *, replay_only: bool) -> None:
        self.typed = os.fspath(path)
        """The path as the user gave it."""
        self.replay_only = replay_only
        self.file = JournalFile(Path(path).expanduser().resolve())
        self.file.refresh()
        self.matcher = Matcher(self._saved_cells)
        self.uses: list[Use] = []
        """Each turn that a record has answered or was made of, oldest first."""
        self.saved_answers = host.saved_answers
        """While a notebook is verified, these answer the prompts that the file does not."""
        self._host = host
        leave_out(self.file.path)
        leave_out(self.file.lock_path)

    @classmethod
    def of(cls, path: PathLike | None, host: Host, *, replay_only: bool) -> Journal | None:
        """Returns the journal that the options of `connect` ask for, if any."""
        if answers := host.saved_answers:  # No agent may start, and no journal may change.
            return cls(path or answers.file.with_name("absent.acp.jsonl"), host, replay_only=True)
        if replay_only and not path:
            raise UsageError("--replay-only needs --journal FILE.")
        journal = cls(path, host, replay_only=replay_only) if path else None
        if journal and replay_only and not journal.file.path.exists():
            raise JournalError(
                f"There is no journal {journal.file.path} to replay. Check the path."
            )
        return journal

    def start_over(self, *, replay_only: bool) -> None:
        """Call when the cell that connects is run again."""
        self.replay_only = replay_only
        self.file.refresh()
        self.matcher.start_over()

    def _saved_cells(self) -> set[str] | None:
        saved = self._host.saved_cells()
        return None if saved is None else set(map(_cell_digest, saved))

    def running_cell(self) -> Cell:
        id, run = self._host.running_cell()
        # With no ids, the whole notebook or script counts as one run of one cell.
        return Cell(_cell_digest(id), run) if id else Cell("", None)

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

    def check_unrecorded_rows(self, count: int) -> None:
        """Raises if a batch has rows with no recorded answer, and the agent may not be asked."""
        lack = f"No answer is recorded for {counted(count, 'row')}"
        never = "A row whose code changed the kernel is never recorded."
        if count and self.saved_answers:
            raise NotAnswered(f"{lack}. Only a journal keeps the rows' answers. {never}")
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
