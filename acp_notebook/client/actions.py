"""What can be done with a session. An agent offers the same for its current session."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, TypedDict, TypeVar, Unpack

from acp_notebook.batches.batch import Batch
from acp_notebook.client.mapping import MapOptions, plan_batch, run_batch, run_batch_async
from acp_notebook.client.restoring import Restorer
from acp_notebook.client.sending import Recipient
from acp_notebook.client.turn import Turn
from acp_notebook.engine.prompt_request import prepare
from acp_notebook.engine.session import SessionState
from acp_notebook.permissions.policy import Kinds
from acp_notebook.snapshots.report import UndoReport
from acp_notebook.threads import event_loop

T = TypeVar("T")


class Options(TypedDict, total=False):
    """The keywords of `prompt` and `aprompt`."""

    allow: Kinds
    deny: Kinds
    timeout: float | None
    schema: Any
    context: bool
    fresh: bool
    model: str | None
    max_cost: float | None
    quiet: bool


class SessionActions:
    @property
    def recipient(self) -> Recipient:
        """Where prompts go. It is internal."""
        raise NotImplementedError

    @property
    def _state(self) -> SessionState:
        return self.recipient.session

    def _block(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Runs the engine's work on the event loop, and waits for it."""
        self._state.connector.require_this_process()
        return event_loop.block(work)

    def prompt(
        self, text: str, *attachments: Any, background: bool = False, **options: Unpack[Options]
    ) -> Turn:
        """Sends a prompt, and returns the finished turn.

        Args:
            text: What you want from the agent.
            attachments: Values, figures or `pathlib.Path`s to send with it.
            background: Return the turn at once. Use its `wait()` later.
            allow: Kinds of action to allow in this turn, such as "edit,kernel".
            deny: Kinds of action to deny in this turn.
            timeout: Cancel the turn after this many seconds, and raise `AgentTimeout`.
            schema: A type, such as `list[str]`. The checked answer is put in `turn.value`.
            context: Also send the cells that you have run since the last turn.
            fresh: Ask the agent again, although the journal has an answer.
            model: The model for this turn alone.
            max_cost: Stop the turn once it has cost this much, and raise `LimitExceeded`.
            quiet: Show only questions and failures.

        Example:
            agent.prompt("Which columns hold dates?", sales, schema=list[str]).value
        """
        request = prepare(self._state, text, attachments, **options)
        return self.recipient.send(request, background=background)

    async def aprompt(self, text: str, *attachments: Any, **options: Unpack[Options]) -> Turn:
        """Does what `prompt` does, and is awaited. Turns of different sessions run side by side."""
        return await self.recipient.send_async(prepare(self._state, text, attachments, **options))

    def map(self, template: str, rows: Any, **options: Unpack[MapOptions]) -> Batch:
        """Sends one prompt for each row, each in a fresh conversation, and returns the answers.

        If it is stopped, interrupted or fails, the exception's `batch` has the finished rows, and
        the same call goes on with the rest.

        Args:
            template: The prompt, in which `{column}` stands for a row's value.
            rows: A pandas, polars or Arrow table, a Series, or an iterable of dicts or of plain
                values, whose column is `{value}`.
            schema: A type, such as `bool`, for each row's answer.
            sample: Ask only this many rows, chosen by a fixed seed, and estimate the rest. The full
                run reuses their answers.
            concurrency: How many prompts are out at once. By default it suits the agent.
            retries: How often a row that failed is asked again. By default 2.
            max_cost: Send no more once this run has cost this much, and raise `LimitExceeded`.
            batch_size: How many rows go in one prompt. By default 1.
            executor: A `concurrent.futures.Executor`, whose workers each start the agent.
            model: The model for this batch alone.
            allow: What a row may do, such as "read(docs/**)". By default it has no tools.
            deny: What it may not do.
            timeout: The seconds for one prompt. By default 600.
            fresh: Ask again, although earlier runs have answers.

        Example:
            agent.map("Is this about delivery? {text}", reviews, schema=bool).join()
        """
        return run_batch(self.recipient, plan_batch(self._state, template, rows, **options))

    async def amap(self, template: str, rows: Any, **options: Unpack[MapOptions]) -> Batch:
        """Does what `map` does, and is awaited."""
        return await run_batch_async(
            self.recipient, plan_batch(self._state, template, rows, **options)
        )

    def configure(self, key: str, value: str | bool) -> None:
        """Sets an option of the session, such as "model" or "mode". `session.config` lists them.

        While a journal keeps the agent from starting, the option is set when it starts.
        """
        connector = self._state.connector
        if (
            (journal := self.recipient.journal)
            and self._state.is_dormant
            and not connector.is_connected
        ):
            journal.check_option(connector.name, key)
        self._block(lambda: self._state.choose(key, value))

    def cancel(self) -> None:
        """Cancels the session's turns that are running or queued."""
        self._state.connector.require_this_process()
        self._state.cancel()

    def undo(self) -> UndoReport:
        """Rewinds the files and cells of the session's last turn, and leaves the variables.

        The report lists what was `restored`, what was `refused`, and what is `irreversible`.
        """
        return self._restorer().undo()

    def rewind(self, turns: int = 1, force: bool = False, dry_run: bool = False) -> UndoReport:
        """Puts variables, files and cells back as they were before the session's last turns.

        Returns a report like that of `undo`.

        Args:
            turns: How many turns to take back.
            force: Also restore what you have changed since, and the files that changed during the
                turns but are not known to be the agent's. Right after a rewind that left
                something, this finishes that rewind.
            dry_run: Change nothing, and report what would happen.
        """
        return self._restorer().rewind(turns, None, force, dry_run)

    def redo(self) -> UndoReport:
        """Takes back the session's last `undo` or `rewind`, and returns a report like theirs."""
        return self._restorer().redo()

    def _restorer(self) -> Restorer:
        session = self._state
        session.connector.require_this_process()
        return Restorer(session.connector.host, session.require_idle, session.actor)
