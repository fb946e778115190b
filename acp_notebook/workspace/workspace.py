"""All that one session's agent may use, behind that session's gate."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, TypeVar

from acp_notebook.errors import Refused
from acp_notebook.history.change_set import Rewinds, TurnSteps
from acp_notebook.history.history import UndoHistory
from acp_notebook.history.steps import Step, add_what_is_out_of_reach
from acp_notebook.permissions.gate import Gate
from acp_notebook.permissions.open_questions import OpenQuestions
from acp_notebook.permissions.policy import Policy
from acp_notebook.permissions.subjects import Subject
from acp_notebook.protocol.v1.updates import Conversation
from acp_notebook.shapes import clip, first_items, one_line
from acp_notebook.snapshots.files.taking import checkpointer_of
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.snapshots.variables.memory import Budget
from acp_notebook.threads import event_loop
from acp_notebook.transcript.entries import Notice
from acp_notebook.transcript.runs import Run
from acp_notebook.transcript.states import Kind
from acp_notebook.transcript.tool_calls import Action, Option, ToolCall
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.announcements import LateAnnouncements
from acp_notebook.workspace.cells.notebook import Notebook
from acp_notebook.workspace.changes.account import Account
from acp_notebook.workspace.changes.collector import Stocktaking
from acp_notebook.workspace.changes.runs import Watch, not_kept_by, targets_of
from acp_notebook.workspace.files.clashes import Clashes
from acp_notebook.workspace.files.editors import Editors
from acp_notebook.workspace.files.reading import Reader, with_credentials_inside
from acp_notebook.workspace.files.reviewing import Review, locate_snippets
from acp_notebook.workspace.files.writing import Writer
from acp_notebook.workspace.front_end import FrontEnd
from acp_notebook.workspace.kernel import Kernel, KernelAccess
from acp_notebook.workspace.roots import Roots
from acp_notebook.workspace.running_tools import RunningTools
from acp_notebook.workspace.terminals import Terminals
from acp_notebook.workspace.writes.naming import changed_by, in_command
from acp_notebook.workspace.writes.targets import Targets

T = TypeVar("T")
_CAUTIONS = 20
"""How many things that a rewind could not restore a question names. It counts the rest."""
_TRIES_FOR_A_PATH = 100
"""OpenCode asks to read without naming the file, and may name it only a moment later."""


class Workspace:
    """One session's files, terminals, kernel and notebook, and the record that takes turns back.

    A turn calls `take_checkpoint`, `begin`, `end` and `take_stock`, in that order, on the loop.
    """

    def __init__(
        self,
        conversation: Conversation,
        roots: Roots,
        policy: Callable[[], Policy],
        kernel: Kernel | None,
        budget: Budget,
    ) -> None:
        self.conversation = conversation
        self.roots = roots
        self.gate = Gate(conversation, policy)
        self.kernel = KernelAccess(kernel, budget, self.watching_files)
        self.gate.cautions_about = self._cautions_about
        self.notebook = Notebook()
        self.news: list[str] = []
        """What the agent is to be told with its next prompt."""
        self.pass_on: Callable[[str], None] = self.news.append
        """Tells the agent something as soon as it can be told. A turn may have a quicker way."""
        self.running_tools = RunningTools()
        self.late_announcements = LateAnnouncements()
        self.before_a_question: Callable[[], Awaitable[object] | None] = lambda: None
        """Opens a turn for a question that comes outside any, and returns what to wait for."""
        self._front_end = FrontEnd()
        self._editors = Editors(Clashes(roots, self._tell).with_an_editor)
        self._checkpointer = checkpointer_of(roots.all if roots.local else ())
        self._reviews: dict[ToolCall, Review] = {}
        self._stock = self._new_stock(None)
        self._history = UndoHistory()
        self._tasks: set[asyncio.Task[Any]] = set()
        self.rewinds = Rewinds(self._history)
        self.reader = Reader(roots, self.gate, self._editors)
        self.writer = Writer(roots, self.gate, lambda: self._stock.edits, self._editors)
        self.terminals = Terminals(roots, self.gate, conversation, self.kernel, self.watching_files)
        self.in_turn = False

    @property
    def front_end(self) -> FrontEnd:
        """The front end that sent the latest prompt."""
        return self._front_end

    def watching_files(self) -> AbstractAsyncContextManager[Watch]:
        """Spans a command or a run of code."""
        return self._stock.runs.running()

    async def until_the_turn_ends(self, work: Coroutine[Any, Any, T]) -> T:
        """Awaits work of the turn's. Raises Refused if the turn is stopped or ends first."""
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
        """Stops the code that the agent has asked for, and refuses any more."""
        self.kernel.close()
        for task in self._tasks:
            task.cancel()

    def _new_stock(self, account: Account | None) -> Stocktaking:
        account = account or Account(self._checkpointer, self.roots, None)
        notebook = self._front_end.saved_notebook()
        return Stocktaking(account, self._editors, self._tell, notebook and notebook.resolve())

    async def _cautions_about(self, action: Action) -> tuple[str, ...]:
        """Returns what the user should know before allowing a command or code of ours."""
        if action.kind == Kind.KERNEL:
            not_kept, targets = await self.kernel.foresee(action.code)
            return await self._cautions(lambda: targets, not_kept)
        if action.kind == Kind.EXECUTE:
            return await self._cautions(lambda: in_command(action.code, self.roots.cwd), {})
        return ()

    async def _cautions(
        self, targets: Callable[[], Targets], variables: dict[str, str]
    ) -> tuple[str, ...]:
        account = self._stock.edits.account
        files = await asyncio.to_thread(lambda: not_kept_by(targets(), account))
        lines = [
            f"A rewind could not restore {n}: {why}." for n, why in (variables | files).items()
        ]
        return tuple(first_items(lines, _CAUTIONS))

    def _tell(self, notice: Notice, for_the_agent: str) -> None:
        """Shows a notice now, and keeps a sentence for the agent's next prompt."""
        self.conversation.add(notice)
        if for_the_agent:
            self.news.append(for_the_agent)

    async def take_checkpoint(self) -> Account:
        """Saves the files of the roots as they are now, and opens an account of their changes."""
        checkpoint = await asyncio.to_thread(self._checkpointer.take)
        return Account(self._checkpointer, self.roots, checkpoint)

    def begin(
        self,
        questions: OpenQuestions,
        policy: Policy,
        on_interrupt: Callable[[], None] | None,
        front_end: FrontEnd | None = None,
        account: Account | None = None,
        runs: list[Run] | None = None,
    ) -> None:
        """Begins a turn. Without `on_interrupt` it has no main thread, and so no kernel."""
        self.in_turn = True
        self.gate.begin(questions, policy)
        self._front_end = front_end or FrontEnd()
        self._stock = self._new_stock(account)
        self._history.begin_turn()
        self.notebook.begin(self._front_end)
        self._editors.begin(self._front_end)
        self.conversation.on_tool_call = self._on_tool_call
        self.terminals.begin_turn()
        self.kernel.open(on_interrupt, self.conversation.turn.runs if runs is None else runs)

    def _on_tool_call(self, call: ToolCall) -> None:
        self.late_announcements.observe(call)
        if review := self._reviews.get(call):
            review.update()
        locate_snippets(call, self.roots)
        self._stock.edits.observe(call)
        self._stock.runs.observe(call)

    async def answer_request(self, call: ToolCall, options: list[Option]) -> Option | None:
        """Answers the agent's request for permission. None stands for `cancelled`."""
        for _ in range(_TRIES_FOR_A_PATH):
            if call.kind != Kind.READ or call.paths or call.raw_input or call.is_left_behind:
                break
            await asyncio.sleep(0.01)
        review = Review(call, self.roots, self._editors)
        self._reviews[call] = review
        subject = Subject.of_call(call, self.roots.all if self.roots.local else (), changed_by)
        if call.kind == Kind.SEARCH:
            subject = await asyncio.to_thread(with_credentials_inside, subject)
        targets = partial(targets_of, call, self.roots.cwd)
        try:
            choice = await self.gate.agent_asks(
                call,
                options,
                subject,
                objection=review.objection,
                cautions=lambda: self._cautions(targets, {}),
            )
        finally:
            self._reviews.pop(call, None)
        if choice and choice.allows:
            await self._stock.runs.allow(call)
            self._stock.edits.allow(call, review.changed_since())
        elif call.questions and call.questions[-1].objection:
            objection = call.questions[-1].objection
            self.news.append(f"A request of yours was rejected, since {objection}.")
        elif call.questions and (reason := call.questions[-1].reason):
            self.pass_on(f'The user rejected "{one_line(call.title, 80)}", and said: {reason}')
        return choice

    def end(self, *, cancelled: bool) -> None:
        """Ends a turn: its questions are withdrawn, and the kernel is out of reach again."""
        self.in_turn = False
        self.stop_work()
        self.running_tools.forget()
        self.late_announcements.forget()
        self.gate.end(cancelled=cancelled)
        self._stock.edits.close()

    async def take_stock(self, turn: Transcript) -> None:
        """Finds all that the turn has changed, so that it can be shown and rewound."""
        number = self.rewinds.count + 1
        # A front end holds its turn, which is not kept if it did nothing.
        front_end = self._front_end if turn.tool_calls else FrontEnd()
        steps = TurnSteps(turn.prompt, number, front_end, None, self.kernel.variables, [])
        self.rewinds.add(steps)
        await event_loop.to_the_end(self._stock.take(turn, steps, self.kernel, self.notebook))

    async def end_runs(self) -> None:
        """Ends a turn that shares its account with others, in place of `take_stock`."""
        await event_loop.to_the_end(self._stock.runs.close())

    async def undo(self) -> UndoReport:
        """Puts back the files and cells that the last turn edited."""
        attempt = Attempt()
        if self.rewinds.has_latest_turn:
            steps: list[Step] = [*self.notebook.take_for_undo(), *self._stock.take_for_undo()]
            await self._history.undo(steps, attempt)
            add_what_is_out_of_reach(attempt.report, self.conversation.turn.tool_calls, self.roots)
        return await self._finish(
            "undid your edits, so these are as they were before them", attempt
        )

    async def rewind(self, count: int, attempt: Attempt) -> UndoReport:
        """Puts back the variables, files and cells as they were before the last turns."""
        await self.rewinds.rewind(count, attempt)
        if attempt.dry_run:
            return attempt.report
        done = f"rewound your work on {_quoted(attempt.report.prompts)}, so these are as before it"
        return await self._finish(done, attempt)

    async def redo(self) -> UndoReport:
        """Takes back the last undo or rewind."""
        attempt = Attempt()
        await self._history.redo(attempt)
        done = "took an undo back, so these have your edits again"
        if prompts := attempt.report.prompts:
            done = f"took a rewind back, so these have your work on {_quoted(prompts)} again"
        return await self._finish(done, attempt)

    async def _finish(self, what_the_user_did: str, attempt: Attempt) -> UndoReport:
        """Ends an undo, a rewind or a redo: the editors follow, and the agent is to be told."""
        report = attempt.report
        self._editors.follow_undo(set(attempt.written))
        for path in await self._editors.catch_up():
            why = "its editor keeps your unsaved changes, which clash with the restored file"
            report.refused.append(f"{self.roots.short(path)}: {why}")
            for turn in attempt.footers[:1]:
                turn.changes.left.append(report.refused[-1])
                turn.changed()
        if report.restored or report.prompts:
            restored = ", ".join(report.restored) or "nothing changed"
            news = f"The user {what_the_user_did}: {restored}."
            if report.prompts and report.refused + report.irreversible:
                news += f" These were left: {'; '.join(report.refused + report.irreversible)}."
            self.news.append(clip(news, 5000))
        return report


def _quoted(prompts: list[str]) -> str:
    return ", ".join(f'"{one_line(prompt, 60)}"' for prompt in prompts)
