"""Follows the cells and turns of a kernel, and has the answers that they affect marked.

Only the values that a cell can reach are read again, and each of them once for all turns.
"""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acp_notebook import limits
from acp_notebook.jupyter.kernel.tap import Origin
from acp_notebook.jupyter.outdating.answers import Answer, Cause
from acp_notebook.jupyter.outdating.cell_output import LatestOutputs, Listening
from acp_notebook.jupyter.outdating.publishing import Publisher
from acp_notebook.jupyter.outdating.variables import Code, Variables
from acp_notebook.log import log_failure
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.notebooks.reading import PROMPT_CELL
from acp_notebook.shapes import one_line
from acp_notebook.threads.mainthread import on_main_thread
from acp_notebook.transcript.entries import Entry
from acp_notebook.transcript.states import ToolStatus
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.kernel import Kernel

_UNKNOWN = Cause()
_TAKEN_BACK = "a rewind or a redo"
_QUEUED_TURNS = 100
"""Past this many turns in one cell, it is no longer worked out which of them changed a value."""


@dataclass(frozen=True)
class _CellRun:
    info: object
    origin: Origin
    cause: Cause
    code: Code | None
    """None for a prompt, and where nobody is at work."""
    out_of_reach: set[str]
    listening: Listening


@contextlib.contextmanager
def _unobtrusive() -> Iterator[None]:
    """A failure here must not show in the user's cell. What was due stays due."""
    try:
        yield
    except KeyboardInterrupt:
        pass
    except Exception as error:
        log_failure("Checking earlier answers", error)


