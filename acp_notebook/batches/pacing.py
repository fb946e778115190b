"""Decides when a lane may send: all slow down at a rate limit, and a suspect row goes alone."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0
_RATE_LIMIT = re.compile(
    r"\b429\b|rate.?limit|too many requests|overloaded|resource.?exhausted", re.IGNORECASE
)
_SPENT_QUOTA = re.compile(r"insufficient_quota|credit balance is too low|PerDayPer")
"""How OpenAI, Anthropic and Google say it, in an error that an agent passes on."""
PAUSES_IN_A_ROW = 10
"""A rate limit that outlasts so many, about four minutes together, is not waited for."""


def speaks_of_a_spent_quota(text: str) -> bool:
    return bool(_SPENT_QUOTA.search(text))


def speaks_of_a_rate_limit(text: str) -> bool:
    """ACP has no code for it, and a wrong guess costs only time."""
    return bool(_RATE_LIMIT.search(text))


def pause_before_retry(failures: int) -> float:
    return float(min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(failures - 1, 10)))


class Pace:
    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._allowed = float(lanes)
        self._sending = 0
        self._paused_until = 0.0
        self._limits_in_a_row = 0
        self._entrance = asyncio.Lock()
        self._one_has_ended = asyncio.Event()

    def slow_down(self) -> None:
        """Pauses all lanes, and then goes on with half of them."""
        if time.monotonic() >= self._paused_until:  # Otherwise another lane has just met it.
            self._limits_in_a_row += 1
            self._paused_until = time.monotonic() + pause_before_retry(self._limits_in_a_row)
            self._allowed = max(1.0, self._allowed / 2)

    @property
    def has_waited_long_enough(self) -> bool:
        return self._limits_in_a_row >= PAUSES_IN_A_ROW

    def note_answer(self) -> None:
        self._limits_in_a_row = 0
        self._allowed = min(self._lanes, self._allowed + 1 / self._allowed)

    @contextlib.asynccontextmanager
    async def turn(self, *, alone: bool) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as entrance:
            await entrance.enter_async_context(self._entrance)
            while self._sending >= (1 if alone else int(self._allowed)):
                self._one_has_ended.clear()
                await self._one_has_ended.wait()
            while (left := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(left)
            if not alone:
                await entrance.aclose()
            self._sending += 1
            try:
                yield
            finally:
                self._sending -= 1
                self._one_has_ended.set()
