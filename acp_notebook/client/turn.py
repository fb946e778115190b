"""A turn as the user holds it."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from typing import Any

from acp_notebook.engine.turn import (
    RunningTurn,
    refuse_inside_agent_code,
    wait_for,
    wait_for_async,
)
from acp_notebook.errors import AcpError, JournalError, UsageError
from acp_notebook.shapes import one_line
from acp_notebook.threads import event_loop
from acp_notebook.transcript.changes import Changes
from acp_notebook.transcript.states import StopCause
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Usage


class Turn:
    """One prompt and all that came of it. A finished turn can be pickled and copied."""

    def __init__(self, turn: RunningTurn) -> None:
        self._turn = turn

    @property
    def prompt(self) -> str:
        """The text that was sent."""
        return self._turn.prompt

    @property
    def text(self) -> str:
        """The agent's answer, without its thoughts and tool calls. It is also `str(turn)`."""
        return self._turn.text

    @property
    def value(self) -> Any:
        """The answer as the type that `schema` asked for, or None. Raises if it is out of date."""
        if self._turn.value is not None and (why := "; ".join(self._turn.reasons_out_of_date)):
            raise JournalError(
                f'The answer to "{one_line(self.prompt, 60)}" is out of date: {why}. '
                "Run its prompt again with the agent. Its old words are in .text."
            )
        return self._turn.value

    @property
    def tool_calls(self) -> list[ToolCall]:
        """What the agent did, each with a `title`, a `kind` and a `status`."""
        return self._turn.tool_calls

    @property
    def changes(self) -> Changes:
        """Its `.variables`, `.files` and `.cells`, each with a `name`, `summary` and `detail`."""
        return self._turn.changes

    @property
    def stop_reason(self) -> str | None:
        """Why it ended, such as "end_turn", "cancelled" or "error". None while it runs."""
        return self._turn.stop_reason

    @property
    def error(self) -> BaseException | None:
        """The exception that `wait` raises, or None."""
        if error := self._turn.error:
            _attach(error, self)
        return error

    @property
    def done(self) -> bool:
        """Whether it has ended."""
        return self._turn.done

    @property
    def usage(self) -> Usage:
        """The tokens and the cost, as far as the agent reports them."""
        return self._turn.usage

    @property
    def session_id(self) -> str:
        """The agent's id for the conversation."""
        return self._turn.session_id

    @property
    def replayed(self) -> str | None:
        """For a turn that came from a journal, the day on which it was recorded."""
        return self._turn.replayed

    @property
    def stale(self) -> bool:
        """Whether it is out of date: what the agent was given, or saw, has changed."""
        return bool(self._turn.reasons_out_of_date)

    def cancel(self) -> None:
        """Asks the agent to stop. The turn then ends with the stop reason "cancelled"."""
        self._turn.control.stop(StopCause.CANCEL)

    def steer(self, text: str) -> None:
        """Adds to a running turn. If the agent cannot take that, it is sent as the next prompt."""
        if self.done:
            raise UsageError("This turn has ended. Send the text as a new prompt.")
        event_loop.soon(self._turn.control.add_text, text)

    def wait(self) -> Turn:
        """Blocks until a background turn has ended, and returns it. Raises the turn's error."""
        if not self.done:
            refuse_inside_agent_code()
        with named_in_errors(self):
            wait_for(self._turn)
        return self

    def __await__(self) -> Generator[Any, None, Turn]:
        with named_in_errors(self):
            yield from wait_for_async(self._turn, may_run_code=lambda: True).__await__()
        return self

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Turn {self.stop_reason or self._turn.state}: {one_line(self.text, 60)!r}>"


def _attach(error: BaseException, turn: Turn) -> None:
    if isinstance(error, AcpError | KeyboardInterrupt):
        vars(error)["turn"] = turn


@contextlib.contextmanager
def named_in_errors(turn: Turn) -> Iterator[None]:
    """Gives a failure or an interrupt its `turn`."""
    try:
        yield
    except BaseException as error:
        _attach(error, turn)
        raise
