"""The kinds of message. A message travels as the name of its class and a JSON object of its fields.

Nested values and replies are TypedDicts, so they need no conversion. They are not validated either:
both sides are checked against the same types, and ignore a peer that has another `PROTOCOL`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar, dataclass_transform

from acp_notebook.shapes import Json

COMM = "acp-notebook"
HELLO = "acp_notebook_hello"
"""The key in an execute request's metadata under which the extension puts a `Hello`."""
PROTOCOL = 6
"""Raise it when a message changes, so that an extension of another release counts as not active."""

Output = Annotated[Json, "nbformat.IOutput"]
"""A cell's output in the notebook format. The annotation is its type in TypeScript."""
Reply = TypeVar("Reply")


@dataclass_transform(frozen_default=True)
class Message:
    """Each subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)


class Command(Message):
    """A message from the kernel that gets no reply."""


class Request(Message, Generic[Reply]):
    """A message from the kernel that one window answers with a `Reply`, or refuses."""


class Event(Message):
    """A message from a window."""
