"""A recorded turn, and the query that it answers."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from acp_notebook.records.effects import Effects
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry, Message
from acp_notebook.transcript.states import Kind, Role, StopReason
from acp_notebook.transcript.tool_calls import RunOutcome, ToolCall
from acp_notebook.transcript.turn import Usage

FORMAT = 2
"""The version of the journal's format. It is part of each query's digest."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Attached:
    """An attachment, as a record identifies it."""

    name: str
    digest: str
    is_table: bool = False
    """It is a table or an array."""


@dataclass(frozen=True)
class Query:
    """All that the agent is given for one prompt, apart from the conversation before it."""

    agent: str
    prompt: str
    attached: tuple[Attached, ...] = ()
    schema: str = ""
    options: tuple[tuple[str, str], ...] = ()
    unmasked: str = ""
    """Tells apart two prompts that differ only in a secret."""

    @cached_property
    def digest(self) -> str:
        attached = [each.digest for each in self.attached]
        given = (self.prompt, attached, self.schema, self.options, self.unmasked)
        return digest(FORMAT, self.agent, *given)


@dataclass(frozen=True)
class RecordedRun:
    """Kernel code that ran. `notebooks/placing.py` says where it runs again."""

    call: ToolCall
    code: str
    outcome: RunOutcome


@dataclass(frozen=True, eq=False, kw_only=True)
class TurnRecord:
    """A finished turn. A store fills in the fields that it has, and leaves the rest empty.

    Its texts are in their stored form, which `PortablePaths` makes and reverses. A replay changes
    the entries that it shows, so it works on the copy that `PortablePaths.restore` returns.
    """

    id: str = ""
    query: Query
    entries: tuple[Entry, ...] = ()
    stop_reason: str = StopReason.END_TURN
    is_migrated: bool = False
    """It was read from an older format, so its query cannot be compared with a current one."""

    # Its place in the conversation.
    before: str = ""
    """A digest of the conversation that the agent had had."""
    above: str = ""
    """The same digest, without the earlier attempts at cells that were run again."""
    after: str = ""
    """The id of the turn before it."""
    cell: str = ""
    """A digest of the cell's id."""
    repeat: int = 0
    """How often that run of the cell had already asked the same query."""
    earlier: tuple[str, ...] | None = None
    """For a prompt cell, the `key` of each turn that it came after, less those that they name."""
    stamp: str = ""
    """Its answer's part of `key`, if that can no longer be worked out from its entries."""

    was_rewound: bool = False
    effects: Effects = field(default_factory=Effects)
    """A journal has only the variables that a rewind has left."""

    # The session that made it.
    session: str = ""
    prompts_sent: int = 0
    option_names: tuple[str, ...] = ()

    # What a replay shows and returns.
    date: str = ""
    agent_title: str = ""
    labels: tuple[str, ...] = ()
    """How the attachments were shown."""
    masked: tuple[str, ...] = ()
    """The placeholders in the answer that stand for real secrets."""
    seconds: float | None = None
    usage: Usage = field(default_factory=Usage)
    title: str = ""

    # Only a saved output has these.
    value_literal: str = ""
    """`turn.value` as a Python literal, if it is one."""
    value_json: str = ""
    """Any other `turn.value`, as JSON."""
    asked: Json = field(default_factory=dict)
    """The first line of its record in a journal, if it had one."""
    rows: Json = field(default_factory=dict)
    """For a batch, its answers. See `saved_rows.py`."""
    out_of_date: tuple[str, ...] = ()
    """Why the answer no longer held when the output was saved."""
    changed_since: tuple[str, ...] = ()
    """What cells further down had changed of the variables that it read. It holds at its place."""

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [entry for entry in self.entries if isinstance(entry, ToolCall)]

    @cached_property
    def answer_digest(self) -> str:
        """A digest of what the agent said and did. Journals hold digests that depend on it."""
        messages = (entry for entry in self.entries if isinstance(entry, Message))
        said = [message.text for message in messages if message.role == Role.AGENT]
        did = [
            (call.title, (call.action and call.action.code) or None, call.status or None)
            for call in self.tool_calls
        ]
        return digest(said, did)

    @cached_property
    def key(self) -> str:
        """Identifies this answer. A new answer to the same prompt has the same id."""
        return f"{self.id}.{self.stamp or self.answer_digest[:8]}"

    def all_earlier(self, by_key: Mapping[str, TurnRecord]) -> list[str]:
        """Returns `earlier`, and that of those turns that are known, the nearest first."""
        keys = list(self.earlier or ())
        seen = set(keys)
        for key in keys:
            if key in by_key:
                keys += [each for each in by_key[key].earlier or () if each not in seen]
                seen.update(by_key[key].earlier or ())
        return keys

    def with_entries(self, entries: Iterable[Entry]) -> TurnRecord:
        """Returns it with other entries, and the same `key`."""
        return replace(self, entries=tuple(entries), stamp=self.key.partition(".")[2])

    @property
    def runs(self) -> list[RecordedRun]:
        """Its kernel code, in the order in which it ran."""
        found = [
            RecordedRun(call, call.action.code, call.ran)
            for call in self.tool_calls
            if call.ran and call.action and call.action.kind == Kind.KERNEL
        ]
        return sorted(found, key=lambda run: run.outcome.order)

    def with_cells(self, cell_ids: Mapping[int, str]) -> TurnRecord:
        """Returns the record with the cells that now hold its code, by the order of the runs."""

        def moved(entry: Entry) -> Entry:
            if isinstance(entry, ToolCall) and entry.ran and entry.ran.order in cell_ids:
                return replace(entry, ran=replace(entry.ran, cell_id=cell_ids[entry.ran.order]))
            return entry

        return replace(self, entries=tuple(map(moved, self.entries)))
