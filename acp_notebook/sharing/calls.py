"""Serves the calls of outside agents one at a time, between the user's cells."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

import psutil

from acp_notebook import limits
from acp_notebook.bridge.calling import Request
from acp_notebook.bridge.catalog import KERNEL_TOOLS
from acp_notebook.errors import Refused, UsageError
from acp_notebook.loose_code.finding import LooseImports
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.permissions.gate import Consent
from acp_notebook.permissions.policy import Policy
from acp_notebook.shapes import one_line
from acp_notebook.sharing import history_tools
from acp_notebook.sharing.episode import Episode
from acp_notebook.sharing.turn import OutsideTurn
from acp_notebook.threads import event_loop
from acp_notebook.tools.catalog import validate
from acp_notebook.tools.running import RUN, result_of
from acp_notebook.transcript.runs import Run
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.results import Result
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.workspace import Workspace

_POLL_SECONDS = 0.02
_USER_STOPPED = "The user stopped this call."
_FROM_THE_KERNEL = (
    "Not run: this kernel started the calling program, and may be waiting for it, so the call "
    "could wait for ever. In a prompt cell, use the tools that came with the prompt. Otherwise "
    "make the call from a terminal."
)


class Place(Protocol):
    """Where the user is. It is called on the event loop, and `is_free` on any thread."""

    @property
    def front_end(self) -> FrontEnd: ...

    def is_free(self) -> bool:
        """Says whether no cell of the user's is running or queued."""

    def is_attended(self) -> bool: ...

    def require_no_turn(self) -> None:
        """Raises while a prompt's turn runs in the background."""

    def show(self, turn: OutsideTurn) -> None:
        """Follows a turn that has just begun."""

    def note_runs(self, agent: str, runs: list[Run]) -> None:
        """Hears of code that has just run."""

    def changed(self) -> None:
        """Hears that a call has begun or ended."""


def _is_started_by_this_kernel(process: int) -> bool:
    with contextlib.suppress(psutil.Error, ValueError):
        return any(each.pid == os.getpid() for each in psutil.Process(process).parents())
    return False


class _Call:
    def __init__(self, calls: Calls, request: Request, actor: Actor) -> None:
        self.request = request
        self.actor = actor
        self.stopped_because = ""
        self.waits_for = partial(calls.waits_for, self)
        self.abandon = partial(calls.stop, self, "The client has gone.")
        self.result = asyncio.create_task(result_of(calls.serve(self)))

    def note_stopped(self, why: str) -> None:
        self.stopped_because = self.stopped_because or why


