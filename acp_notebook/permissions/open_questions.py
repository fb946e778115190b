"""Holds a turn's open questions until somebody answers them."""

from __future__ import annotations

import asyncio
import uuid
from functools import partial
from typing import Any


class NobodyToAsk(Exception):
    """There is no one to ask."""


class Withdrawn(Exception):
    """The turn was cancelled, or ended, before an answer came."""


def new_question_id() -> str:
    return uuid.uuid4().hex[:12]


class OpenQuestions:
    """The questions and forms of one turn that wait for the user. Use it on the event loop."""

    def __init__(self) -> None:
        self.attended = False
        """Whether a view is there that can put a question to the user."""
        self.withdrawn = False
        """Whether the turn has been stopped or has ended, so that no answer counts any more."""
        self._open: dict[str, asyncio.Future[Any]] = {}

    @property
    def any_open(self) -> bool:
        return bool(self._open)

    def open(self, id: str) -> asyncio.Future[Any]:
        """Returns the future answer to a question. Both may raise NobodyToAsk or Withdrawn."""
        if self.withdrawn:
            raise Withdrawn
        if not self.attended:
            raise NobodyToAsk
        future = asyncio.get_running_loop().create_future()
        self._open[id] = future
        future.add_done_callback(partial(self._forget, id))
        return future

    def _forget(self, id: str, future: asyncio.Future[Any]) -> None:
        if self._open.get(id) is future:  # The question may have been opened again since.
            del self._open[id]

    def answer(self, id: str, value: Any) -> None:
        """Answers a question. Only the first answer to an open question counts."""
        future = self._open.get(id)
        if future and not future.done() and not self.withdrawn:
            future.set_result(value)

    def attend(self) -> None:
        """Notes that a view can put questions to the user."""
        self.attended = True

    def refuse_answers(self) -> None:
        """Lets no answer count from now on. The open questions stay until `withdraw`."""
        self.withdrawn = True

    def leave(self) -> None:
        """Fails the open questions and all later ones, since the view cannot ask after all."""
        self.attended = False
        self._fail(NobodyToAsk)

    def withdraw(self) -> None:
        """Cancels the open questions and all later ones."""
        self.withdrawn = True
        self._fail(Withdrawn)

    def resume(self) -> None:
        """Lets questions be asked again, for a turn that goes on in another activity."""
        self.withdrawn = False

    def _fail(self, error: type[Exception]) -> None:
        for future in self._open.values():
            if not future.done():
                future.set_exception(error())
