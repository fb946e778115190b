"""The things that a turn is made of, apart from its tool calls, which `tool_calls.py` has.

They are plain data, so that a finished turn can be pickled and copied. A field whose type is an
enum or a string holds the string when an agent sent a word that the enum lacks.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from acp_notebook.shapes import Json, well_formed
from acp_notebook.transcript.states import FormOutcome, Role, Severity


@dataclass(eq=False, kw_only=True)
class Entry:
    """One item of a turn. An entry is equal only to itself, so it can be a key."""

    source: str = field(default="", repr=False)
    """The title of the subagent that it came from; empty for the agent itself."""


@dataclass(eq=False)
class Message(Entry):
    """A run of text, which grows chunk by chunk."""

    role: Role | str
    id: str = ""
    chunks: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return well_formed("".join(self.chunks))

    def append_to(self, start: Message) -> None:
        """Adds its text to the message of an earlier turn that it continues, and says so."""
        start.chunks.extend(self.chunks)
        self.source = "Late, from an earlier turn"


@dataclass(eq=False)
class Media(Entry):
    """A content block other than text."""

    block: Json


@dataclass(eq=False)
class Plan(Entry):
    """The agent's plan, as a list of items or as Markdown."""

    id: str = ""
    items: list[Json] = field(default_factory=list)
    markdown: str = ""
    removed: bool = False

    def revise(self, items: list[Json], markdown: str, *, removed: bool) -> None:
        self.items = items
        self.markdown = markdown
        self.removed = removed


@dataclass(eq=False)
class Notice(Entry):
    """A remark for the user that is no part of the conversation."""

    severity: Severity | str
    title: str
    detail: str = ""


class AskedAgain(Notice):
    """Marks the point at which the agent was asked for an answer that fits the schema."""


class Remark(Notice):
    """A notice about this run of the turn alone, which no record holds."""


class ViewFailure(Remark):
    """Says that one of our views raised an error."""


@dataclass(eq=False)
class Compaction(Entry):
    """The agent has replaced the start of its context with a summary, or is doing so."""

    id: str
    status: str = ""
    summary: list[str] = field(default_factory=list)
    error: str = ""

    def merge(self, status: str | None, summary: list[str] | None, error: str | None) -> None:
        """Takes the fields of an update. A field that is None stays as it is."""
        self.status = status or self.status
        self.summary = self.summary if summary is None else summary
        self.error = self.error if error is None else error


@dataclass(eq=False)
class Subagent(Entry):
    """A session that works for the agent. Its entries have its title as their `source`."""

    id: str
    title: str = ""
    description: str = ""
    state: str = ""

    def merge(self, title: str | None, description: str | None, state: str | None) -> None:
        """Takes the fields of an update. A field that is None stays as it is."""
        self.title = self.title if title is None else title
        self.description = self.description if description is None else description
        self.state = self.state if state is None else state


@dataclass(frozen=True)
class Estimate:
    """What the rows outside a sample would take. The cost is None if the agent reports none."""

    rows: int
    seconds: float
    cost: float | None
    currency: str


@dataclass(eq=False)
class RowProgress(Entry):
    """How far a batch of rows has got."""

    total: int
    sampled_from: int = 0
    """If `total` is the size of a sample, the number of all the rows."""
    done: int = 0
    failed: int = 0
    replayed: int = 0
    cost: float | None = None
    currency: str = ""
    seconds_left: float | None = None
    has_ended: bool = False
    counts: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    """How many rows are in each class, for the answers or for each of their fields."""
    table: list[list[str]] = field(default_factory=list)
    """The names of the columns, and then a few rows with their inputs and their outcomes."""
    estimate: Estimate | None = None
    saved: Json = field(default_factory=dict, repr=False)
    """All the answers, as the output's metadata holds them."""

    def count(self, done: int, failed: int, replayed: int, seconds_left: float | None) -> None:
        self.done = done
        self.failed = failed
        self.replayed = replayed
        self.seconds_left = seconds_left

    def note_cost(self, cost: float | None, currency: str) -> None:
        self.cost = cost
        self.currency = currency

    def end(
        self,
        counts: dict[str, list[tuple[str, int]]],
        table: list[list[str]],
        estimate: Estimate | None,
        saved: Json,
    ) -> None:
        self.has_ended = True
        self.counts = counts
        self.table = table
        self.estimate = estimate
        self.saved = saved


@dataclass(eq=False)
class Form(Entry):
    """An elicitation: fields to fill in, or a URL to visit."""

    id: str
    message: str
    schema: Json = field(default_factory=dict)
    url: str = ""
    outcome: FormOutcome | str = ""
    """Empty while it is open."""
    error: str = ""
    """What is wrong with the values that the user last sent."""
    note: str = ""
    """Why it has no answer, as a sentence for the user."""
