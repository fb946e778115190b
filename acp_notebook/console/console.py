"""Shows a turn as text, and asks its questions through `input()`."""

from __future__ import annotations

import asyncio
import contextlib
import webbrowser
from collections.abc import Callable, Sequence
from typing import Any

from acp_notebook.engine.control import Control
from acp_notebook.permissions.deciding import Answer, way_to_reject
from acp_notebook.protocol.v1.form_fields import fields_of
from acp_notebook.shapes import Json
from acp_notebook.threads import event_loop
from acp_notebook.threads.mainthread import JobCancelled, main_thread
from acp_notebook.transcript.entries import Entry, Form
from acp_notebook.transcript.questions import Question
from acp_notebook.transcript.states import FormOutcome, OptionKind
from acp_notebook.transcript.tool_calls import ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views import forms, text
from acp_notebook.views.describe import CallView, about_always, cautions
from acp_notebook.views.fragments import plain

PRINT_SECONDS = 0.05


def _read_code() -> str:
    print("Type the whole code. End it with a line that holds only a full stop.")
    return "\n".join(iter(lambda: input("... "), "."))


def _choose(question: Question, subject: str, control: Control) -> Answer:
    numbered = list(enumerate(question.options, 1))
    menu = [f"[{number}] {plain(option.name)}" for number, option in numbered]
    words = dict.fromkeys(["n", "no"], OptionKind.REJECT_ONCE)
    if not question.is_multiple_choice:
        words |= dict.fromkeys(["y", "yes"], OptionKind.ALLOW_ONCE)
    if reject := way_to_reject(question.options):
        menu.append("[r] Reject with a reason")
    if question.editable is not None:
        menu.append("[e] Edit first")
    menu.append("[a] Add to the turn")
    print(subject)
    while True:
        typed = input(f"{'  '.join(menu)}: ").strip().lower()
        for number, option in numbered:
            if typed in (str(number), option.name.lower()) or words.get(typed) == option.kind:
                return Answer(option.id)
        if typed == "r" and reject:
            return Answer(reject.id, reason=input("Reason: "))
        if typed == "e" and question.editable is not None:
            return Answer(question.options[0].id, edited=_read_code())
        if typed == "a":
            event_loop.soon(control.add_text, input("Text: "))
        else:
            print(f"Type a number from 1 to {len(numbered)}.")


def _fill(form: Form, *, can_open: bool) -> Json:
    where = f"Open the page on {forms.host_of(form.url)}" if form.url else "Answer"
    actions = {"y": FormOutcome.ACCEPT, "n": FormOutcome.DECLINE, "c": FormOutcome.CANCEL}
    while (typed := input(f"{where}? [y]es, [n]o, [c]ancel: ").strip().lower()[:1]) not in actions:
        pass
    values: Json = {}
    if typed == "y" and form.url and not (can_open and webbrowser.open(form.url)):
        print(f"Open it in your browser: {plain(form.url)}")
    for field in fields_of(form.schema) if typed == "y" else []:
        default = field.schema.get("default")
        hint = " | ".join(field.choices) or ("yes or no" if field.type == "boolean" else "")
        label = field.title
        if hint:
            label += f" ({hint})"
        if default is not None:
            label += f" [{default}]"
        while field.name not in values:
            try:
                values[field.name] = field.parse(input(f"{plain(label)}: ").strip() or default)
            except ValueError as error:
                print(plain(f"{field.title}: {error}"))
    return {"action": actions[typed], "values": values}


def _open_items(entry: Entry) -> Sequence[Question | Form]:
    """Returns what the user has yet to answer in an entry."""
    if isinstance(entry, Form) and not entry.outcome:
        return [entry]
    return entry.open_questions if isinstance(entry, ToolCall) else []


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
        self._turn = turn
        self._control = control
        self._local = local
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
        entries = list(self._dirty)
        self._dirty = {}
        for entry in entries:
            self._print(entry)
            for item in _open_items(entry):
                self._dirty[entry] = None
                if not self._asking and item not in self._answered:
                    self._asking = asyncio.create_task(self._ask(entry, item)), item
        if self._printer and self._turn.done:
            self._printer.end()

    def _print(self, entry: Entry) -> None:
        try:
            if self._printer:
                self._printer.show(entry)
        except Exception as error:
            self._turn.report_view_failure(error)

    def _stop_asking(self) -> None:
        if self._asking:
            self._asking[0].cancel()
        self._asking = None

    def close(self) -> None:
        self._closed = True
        self._stop_asking()

    async def _ask(self, entry: Entry, item: Question | Form) -> None:
        questions = self._control.questions
        try:
            with contextlib.suppress(JobCancelled):
                questions.answer(item.id, await self._read_answer(entry, item))
        except (EOFError, OSError, NotImplementedError):  # There is no input to read.
            questions.leave()
        except Exception as error:  # What cannot be shown cannot be approved.
            questions.leave()
            self._turn.report_view_failure(error)
        self._answered.add(item)
        self._asking = None
        self.changed(entry)

    async def _read_answer(self, entry: Entry, item: Question | Form) -> Any:
        subject = ""
        if isinstance(entry, ToolCall):
            view = CallView(entry, self._turn.cwd)
            subject = f"{plain(text.call_line(view))}\n{text.call_subject(view)}".rstrip()
        if isinstance(item, Question):
            subject = "\n".join(
                [subject, *map(plain, [*cautions(item), about_always(item)])]
            ).rstrip()
        if self._printer:
            self._printer.new_line()

        def ask() -> Any:
            if isinstance(item, Question):
                return _choose(item, subject, self._control)
            if not self._printer:
                print(plain(item.message))
            return _fill(item, can_open=self._local)

        job = main_thread.submit(lambda: main_thread.breakable(ask), self._control.interrupt)
        return await job.result()
