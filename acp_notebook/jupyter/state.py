"""What one IPython shell holds: its agents, and its host. It outlives `%reset` and reloads."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from acp_notebook.jupyter.kernel.history import History

if TYPE_CHECKING:
    from collections.abc import Callable

    from acp_notebook.client.agent import Agent
    from acp_notebook.client.agents import Agents
    from acp_notebook.jupyter.hosts import ShellHost
    from acp_notebook.views.cards import Card


class State:
    """All that is slow to import is made on first use."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.history = History(shell)
        self._freeze_selectors: Callable[[], None] = lambda: None

    @cached_property
    def host(self) -> ShellHost:
        from acp_notebook.jupyter.hosts import KernelHost, ShellHost

        if hasattr(getattr(self.shell, "kernel", None), "iopub_socket"):
            return KernelHost(self.shell, self.history)
        return ShellHost(self.shell, self.history)

    @property
    def agents(self) -> Agents:
        return self.host.agents

    @property
    def current(self) -> Agent | None:
        return self.agents.current

    def agent(self, name: str | None = None) -> Agent:
        return self.agents.find(name)

    def show(self, card: Card) -> None:
        self.host.display()(card.bundle(), True)

    def store(self, name: str | None, value: object) -> None:
        """Sets the variable that a magic's -o names, if it names one."""
        if name:
            self.shell.user_ns[name] = value

    def freeze_selectors(self, next_ones: Callable[[], None] = lambda: None) -> None:
        """Turns the selectors of `%acp config` into a table. `next_ones` does so for new ones."""
        self._freeze_selectors()
        self._freeze_selectors = next_ones


def state_of(shell: Any) -> State:
    if "acp_notebook" not in shell.meta:
        shell.meta["acp_notebook"] = State(shell)
    state: State = shell.meta["acp_notebook"]
    return state