class Calls:
    """The queue of calls, and the episode that is open. Use it on the event loop."""

    def __init__(self, workspace: Workspace, place: Place) -> None:
        self.policy = Policy()
        self.working: _Call | None = None
        """The call that has left the queue's head, and uses the episode."""
        self.episode: Episode | None = None
        """The latest one. Even when closed, it keeps the copies of the files for the next."""
        self._workspace = workspace
        self._roots = Roots(Path.cwd())
        self._place = place
        self._queue: list[_Call] = []
        self._actors: dict[str, Actor] = {}
        self._imports = LooseImports()
        self._using = asyncio.Lock()
        self._must_close = False
        self._pausing: asyncio.TimerHandle | None = None
        self._tools = RUN | {
            "history": partial(history_tools.history, workspace),
            "rewind": partial(history_tools.rewind, workspace, place.require_no_turn),
        }

    @property
    def is_open(self) -> bool:
        return bool(self.episode and not self.episode.turn.done)

    @property
    def is_changing(self) -> bool:
        """Whether the open episode will be an entry of the history."""
        activity = self.episode.activity if self.episode and self.is_open else None
        return bool(activity and activity.may_have_had_effects)

    def set_terms(self, policy: Policy) -> None:
        """Takes the present folder for agents to come, and forgets each session's consent."""
        self._roots = Roots(Path.cwd())
        is_asking = self.episode and self.episode.questions.any_open
        if self.working and is_asking and policy != self.policy:
            self.stop(self.working, "The user has changed what is allowed. You may call again.")
        self.policy = policy
        for actor in self._actors.values():
            actor.consent.remembered.clear()

    def take(self, request: Request) -> _Call:
        actor = self._actors.pop(request.session, None) or Actor(
            one_line(request.agent, 40), self._roots, Consent(lambda: self.policy)
        )
        self._actors[request.session] = actor
        if len(self._actors) > limits.OUTSIDE_AGENTS:
            del self._actors[next(iter(self._actors))]
        self._queue.append(call := _Call(self, request, actor))
        return call

    @property
    def first(self) -> _Call | None:
        return self._queue[0] if self._queue else None

    def waits_for(self, call: _Call) -> str:
        """Says to the agent why a call has not ended."""
        if call is self.working and self.episode and self.episode.questions.any_open:
            return "Waiting for the user to allow it, in the notebook."
        if not self._place.is_free():
            return "Waiting for a cell that the user is running."
        if self.first and self.first is not call:
            return f"Waiting for an earlier call of {self.first.actor.name}."
        return "Running in the kernel."

    def stop(self, call: _Call, why: str) -> None:
        call.note_stopped(why)
        if call is self.working and self.episode and self.is_open:
            self.episode.stop()
            self._must_close = True

    def stop_all(self, why: str = _USER_STOPPED) -> None:
        for call in self._queue:
            self.stop(call, why)

    async def serve(self, call: _Call) -> Result:
        try:
            validate(call.request.tool, call.request.arguments, KERNEL_TOOLS)
            if len(self._queue) > limits.WAITING_CALLS:
                raise Refused(f"Not run: {limits.WAITING_CALLS} calls are waiting already.")
            self._place.changed()
            await self._wait_for_its_turn(call)
            self.working = call
            if self._pausing:
                self._pausing.cancel()
            async with self._using:
                result = await self._run(call)
        finally:
            self._queue.remove(call)
            if self.working is call:
                self.working = None
                self._pausing = asyncio.get_running_loop().call_later(
                    limits.PAUSE_SECONDS, lambda: event_loop.submit(self.end_entry())
                )
            self._place.changed()
        notes = call.actor.notes_for_agent
        if call.stopped_because:  # Nobody may read this result, so the notes wait for the next.
            return replace(result.after(f"{call.stopped_because}\n\n"), failed=True)
        news = "".join(f"{note}\n\n" for note in notes)
        notes.clear()
        return result.after(news)

    async def _wait_for_its_turn(self, call: _Call) -> None:
        process = call.request.process
        is_held_up = not self._place.is_free() or self._queue[0].request.process != process
        if is_held_up and _is_started_by_this_kernel(process):
            raise Refused(_FROM_THE_KERNEL)
        while not (call.stopped_because or (self.first is call and self._place.is_free())):
            await asyncio.sleep(_POLL_SECONDS)
        _require_wanted(call)

    async def _run(self, call: _Call) -> Result:
        tool = call.request.tool
        is_rewind = tool == "rewind"
        if self._must_close or is_rewind or (self.episode and self.episode.actor is not call.actor):
            await self._close()
        _require_wanted(call)
        episode = self.episode if self.episode and self.is_open else await self._open(call.actor)
        turn = episode.turn
        runs_before = len(turn.runs)
        if self._place.is_attended():
            episode.questions.attend()
        else:
            episode.questions.leave()
        try:
            _require_wanted(call)
            return await episode.call(self._tools[tool], call.request.arguments)
        finally:
            self._place.note_runs(turn.agent, turn.runs[runs_before:])
            if self._must_close or is_rewind or turn.calls >= limits.ENTRY_CALLS:
                await self._close()

    async def _open(self, actor: Actor) -> Episode:
        episode = Episode(self._workspace, actor, self._place.front_end, self._imports)
        earlier, self.episode = self.episode, episode
        self._place.show(episode.turn)
        interrupt = partial(event_loop.soon, self.stop_all)
        try:
            await episode.open(self._place.is_free, interrupt)
        except Exception:
            await self._close()
            raise
        del earlier  # Its copies of the files have passed to the new one.
        return episode

    async def _close(self) -> None:
        if self.episode and self.is_open:
            await self.episode.close()
        self._must_close = False

    async def end_entry(self) -> None:
        """Puts the calls so far in the history: now, or after the call that is under way."""
        if not self.working:
            async with self.between_entries():
                pass
        elif self.episode and not self.is_changing:
            self.episode.note_a_cell()  # All its changes are still to come, so they stay together.
        else:
            self._must_close = True

    @contextlib.asynccontextmanager
    async def between_entries(self) -> AsyncIterator[None]:
        """Waits for the call that is under way, ends its entry, and holds the next call back."""
        async with self._using:
            await self._close()
            yield

    def require_no_call(self) -> None:
        if self.working:
            name = self.working.actor.name
            raise UsageError(f"A call of {name} is under way. Answer it, stop it, or wait for it.")


def _require_wanted(call: _Call) -> None:
    if call.stopped_because:
        raise Refused(f"{call.stopped_because} It had not begun.")
