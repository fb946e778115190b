"""Plays a recorded turn back. Only its kernel code is done again."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import final_answer
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import JournalError
from acp_notebook.journal.codec import PortablePaths, to_entry
from acp_notebook.journal.format1 import Format1
from acp_notebook.journal.matching import Match
from acp_notebook.journal.waiting import WaitingCode
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.notebooks.runs import RecordedRun, recorded_runs
from acp_notebook.shapes import as_dict, as_list, as_number, as_text, one_line
from acp_notebook.transcript.entries import Entry, Notice
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Kind, Severity, StopReason, ToolStatus, TurnState
from acp_notebook.transcript.tool_calls import Failure, ToolCall
from acp_notebook.transcript.turn import Usage
from acp_notebook.workspace.kernel import Event, record
from acp_notebook.workspace.workspace import Workspace

_ASK_AGAIN = "add --fresh to ask the agent again"


class AnswerDoesNotFit(Exception):
    """The recorded answer does not fit the schema that is asked for."""


def _difference(recorded: RecordedRun, run: Run) -> str:
    """Says how a new run ended otherwise. Empty if it ended the same way."""
    traceback = run.failure.traceback if run.failure else "it was stopped"
    now = one_line(secrets.mask(traceback.rpartition("\n")[2]))
    if recorded.ok or recorded.completed is not None:
        if run.ok:
            return ""
        return (
            f"Code that worked when this turn was recorded has now failed: {now}. "
            f"Run the cells that it depends on, or {_ASK_AGAIN}."
        )
    if run.ok:
        outcome = "has now worked"
    elif run.failure and recorded.error in ("", run.failure.signature):
        return ""
    else:
        outcome = f"has now failed otherwise ({now})"
    then = f" ({recorded.error})" if recorded.error else ""
    return (
        f"Code that failed when this turn was recorded{then} {outcome}, so the variables are "
        "not as they were then. The rest of the turn's code was not run. "
        f"Restart the kernel and run all, or set the variables up again and {_ASK_AGAIN}."
    )


class Replay:
    def __init__(
        self,
        turn: RunningTurn,
        request: Request,
        match: Match,
        paths: PortablePaths,
        format_1: Format1 | None,
        waiting: WaitingCode,
    ) -> None:
        """Raises AnswerDoesNotFit before anything has been shown or run."""
        self._turn = turn
        self._request = request
        self._match = match
        self._format_1 = format_1
        self._head, *self._lines, self._end = paths.restored(match.record.lines)
        self._entries: list[Entry] = [to_entry(line) for line in self._lines]
        self._runs = recorded_runs(self._lines)
        self._waiting = waiting
        self._value = self._read_value()

    def _read_value(self) -> Any:
        if self._request.answer is None:
            return None
        text = final_answer(self._entries)
        try:
            for mark in map(as_text, as_list(self._head.get("masked"))):
                text = text.replace(mark, secrets.unmask_by_name(mark))
            return self._request.answer.read(text, is_recorded=True)
        except Unresolved as why:
            raise JournalError(
                f"The recorded value cannot be given: {why}. Set it, or {_ASK_AGAIN}."
            ) from None
        except ValueError:
            raise AnswerDoesNotFit from None

    async def play(self, workspace: Workspace) -> str:
        """Returns the recorded stop reason."""
        turn = self._turn
        control = turn.control
        self._show()
        interrupt = control.interrupt if self._request.main_thread else None
        account = await workspace.take_checkpoint() if self._runs else None
        policy = self._request.policy
        workspace.begin(control.questions, policy, interrupt, control.front_end, account, turn.runs)
        try:
            await self._run_code(workspace)
        finally:
            workspace.end(cancelled=True)
            await workspace.take_stock(turn)
        turn.elapsed = as_number(self._end.get("seconds"))
        turn.value = self._value
        return StopReason.read(str(self._end["stop"]))

    def _show(self) -> None:
        turn = self._turn
        head = self._head
        turn.replayed = head["date"][:10] or "earlier"
        turn.record = [head, *self._lines, self._end]
        turn.session_id = as_text(head.get("session"))
        turn.agent = as_text(head.get("by")) or turn.agent
        turn.title = as_text(self._end.get("title"))
        turn.attachments = [as_text(label) for label in as_list(head.get("labels"))]
        usage = as_dict(self._end.get("usage"))
        for field in fields(Usage):
            if field.name in usage:
                read = as_text if field.name == "currency" else as_number
                setattr(turn.usage, field.name, read(usage[field.name]))
        if self._match.changed:
            self._mark_stale()
        for entry in self._entries:
            turn.add(entry)
        turn.set_state(TurnState.REPLAYING)

    def _mark_stale(self) -> None:
        turn = self._turn
        turn.stale = True
        what = f"{', '.join(self._match.changed)} changed since it was recorded"
        turn.add(
            Notice(Severity.WARNING, f"This replay is stale: {what}.", "Add --fresh to ask again.")
        )
        if self._request.goes_to_a_program:
            prompt = one_line(self._head["prompt"], 60)
            turn.control.warning = f'The replayed answer to "{prompt}" is stale: {what}.'

    def _call_of(self, run: RecordedRun) -> ToolCall:
        call = self._entries[run.line]
        assert isinstance(call, ToolCall)
        return call

    async def _run_code(self, workspace: Workspace) -> None:
        runs = [run for run in self._runs if not run.cell_id]
        kernel = workspace.kernel.kernel
        self._skip([run for run in self._runs if run.cell_id], "its cell runs it")
        if workspace.gate.policy.denies(Kind.KERNEL):
            return self._skip(runs, "--deny kernel")
        if kernel is None:
            return self._skip(runs, "no kernel is offered")
        left = list(runs)
        try:
            if any(run.was_stopped for run in runs):
                raise JournalError(
                    "Some of this turn's code was stopped halfway when it was recorded, so the "
                    f"same variables cannot be made again. No code was run. To go on, {_ASK_AGAIN}."
                )
            for run in runs:
                code = self._with_secrets(run.code)
                left.remove(run)
                if run.follows and run.only_looked:
                    self._skip([run], "it only looked at what the turn's cells make")
                elif run.follows:
                    self._waiting.add(kernel, run, code)
                    self._call_of(run).write("It runs again after the cell that it followed.")
                else:
                    await self._run_again(workspace, run, code)
        finally:
            self._skip(left, "the replay ended before it")

    def _skip(self, runs: list[RecordedRun], why: str) -> None:
        for call in map(self._call_of, runs):
            call.status = ToolStatus.SKIPPED
            call.write(f"Not run again: {why}.")
            self._turn.changed(call)

    def _with_secrets(self, code: str) -> str:
        try:
            if self._format_1:
                return self._format_1.unmask(code)
            return secrets.unmask_by_name(code, "python")
        except Unresolved as why:
            raise JournalError(
                f"The recorded code was not run: {why}. A journal never holds a secret. "
                f"Set a variable or an environment variable of that name, or {_ASK_AGAIN}."
            ) from None

    async def _run_again(self, workspace: Workspace, recorded: RecordedRun, code: str) -> None:
        call = self._call_of(recorded)
        assert call.action

        def show(event: Event) -> None:
            record(call, event)
            self._turn.changed(call)

        status = call.status
        call.status = ToolStatus.IN_PROGRESS
        run = await workspace.kernel.run_code(call.action, code, show, recorded.completed)
        difference = _difference(recorded, run)
        if difference:
            call.status = ToolStatus.COMPLETED if run.ok else ToolStatus.FAILED
            self._turn.changed(call)
            raise JournalError(difference)
        call.status = status
        if recorded.completed is not None:
            show(Failure(recorded.traceback))
        self._turn.changed(call)
