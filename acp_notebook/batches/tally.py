"""Hands out a batch's rows, takes in their outcomes, and says when to stop early."""

from __future__ import annotations

import time
from collections.abc import Callable

from acp_notebook.batches.backlog import Backlog
from acp_notebook.batches.budget import Budget
from acp_notebook.batches.job import Result, Work
from acp_notebook.batches.plan import Plan
from acp_notebook.batches.progress import Progress
from acp_notebook.batches.recalling import Recall
from acp_notebook.batches.summary import what_was_said
from acp_notebook.batches.template import Row
from acp_notebook.engine.spending import add_usage
from acp_notebook.errors import AcpError, UsageError
from acp_notebook.masking import PLACEHOLDER
from acp_notebook.records.saved_rows import failure_from
from acp_notebook.transcript.turn import Usage

_CHANGED_KERNEL = (
    "Rows whose code changed the kernel are not recorded, since a record holds only a row's "
    "answer. The next run asks them again."
)
_HOLDS_A_SECRET = "Answers that hold a secret are not recorded. The next run asks them again."
_COSTS_NOTHING = "The agent reports a cost of 0. If it lacks the model's price, no limit can hold."


class Tally:
    """The `Source` of a batch in the process that runs it."""

    def __init__(
        self,
        plan: Plan,
        recall: Recall,
        budget: Budget,
        progress: Progress,
        stop: Callable[[AcpError], None],
    ) -> None:
        self._plan = plan
        self._recall = recall
        self.budget = budget
        self._progress = progress
        self._stop = stop
        self.warn = progress.warn
        self.texts: dict[int, str] = {}
        """Each answer as the agent gave it, by position."""
        self.changed_kernel: set[int] = set()
        """The positions of the rows whose kernel code did more than look, in any attempt."""
        self._stand_ins: set[str] = set()
        """The stand-ins for files that the user has been warned of."""
        self._has_masked = False
        self._backlog = Backlog([], (), size=1, retries=0, has_worked=False)

    def _take_answer(self, position: int, text: str) -> None:
        answer = self._plan.job.answer
        self._plan.batch.settle(position, answer.read(text) if answer else text)
        self.texts[position] = text

    def _replay(self, position: int, text: str | None) -> bool:
        """Takes an earlier answer, unless the schema's own checks now reject it."""
        if text is None:
            return False
        try:
            self._take_answer(position, text)
        except ValueError:
            return False
        return True

    async def recall(self, *, may_ask: bool) -> int:
        """Takes the outcomes of earlier runs, and lines up the other rows. Returns their number."""
        plan, records = self._plan, self._recall.records
        unsendable = await self._recall.identify_rows()
        left = [n for n in plan.positions if n not in unsendable]
        left = [n for n in left if not self._replay(n, records.answer(n))]
        failures = {n: text for n in left if (text := records.failure(n)) is not None}
        if left and (saved := self._recall.in_an_output()):
            found = {n for n in left if self._replay(n, saved.answers.get(n))}
            for position in found if may_ask else ():
                records.add(position, self.texts[position])
            left = [n for n in left if n not in found]
            failures |= saved.errors
        errors: dict[int, AcpError] = {**unsendable}
        if not may_ask:
            errors |= {n: failure_from(failures[n]) for n in left if n in failures}
            left = [n for n in left if n not in failures]
        for position, error in errors.items():
            plan.batch.settle(position, None, error)
        self._progress.note_replayed(len(self.texts))
        job = plan.job
        self._backlog = Backlog(
            left, failures, size=job.batch_size, retries=job.retries, has_worked=bool(self.texts)
        )
        return len(left)

    def take(self) -> Work | None:
        while self.budget.has_room and (wanted := self._backlog.take()):
            if rows := [row for position in wanted.positions if (row := self._fill(position))]:
                self.budget.note_sent(len(rows))
                return Work(rows, max(0, wanted.due - time.monotonic()))
        return None

    def _fill(self, position: int) -> Row | None:
        try:
            row = self._recall.fill(position)
        except UsageError as error:  # Its file has gone since the batch began.
            self._take_result(Result([position], errors={position: error}))
            return None
        if not self._has_masked and PLACEHOLDER.search(row.prompt):
            self._has_masked = True
            name = self._plan.rows.name_of(position)
            self.warn(
                f"Some rows hold a secret, which the model is not shown. The first is {name}."
            )
        for attachment in row.attachments:
            if attachment.stand_in and attachment.stand_in not in self._stand_ins:
                self._stand_ins.add(attachment.stand_in)
                self.warn(
                    f"Some rows have a file that goes only as {attachment.stand_in}. "
                    f"The first is {attachment.name}, in row {self._plan.rows.name_of(position)}."
                )
        return row

    def settle(self, result: Result) -> None:
        self.budget.note_back(result)
        self._take_result(result)
        self.check_the_cost()
        if self.budget.is_limited and self.budget.cost_of_a_row == 0:
            self.warn(_COSTS_NOTHING)

    def _take_result(self, result: Result) -> None:
        if result.changed_kernel:
            self.changed_kernel.update(result.positions)
        records = self._recall.records
        for position, text in result.answers.items():
            self._take_answer(position, text)
            if position in self.changed_kernel:
                records.leave_out(position)
                self.warn(_CHANGED_KERNEL)
            elif not records.add(position, text):
                self.warn(_HOLDS_A_SECRET)
        backlog = self._backlog
        backlog.settle(result)
        self._progress.note_result(result)
        if result.positions[1:] or not (error := result.errors.get(result.positions[0])):
            return  # The rows of a group that failed are asked again in smaller ones.
        self._plan.batch.settle(result.positions[0], None, error)
        if backlog.is_hopeless:
            self._stop(
                AcpError(
                    f"The batch was stopped, since the last {len(backlog.streak)} rows that were "
                    f"tried all failed. The last of them: {error}{what_was_said(error)}"
                )
            )

    @property
    def cost_left(self) -> float:
        return self.budget.left

    def spent(self, usage: Usage) -> None:
        add_usage(self._plan.batch.usage, usage)
        if usage.cost:
            self._progress.redraw_soon()
            self.check_the_cost()

    def check_the_cost(self) -> None:
        if error := self.budget.reason_to_stop():
            self._stop(error)
