"""Plays a recorded turn back. Only its kernel code is done again."""

from __future__ import annotations

from typing import Any

from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import JournalError
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.notebooks.placing import Fate, place
from acp_notebook.records.portable import ROOT
from acp_notebook.records.record import RecordedRun, TurnRecord
from acp_notebook.replay import in_cells
from acp_notebook.replay.checking import Checks
from acp_notebook.replay.matching import Match
from acp_notebook.shapes import one_line
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Kind, ToolStatus
from acp_notebook.transcript.tool_calls import Failure, RunOutcome
from acp_notebook.transcript.turn import final_answer
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.cells.layout import layout_of
from acp_notebook.workspace.kernel import Clear, Event, record

_ASK_AGAIN = "add --fresh to ask the agent again"


class AnswerDoesNotFit(Exception):
    """The recorded answer does not fit the schema that is asked for."""


def _difference(recorded: RunOutcome, run: Run) -> str:
    """Says how a new run ended otherwise. Empty if it ended the same way."""
    traceback = run.failure.traceback if run.failure else "it was stopped"
    now = one_line(traceback.rpartition("\n")[2])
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


def _why_out_of_date(match: Match) -> list[str]:
    reasons = []
    if match.changed:
        changed = ", ".join(match.changed).replace(f"{ROOT}/", "")
        reasons.append(f"{changed} changed since it was recorded")
    if match.unchecked:
        unchecked = ", ".join(match.unchecked)
        reasons.append(f"an earlier release recorded it, so {unchecked} could not be checked")
    return reasons


class Replay:
    def __init__(
        self,
        turn: RunningTurn,
        request: Request,
        match: Match,
        restored: TurnRecord,
    ) -> None:
        """Takes a restored copy of the match's record, whose entries become the turn's.

        Raises AnswerDoesNotFit before anything has been shown or run.
        """
        self._turn = turn
        self._request = request
        self._match = match
        self._checks = Checks(turn, restored)
        self._record = restored
        self._runs = restored.runs
        self.activity: Activity | None = None
        self._value = self._read_value()

    def _read_value(self) -> Any:
        if self._request.answer is None:
            return None
        text = final_answer(self._record.entries)
        try:
            for mark in self._record.masked:
                text = text.replace(mark, secrets.unmask_by_name(mark))
            return self._request.answer.read(text, is_recorded=True)
        except Unresolved as why:
            raise JournalError(
                f"The recorded value cannot be given: {why}. Set it, or {_ASK_AGAIN}."
            ) from None
        except ValueError:
            raise AnswerDoesNotFit from None

    async def play(self, session: SessionState) -> str:
        """Returns the recorded stop reason."""
        turn = self._turn
        self._show()
        request = self._request
        options = turn.activity_options(request.policy, has_main_thread=request.main_thread)
        opening = session.workspace.activity(
            session.actor, turn, options, checkpoint=bool(self._runs)
        )
        async with opening as self.activity:
            await self._checks.inspect_before_the_code(self.activity.kernel)
            await self._run_code(self.activity)
            await self._checks.inspect_after_the_code(self.activity.kernel)
        if turn.out_of_date and request.goes_to_a_program:
            prompt = one_line(self._record.query.prompt, 60)
            why = "; ".join(turn.out_of_date)
            turn.warn(f'The replayed answer to "{prompt}" is out of date: {why}.')
        turn.elapsed = self._record.seconds
        turn.value = self._value
        return self._record.stop_reason

    def _show(self) -> None:
        turn = self._turn
        recorded = self._record
        turn.begin_replay(
            recorded.date[:10] or "earlier",
            agent=recorded.agent_title,
            session_id=recorded.session,
            title=recorded.title,
            attachments=recorded.labels,
            usage=recorded.usage,
        )
        for reason in _why_out_of_date(self._match):
            turn.mark_out_of_date(reason)
        self._checks.note_what_cannot_be_checked()
        for entry in recorded.entries:
            turn.add(entry)

    async def _run_code(self, activity: Activity) -> None:
        has_cells = any(run.outcome.cell_id for run in self._runs)
        layout = await layout_of(activity.front_end) if has_cells else None
        placed = place(self._runs, layout)
        in_cells.show_the_rest(self._turn, placed, layout)
        runs = [each.run for each in placed if each.fate is Fate.PROMPT]
        if activity.gate.policy.denies(Kind.KERNEL):
            return self._skip(runs, "--deny kernel")
        if activity.kernel.kernel is None:
            return self._skip(runs, "no kernel is offered")
        left = list(runs)
        try:
            if any(run.outcome.was_stopped and not run.outcome.cell_id for run in self._runs):
                raise JournalError(
                    "Some of this turn's code was stopped halfway when it was recorded, so the "
                    f"same variables cannot be made again. No code was run. To go on, {_ASK_AGAIN}."
                )
            in_cells.require_cells(placed, layout)
            for run in runs:
                code = self._with_secrets(run.code)
                left.remove(run)
                await self._run_again(activity, run, code)
        finally:
            self._skip(left, "the replay ended before it")

    def _skip(self, runs: list[RecordedRun], why: str) -> None:
        for run in runs:
            run.call.skip(why)
            self._turn.changed(run.call)

    def _with_secrets(self, code: str) -> str:
        try:
            return secrets.unmask_by_name(code, "python")
        except Unresolved as why:
            raise JournalError(
                f"The recorded code was not run: {why}. A journal never holds a secret. "
                f"Set a variable or an environment variable of that name, or {_ASK_AGAIN}."
            ) from None

    async def _run_again(self, activity: Activity, recorded: RecordedRun, code: str) -> None:
        call = recorded.call
        outcome = recorded.outcome
        assert call.action

        def show(event: Event) -> None:
            record(call, event)
            self._turn.changed(call)

        status = call.status
        call.status = ToolStatus.IN_PROGRESS
        record(call, Clear())  # A record may hold the old output.
        run = await activity.kernel.run_code(call.action, code, show, outcome.completed)
        difference = _difference(outcome, run)
        if difference:
            call.status = ToolStatus.COMPLETED if run.ok else ToolStatus.FAILED
            self._turn.changed(call)
            raise JournalError(difference)
        call.status = status
        self._checks.compare_run(outcome, run)
        if outcome.completed is not None:
            show(Failure(outcome.traceback))
        self._turn.changed(call)
