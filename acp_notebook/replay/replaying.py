"""Plays a recorded turn back. Only its kernel code is done again."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.turn import RunningTurn
from acp_notebook.errors import JournalError
from acp_notebook.masking import Unresolved, secrets
from acp_notebook.notebooks.placing import Fate, Layout, place
from acp_notebook.records.portable import ROOT
from acp_notebook.records.record import RecordedRun, TurnRecord
from acp_notebook.replay import in_cells
from acp_notebook.replay.checking import Checks
from acp_notebook.replay.matching import Match
from acp_notebook.shapes import first_items, one_line
from acp_notebook.snapshots.report import Attempt
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Kind, Severity, ToolStatus
from acp_notebook.transcript.tool_calls import Failure, RunOutcome, ToolCall
from acp_notebook.transcript.turn import final_answer
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.cells.layout import layout_of
from acp_notebook.workspace.kernel import record
from acp_notebook.workspace.results import Clear, Event

_ASK_AGAIN = "add --fresh to ask the agent again"
BeforeCode = Callable[[Activity, list[str]], Awaitable[None]]
"""It is given the code that is about to run, and may raise to stop that."""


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
    unchecked = ", ".join(match.unchecked).replace(f"{ROOT}/", "")
    who = "it was saved without a record" if match.is_saved else "an earlier release recorded it"
    return match.reasons + [f"{who}, so {unchecked} could not be checked"] * bool(unchecked)


def _without_its_own_runs(record: TurnRecord) -> TurnRecord:
    """Leaves only the code that the turn has taken over from its cell's earlier answers."""
    entries = list(record.entries)
    for position, call in enumerate(entries):
        if isinstance(call, ToolCall) and call.ran and call.ran.order > 0:
            call.skip("you rewound it")
            entries[position] = replace(call, ran=None)
    return replace(record, entries=tuple(entries))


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
        # A program that rewinds does so again by itself, and may use the variables until then.
        self._is_rewound = restored.was_rewound and request.is_prompt_cell
        if self._is_rewound and not restored.effects.variables:
            restored = _without_its_own_runs(restored)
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

    @property
    def has_code(self) -> bool:
        return bool(self._runs)

    async def play(self, session: SessionState, before_code: BeforeCode) -> str:
        """Returns the recorded stop reason."""
        turn = self._turn
        self.show()
        request = self._request
        options = turn.activity_options(request.policy, has_main_thread=request.main_thread)
        opening = session.workspace.activity(
            session.actor, turn, options, checkpoint=bool(self._runs)
        )
        async with opening as self.activity:
            await self._checks.inspect_before_the_code(self.activity.kernel)
            layout = await self._layout(session, self.activity)
            await self._run_code(self.activity, layout, before_code)
            await self._checks.inspect_after_the_code(self.activity.kernel)
        if self._is_rewound and (change_set := self.activity.changes.change_set):
            await session.workspace.exclusively(change_set.take_back(self._as_it_was_rewound()))
        elif (
            turn.out_of_date
            and request.goes_to_a_program
            and session.connector.options.refusal_to_start
        ):
            prompt = one_line(self._record.query.prompt, 60)
            why = "; ".join(turn.out_of_date)
            turn.warn(f'The replayed answer to "{prompt}" is out of date: {why}.')
        turn.elapsed = self._record.seconds
        return self._record.stop_reason

    def _as_it_was_rewound(self) -> Attempt:
        """Returns a rewind that leaves what the user's left, and what earlier answers had done."""
        earlier = {id(run.call.action) for run in self._runs if run.outcome.order < 0}
        runs = (run for run in self._turn.runs if id(run.action) in earlier)
        names = (each.name for run in runs for each in run.changed)
        return Attempt(spared=frozenset([*self._record.effects.variables, *names]))

    def show(self) -> None:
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
        turn.value = self._value
        if self._is_rewound:
            left = ", ".join(first_items(recorded.effects.variables, 10))
            why = f"The rewind did not take back {left}, so its code runs again." if left else ""
            turn.add(Remark(Severity.INFO, "You rewound this turn, so it stays rewound.", why))
        for reason in _why_out_of_date(self._match):
            turn.mark_out_of_date(reason)
        self._checks.note_what_cannot_be_checked()
        for entry in recorded.entries:
            turn.add(entry)

    async def _layout(self, session: SessionState, activity: Activity) -> Layout | None:
        if not any(run.outcome.cell_id for run in self._runs):
            return None
        answers = session.connector.host.saved_answers
        return answers.layout if answers else await layout_of(activity.front_end)

    async def _run_code(
        self, activity: Activity, layout: Layout | None, before_code: BeforeCode
    ) -> None:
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
            await before_code(activity, [run.code for run in runs])
            for run in runs:
                self._turn.control.end_if_stopped()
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
            self._turn.mark_out_of_date("its code no longer ends as it did")
            raise JournalError(difference)
        call.status = status
        self._checks.compare_run(outcome, run)
        if outcome.completed is not None:
            show(Failure(outcome.traceback))
        self._turn.changed(call)
