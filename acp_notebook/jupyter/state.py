"""What one IPython shell holds: its agents, and its host. It outlives `%reset` and reloads."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from acp_notebook.errors import UsageError, did_you_mean
from acp_notebook.jupyter.kernel.history import History

if TYPE_CHECKING:
    from collections.abc import Callable

    from acp_notebook.client.agent import Agent
    from acp_notebook.jupyter.hosts import ShellHost


class State:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.history = History(shell)
        self.agents: dict[str, Agent] = {}
        """The current one is last."""
        self.typed: dict[Agent, tuple[object, ...]] = {}
        """The name and folders that each was connected with, as they were typed."""
        self.freeze_selectors: Callable[[], None] = lambda: None

    @cached_property
    def host(self) -> ShellHost:
        from acp_notebook.jupyter.hosts import KernelHost, ShellHost

        if hasattr(getattr(self.shell, "kernel", None), "iopub_socket"):
            return KernelHost(self.shell, self.history, lambda: self.current)
        return ShellHost(self.shell, self.history)

    @property
    def current(self) -> Agent | None:
        return next(reversed(self.agents.values()), None)

    def agent(self, name: str | None = None) -> Agent:
        if self.current is None:
            raise UsageError(
                'No agent is connected. Run "%acp connect demo" to try one that needs no key, '
                'or "%acp agents" to see what is installed.'
            )
        if name and name not in self.agents:
            raise UsageError(
                f'No agent is named "{name}".{did_you_mean(name, list(self.agents))} '
                f"Connected: {', '.join(self.agents)}."
            )
        return self.agents[name] if name else self.current

    def use(self, agent: Agent) -> None:
        self.agents.pop(agent.name, None)
        self.agents[agent.name] = agent

    def drop(self, agent: Agent) -> None:
        del self.agents[agent.name], self.typed[agent]
        agent.close()


def state_of(shell: Any) -> State:
    if "acp_notebook" not in shell.meta:
        shell.meta["acp_notebook"] = State(shell)
    state: State = shell.meta["acp_notebook"]
    return state
