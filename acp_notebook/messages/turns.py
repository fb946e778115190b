"""The messages about the agent and its turns: the status, and turns that a window takes over."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from acp_notebook.messages.base import Command, Event, Output, Request
from acp_notebook.messages.canvas import CanvasMessage, Patch
from acp_notebook.messages.panel import AsideAsked, MentionTyped
from acp_notebook.messages.sharing import BoardEvent, NoteKept, StopSharingClicked


class Setting(TypedDict):
    id: str
    name: str
    value: str | bool
    choices: dict[str, str]


class AgentStatus(TypedDict):
    """`state` is only for display. `context` is the share of the context window that is used."""

    title: str
    model: str
    state: str
    context: float | None
    cwd: str
    settings: list[Setting]


class Diff(TypedDict):
    old: str
    new: str


class AtCell(TypedDict):
    """A question as the cell with that `id` shows it, or with `is_under` the gap below that cell.

    Given a `diff`, the cell draws that itself, and `html` has only the answers.
    """

    id: str
    is_under: bool
    html: str
    diff: Diff | None


class OpenQuestion(TypedDict):
    id: str
    title: str
    cell: AtCell | None


class TurnStatus(TypedDict):
    """`window` is the client that shows the turn. `widget` is a model id, or "" before one.

    The `cell` of an aside is the one that it edits, if any.
    """

    id: str
    agent: str
    cell: str
    window: str
    widget: str
    is_aside: bool
    prompt: str
    question: OpenQuestion | None


class Sharing(TypedDict):
    """`entry` identifies the latest work of `agent`, and both are "" before any.

    `state` is only for display, and is "" unless a call is under way. `is_changing` says that
    the history is about to get an entry.
    """

    is_open: bool
    is_changing: bool
    entry: str
    agent: str
    state: str
    question: OpenQuestion | None


FooterAction = Literal["rewind", "redo", "keep", "take"]


class Footer(TypedDict):
    """A button of a finished turn. `turn` is its output's id. `row` is a file's key, for `take`."""

    action: FooterAction
    turn: str
    row: str


class Status(Command):
    """`root` is the server's root folder. A window that is not among `known` says hello.

    `can_ask_again` says that an agent is connected, and not only to a journal that is replayed.
    """

    agent: AgentStatus | None
    turns: list[TurnStatus]
    footers: list[Footer]
    sharing: Sharing | None
    can_ask_again: bool
    root: str
    known: list[str]
    in_use: str
    """The window that the user works in."""


class Ping(Request[None]):
    """Every window answers it."""


class Notify(Command):
    message: str
    level: Literal["success", "warning", "error"]


class ShowDetail(Command):
    digest: str
    html: str


class TurnPlace(TypedDict):
    """Where a turn is shown. `alone` says that its cell shows nothing else.

    `source` is the text that the cell had when it was run, `started` seconds after the epoch.
    `beside` has the interactive outputs of the turn's code, which only the cell can draw.
    """

    turn: str
    cell: str
    source: str
    started: float
    alone: bool
    fallback: str
    beside: list[Output]


class AdoptTurn(Command):
    """Has a window draw a running turn for which it has no widget."""

    place: TurnPlace


class PatchTurn(Command):
    turn: str
    patch: Patch


class ShowBeside(Command):
    """Adds an interactive output to an adopted turn's cell, or replaces the one with its id."""

    turn: str
    output: Output


class FinishTurn(Command):
    """`count` and `error` are given only if Jupyter will not send them to this window."""

    place: TurnPlace
    output: Output
    count: int | None = None
    error: Output | None = None


class RedrawTurn(Command):
    """Replaces each output that has this id and an earlier revision."""

    turn: str
    revision: int
    output: Output


class Sender(TypedDict):
    """Comes with each event. `session` is Jupyter's, and outlasts a rename of the notebook."""

    client: str
    path: str
    session: str
    root: str
    closed: list[str]
    """The kernel's windows that were in this browser, and have been closed or reloaded."""


class Replied(Event):
    """The answer to the request with that id: its result, or why it was refused."""

    id: str
    result: Any
    error: str | None


class Hello(Event):
    """A window introduces itself: when it finds the kernel, and with each cell that it runs."""


class Used(Event):
    """The user has typed or clicked in a window that was not the one in use."""


class CanvasEvent(Event):
    """A message from the view of an adopted turn."""

    turn: str
    message: CanvasMessage


class TurnLost(Event):
    """A running turn's output or cell was removed."""

    turn: str


class TurnsShown(Event):
    """The revision of each finished turn that the page has loaded or pasted, by its id."""

    revisions: dict[str, int]


class StopClicked(Event):
    pass


class RestartClicked(Event):
    pass


class OptionChosen(Event):
    key: str
    value: str | bool


class FooterClicked(Event):
    """`cell` is the one that shows the turn now."""

    button: Footer
    cell: str


class DetailOpened(Event):
    digest: str


WindowEvent = (
    Hello
    | Used
    | CanvasEvent
    | TurnLost
    | TurnsShown
    | StopClicked
    | RestartClicked
    | OptionChosen
    | FooterClicked
    | DetailOpened
    | BoardEvent
    | NoteKept
    | StopSharingClicked
    | AsideAsked
    | MentionTyped
)
"""What a window sends unasked."""
