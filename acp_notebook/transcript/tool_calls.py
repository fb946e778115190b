"""A tool call, with its permission questions, its action and its outputs.

Like the other entries, they are plain data.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from acp_notebook import limits
from acp_notebook.shapes import Json, as_dict, as_text, dig, split_at
from acp_notebook.transcript.diffs import hunks_of
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import Kind, Outcome, ToolStatus


@dataclass(frozen=True)
class FileChange:
    """A file's text before and after an edit."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Action:
    """What we are about to do for the agent. Unlike the agent's description of it, it is exact."""

    kind: Kind | str
    title: str
    code: str = ""
    language: str = ""
    path: str = ""
    old: str | None = None
    new: str | None = None
    also_needs: tuple[str, ...] = ()
    """Further kinds that a policy has to allow, as when a cell is both changed and run."""
    must_ask: str = ""
    """Why the user is asked even if the policy allows it, as a sentence."""
    in_a_cell: bool = False
    """The code runs as a cell of the notebook, which shows its output."""
    variable: str = ""
    """The variable that it inspects, or the part of one."""
    wrote: str = ""
    """In a record, which has no `new`: a digest of the source that it gave a cell."""
    cell: str = ""
    """The id of the cell that it changes or runs. For a new cell, that of the one above it."""
    adds_a_cell: bool = False
    only_adds_text: bool = False
    """The new cell is Markdown that loads and runs nothing when it is drawn."""


def describe_exit(code: object, signal: object) -> str:
    """Returns how a command ended, in a few words, or nothing if it ended well."""
    if signal:
        return f"ended by {signal}"
    if code:
        return f"exit code {code}"
    return ""


@dataclass(frozen=True)
class ExitStatus:
    """How a command of ours ended: with an exit code, or by a signal."""

    code: int | None = None
    signal: str | None = None

    @property
    def is_success(self) -> bool:
        return self.code == 0


class Stream:
    """Text that a process or code printed. Past the limit, the middle is dropped."""

    def __init__(self, text: str = "") -> None:
        self._head = ""
        self._tail: deque[str] = deque()
        self._tail_size = 0
        self._dropped = 0
        self.append(text)

    def append(self, text: str) -> None:
        self._tail.append(text)
        self._tail_size += len(text)
        if self._tail_size > 2 * limits.STREAM_CHARACTERS:
            self._trim()

    def _trim(self) -> None:
        """Joins the tail into one string, and drops from it what is over the limit."""
        half = limits.STREAM_CHARACTERS // 2
        text = "".join(self._tail)
        if len(self._head) + len(text) > limits.STREAM_CHARACTERS:
            if not self._dropped:
                self._head, text = split_at(text, half)
            dropped, text = split_at(text, -half)
            self._dropped += len(dropped)
        self._tail = deque([text])
        self._tail_size = len(text)

    @property
    def text(self) -> str:
        self._trim()
        gap = f"\n[... {self._dropped:,} characters left out ...]\n" if self._dropped else ""
        return self._head + gap + self._tail[0]


@dataclass(eq=False)
class Display:
    """A MIME bundle that code displayed or ended with."""

    data: Json
    id: str = ""
    metadata: Json = field(default_factory=dict)
    is_result: bool = False
    """It is the value of a cell's last expression."""
    for_the_agent: Json | None = None
    """If `data` only stands for an interactive output, what the agent needs of the real one."""


@dataclass(eq=False)
class Failure:
    """An exception that code raised."""

    traceback: str
    signature: str = ""
    """The exception's type and the line of the code, which a replay must meet again."""
    completed: int | None = None
    """How many statements ran before it, if it is known that the one that failed did nothing."""


Output = Stream | Display | Failure


def output_text(output: Output) -> str:
    """Returns an output as plain text, not yet masked."""
    if isinstance(output, Stream):
        return output.text
    if isinstance(output, Failure):
        return output.traceback + "\n"
    return as_text(output.data.get("text/markdown") or output.data.get("text/plain")) + "\n"


_UNFINISHED = (ToolStatus.PENDING, ToolStatus.IN_PROGRESS)


def _change_of(diff: Json) -> FileChange:
    old = as_text(diff.get("oldText"))
    new = as_text(diff.get("newText"))
    return FileChange(as_text(diff.get("path")), old, new)


def _diff_of(change: FileChange) -> Json:
    return {"type": "diff", "path": change.path, "oldText": change.old, "newText": change.new}


@dataclass(frozen=True)
class Unsaved:
    """What is stored in place of a text that may hold data."""

    lines: int
    digest: str


