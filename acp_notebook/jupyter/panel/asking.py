"""Puts an aside's prompt together and sends it, whether or not a cell is running."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from acp_notebook.client.prompt_cells import prepare_cell
from acp_notebook.client.sending import Recipient
from acp_notebook.engine.prompt_request import Request
from acp_notebook.engine.prompting import Prompting
from acp_notebook.engine.runner import TurnRunner
from acp_notebook.jupyter.kernel.executor import Executor
from acp_notebook.jupyter.magics.cell_mentions import attachments_of
from acp_notebook.jupyter.panel.aside import Aside
from acp_notebook.jupyter.panel.cell_edit import CellEdit
from acp_notebook.prompts.mentions import cell_ids_in
from acp_notebook.replay.aside import AsideRunner
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import main_thread, on_main_thread
from acp_notebook.transcript.states import TurnState

_PATIENCE_SECONDS = 0.5
"""How long a prompt that mentions no variable waits for the kernel, before it goes without."""


class PreparingRunner(TurnRunner):
    """Prepares the request inside the turn, so that Stop ends the wait and an error is shown."""

    def __init__(
        self, aside: Aside, recipient: Recipient, executor: Executor, selection: str
    ) -> None:
        super().__init__(aside, None)
        self._aside = aside
        self._recipient = recipient
        self._executor = executor
        self._selection = selection
        self._runner: Prompting | None = None

    async def work(self) -> str:
        aside = self._aside
        try:
            self._runner = await self._prepare()
            return await self._runner.work()
        finally:
            runner = self._runner
            aside.note_end(runner.unrecorded if isinstance(runner, AsideRunner) else None)
            event_loop.submit(aside.notes.go_with(aside.entry))

    async def wind_down(self, work: asyncio.Task[str]) -> None:
        if self._runner:
            await self._runner.wind_down(work)

    def _variables(self) -> Mapping[str, Any]:
        """Only the main thread may read the user's values."""
        return self._executor.mentionable() if on_main_thread() else {}

    async def _prepare(self) -> Prompting:
        aside, session = self._aside, self._recipient.session
        front_end = aside.front_end
        ids = cell_ids_in(aside.prompt)
        cells = await attachments_of(front_end, ids) if ids else []
        edit = await CellEdit.of(front_end, self._selection) if front_end.edited_cell else None
        request = await asyncio.to_thread(
            prepare_cell,
            session,
            aside.prompt,
            self._variables,
            cells,
            is_stored=False,
            context=not (ids or edit),
        )

        def runner_for(request: Request) -> Prompting:
            if edit:
                variables = self._executor.variables() if on_main_thread() else None
                request = edit.added_to(request, session, variables)
            return self._recipient.aside_runner(aside, replace(request, main_thread=True))

        needs_values = bool(request.mentioned_names & {"Out", *self._executor.variables()})
        runner = await self._on_main_thread(
            lambda: runner_for(request.with_mentions_read_again()), must_wait=needs_values
        )
        return runner or await asyncio.to_thread(runner_for, request)

    async def _on_main_thread(
        self, work: Callable[[], Prompting], *, must_wait: bool
    ) -> Prompting | None:
        """Returns None if the kernel is busy, and it need not wait for that."""
        aside = self._aside
        job = main_thread.submit(
            lambda: main_thread.breakable(work), self._control.interrupt, aside.may_use_the_kernel
        )
        try:
            await asyncio.wait([asyncio.wrap_future(job.future)], timeout=_PATIENCE_SECONDS)
            if not (job.future.running() or job.future.done()):
                if not must_wait and job.future.cancel():
                    return None
                aside.set_state(TurnState.BEHIND_A_CELL)
            return await job.result()
        finally:
            job.cancel()
