"""Sends the extension the status of the agent and its turns, and handles its events."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, assert_never

from acp_notebook.client.agents import Agents
from acp_notebook.engine.control import Control
from acp_notebook.errors import AcpError
from acp_notebook.jupyter.kernel.tap import Origin
from acp_notebook.jupyter.lab import footers
from acp_notebook.jupyter.lab.front_ends import root_of
from acp_notebook.jupyter.lab.link import Link
from acp_notebook.jupyter.lab.questions import open_question
from acp_notebook.messages.canvas import CanvasMessage
from acp_notebook.messages.panel import AsideAsked, MentionTyped
from acp_notebook.messages.sharing import BoardEvent, NoteKept, StopSharingClicked
from acp_notebook.messages.turns import (
    AgentStatus,
    CanvasEvent,
    DetailOpened,
    Footer,
    FooterClicked,
    Hello,
    Notify,
    OpenQuestion,
    OptionChosen,
    RestartClicked,
    Sharing,
    ShowDetail,
    Status,
    StopClicked,
    TurnLost,
    TurnsShown,
    TurnStatus,
    Used,
    WindowEvent,
)
from acp_notebook.shapes import clip
from acp_notebook.transcript.entries import Entry, Message
from acp_notebook.transcript.states import StopCause
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.held import held

REPEAT_SECONDS = 1.0
"""During a turn the status is repeated, since that is how a page that has just loaded finds us."""


class ShownTurn(Protocol):
    """A running turn's place: its prompt's cell, or for an aside the side panel."""

    id: str
    turn: Transcript
    control: Control
    cell_id: str
    edited_cell: str
    window: str
    widget_id: str
    is_aside: bool

    def tick(self) -> None:
        """Is called every second, and when a window comes or is taken into use."""

    def on_message(self, message: CanvasMessage) -> None: ...

    def show_again(self, client: str) -> None: ...


class StatusBar:
    """The kernel's side of the status bar. Use it on the event loop."""

    def __init__(
        self,
        link: Link,
        agents: Agents,
        is_busy: Callable[[], bool],
        sharing: Callable[[], Sharing | None],
    ) -> None:
        """`is_busy` says whether a cell is running."""
        self._sharing = sharing
        self._is_busy = is_busy
        self._link = link
        self._agents = agents
        self._workspace = agents.host.workspace
        self._turns: dict[ShownTurn, dict[Entry, OpenQuestion]] = {}
        """The running turns, each with its open questions."""
        self._sent: Status | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._restarting = False
        self._listeners: list[Callable[[], None]] = []
        link.subscribe(self._on_event)

    def subscribe(self, listener: Callable[[], None]) -> None:
        """Has `listener` called whenever the status or the history may have changed."""
        self._listeners.append(listener)

    def announce_to(self, origin: Origin) -> None:
        """Sends the status to a notebook that has run a cell."""
        self._link.greet(origin.hello)
        self.publish(again=origin.client not in self._link.windows)

    def follow(self, shown: ShownTurn) -> None:
        """Keeps the status up to date with a turn, until it ends."""
        asking: dict[Entry, OpenQuestion] = {}
        self._turns[shown] = asking

        def changed(entry: Entry | None) -> None:
            if shown.turn.done:
                self._turns.pop(shown, None)
            elif type(entry) is Message:  # By far the most changes, and never a question.
                return
            elif entry is not None:
                question = open_question(entry, shown.turn)
                was_open = asking.pop(entry, None)
                if question:
                    asking[entry] = question
                elif not was_open:
                    return
            self.publish()

        shown.turn.listeners.append(changed)
        self.publish()

    def publish(self, *, again: bool = False) -> None:
        """Sends the status if it has changed, or with `again` in any case."""
        if not (again or self._link.windows):
            return
        for listener in self._listeners:
            listener()
        status = self._status()
        if again or status != self._sent:
            self._sent = status
            self._link.send(status)
        is_working = self._turns or (status.sharing and status.sharing["state"])
        if is_working and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(REPEAT_SECONDS, self._repeat)

    def _repeat(self) -> None:
        self._timer = None
        for shown in self._turns:
            shown.tick()
        self.publish(again=bool(self._link.windows))

    def _status(self) -> Status:
        turns: list[TurnStatus] = [
            {
                "id": shown.id,
                "agent": shown.turn.agent,
                "cell": shown.cell_id or shown.edited_cell,
                "window": shown.window,
                "widget": shown.widget_id,
                "is_aside": shown.is_aside,
                "prompt": clip(shown.turn.prompt, 1000, known_only=True) if shown.is_aside else "",
                "question": next(iter(asking.values()), None),
            }
            for shown, asking in self._turns.items()
        ]
        root = next(filter(None, map(root_of, self._link.windows.values())), "")
        agent = self._agents.current
        sharing = self._sharing()
        is_settled = not (turns or (sharing and sharing["is_changing"]))
        return Status(
            agent=self._agent(),
            turns=turns,
            footers=footers.buttons(self._workspace.history) if is_settled else [],
            sharing=sharing,
            can_ask_again=bool(agent and not (agent.journal and agent.journal.replay_only)),
            root=str(root),
            known=list(self._link.windows),
            in_use=self._link.in_use,
        )

    def _agent(self) -> AgentStatus | None:
        """Returns what the status bar shows: the agent of the latest turn, else the current one."""
        agent = self._agents.current
        latest = next(reversed(self._turns), None)
        if latest and (agent is None or latest.turn not in agent.engine.current.running):
            # It is another agent's turn, or another session's.
            return {
                "title": latest.turn.agent,
                "model": "",
                "state": self._turn_state(latest),
                "context": None,
                "cwd": latest.turn.cwd,
                "settings": [],
            }
        if agent is None:
            return None
        session = agent.engine.current
        if self._restarting:
            state = "restarting"
        elif not (agent.connected or session.is_dormant):
            state = "not running"
        else:
            state = self._turn_state(latest) if latest else "idle"
        settings = session.conversation.settings
        model = settings.find("model")
        used = session.conversation.usage.context_used
        size = session.conversation.usage.context_size
        return {
            "title": agent.title,
            "model": model.shown if model else "",
            "state": state,
            "context": used / size if used is not None and size else None,
            "cwd": session.launch.roots.named[0],
            "settings": [
                {"id": each.id, "name": each.name, "value": each.value, "choices": each.choices}
                for each in settings.all()
            ],
        }

    def _turn_state(self, shown: ShownTurn) -> str:
        has_open_question = any(self._turns.values())
        return "waiting for you" if has_open_question else shown.turn.state

    def _on_event(self, client: str, event: WindowEvent) -> None:
        by_id = {shown.id: shown for shown in self._turns}
        match event:
            case Hello() | Used():
                self.publish(again=True)
                for each in self._turns:
                    each.tick()
            case CanvasEvent(turn, message):
                if shown := by_id.get(turn):
                    shown.on_message(message)
            case TurnLost(turn):
                if shown := by_id.get(turn):
                    shown.show_again(client)
            case DetailOpened(digest):
                if html := held(digest):
                    self._link.send(ShowDetail(digest, html), to=client)
            case StopClicked():
                for shown in self._turns:
                    shown.control.stop_now(StopCause.BUTTON)
            case RestartClicked():
                self.attempt(client, self._restart())
            case OptionChosen(key, value):
                self.attempt(client, self._choose(key, str(value)))
            case FooterClicked(button, cell):
                self.attempt(client, self._on_footer(client, button, cell))
            case TurnsShown() | BoardEvent() | NoteKept() | StopSharingClicked():
                pass  # `Drawings` or `Lending` answers it.
            case AsideAsked() | MentionTyped():
                pass  # `Asides` answers it.
            case _:
                assert_never(event)

    async def require_rest(self) -> None:
        """Raises unless a rewind can begin now."""
        if self._is_busy():
            raise AcpError("A cell is running. Try again when it has ended.")
        self._agents.require_idle()
        await self._agents.host.end_outside_work()

    async def _on_footer(self, client: str, button: Footer, cell: str) -> None:
        await self.require_rest()
        if self._workspace.is_restoring:  # It is a second click, or one that was meant before.
            return
        if notice := await footers.act_on(self._workspace, button, cell):
            self._link.send(notice, to=client)

    async def _choose(self, key: str, value: str) -> None:
        await self._agents.find().engine.current.choose(key, value)

    async def _restart(self) -> None:
        agent = self._agents.find()
        if self._restarting:
            return
        self._restarting = True
        # They fail as if stopped, so that Run All does not go on without their answers.
        for turn in agent.engine.current.running:
            turn.control.stop_now(StopCause.BUTTON)
        self.publish()
        try:
            await agent.engine.restart()
        finally:
            self._restarting = False

    def attempt(self, client: str, work: Coroutine[Any, Any, None]) -> None:
        """Does what a click asked for. A failure is shown in the window that asked."""

        async def run() -> None:
            try:
                await work
            except AcpError as error:
                self._link.send(Notify(str(error), "error"), to=client)
            finally:
                self.publish()

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
