"""The messages of the live widget, whose script is views/static/canvas.js."""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

from acp_notebook.shapes import Json

Op = (
    tuple[Literal["reset"]]
    | tuple[Literal["head", "foot"], str]
    | tuple[Literal["set"], int, str]
    | tuple[Literal["more"], int, str]
    | tuple[Literal["text"], int, int, str, int, int]
)
"""`set` replaces the HTML of the entry with that number, and `more` appends raw text to it.

`text` patches a message's open block. After the number come the length that is unchanged, the HTML
that follows it, the length of the finished blocks, and the length that the next patch builds on.
"""


class Patch(TypedDict):
    """The times are seconds since the turn began, and since the agent last sent anything."""

    ops: list[Op]
    elapsed: NotRequired[float]
    silent: NotRequired[float]


class Signal(TypedDict):
    """`hello` says that widgets work, and `sync` asks for the whole view. The rest are buttons."""

    act: Literal["hello", "sync", "stop", "skip"]


class AnswerClick(TypedDict):
    """`value` is the option's position. `values` has a `reason` or `edited` code, if typed."""

    act: Literal["answer"]
    id: str
    value: str
    values: NotRequired[dict[str, str]]


class HunksRejected(TypedDict):
    """`source` is what is left of an open question's change to a cell."""

    act: Literal["narrow"]
    id: str
    source: str


class FormClick(TypedDict):
    """`value` is the elicitation's action, and `values` has its fields."""

    act: Literal["form"]
    id: str
    value: str
    values: NotRequired[Json]


class Steering(TypedDict):
    text: str


class SteerClick(TypedDict):
    """A `draft` is typed and not yet sent."""

    act: Literal["steer", "draft"]
    values: Steering


class OptionChange(TypedDict):
    act: Literal["set"]
    id: str
    value: str | bool


class EntryClick(TypedDict):
    """A button of an entry of the history, on the board or in the side panel."""

    act: Literal["entry"]
    id: str
    value: str


CanvasMessage = (
    Signal | AnswerClick | HunksRejected | FormClick | SteerClick | OptionChange | EntryClick
)
