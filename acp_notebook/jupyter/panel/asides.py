"""A kernel's asides: it starts them, completes what is typed for them, and keeps them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator

from acp_notebook import limits
from acp_notebook.engine.host import View
from acp_notebook.errors import UsageError
from acp_notebook.jupyter.magics.prompt_completion import complete_prompt
from acp_notebook.jupyter.panel.adding import note_kept_code
from acp_notebook.jupyter.panel.aside import Aside, AsideFrontEnd
from acp_notebook.jupyter.panel.asking import PreparingRunner
from acp_notebook.jupyter.parts import Parts
from acp_notebook.loose_code.finding import LooseImports
from acp_notebook.loose_code.notes import replace_note
from acp_notebook.messages.panel import AsideAsked, MentionTyped, ShowCompletions
from acp_notebook.messages.sharing import NoteKept
from acp_notebook.messages.turns import WindowEvent
from acp_notebook.threads.mainthread import main_thread


class Asides:
    """Use it on the event loop."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._all: list[Aside] = []
        self._imports = LooseImports()
        self.forgotten = 0
        """How many have been dropped to keep to the limits."""
        parts.link.subscribe(self._on_event)

    def __iter__(self) -> Iterator[Aside]:
        return iter(self._all[:])

    def _on_event(self, client: str, event: WindowEvent) -> None:
        match event:
            case AsideAsked():
                self._parts.bar.attempt(client, self._ask(client, event))
            case MentionTyped(text):
                self._parts.bar.attempt(client, self._complete(client, text))
            case NoteKept(id, cells):
                for aside in (each for each in self._all if id in each.note_ids):
                    self._on_note_kept(aside, id, cells)

    async def _ask(self, client: str, asked: AsideAsked) -> None:
        parts = self._parts
        if parts.agents.current is None:
            raise UsageError(f"No agent is connected, so this was not sent: {asked.text}")
        recipient = parts.agents.find().recipient

        def front_end_of(aside: Aside) -> AsideFrontEnd:
            return AsideFrontEnd(parts.shell, parts.link, parts.queue, client, aside, asked.cell)

        is_free = parts.idleness.is_free
        aside = Aside(asked, recipient.session, self._imports, is_free, front_end_of)
        self._keep(aside)
        parts.watcher.follow_an_aside(aside, aside.front_end, is_an_answer=not asked.cell)
        runner = PreparingRunner(aside, recipient, parts.executor, asked.selection)
        view = View(self._starter(aside), aside.front_end, lambda: False)
        recipient.session.starter(runner, lambda turn, control: view)()

    def _starter(self, aside: Aside) -> Callable[[], None]:
        def start() -> None:
            aside.front_end.start()
            self._parts.bar.follow(aside.front_end)

        return start

    def _keep(self, aside: Aside) -> None:
        self._all.append(aside)
        while self._all[0].done and (
            len(self._all) > limits.ASIDES
            or sum(each.weight for each in self._all) > limits.RECENT_TURNS_BYTES
        ):
            del self._all[0]
            self.forgotten += 1

    async def _complete(self, client: str, text: str) -> None:
        """While a cell runs, only the names of variables are offered, and none of their parts."""
        executor, agent = self._parts.executor, self._parts.agents.current
        if self._parts.idleness.is_free():
            job = main_thread.submit(
                lambda: complete_prompt(text, agent, executor.mentionable()), lambda: None
            )
            fragment, options = await job.result()
        else:
            names = dict.fromkeys(executor.variables())
            fragment, options = await asyncio.to_thread(complete_prompt, text, agent, names)
        self._parts.link.send(ShowCompletions(text, fragment, options), to=client)

    def _on_note_kept(self, aside: Aside, id: str, cells: dict[str, str]) -> None:
        """Has a rewind of the aside remove the cells that took the note's place."""
        steps = replace_note(aside, aside.front_end, id, cells)
        note_kept_code(aside, cells)
        if aside.entry:
            aside.entry.add_steps(steps)
        elif not aside.done:
            aside.session.activity.notebook.steps.extend(steps)
        aside.changed()
        self._parts.bar.publish()
