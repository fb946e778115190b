"""One use of the workspace by one actor, such as a turn. `Workspace.activity` opens one."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from acp_notebook.errors import Refused
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.notebooks.looking import only_looks
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.open_questions import OpenQuestions
from acp_notebook.permissions.policy import Policy
from acp_notebook.permissions.subjects import Subject
from acp_notebook.shapes import first_items, one_line
from acp_notebook.transcript.entries import Notice, Remark
from acp_notebook.transcript.questions import Option
from acp_notebook.transcript.states import Kind, Severity
from acp_notebook.transcript.tool_calls import Action, Display, ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.actor import Actor
from acp_notebook.workspace.announcements import LateAnnouncements
from acp_notebook.workspace.cells.notebook import Notebook
from acp_notebook.workspace.cells.running import cell_output
from acp_notebook.workspace.changes.collector import Baseline, ChangeCollector
from acp_notebook.workspace.changes.runs import not_kept_by, targets_of
from acp_notebook.workspace.commands import Commands
from acp_notebook.workspace.files.clashes import Clashes
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.files.reading import Reader, with_credentials_inside
from acp_notebook.workspace.files.reviewing import Review, locate_snippets
from acp_notebook.workspace.files.writing import Writer
from acp_notebook.workspace.kernel import Kernel, KernelAccess
from acp_notebook.workspace.results import Result
from acp_notebook.workspace.running_tools import RunningTools
from acp_notebook.workspace.writes.naming import changed_by, in_command
from acp_notebook.workspace.writes.targets import Targets

T = TypeVar("T")
_CAUTIONS = 20
"""How many things that a rewind could not restore a question names. It counts the rest."""
_TRIES_FOR_A_PATH = 100
"""OpenCode asks to read without naming the file, and may name it only a moment later."""
_BEHIND_A_CELL = (
    "It will run once your cells have ended. Whether a rewind could restore all that it changes "
    "cannot be checked until then."
)
ToolUse = Callable[[], Awaitable[Result]]


@dataclass(frozen=True)
class ActivityOptions:
    """By default there is nobody to ask, no notebook and no kernel."""

    policy: Policy = field(default_factory=Policy)
    """The rules for this activity alone, beside the actor's own."""
    questions: OpenQuestions = field(default_factory=OpenQuestions)
    front_end: FrontEnd = field(default_factory=FrontEnd)
    has_main_thread: bool = False
    """The main thread serves it, so it can use the kernel."""
    on_interrupt: Callable[[], None] = lambda: None
    """Called if the user interrupts the actor's code."""
    pass_on: Callable[[str], None] | None = None
    """Tells the actor something sooner than its next prompt would."""
    is_kernel_free: Callable[[], bool] = lambda: True
    """Its code waits until this holds."""
    around_a_tool: Callable[[Activity, ToolUse], Awaitable[Result]] = lambda _, use: use()
    """Makes each call of one of our tools."""


