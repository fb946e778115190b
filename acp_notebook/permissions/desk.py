"""Holds a turn's open questions until somebody answers them."""

from __future__ import annotations

import asyncio
import uuid
from typing import Any


class Nobody(Exception):
    """There is no one to ask."""


class Withdrawn(Exception):
    """The turn was cancelled, or ended, before an answer came."""


def new_question_id() -> str:
    return uuid.uuid4().hex[:12]


class Desk:
    def __init__(self) -> None:
        self.attended = False
        self.withdrawn = False
        self._open: dict[str, asyncio.Future[Any]] = {}

    def open(self, id: str) -> asyncio.Future[Any]:
        """The future answer to the question `id`."""
        if self.withdrawn:
            raise Withdrawn
        if not self.attended:
            raise Nobody
        future = self._open[id] = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda _: self._open.get(id) is future and self._open.pop(id))
        return future

    def answer(self, id: str, value: Any) -> None:
        """Only the first answer counts; one for a question that is not open is ignored."""
        if (future := self._open.get(id)) and not future.done() and not self.withdrawn:
            future.set_result(value)

    def leave(self) -> None:
        """Whoever was attending cannot answer after all."""
        self.attended = False
        self._fail(Nobody)

    def withdraw(self) -> None:
        self.withdrawn = True
        self._fail(Withdrawn)

    def _fail(self, error: type[Exception]) -> None:
        for future in self._open.values():
            if not future.done():
                future.set_exception(error())