@dataclass(frozen=True)
class Shown:
    """What a run of code showed, masked and without addresses and timings. See `showing.py`."""

    digest: str = ""
    """The digest of all its text."""
    start: str = ""
    is_cut: bool = False
    """`start` is not all of the text."""
    result_lines: int = 0
    """How many lines at the end of the text are the value of the last expression."""
    error: str = ""
    figures: str = ""
    """The digest of its pictures."""
    renderer: str = ""
    """Pictures are compared only if the same renderer drew them."""


@dataclass(frozen=True)
class RunOutcome:
    """How a tool call's kernel code ended when it was recorded."""

    order: int
    """Its position among the turn's runs, from 1."""
    ok: bool
    was_stopped: bool = False
    error: str = ""
    """The exception's type and line, if they are known."""
    completed: int | None = None
    """How many statements ran, if the one that failed is known to have done nothing."""
    traceback: str = ""
    only_looked: bool = False
    cell_id: str = ""
    """The cell that holds the code. That cell runs it, so a replay does not."""
    is_above: bool = False
    """That cell comes before the prompt."""
    was_replaced: bool = False
    """The agent changed or deleted that cell later in the turn."""
    shown: Shown | None = None
    """None in a record of an earlier release."""


@dataclass(frozen=True)
class Holder:
    """The cell that holds recorded code today. A merge may have moved it there."""

    cell_id: str
    is_above: bool


_META_KEYS = 50
"""Once a call's `_meta` has this many keys, the next one replaces it, so that it stays bounded."""
_DESCRIBING = ("title", "name", "kind", "locations", "content", "raw_input", "known_diffs")
"""The fields in which an agent says what a tool call does."""


