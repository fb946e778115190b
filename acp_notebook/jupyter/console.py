"""Shows a turn as text, and asks its questions through `input()`."""

from __future__ import annotations

import asyncio
import contextlib
import webbrowser
from collections.abc import Callable
from typing import Any

from acp_notebook.capabilities.mainthread import JobCancelled, main_thread
from acp_notebook.client.turn import Control
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Entry, Form, Question, ToolCall
from acp_notebook.transcript.fields import fields_of
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import forms, text
from acp_notebook.views.describe import CallView
from acp_notebook.views.fragments import plain

PRINT_SECONDS = 0.05


def _choose(question: Question, subject: str) -> str:
    numbered = list(enumerate(question.options, 1))
    menu = "  ".join(f"[{number}] {plain(option.name)}" for number, option in numbered)
    words = {"y": "allow_once", "yes": "allow_once", "n": "reject_once", "no": "reject_once"}
    print(subject)
    while True:
        typed = input(f"{menu}: ").strip().lower()
        for number, option in numbered:
            if typed in (str(number), option.name.lower()) or words.get(typed) == option.kind:
                return option.id
        print(f"Type a number from 1 to {len(numbered)}.")


def _fill(form: Form, *, can_open: bool) -> Json:
    where = f"Open the page on {forms.host_of(form.url)}" if form.url else "Answer"
    actions = {"y": "accept", "n": "decline", "c": "cancel"}
    while (typed := input(f"{where}? [y]es, [n]o, [c]ancel: ").strip().lower()[:1]) not in actions:
        pass
    values: Json = {}
    if typed == "y" and form.url and not (can_open and webbrowser.open(form.url)):
        print(f"Open it in your browser: {plain(form.url)}")
    for field in fields_of(form.schema) if typed == "y" else []:
        default = field.schema.get("default")
        hint = ", ".join(field.choices) or ("yes or no" if field.type == "boolean" else "")
        label = field.title + f" ({hint})" * bool(hint) + f" [{default}]" * (default is not None)
        while field.name not in values:
            try:
                values[field.name] = field.parse(input(f"{plain(label)}: ").strip() or default)
            except ValueError as error:
                print(plain(f"{field.title}: {error}"))
    return {"action": actions[typed], "values": values}


class Console:
    """Call on the event loop. With no `write`, only the questions are shown."""

    def __init__(
        self,
        turn: Transcript,
        control: Control,
        write: Callable[[str], None] | None,
        *,
        local: bool,
    ) -> None:
        self._turn, self._control, self._local = turn, control, local
        self._printer = text.Printer(turn, write) if write else None
        self._dirty: dict[Entry, None] = dict.fromkeys(turn.entries)
        self._timer: asyncio.TimerHandle | None = None
        self._asking: tuple[asyncio.Task[None], Question | Form] | None = None
        self._answered: set[Question | Form] = set()
        self._closed = False

    def changed(self, entry: Entry | None) -> None:
        if entry is not None:
            self._dirty[entry] = None
        if self._turn.done:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(PRINT_SECONDS, self.flush)

    def flush(self) -> None:
        self._timer = None
        if self._closed:
            return
        if self._asking:
            if not self._asking[1].outcome and not self._turn.done:
                return  # Nothing is printed over a prompt.
            self._stop_asking()
        entries, self._dirty = list(self._dirty), {}
        for entry in entries:
            if self._printer:
                self._printer.show(entry)
            items = entry.open_questions if isinstance(entry, ToolCall) else []
            for item in [entry] if isinstance(entry, Form) and not entry.outcome else items:
                self._dirty[entry] = None
                if not self._asking and item not in self._answered:
                    self._asking = asyncio.create_task(self._ask(entry, item)), item
        if self._printer and self._turn.done:
            self._printer.end()

    def _stop_asking(self) -> None:
        if self._asking:
            self._asking[0].cancel()
        self._asking = None

    def close(self) -> None:
        self._closed = True
        self._stop_asking()

    async def _ask(self, entry: Entry, item: Question | Form) -> None:
        subject = ""
        if isinstance(entry, ToolCall):
            view = CallView(entry, self._turn.cwd)
            subject = f"{plain(text.call_line(view))}\n{text.call_subject(view)}".rstrip()
        if self._printer:
            self._printer.new_line()

        def ask() -> Any:
            if isinstance(item, Question):
                return _choose(item, subject)
            if not self._printer:
                print(plain(item.message))
            return _fill(item, can_open=self._local)

        desk = self._control.desk
        job = main_thread.submit(lambda: main_thread.breakable(ask), self._control.interrupt)
        try:
            with contextlib.suppress(JobCancelled):
                desk.answer(item.id, await job.result())
        except (EOFError, OSError, NotImplementedError):
            desk.leave()
        self._answered.add(item)
        self._asking = None
        self.changed(entry)
