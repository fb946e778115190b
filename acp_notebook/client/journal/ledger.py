"""Decides which record, if any, answers a prompt."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from acp_notebook.client.attachments import Attachment
from acp_notebook.client.host import Host
from acp_notebook.client.journal.file import JournalFile, Record
from acp_notebook.client.launch import PathLike
from acp_notebook.errors import JournalError, UsageError
from acp_notebook.shapes import Json, as_dict, as_text

_SAMPLE = 2**20


def digest(data: str | bytes) -> str:
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:12]


def fingerprint(attachment: Attachment) -> str:
    """Of what is sent. Of a file that goes as a link: of its size and its two ends."""
    if attachment.text is not None or not (attachment.path and attachment.path.is_file()):
        return digest((attachment.text or "") + attachment.media)
    with attachment.path.open("rb") as file:
        start, size = file.read(_SAMPLE), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE))
        return digest(b"%d" % size + start + file.read())


@dataclass
class Key:
    """What identifies a prompt. It is also the start of its record's first line."""

    prompt: str
    agent: str
    value: bool
    """Whether a schema was asked for."""
    attached: dict[str, str]
    cell: str = ""
    repeat: int = 0
    """How often this run of the cell has made the same prompt before."""

    def fits(self, head: Json) -> bool:
        return head["agent"] == self.agent and bool(head.get("value")) == self.value

    def is_own(self, head: Json) -> bool:
        return (head.get("cell"), head.get("repeat", 0)) == (self.cell, self.repeat)

    @property
    def place(self) -> tuple[object, ...]:
        return self.prompt, self.value, self.cell, self.repeat


@dataclass
class Thread:
    """One session's conversation, in records."""

    told: list[Record] = field(default_factory=list)
    """Those that the agent knows of."""
    untold: list[Record] = field(default_factory=list)
    """Those that were only replayed."""
    prompts: int = 0
    """How many the agent's session has had, finished or not."""
    unrecorded: bool = False
    """The session began with a history that the journal does not hold."""

    def replayed(self, record: Record) -> None:
        if all(record.id != known.id for known in (*self.told, *self.untold)):
            self.untold.append(record)

    def start_over(self) -> None:
        self.told, self.untold, self.prompts = [], [*self.told, *self.untold], 0
        self.unrecorded = False

    def copy(self) -> Thread:
        return Thread(list(self.told), list(self.untold), self.prompts, self.unrecorded)


class Ledger:
    def __init__(self, path: PathLike, host: Host, *, replay_only: bool) -> None:
        self.typed, self.replay_only, self._host = os.fspath(path), replay_only, host
        self.file = JournalFile(Path(path).expanduser().resolve())
        if replay_only and not self.file.path.exists():
            raise JournalError(f"There is no journal {self.file.path} to replay. Check the path.")
        self.file.refresh()
        self._taken: set[str] = set()
        self._bound: dict[tuple[object, ...], str] = {}
        self._run: object = None
        self._repeats: Counter[tuple[str, bool]] = Counter()

    @classmethod
    def of(cls, path: PathLike | None, host: Host, *, replay_only: bool) -> Ledger | None:
        if replay_only and not path:
            raise UsageError("--replay-only needs --journal FILE.")
        return cls(path, host, replay_only=replay_only) if path else None

    def rewind(self) -> None:
        """The notebook is being run from the top again."""
        self.file.refresh()
        self._taken.clear()

    def locate(self, key: Key) -> None:
        """Fills in the cell that is asking, where the front end tells."""
        cell, run = self._host.running_cell()
        if run is not self._run:
            self._run, self._repeats = run, Counter()
        if cell:
            key.cell, key.repeat = digest(cell), self._repeats[key.prompt, key.value]
            self._repeats[key.prompt, key.value] += 1

    def find(self, key: Key) -> Record | None:
        self.file.refresh()
        found = [r for r in self.file.by_prompt.get(key.prompt, []) if key.fits(r.head)]
        bound = self._bound.get(key.place)
        own = [r for r in found if key.cell and (key.is_own(r.head) or r.id == bound)]
        if record := own[-1] if own else self._unclaimed(key, found):
            self.take(key, record)
        return record

    def take(self, key: Key, record: Record) -> None:
        self._taken.add(record.id)
        if key.cell:
            self._bound[key.place] = record.id

    def _unclaimed(self, key: Key, found: list[Record]) -> Record | None:
        """Without a record of this cell's, the same prompt's records are handed out in order."""
        free = [record for record in found if record.id not in self._taken]
        if key.cell and free:
            # Another cell's record is that cell's, unless the cell has left the notebook.
            saved = self._host.saved_cells()
            present = None if saved is None else set(map(digest, saved))
            bound = set(self._bound.values())
            free = [
                record
                for record in free
                if record.id not in bound
                and (
                    not (cell := as_text(record.head.get("cell")))
                    or (self.replay_only if present is None else cell not in present)
                )
            ]
        if len(free) > 1:
            # Not the answer to what a cell said before it was edited, if there is a choice.
            last = {as_text(r.head.get("cell")): r.head["prompt"] for r in self.file.records}
            last[""] = key.prompt
            free.sort(
                key=lambda record: (
                    last[as_text(record.head.get("cell"))] != key.prompt,
                    as_dict(record.head.get("attached")) != key.attached,
                )
            )
        return next(iter(free), None)
