"""Decides where a batch's answers are kept, and finds those that it need not ask for again."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import astuple

from acp_notebook.batches.plan import Plan
from acp_notebook.batches.template import Row
from acp_notebook.engine.session import SessionState
from acp_notebook.errors import JournalError, UsageError
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import digest
from acp_notebook.records.saved_rows import SavedRows
from acp_notebook.replay.journal import Journal
from acp_notebook.replay.rows import RowRecords, Shelf
from acp_notebook.transcript.entries import Estimate


class Recall:
    """A journal keeps a batch's answers for good.

    Without one, a call is meant to be asked anew each time. So its answers are kept only until
    every row has one: in the notebook's private store if there is one, or else in this process.
    A run with `fresh` also has a shelf of its own, so that it can go on after a stop.
    """

    def __init__(
        self,
        session: SessionState,
        plan: Plan,
        journal: Journal | None,
        on_failure: Callable[[JournalError], None],
        *,
        is_recorded: bool,
    ) -> None:
        """`journal` is the agent's, and `is_recorded` says that it keeps this batch for good."""
        connector, launch, job = session.connector, session.launch, plan.job
        self._plan = plan
        self.journal = journal if is_recorded else None
        in_memory = connector.host.unfinished_rows
        agent = digest(launch.argv, launch.url, launch.roots.named)[:8]
        file = journal and (journal.file if is_recorded else journal.unfinished)
        if file:
            file.refresh()
        self._shelf = Shelf(file or in_memory, "" if is_recorded else f"{agent}-")
        self._fresh = [Shelf(in_memory, f"fresh-{agent}-")] if plan.fresh else []
        options = job.choices.as_typed | connector.code
        options["instructions"] = digest(connector.options.instructions)
        if job.tools:  # An answer such as "I cannot read it" must not outlast a new rule.
            options["allow"] = ",".join(sorted({*job.tools, *map(str, job.policy.allow)}))
        schema = job.answer.json_schema if job.answer else ""
        self.records = RowRecords(
            [*self._fresh, self._shelf],
            PortablePaths(launch.roots.named[0]),
            (connector.name, schema, sorted(options.items())),
            job.attachments,
            on_failure,
        )

    def fill(self, position: int) -> Row:
        """Call also just before a row is sent, since its files may have changed."""
        row = self._plan.template.fill(position)
        self._plan.job.require_readable(row.attachments)
        self.records.identify(position, row.prompt, row.attachments)
        return row

    def _with_their_twins(self) -> Iterator[int]:
        """Yields the rows to answer, and those before them that may ask the very same.

        Such rows are numbered in their keys, so a sample must count them as the full run will.
        """
        plan = self._plan
        if not plan.is_a_sample:
            yield from plan.positions
            return
        wanted = set(plan.positions)
        likeness = plan.template.likeness
        sampled = set(map(likeness, plan.positions))
        earlier = range(plan.positions[-1] + 1)
        yield from (n for n in earlier if n in wanted or likeness(n) in sampled)

    async def identify_rows(self) -> dict[int, UsageError]:
        """Gives each row its key. Returns the errors of those that cannot be sent."""
        unsendable = {}
        for count, position in enumerate(self._with_their_twins(), 1):
            try:
                is_slow = bool(self.fill(position).attachments)
            except UsageError as error:
                unsendable[position] = error
                is_slow = True
            if is_slow or count % 1000 == 0:
                await asyncio.sleep(0)  # Lets Stop and other turns in.
        return {n: unsendable[n] for n in self._plan.positions if n in unsendable}

    def in_an_output(self) -> SavedRows | None:
        """Returns what the notebook has saved for just these rows, as after a copy or a clone."""
        journal = self.journal
        if journal is None or (self._plan.fresh and not journal.saved_answers):
            return None
        return journal.saved_rows(self.records.digest_of(self._plan.positions))

    def estimate(self, measured: Estimate | None) -> Estimate | None:
        """Keeps the estimate of a sample, for a later run that has nothing to measure."""
        plan, job = self._plan, self._plan.job
        if not plan.is_a_sample:
            return None
        about = self.records.digest_of(plan.positions), len(plan.rows), job.lanes, job.batch_size
        if measured:
            self.records.add_note(json.dumps(astuple(measured)), *about)
        with contextlib.suppress(TypeError, ValueError):
            return measured or Estimate(*json.loads(self.records.note(*about) or ""))
        return None

    def _ends_the_call(self) -> bool:
        """Says whether all is answered. A call on some of the rows leaves the whole unfinished."""
        batch, template = self._plan.batch, self._plan.job.template
        most_rows = int(self.records.note(template) or 0)
        if not (batch.errors or batch.unfinished):
            return len(batch) >= most_rows
        if len(batch) > most_rows and len(batch.errors) + len(batch.unfinished) < len(batch):
            self.records.add_note(str(len(batch)), template)
        return False

    async def finish(self, *, was_stopped: bool) -> None:
        spent = [] if was_stopped else [*self._fresh]
        if self.journal is None and self._ends_the_call():
            spent.append(self._shelf)
        await self.records.flush(self._plan.batch.errors, spent)
