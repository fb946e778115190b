"""A turn as the user holds it."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

from acp_notebook.engine.control import Control
from acp_notebook.engine.turn import (
    RunningTurn,
    refuse_inside_agent_code,
    wait_for,
    wait_for_async,
)
from acp_notebook.errors import UsageError
from acp_notebook.shapes import one_line
from acp_notebook.threads import event_loop
from acp_notebook.transcript.states import StopCause


class Turn(RunningTurn):
    """One prompt and all that came of it. A finished turn can be pickled and copied.

    Attributes:
        prompt: The text that was sent.
        text: The agent's answer, without its thoughts and tool calls. It is also `str(turn)`.
        value: The answer as the type that `schema` asked for, or None.
        tool_calls: What the agent did, each with a `title`, a `kind` and a `status`.
        changes: What it changed: `.variables`, `.files` and `.cells`, each with a `name`, a
            `summary` and a `detail`.
        stop_reason: Why it ended, such as "end_turn", "cancelled" or "error". None while it runs.
        error: The exception that `wait` raises, or None.
        done: Whether it has ended.
        usage: The tokens and the cost, as far as the agent reports them.
        session_id: The agent's id for the conversation.
        replayed: For a turn that came from a journal, the day on which it was recorded.
        stale: Whether it was replayed although something that the agent was given has changed.
    """

    def cancel(self) -> None:
        """Asks the agent to stop. The turn then ends with the stop reason "cancelled"."""
        self.control.stop(StopCause.CANCEL)

    def steer(self, text: str) -> None:
        """Adds to a running turn. If the agent cannot take that, it is sent as the next prompt."""
        if self.done:
            raise UsageError("This turn has ended. Send the text as a new prompt.")
        event_loop.soon(self.control.add_text, text)

    def wait(self) -> Turn:
        """Blocks until a background turn has ended, and returns it. Raises the turn's error."""
        if not self.done:
            refuse_inside_agent_code()
        wait_for(self)
        return self

    def __await__(self) -> Generator[Any, None, Turn]:
        yield from wait_for_async(self, may_run_code=lambda: True).__await__()
        return self

    def __getstate__(self) -> dict[str, Any]:
        if not self.done:
            raise UsageError("A running turn cannot be pickled or copied. Call its wait() first.")
        state: dict[str, Any] = vars(self) | {"listeners": []}
        del state["control"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.control = Control()
        self.control.future.set_result(None)

    def __repr__(self) -> str:
        return f"<Turn {self.stop_reason or self.state}: {one_line(self.text, 60)!r}>"
