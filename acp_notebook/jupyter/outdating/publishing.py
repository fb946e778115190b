"""Carries marks from the main thread to their turns, which are changed only on the event loop."""

from __future__ import annotations

from acp_notebook.jupyter.outdating.answers import Answer
from acp_notebook.threads import event_loop
from acp_notebook.workspace.cells.layout import layout_of


class Publisher:
    """It also knows the order of the cells, which decides how a change is shown."""

    def __init__(self) -> None:
        self._waiting: dict[Answer, None] = {}
        self._first_runs: dict[str, int] = {}
        """The cells in the order in which they first ran, for a front end that cannot be asked."""

    def note_run(self, cell_id: str) -> None:
        if cell_id:
            self._first_runs.setdefault(cell_id, len(self._first_runs))

    def add(self, answer: Answer) -> None:
        self._waiting[answer] = None

    def flush(self) -> None:
        answers, self._waiting = list(self._waiting), {}
        if any(answer.has_new_differences for answer in answers):
            # This waits, since the next cell may read the turn's value.
            event_loop.block(lambda: self._publish_differences(answers))
        if answers:
            event_loop.submit(self._publish_changes(answers))

    @staticmethod
    async def _publish_differences(answers: list[Answer]) -> None:
        for answer in answers:
            answer.publish_differences()

    async def _publish_changes(self, answers: list[Answer]) -> None:
        asking = next((answer for answer in answers[::-1] if answer.needs_places), None)
        layout = await layout_of(asking.front_end) if asking else None
        places = layout.index if layout else self._first_runs

        def is_above(one: str, other: str) -> bool:
            return one in places and other in places and places[one] < places[other]

        for answer in answers:
            answer.publish_changes(is_above)