@dataclass(eq=False)
class ToolCall(Entry):
    """A tool call, with all of its updates merged."""

    id: str
    title: str = ""
    name: str = ""
    kind: Kind | str = Kind.OTHER
    status: ToolStatus | str = ToolStatus.PENDING
    locations: list[Json] = field(default_factory=list, repr=False)
    content: list[Json] = field(default_factory=list, repr=False)
    raw_input: Any = field(default=None, repr=False)
    raw_output: Any = field(default=None, repr=False)
    meta: Json = field(default_factory=dict, repr=False)
    action: Action | None = field(default=None, repr=False)
    """What we did for the agent in this call, if anything."""
    action_status: ToolStatus | str = field(default=ToolStatus.IN_PROGRESS, repr=False)
    """How far that action has come, whatever the agent says of its call."""
    is_left_behind: bool = field(default=False, repr=False)
    """It shows only one action or question now. The agent's call went on in another entry."""
    as_asked: dict[str, Any] = field(default_factory=dict, repr=False)
    """What it said when it asked for permission, since the agent may use its id again."""
    is_decided: bool = field(default=False, repr=False)
    """Its request for permission has been answered."""
    unsaved: Unsaved | None = field(default=None, repr=False)
    """For a replayed call, all that the journal has of its result."""
    ran: RunOutcome | None = field(default=None, repr=False)
    """For a recorded or replayed call, how its kernel code ended when it was recorded."""
    holder: Holder | None = field(default=None, repr=False)
    """For a replayed call, the cell to which its code is left."""
    proposed: list[FileChange] = field(default_factory=list, repr=False)
    """For an edit that the agent asked about, what it does to the files on disk."""
    known_diffs: list[Json] = field(default_factory=list, repr=False)
    """The diffs that the agent last gave, which outlast content that replaces them."""
    outputs: list[Output] = field(default_factory=list, repr=False)
    exit: str = field(default="", repr=False)
    """How a command ended, if it failed."""
    questions: list[Question] = field(default_factory=list, repr=False)
    weight: int = field(default=0, repr=False)
    """Roughly how many characters it holds, which count against the turn's limit."""
    merged: bool = field(default=False, repr=False)
    """Another tool call shows the same action, so this one is not shown."""

    @property
    def is_stand_in(self) -> bool:
        """Whether we made it, to show an action for which the agent announced no call."""
        return not self.id

    @property
    def active(self) -> bool:
        """Whether it has yet to finish."""
        return self.status in _UNFINISHED

    @property
    def is_a_proposal(self) -> bool:
        return any(question.is_a_proposal for question in self.questions)

    @property
    def was_permitted(self) -> bool:
        """Whether all questions about it were allowed. That is also so if there were none."""
        return all(question.outcome == Outcome.ALLOWED for question in self.questions)

    @property
    def diffs(self) -> list[Json]:
        """The diffs that the agent reported."""
        return [item for item in self.content if item.get("type") == "diff"]

    @property
    def reported_changes(self) -> list[FileChange]:
        """The agent's diffs. Their texts may be whole files or snippets, and may be untrue."""
        return [_change_of(diff) for diff in self.diffs]

    @property
    def shown_diffs(self) -> list[Json]:
        """The diffs to show. What we worked out from the disk takes the place of the agent's."""
        changes = {change.path: change for change in self.proposed}
        action = self.action
        told = self.known_diffs or self.diffs
        unchecked: list[Json]
        if action and action.new is not None:
            changes[action.path] = FileChange(action.path, action.old or "", action.new)
            unchecked = []
        elif len(changes) >= len({as_text(diff.get("path")) for diff in told}):
            unchecked = []  # Every file is covered, though the agent may spell a path differently.
        else:
            unchecked = [diff for diff in told if as_text(diff.get("path")) not in changes]
        return [*map(_diff_of, changes.values()), *unchecked]

    @property
    def paths(self) -> list[str]:
        """The paths of its locations and diffs, each once."""
        named = (as_text(item.get("path")) for item in (*self.locations, *self.diffs))
        return [path for path in dict.fromkeys(named) if path]

    @property
    def open_questions(self) -> list[Question]:
        return [question for question in self.questions if not question.outcome]

    @property
    def description(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DESCRIBING}

    def merge(
        self,
        *,
        title: str = "",
        name: str = "",
        kind: Kind | str = "",
        status: ToolStatus | str = "",
        locations: list[Json] | None = None,
        content: list[Json] | None = None,
        raw_output: Any = None,
        meta: Json | None = None,
    ) -> None:
        """Takes the fields of an update. A field that is not given stays as it is."""
        self.title = title or self.title
        self.name = name or self.name
        self.kind = kind or self.kind
        self.status = status or self.status
        if locations is not None:
            self.locations = locations
        if content is not None:
            self.content = content
            self.known_diffs = self.diffs or self.known_diffs
        if raw_output is not None:
            self.raw_output = raw_output
        if meta:
            self.meta = self.meta | meta if len(self.meta) < _META_KEYS else meta

    def take_input(self, given: Any) -> None:
        patch = as_text(dig(given, "diff")) if self.kind == Kind.EDIT else ""
        # OpenCode asks with a patch alone. The tool's arguments, which came before, are more exact.
        self.raw_input = as_dict(self.raw_input) | as_dict(given) if patch else given
        if patch and not self.diffs:
            self.known_diffs = hunks_of(patch, next(iter(self.paths), ""))

    def show_terminal(self, command: str, output: Stream, exit: str) -> None:
        """Shows a command that the agent runs itself."""
        self.outputs = [output]
        self.exit = exit or self.exit
        if command and not self.raw_input:
            self.raw_input = {"command": command}

    def add_weight(self, size: int, streamed: int) -> int:
        """Counts an update of `size` characters into its weight, and returns the increase.

        Most updates replace what the call held. Only the `streamed` characters add up.
        """
        before = self.weight
        self.weight = max(before, size, min(before + streamed, 2 * limits.STREAM_CHARACTERS))
        return self.weight - before

    def take_over(self, stand_in: ToolCall) -> None:
        """Shows the action that a stand-in has shown so far, and hides the stand-in."""
        self.action = stand_in.action
        self.action_status = stand_in.action_status
        self.outputs = stand_in.outputs
        self.exit = stand_in.exit
        self.questions += stand_in.questions
        stand_in.merged = True

    def keep_only_question(self, description: dict[str, Any]) -> None:
        """Goes back to describing what was asked, since the agent's call goes on in a new entry."""
        for name, value in description.items():
            setattr(self, name, value)
        self.is_left_behind = True
        if self.active and self.is_decided:
            self.status = ToolStatus.COMPLETED if self.was_permitted else ToolStatus.FAILED

    def keep_only_action(self) -> None:
        """Shows our action alone, since the agent's call goes on in a new entry."""
        self.is_left_behind = True
        self.status = self.action_status
        self.locations = []
        self.content = []
        self.known_diffs = []

    def note_as_asked(self, *, is_decided: bool) -> None:
        self.as_asked = self.description
        self.is_decided = is_decided

    def skip(self, why: str) -> None:
        """Notes that a replay does not run its code. `why` is a clause."""
        self.status = ToolStatus.SKIPPED
        self.write(f"Not run again: {why}.")

    def leave_to_cell(self, holder: Holder) -> None:
        """Notes that a cell runs its code in a replay, and so shows the output."""
        self.status = ToolStatus.LEFT_TO_CELL
        self.holder = holder
        self.outputs = []

    def write(self, text: str) -> None:
        """Adds printed text to its outputs."""
        last = self.outputs[-1] if self.outputs else None
        if isinstance(last, Stream):
            last.append(text)
        else:
            self.outputs.append(Stream(text))
