"""Waits for updates that an agent sends after the response that should have followed them."""

from __future__ import annotations

import asyncio
import time

from acp_notebook.transcript.turn import Transcript

FIRST_SECONDS = 0.1
"""How long we listen after the first turn of an agent that we do not know."""
EMPTY_SECONDS = 0.4
"""How long we listen after a response with no updates, or to an agent that has been late."""
AT_MOST_SECONDS = 10.0


async def until_quiet(turn: Transcript, seconds: float) -> None:
    """Returns once the agent has sent nothing for `seconds`."""
    start = time.monotonic()
    while True:
        end = min(max(start, turn.heard) + seconds, start + AT_MOST_SECONDS)
        if time.monotonic() >= end:
            return
        await asyncio.sleep(end - time.monotonic())


class Stragglers:
    """Learns whether one agent is late with its text, so that a punctual one costs no wait."""

    def __init__(self, *, is_known: bool) -> None:
        self.is_late = False
        self.is_known = is_known

    async def wait_after_turn(self, turn: Transcript, *, is_empty: bool) -> None:
        if not (self.is_known or self.is_late or is_empty):
            text = turn.text
            await until_quiet(turn, FIRST_SECONDS)
            self.is_late = self.is_late or turn.text != text
            self.is_known = True
        if self.is_late or is_empty:
            await until_quiet(turn, EMPTY_SECONDS)
            self.is_late = self.is_late or bool(is_empty and turn.text)
