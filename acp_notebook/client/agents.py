"""A kernel's agents by name, whether a magic or a program connected them, and its history."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from acp_notebook.client.agent import Agent
from acp_notebook.client.connecting import Plan, confirmed
from acp_notebook.client.restoring import Restorer
from acp_notebook.engine.connector import Connector, Progress, ignore_progress
from acp_notebook.engine.host import Host
from acp_notebook.errors import AuthRequired, UsageError, did_you_mean
from acp_notebook.threads import event_loop
from acp_notebook.transcript.changes import Changes

Starting = Callable[[Progress], Coroutine[Any, Any, None]]
Run = Callable[[Starting], object]
"""Runs work that starts an agent, and may show its progress."""


def run_silently(work: Starting) -> None:
    event_loop.block(lambda: work(ignore_progress))


@dataclass(frozen=True)
class Line:
    """What tells one `%acp connect` from another, as it was typed, so that `%cd` changes none."""

    name: str | None
    folders: tuple[str | None, ...]


@dataclass(frozen=True)
class Connected:
    agent: Agent
    was_kept: bool = False
    """An earlier run of the same line had connected it."""
    was_restarted: bool = False
    has_new_policy: bool = False
    replaced: list[str] = field(default_factory=list)
    """The names of the other agents that it has disconnected."""


@dataclass(frozen=True)
class HistoryEntry:
    """One turn of the kernel. Its `changes.rewound` says whether it has been taken back."""

    number: int
    agent: str
    prompt: str
    changes: Changes


class Agents:
    """There is one for each kernel or script."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.restorer = Restorer(host, self.require_idle)
        self._all: dict[Agent, Line | None] = {}
        """The oldest is first. One that a program connected has no line."""
        self._chosen: list[Agent] = []
        """The agents that a magic has made current. The latest is last."""
        self._connectors: WeakSet[Connector] = WeakSet()
        """Also those of closed agents, which a program may restart. Use it on the event loop."""

    @property
    def by_name(self) -> dict[str, Agent]:
        """A program may connect several of one name. All but the latest then get a number."""
        named: dict[str, Agent] = {}
        latest_first = list(self._all.items())[::-1]
        for agent, _ in sorted(latest_first, key=lambda each: each[1] is None):
            names = (agent.name, *(f"{agent.name}-{n}" for n in range(2, len(named) + 3)))
            named[next(name for name in names if name not in named)] = agent
        return named

    @property
    def chosen(self) -> Agent | None:
        return next(reversed(self._chosen), None)

    @property
    def current(self) -> Agent | None:
        """The agent for `%%prompt`. One that a program connects never displaces a chosen one."""
        return self.chosen or next(iter(self.by_name.values()), None)

    def find(self, name: str | None = None) -> Agent:
        """Returns the agent of that name, or else the current one."""
        named = self.by_name
        if self.current is None:
            raise UsageError(
                'No agent is connected. Run "%acp connect demo" to try one that needs no key, '
                'or "%acp agents" to see what is installed.'
            )
        if name and name not in named:
            raise UsageError(
                f'No agent is named "{name}".{did_you_mean(name, list(named))} '
                f"Connected: {', '.join(named)}."
            )
        return named[name] if name else self.current

    def use(self, agent: Agent) -> None:
        self._chosen = [*(each for each in self._chosen if each is not agent), agent]

    def disconnect(self, agent: Agent) -> None:
        """Ends the agent. Its turns stay in the history, and can still be rewound."""
        self._chosen = [each for each in self._chosen if each is not agent]
        agent.close()

    def _on_close(self, agent: Agent) -> None:
        """A chosen agent stays, so that the prompts that were meant for it go to no other."""
        if agent not in self._chosen:
            self._all.pop(agent, None)

    def connect(self, plan: Plan, line: Line | None = None, run: Run = run_silently) -> Connected:
        """Connects an agent. With the `line` of a magic, it also becomes the current one.

        The same line then keeps its agent, and one with no name replaces the last such.
        """
        if line and (kept := self._connected_by(line, plan)):
            return self._keep(kept, plan, run)
        plan = confirmed(plan, self.host)
        agent = Agent(plan, self.host, self._on_close)
        try:
            if not plan.options.is_lazy:
                run(agent.engine.start)
        except AuthRequired as error:
            error.agent = agent
            self._add(agent, line)
            raise
        except BaseException:
            agent.close()
            raise
        return Connected(agent, replaced=self._add(agent, line))

    def _connected_by(self, line: Line, plan: Plan) -> Agent | None:
        same = (agent for agent, typed in self._all.items() if typed == line)
        return next((agent for agent in same if plan.can_keep(agent.engine.connector)), None)

    def _keep(self, agent: Agent, plan: Plan, run: Run) -> Connected:
        has_new_policy = plan.options.policy != agent.engine.connector.options.policy
        agent.reconfigure(plan)
        if has_new_policy:
            agent.permissions(reset=True)
        self.use(agent)
        self._resize_budget()
        is_down = not (plan.options.is_lazy or (agent.connected and agent.session.id))
        if is_down:
            run(agent.engine.restart)
        if plan.options.continues and not agent.engine.current.has_history:
            run(agent.engine.continue_last_session)
            return Connected(agent)
        return Connected(agent, True, is_down, has_new_policy)

    def _add(self, agent: Agent, line: Line | None) -> list[str]:
        """Returns the names of the other agents that it replaces."""
        replaced = []
        for other, typed in list(self._all.items()):
            if line and typed and (other.name == agent.name or not (line.name or typed.name)):
                with contextlib.suppress(KeyboardInterrupt):
                    self.disconnect(other)
                replaced.append(other.name)
        self._all[agent] = line
        event_loop.soon(self._connectors.add, agent.engine.connector)
        if line:
            self.use(agent)
        self._resize_budget()
        return [name for name in replaced if name != agent.name]

    def _resize_budget(self) -> None:
        """The kernel has one budget. The latest agent that was given a size decides it."""
        sizes = [agent.engine.connector.options.checkpoint_size for agent in list(self._all)]
        size = next((size for size in reversed(sizes) if size is not None), None)
        if size != self.host.workspace.budget.size:
            self.host.workspace.budget.resize(size)

    def require_idle(self) -> None:
        for connector in self._connectors:
            if connector.running:
                raise UsageError(
                    f"A turn of {connector.name} is still running. Stop it, or wait for it."
                )

    def history(self) -> list[HistoryEntry]:
        """Returns the kernel's turns, oldest first."""
        return [
            HistoryEntry(each.number, each.agent, each.prompt, each.changes)
            for each in self.host.workspace.history
        ]
