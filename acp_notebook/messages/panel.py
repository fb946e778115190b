"""The messages of the side panel, and of the line that asks for an edit of a cell.

The history and each aside are canvases, whose messages are `PatchTurn` and `CanvasEvent`.
"""

from __future__ import annotations

from typing import TypedDict

from acp_notebook.messages.base import Command, Event

HISTORY = "history"
"""Stands in the place of a turn's id, for the canvas that shows the history."""


class Offer(TypedDict):
    """An agent to connect to. `install` is the command that it needs first, if any."""

    name: str
    needs_a_model: bool
    install: str


class AsideAsked(Event):
    """Starts the turn with that `id`. With a `cell` it is an edit of that cell."""

    id: str
    text: str
    cell: str
    selection: str


class MentionTyped(Event):
    """Asks for the completions of `text`, which ends at the cursor."""

    text: str


class ShowCompletions(Command):
    """Each of the `options` can replace `fragment`, which is the end of `text`."""

    text: str
    fragment: str
    options: list[str]


class ShowCell(Command):
    """Scrolls to a cell."""

    id: str
