"""Tells the extension how the agent and its turns stand, and does what its menu asks."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from acp_notebook.errors import AcpError
from acp_notebook.jupyter.fronts import Seat, root_of
from acp_notebook.jupyter.link import Link
from acp_notebook.masking import secrets
from acp_notebook.shapes import Json, as_dict, as_text, one_line
from acp_notebook.transcript.entries import Entry, Form, ToolCall
from acp_notebook.views.describe import CallView

if TYPE_CHECKING:
    from acp_notebook.client.agent import Agent

BEAT_SECONDS = 1.0
"""During a turn the status is repeated, since that is how a page that has just loaded finds us."""


def _question(entry: Entry, cwd: str) -> Json | None:
    if isinstance(entry, ToolCall) and entry.open_questions:
        id, title = entry.open_questions[0].id, CallView(entry, cwd).title
    elif isinstance(entry, Form) and not entry.outcome:
        id, title = entry.id, entry.message
    else:
        return None
    return {"id": id, "title": one_line(secrets.mask(title), 80)}


class StatusBar:
    """Use it on the event loop."""

    def __init__(self, link: Link, current: Callable[[], Agent | None]) -> None:
        self._link, self._current = link, current
        self._seats: dict[Seat, dict[Entry, Json]] = {}
        """The running turns, each with its open questions."""
        self._sent: Json = {}
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._restarting = False
        link.handlers |= {
            "hello": self._on_hello,
            "turn": self._on_click,
            "stop": self._on_stop,
            "restart": lambda client, message: self._attempt(client, self._restart),
            "set": self._on_set,
        }

    def greet(self, client: str) -> None:
        self._link.expect(client)
        self.publish(again=client not in self._link.windows)

    def follow(self, seat: Seat) -> None:
        asking = self._seats[seat] = {}

        def changed(entry: Entry | None) -> None:
            if seat.turn.done:
                self._seats.pop(seat, None)
            elif entry is not None:
                question = _question(entry, seat.turn.cwd)
                if question == asking.pop(entry, None) and question is None:
                    return
                asking.update({entry: question} if question else {})
            self.publish()

        seat.turn.listeners.append(changed)
        self.greet(seat.origin.client)

    def publish(self, *, again: bool = False) -> None:
        if not self._link.wanted:
            return
        status = self._status()
        if again or status != self._sent:
            self._sent = status
            self._link.send("status", status)
        if self._seats and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat)

    def _beat(self) -> None:
        self._timer = None
        for seat in self._seats:
            seat.check()
        self.publish(again=bool(self._link.windows))

    def _status(self) -> Json:
        turns = [
            {
                "id": seat.id,
                "agent": seat.turn.agent,
                "cell": seat.cell_id,
                "window": seat.window,
                "question": next(iter(asking.values()), None),
            }
            for seat, asking in self._seats.items()
        ]
        root = next(filter(None, map(root_of, self._link.windows.values())), "")
        known = list(self._link.windows)
        return {"agent": self._agent(), "turns": turns, "root": str(root), "known": known}

    def _agent(self) -> Json | None:
        agent, seat = self._current(), next(reversed(self._seats), None)
        state = "waiting for you" if any(self._seats.values()) else seat and seat.turn.state
        if seat and (agent is None or seat.turn not in agent.session._running):
            # It is another agent's turn, or another session's.
            blank: Json = {"model": "", "context": None, "settings": []}
            return {"title": seat.turn.agent, "state": state, "cwd": seat.turn.cwd, **blank}
        if agent is None:
            return None
        session = agent.session
        if self._restarting:
            state = "restarting"
        elif not (agent.connected or session._dormant):
            state = "not running"
        model, usage = session._conversation.settings.find("model"), session.usage
        used, size = usage.context_used, usage.context_size
        return {
            "title": agent.title,
            "model": model.shown if model else "",
            "state": state or "idle",
            "context": used / size if used is not None and size else None,
            "cwd": agent._launch.roots.named[0],
            "settings": [
                {"id": s.id, "name": s.name, "value": s.value, "choices": s.choices}
                for s in session.config.values()
            ],
        }

    def _on_hello(self, client: str, message: Json) -> None:
        self.publish(again=True)
        for seat in self._seats:
            seat.check()

    def _on_click(self, client: str, message: Json) -> None:
        for seat in self._seats:
            if seat.id == message.get("turn") and seat.on_message:
                return seat.on_message(as_dict(message.get("message")))

    def _on_stop(self, client: str, message: Json) -> None:
        for seat in self._seats:
            seat.control.stop_now("button")

    def _on_set(self, client: str, message: Json) -> None:
        key, value = as_text(message.get("key")), str(message.get("value"))
        self._attempt(client, lambda agent: agent.session._choose(key, value))

    async def _restart(self, agent: Agent) -> None:
        if self._restarting:
            return
        self._restarting = True
        for turn in agent.session._running:  # So that Run All does not go on without the answer.
            turn._control.stop_now("button")
        self.publish()
        try:
            await agent._restart()
        finally:
            self._restarting = False

    def _attempt(self, client: str, work: Callable[[Agent], Coroutine[Any, Any, None]]) -> None:
        async def run() -> None:
            try:
                if (agent := self._current()) is None:
                    raise AcpError('This is for an agent that "%acp connect" has connected.')
                await work(agent)
            except AcpError as error:
                self._link.send("notify", {"message": secrets.mask(str(error))}, to=client)
            finally:
                self.publish()

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._tasks.discard)