class Watcher:
    """It works on the main thread. Turns report to it from the event loop, through queues."""

    def __init__(
        self, shell: Any, kernel: Kernel, call_soon: Callable[[Callable[[], None]], None]
    ) -> None:
        """`call_soon` has the main thread call a function once it is free."""
        self._shell = shell
        self._kernel = kernel
        self._call_soon = call_soon
        self._variables = Variables(kernel)
        self._outputs = LatestOutputs()
        self._publisher = Publisher()
        self._answers: list[Answer] = []
        self._cell: _CellRun | None = None
        self._due: dict[str, Cause] = {}
        """The values that may have changed since they were last read."""
        self._ended: deque[tuple[Answer, bool]] = deque()
        """The turns that have just ended, and whether each is to be watched."""
        self._asides: deque[Answer] = deque()
        """Those that have begun, and are not yet among the answers."""
        self._taken_back: deque[Answer] = deque()
        self._from_outside: deque[tuple[Cause, list[str] | None]] = deque()
        """What outside agents have run. With no code, any value may have changed."""
        self._has_lost_track = False
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    def follow(
        self, turn: Transcript, front_end: FrontEnd, *, is_shown: bool, background: bool
    ) -> None:
        """Call as a turn starts. One that has no output of its own only counts as a cause."""
        answer = Answer(turn, front_end, self._cell.cause if self._cell else None)
        self._listen_to(answer, is_shown=is_shown)
        if is_shown and on_main_thread() and self._is_attended():
            with _unobtrusive():
                # An earlier turn of this cell must be read before this one changes anything.
                self._settle(self._cell)
                if background:  # The user goes on working while it runs.
                    self._rest_on(answer, turn.attached_variables)
                self._answers.append(answer)

    def follow_an_aside(self, turn: Transcript, front_end: FrontEnd, *, is_an_answer: bool) -> None:
        """Call on the event loop as it starts. An edit of a cell only counts as a cause."""
        answer = Answer(turn, front_end, None)
        self._listen_to(answer, is_shown=is_an_answer)
        if is_an_answer:
            self._asides.append(answer)

    def _listen_to(self, answer: Answer, *, is_shown: bool) -> None:
        turn = answer.turn
        state: object = None

        def listen(entry: Entry | None) -> None:
            nonlocal state
            if not turn.done:
                return
            now = (turn.changes.rewound, len(turn.changes.taken_back))
            if now == state:
                return
            if state is not None:
                self._taken_back.append(answer)
            elif is_shown or (turn.runs and len(self._ended) < _QUEUED_TURNS):
                self._ended.append((answer, is_shown))
            elif turn.runs or turn.changes.variables:
                self._has_lost_track = True
            state = now
            if not (is_shown or turn.changes.variables):
                turn.listeners = [each for each in turn.listeners if each is not listen]
            if self._cell is None:
                self._call_soon(self._between_cells)

        turn.listeners.append(listen)

    def note_code_of(self, agent: str, codes: list[str]) -> None:
        """Hears of code that an agent outside the notebook has run."""
        self._hear(Cause(agent), codes)

    def note_rewind(self) -> None:
        """Hears that such code has been taken back, or redone."""
        self._hear(Cause(_TAKEN_BACK), None)

    def _hear(self, cause: Cause, codes: list[str] | None) -> None:
        if self._answers:
            self._from_outside.append((cause, codes))
            self._call_soon(self._between_cells)

    def _is_attended(self) -> bool:
        return Origin(self._shell.kernel).attended

    def _before_cell(self, info: Any) -> None:
        origin = Origin(self._shell.kernel)
        if self._cell and self._cell.origin.request_id == origin.request_id:
            return  # A magic such as %%capture runs its body as a cell.
        with _unobtrusive():
            if self._cell:
                self._cell.listening.close(None)
                self._cell = None
            self._publisher.note_run(origin.cell_id)
            if origin.cell_id:  # Its earlier answers are no longer on the page.
                self._answers = [a for a in self._answers if a.front_end.cell_id != origin.cell_id]
            self._settle(None)
            is_code = origin.attended and not PROMPT_CELL.fullmatch(info.raw_cell)
            code = Code.of(info.raw_cell, self._kernel) if is_code else None
            name = f"cell [{len(self._kernel.cells_run())}]" if info.store_history else ""
            cause = Cause(name, origin.cell_id, code.set_first if code else frozenset())
            reach = self._variables.within_reach_of(code) if code else set()
            out_of_reach = self._variables.known.keys() - reach
            listening = Listening(self._shell, info.raw_cell)
            self._cell = _CellRun(info, origin, cause, code, out_of_reach, listening)

    def _after_cell(self, result: Any) -> None:
        cell = self._cell
        if cell and result is not None and result.info is not cell.info:
            return
        self._cell = None
        with _unobtrusive():
            awaiting = []
            if cell:
                cell.listening.close(result and (result.error_before_exec or result.error_in_exec))
                awaiting = self._compare_output(cell)
            self._settle(cell, awaiting)

    def _between_cells(self) -> None:
        if self._cell is None:
            with _unobtrusive():
                self._settle(None)

    def _compare_output(self, cell: _CellRun) -> list[Answer]:
        """Returns the replays for which this run of the cell is part of the turn."""
        showing = cell.listening.showing
        self._outputs.add(cell.origin.cell_id, showing)
        awaiting = []
        for answer in self._answers:
            if cells := answer.cells:
                before = cells.of_the_replay | cells.later
                if cells.note_run(cell.origin.cell_id, showing):
                    awaiting.append(answer)
                if before != cells.of_the_replay | cells.later:
                    self._publisher.add(answer)
        return awaiting

    def _settle(self, cell: _CellRun | None, awaiting: Sequence[Answer] = ()) -> None:
        """Reads what may have changed, starts to watch the turns that have ended, and marks."""
        ended = [self._ended.popleft() for _ in range(len(self._ended))]
        self._answers += [self._asides.popleft() for _ in range(len(self._asides))]
        doers = self._find_what_is_due(cell, [answer for answer, _ in ended])
        # What its own cell does to a variable is no news for an answer.
        own = [*awaiting, *(a for a in self._answers if cell and a.cell_run is cell.cause)]
        deadline = time.monotonic() + limits.WATCH_SECONDS
        while self._due and (own or ended or time.monotonic() < deadline):
            key, cause = next(iter(self._due.items()))
            self._read_again(key, cause, own if cell and cause is cell.cause else doers.get(cause))
        for answer, is_shown in ended:
            if is_shown:
                self._start_watching(answer)
        if cell and cell.code:
            for answer in awaiting:
                self._rest_on_code(answer, cell.code)
        self._keep_to_the_limits()
        self._publisher.flush()
        if self._due:
            self._call_soon(self._between_cells)

    def _find_what_is_due(
        self, cell: _CellRun | None, ended: list[Answer]
    ) -> dict[Cause, list[Answer]]:
        """Gives each value the best known cause. Returns the turn behind each such cause."""
        variables = self._variables
        found: list[tuple[Iterable[str], Cause]] = []
        doers = {}
        for answer in ended if variables.known else ():
            turn = answer.turn
            runs = (run for run in turn.runs if not run.only_looked)
            codes = [Code.of(run.action.code, self._kernel) for run in runs]
            name = f'the turn "{one_line(turn.prompt, 40)}"'
            set_first = frozenset[str]().union(*(code.set_first for code in codes))
            cause = Cause(name, answer.front_end.cell_id, set_first)
            doers[cause] = [answer]
            found.append((list(filter(answer.has_changed, variables.known)), cause))
            # Its checkpoint may have been too small to see all that it changed.
            found += ((variables.within_reach_of(code), cause) for code in codes)
        while self._taken_back:
            answer = self._taken_back.popleft()
            self._publisher.add(answer)
            cause = Cause(_TAKEN_BACK, answer.front_end.cell_id)
            # Asking again takes the earlier answer of the same cell back.
            doers[cause] = [a for a in self._answers if a.front_end.cell_id == cause.cell_id]
            found.append((variables.known, cause))
        while self._from_outside:
            cause, sources = self._from_outside.popleft()
            reached = (variables.within_reach_of(Code.of(s, self._kernel)) for s in sources or ())
            found.append((set().union(*reached) if sources else variables.known, cause))
        if self._has_lost_track:
            self._has_lost_track = False
            found.append((variables.known, _UNKNOWN))
        if cell and cell.code:
            reach = variables.known.keys() - cell.out_of_reach
            found.append((reach | variables.rebound(), cell.cause))
        found.append((variables.rebound() - self._due.keys(), _UNKNOWN))
        causes = {key: cause for keys, cause in reversed(found) for key in keys}
        for key in causes.keys() & variables.known.keys():
            self._due[key] = _UNKNOWN if key in self._due else causes[key]
        return doers

    def _read_again(self, key: str, cause: Cause, doers: list[Answer] | None) -> None:
        before = self._variables.known[key]
        now = self._variables.refresh(key)
        del self._due[key]
        for answer in self._answers:
            if answer.note(key, before, now, None if answer in (doers or ()) else cause):
                self._publisher.add(answer)

    def _start_watching(self, answer: Answer) -> None:
        turn = answer.turn
        cells = answer.end()
        for piece in [each for each in cells.awaited if each.is_above]:
            if showing := self._outputs.find(piece.cell_id, piece.code):
                cells.note_run(piece.cell_id, showing)
        if answer not in self._answers:  # Nobody is at work, so only its cells are compared.
            self._answers += [answer] if cells.awaited else []
        else:
            self._rest_on(answer, turn.attached_variables)
            calls = (call for call in turn.tool_calls if call.status == ToolStatus.COMPLETED)
            self._rest_on(answer, (call.action.variable for call in calls if call.action))
            for run in turn.runs:
                if run.began:
                    self._rest_on_code(answer, Code.of(run.action.code, self._kernel))
        self._publisher.add(answer)

    def _rest_on_code(self, answer: Answer, code: Code) -> None:
        read = self._variables.read_by(code)
        self._rest_on(answer, read - code.set_first)
        self._rest_on(answer, read & code.set_first, is_scratch=True)

    def _rest_on(self, answer: Answer, keys: Iterable[str], *, is_scratch: bool = False) -> None:
        variables = self._variables
        for key in filter(variables.is_watchable, keys):
            if key in self._due:
                self._read_again(key, self._due[key], None)
            value = variables.known.get(key) or variables.refresh(key)
            answer.rest_on(key, value, is_scratch=is_scratch)

    def _keep_to_the_limits(self) -> None:
        kept: list[Answer] = []
        weight = 0
        for answer in reversed(self._answers[-limits.WATCHED_TURNS :]):
            cells = answer.cells
            if cells is None or answer.values or cells.holds_code:
                if kept and weight + answer.turn.weight > limits.RECENT_TURNS_BYTES:
                    break
                weight += answer.turn.weight
                kept.append(answer)
        self._answers = kept[::-1]
        self._variables.keep_only({key for answer in kept for key in answer.values})
        self._due = {key: why for key, why in self._due.items() if key in self._variables.known}