class Activity:
    """An activity owns its gate, its runs and its changes. Use it on the event loop.

    An agent may go on asking after its turn. So an activity that has ended still serves files and
    commands, as far as the actor's own policy allows them with nobody to ask.
    """

    def __init__(
        self,
        actor: Actor,
        turn: Transcript,
        options: ActivityOptions,
        kernel: Kernel | None,
        baseline: Baseline,
    ) -> None:
        roots = actor.roots
        self.actor = actor
        self.turn = turn
        self.front_end = options.front_end
        self.baseline = baseline
        self.is_open = True
        self.around_a_tool = options.around_a_tool
        self._pass_on = options.pass_on or actor.notes_for_agent.append
        self._editors = Editors(self.front_end, Clashes(roots, self._tell).with_an_editor)
        self._reviews: dict[ToolCall, Review] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self.changes = ChangeCollector(baseline, turn, self._editors, self._tell, self.front_end)
        self.gate = Gate(
            turn,
            actor.consent,
            options.policy,
            options.questions,
            self._cautions_about,
            self._is_reviewed,
        )
        self.kernel = KernelAccess(
            kernel,
            baseline.variables,
            baseline.damage,
            turn,
            self.changes.runs.running,
            options.on_interrupt,
            self._show_beside if self.front_end.has_prompt else None,
            self._warn_once,
            is_open=options.has_main_thread,
            is_free=options.is_kernel_free,
        )
        self.notebook = Notebook(self.front_end, actor.seen_sources)
        self.reader = Reader(roots, self.gate, self._editors)
        self.writer = Writer(roots, self.gate, self.changes.edits, self._editors)
        self.commands = Commands(actor, self.gate, turn, self.kernel, self.changes.runs.running)
        self.running_tools = RunningTools()
        self.late_announcements = LateAnnouncements()

    @property
    def may_have_had_effects(self) -> bool:
        """Whether it has changed a cell, or run code or a command that did more than look."""
        calls = (call for call in self.turn.tool_calls if call.was_permitted)
        runs = (run for run in self.turn.runs if run.began)
        return bool(
            self.notebook.steps
            or any(run.cell_id or not run.only_looked for run in runs)
            or any(call.action and call.action.kind == Kind.EXECUTE for call in calls)
        )

    def _is_reviewed(self, action: Action) -> bool:
        """Whoever asks for an edit of a cell sees each change and each run before it happens."""
        if not (self.front_end.edited_cell and action.kind in (Kind.CELLS, Kind.KERNEL)):
            return False
        return action.kind == Kind.CELLS or action.in_a_cell or not only_looks(action.code)

    def _show_beside(self, shown: Display) -> None:
        self.front_end.show_beside(shown.id, cell_output(shown, None))

    def _warn_once(self, title: str) -> None:
        if not any(isinstance(each, Remark) and each.title == title for each in self.turn.entries):
            self.turn.add(Remark(Severity.WARNING, title))

    def observe(self, call: ToolCall) -> None:
        """Call whenever the agent has changed a tool call, before the views are told."""
        self.late_announcements.observe(call)
        if review := self._reviews.get(call):
            review.update()
        locate_snippets(call, self.actor.roots)
        self.changes.edits.observe(call)
        self.changes.runs.observe(call)

    async def answer_request(self, call: ToolCall, options: list[Option]) -> Option | None:
        """Answers the agent's request for permission. None stands for `cancelled`."""
        roots = self.actor.roots
        for _ in range(_TRIES_FOR_A_PATH):
            if call.kind != Kind.READ or call.paths or call.raw_input or call.is_left_behind:
                break
            await asyncio.sleep(0.01)
        review = self._reviews[call] = Review(call, roots, self._editors)
        subject = Subject.of_call(call, roots.all if roots.local else (), changed_by)
        if call.kind == Kind.SEARCH:
            subject = await asyncio.to_thread(with_credentials_inside, subject)
        cautions = partial(self._cautions, partial(targets_of, call, roots.cwd), {})
        try:
            choice = await self.gate.agent_asks(
                call, options, subject, objection=review.objection, cautions=cautions
            )
        finally:
            self._reviews.pop(call, None)
        if choice and choice.allows:
            await self.changes.runs.allow(call)
            self.changes.edits.allow(call, review.changed_since())
        elif call.questions and (objection := call.questions[-1].objection):
            self.actor.notes_for_agent.append(
                f"A request of yours was rejected, since {objection}."
            )
        elif call.questions and (reason := call.questions[-1].reason):
            self._pass_on(f'The user rejected "{one_line(call.title, 80)}", and said: {reason}')
        return choice

    async def until_it_ends(self, work: Coroutine[Any, Any, T]) -> T:
        """Awaits the work. Raises Refused if the activity is stopped or ends first."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._tasks.discard(task)
        if task.cancelled():
            raise Refused("The user stopped it.")
        return task.result()

    def stop_work(self) -> None:
        """Stops the code that the actor has asked for, and refuses any more."""
        self.kernel.close()
        for task in self._tasks:
            task.cancel()

    def end(self) -> None:
        """Withdraws its questions, and puts the kernel out of reach."""
        self.is_open = False
        self.stop_work()
        self.late_announcements.forget()
        self.gate.end()
        self.changes.edits.close()

    async def _cautions_about(self, action: Action) -> tuple[str, ...]:
        """Returns what the user should know before allowing a command or code of ours."""
        if action.kind == Kind.KERNEL and not self.kernel.is_free():
            return (_BEHIND_A_CELL,)
        if action.kind == Kind.KERNEL:
            not_kept, targets = await self.kernel.foresee(action.code)
            return await self._cautions(lambda: targets, not_kept)
        if action.kind == Kind.EXECUTE:
            return await self._cautions(lambda: in_command(action.code, self.actor.roots.cwd), {})
        return ()

    async def _cautions(
        self, targets: Callable[[], Targets], variables: dict[str, str]
    ) -> tuple[str, ...]:
        files = await asyncio.to_thread(lambda: not_kept_by(targets(), self.baseline.files))
        lines = [
            f"A rewind could not restore {n}: {why}." for n, why in (variables | files).items()
        ]
        return tuple(first_items(lines, _CAUTIONS))

    def _tell(self, notice: Notice, for_the_agent: str) -> None:
        """Shows a notice now, and keeps a sentence for the agent's next prompt."""
        self.turn.add_after_message(notice)
        if for_the_agent:
            self.actor.notes_for_agent.append(for_the_agent)
