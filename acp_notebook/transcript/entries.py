"""The things that a turn is made of."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from acp_notebook.shapes import Json, as_text, well_formed

OUTPUT_LIMIT = 1_000_000
"""Characters kept of one stream of output."""


@dataclass(eq=False, kw_only=True)
class Entry:
    source: str = field(default="", repr=False)
    """The title of the subagent that it came from; empty for the agent itself."""


@dataclass(eq=False)
class Message(Entry):
    role: str
    """`agent`, `thought`, `user`, or `relay` for a message between sessions."""
    id: str = ""
    chunks: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return well_formed("".join(self.chunks))


@dataclass(eq=False)
class Media(Entry):
    """A content block other than text."""

    block: Json


@dataclass(eq=False)
class Plan(Entry):
    id: str = ""
    items: list[Json] = field(default_factory=list)
    markdown: str = ""
    removed: bool = False


@dataclass(eq=False)
class Notice(Entry):
    severity: str
    title: str
    detail: str = ""


@dataclass(eq=False)
class Compaction(Entry):
    id: str
    status: str = ""
    summary: list[str] = field(default_factory=list)
    error: str = ""


@dataclass(eq=False)
class Subagent(Entry):
    id: str
    title: str = ""
    description: str = ""
    state: str = ""


@dataclass(eq=False)
class Form(Entry):
    """An elicitation: fields to fill in, or a URL to visit."""

    id: str
    message: str
    schema: Json = field(default_factory=dict)
    url: str = ""
    outcome: str = ""
    """Empty while open, then `accept`, `decline`, `cancel` or `complete`."""
    error: str = ""
    note: str = ""


@dataclass(frozen=True)
class Option:
    id: str
    name: str
    kind: str


@dataclass(eq=False)
class Question:
    """A request for permission, and its answer."""

    id: str
    kind: str
    options: list[Option]
    outcome: str = ""
    """Empty while open, then `allowed`, `rejected` or `cancelled`."""
    note: str = ""
    """Who decided and how, as a sentence for the user."""


@dataclass(frozen=True)
class Action:
    """What we are about to do for the agent. Unlike the agent's account of it, it is exact."""

    kind: str
    title: str
    code: str = ""
    language: str = ""
    path: str = ""
    old: str | None = None
    new: str | None = None


class Stream:
    """Text that a process or code printed. Past the limit, the middle is dropped."""

    def __init__(self, text: str = "") -> None:
        self._head = ""
        self._tail: deque[str] = deque()
        self._size = self._dropped = 0
        self.append(text)

    def append(self, text: str) -> None:
        self._tail.append(text)
        self._size += len(text)
        if self._size > 2 * OUTPUT_LIMIT:
            self._trim()

    def _trim(self) -> None:
        text = "".join(self._tail)
        if len(self._head) + len(text) > OUTPUT_LIMIT:
            if not self._dropped:
                self._head, text = text[: OUTPUT_LIMIT // 2], text[OUTPUT_LIMIT // 2 :]
            self._dropped += len(text) - OUTPUT_LIMIT // 2
            text = text[-OUTPUT_LIMIT // 2 :]
        self._tail, self._size = deque([text]), len(text)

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


@dataclass(eq=False)
class Failure:
    """An exception that code raised."""

    traceback: str


Output = Stream | Display | Failure


@dataclass(eq=False)
class ToolCall(Entry):
    """A tool call, with all of its updates merged."""

    id: str
    title: str = ""
    name: str = ""
    kind: str = "other"
    status: str = "pending"
    locations: list[Json] = field(default_factory=list, repr=False)
    content: list[Json] = field(default_factory=list, repr=False)
    raw_input: Any = field(default=None, repr=False)
    raw_output: Any = field(default=None, repr=False)
    meta: Json = field(default_factory=dict, repr=False)
    action: Action | None = field(default=None, repr=False)
    outputs: list[Output] = field(default_factory=list, repr=False)
    exit: str = field(default="", repr=False)
    """How a command ended, when that was not well."""
    questions: list[Question] = field(default_factory=list, repr=False)
    weight: int = field(default=0, repr=False)
    merged: bool = field(default=False, repr=False)
    """A stand-in of ours whose contents have moved to the agent's own tool call."""

    @property
    def active(self) -> bool:
        return self.status in ("pending", "in_progress")

    @property
    def diffs(self) -> list[Json]:
        return [item for item in self.content if item.get("type") == "diff"]

    @property
    def paths(self) -> list[str]:
        named = (as_text(item.get("path")) for item in (*self.locations, *self.diffs))
        return [path for path in dict.fromkeys(named) if path]

    @property
    def open_questions(self) -> list[Question]:
        return [question for question in self.questions if not question.outcome]

    def write(self, text: str) -> None:
        if self.outputs and isinstance(last := self.outputs[-1], Stream):
            last.append(text)
        else:
            self.outputs.append(Stream(text))
