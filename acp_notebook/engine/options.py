"""The options of an agent and of a turn. They are frozen, and passed in."""

from __future__ import annotations

from dataclasses import dataclass, field

from acp_notebook import limits
from acp_notebook.errors import AcpError, UsageError
from acp_notebook.permissions.policy import Policy


@dataclass(frozen=True)
class AgentOptions:
    """What can change while the agent's process keeps running. `Launch` has the rest."""

    name: str
    policy: Policy = field(default_factory=Policy)
    timeout: float = limits.HANDSHAKE_SECONDS
    """How long the agent has to answer any request but a prompt."""
    model: str | None = None
    instructions: str = ""
    """The user's standing instructions, for each session."""
    max_cost: float | None = None
    checkpoint_size: int | None = None
    continues: bool = False
    """Whether to resume the last session. Its id is then saved even with no notebook."""
    is_manual: bool = False
    """The user sends the messages, from `initialize` on."""
    is_lazy: bool = False
    """The agent is not started, and no session is opened, until something needs it."""
    refusal_to_start: AcpError | None = None
    """If the agent must never start, the error for whatever needs it."""

    @property
    def standing_instructions(self) -> str:
        """The instructions as the agent is given them, or ""."""
        return self.instructions and f"The user's standing instructions:\n{self.instructions}"


@dataclass(frozen=True)
class TurnOptions:
    """How a turn is shown and waited for."""

    background: bool = False
    quiet: bool = False
    """Only questions and failures are shown."""
    alone: bool = False
    """The turn is all that its cell shows."""
    is_a_batch: bool = False
    takes_text: bool = False
    """Whether the user can add text while the turn runs."""
    takes_fresh: bool = False
    """Whether it comes from a prompt cell in which --fresh would ask the agent again."""


def seconds(timeout: float | None) -> float | None:
    """Returns a timeout that the user gave, after checking it."""
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        raise UsageError(f"A timeout is a number of seconds above 0, not {timeout!r}.")
    return timeout
