"""Keeps a call of our tools going when the agent stops waiting for it.

Agents give up on a tool after a few minutes, while the user is away or a model is being fitted.
The call must then still run once, and its result must reach the model.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from acp_notebook.shapes import Json, clip, pretty
from acp_notebook.transcript.states import ToolStatus
from acp_notebook.workspace.announcements import Announcement
from acp_notebook.workspace.results import Result


@dataclass(eq=False)
class _Running:
    name: str
    arguments: Json
    task: asyncio.Task[Result]
    announcement: Announcement
    """The announcement of the agent's latest request for this call."""
    waiters: int = 0

    @property
    def is_abandoned(self) -> bool:
        # Some agents leave the request open, and only report their tool call as failed.
        announced = self.announcement.call
        status = announced.status if announced else None
        return not self.waiters or status in (ToolStatus.FAILED, ToolStatus.CANCELLED)


class RunningTools:
    """The calls of one turn whose results the agent does not have yet."""

    def __init__(self) -> None:
        self._calls: list[_Running] = []

    @property
    def any_left(self) -> bool:
        return any(call.is_abandoned for call in self._calls)

    async def run(
        self,
        name: str,
        arguments: Json,
        announcement: Announcement,
        work: Callable[[], Coroutine[Any, Any, Result]],
    ) -> Result:
        """Does the work, unless this repeats a call that the agent gave up on."""
        same = (each for each in self._calls if (each.name, each.arguments) == (name, arguments))
        earlier = next((each for each in same if each.is_abandoned), None)
        call = earlier or _Running(name, arguments, asyncio.create_task(work()), announcement)
        if earlier is None:
            self._calls.append(call)
        call.announcement = announcement
        call.waiters += 1
        try:
            result = await asyncio.shield(call.task)
            if call in self._calls and call.announcement is announcement and not call.is_abandoned:
                self._calls.remove(call)
        finally:
            call.waiters -= 1
        note = "Your earlier call went on, so this one did not run again. Its result:\n"
        return result.after(note) if earlier else result

    async def collect(self) -> str:
        """Waits for the calls that the agent gave up on, and returns their results as a prompt."""
        parts = []
        while call := next((each for each in self._calls if each.is_abandoned), None):
            self._calls.remove(call)
            result = await asyncio.shield(call.task)
            parts.append(
                f"You stopped waiting for {call.name}, but it went on. Do not repeat it.\n"
                f"Its arguments: {clip(pretty(call.arguments), 1000)}\nIts result: {result.text}"
            )
            if result.images:
                parts.append("Its images were shown only to the user.")
        return "\n\n".join(parts)
