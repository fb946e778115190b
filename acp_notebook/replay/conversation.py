"""One session's conversation, in records: as the agent has it, and as the notebook reads."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from acp_notebook.records.record import TurnRecord, digest
from acp_notebook.transcript.turn import LaterChange


@dataclass(frozen=True)
class Cell:
    """Where a prompt comes from."""

    id: str
    """A digest of the cell's id. Empty where the front end gives none."""
    run: object
    """A token that identifies one execution of the cell."""


@dataclass(frozen=True)
class Step:
    """One turn: what was asked this time, and the record that answered it."""

    query: str
    record: TurnRecord
    out_of_date: Sequence[str] = ()
    """The turn's own list, to which a cell that runs later may add."""
    later_changes: Sequence[LaterChange] = ()
    """The same, of what the user's work has changed since."""


@dataclass(frozen=True)
class Position:
    """A point in a conversation."""

    digest: str = ""
    previous: str = ""
    """The id of the last record before it."""

    def after(self, step: Step) -> Position:
        return Position(digest(self.digest, step.query, step.record.answer_digest), step.record.id)


@dataclass
class RecordedConversation:
    """The records that one session has replayed or made. Cancelled and failed turns have none."""

    untold: dict[str, Step] = field(default_factory=dict)
    """By id, the turns that were only replayed, and that have not been sent to the agent."""
    recorded_here: set[str] = field(default_factory=set)
    """The ids of the records that this session has made."""
    is_from_the_top: bool = False
    """The cell that connects has been run again, so the rest of the notebook may follow."""
    is_the_notebooks: bool = False
    """It is the agent's first in this kernel, so it goes on from the notebook's earlier turns."""
    _inherited: dict[str, Step] = field(default_factory=dict)
    """By cell, the turns from an earlier kernel whose cells have not run in this one."""
    _start: Position = field(default_factory=Position)
    _told: list[Step] = field(default_factory=list)
    _told_ids: set[str] = field(default_factory=set)
    _told_end: Position = field(default_factory=Position)
    _cells: dict[str, list[Step]] = field(default_factory=dict)
    """The turns of each cell's latest run, in the order in which the cells first ran."""
    _times_lost: int = 0
    _cell: Cell | None = None
    _here: Position = field(default_factory=Position)

    def begin_with_unrecorded(self, session_id: str) -> None:
        """Starts anew, for a session whose earlier turns the journal does not hold."""
        self._start = Position(digest("session", session_id), "?")
        self._told_end = self._start
        self._here = self._start
        self._told = []
        self._cells = {}
        self._cell = None
        self._inherited = {}
        self.is_the_notebooks = False

    @property
    def steps(self) -> list[Step]:
        """The turn or turns of each cell's latest run."""
        return [step for steps in self._cells.values() for step in steps]

    def keys_above(self, deleted: Container[str]) -> tuple[str, ...] | None:
        """Returns the `earlier` of the running turn, or None if some turn before has no record."""
        if self._start.digest:
            return None
        steps = [step for cell, step in self._inherited.items() if cell not in deleted]
        for cell, own in self._cells.items():
            steps += [] if cell in deleted else own
            if self._cell and cell == self._cell.id:
                break
        # A new answer that rested on these would be out of date from the start, in every run.
        current = [step.record for step in steps if not step.out_of_date]
        implied = {key for record in current for key in record.earlier or ()}
        return tuple(dict.fromkeys(each.key for each in current if each.key not in implied))

    def inherit(self, records: Iterable[TurnRecord]) -> None:
        """Takes in turns that were not replayed, so that the agent is told of them too."""
        steps = {record.cell or record.id: Step(record.query.digest, record) for record in records}
        self._inherited = steps
        new = {step.record.id: step for step in steps.values()}
        untold = {id: step for id, step in new.items() if id not in self._told_ids} | self.untold
        self.untold = dict(sorted(untold.items(), key=lambda each: each[1].record.date))

    def note_continued(self, session_id: str) -> None:
        """Counts as told the turns that a session from the agent's own store already holds."""
        steps = list(self.untold.values())
        held = [n for n, step in enumerate(steps, 1) if step.record.session == session_id]
        for step in steps[: max(held, default=0)]:
            self._add_told(self.untold.pop(step.record.id))

    def position_of(self, cell: Cell, query: str, *, has_run_before: bool) -> Position:
        """Returns the conversation above a prompt. A cell that is run again keeps its place."""
        if self.is_from_the_top:
            self.is_from_the_top = False
            if self._is_first_prompt(cell, query, has_run_before=has_run_before):
                self._cells = {}
                self._cell = None
                self._here = self._start
        if self._cell != cell:
            is_next = cell.id not in self._cells and self._is_at_the_end()
            self._cell = cell
            self._cells[cell.id] = []
            if not is_next:
                self._here = self._position_above(cell.id)
        return self._here

    def _is_first_prompt(self, cell: Cell, query: str, *, has_run_before: bool) -> bool:
        if not cell.id or (has_run_before and cell.id not in self._cells):
            return True
        # Where ids are positions, the first prompt may have moved to another id.
        first = next((steps[0].query for steps in self._cells.values() if steps), "")
        own = self._cells.get(cell.id)
        return query == first and not (own and own[0].query == query)

    def _is_at_the_end(self) -> bool:
        return self._cell is None or self._cell.id == next(reversed(self._cells))

    def _position_above(self, cell_id: str) -> Position:
        position = self._start
        for other, steps in self._cells.items():
            if other == cell_id:
                break
            for step in steps:
                position = position.after(step)
        return position

    def _add_to_cell(self, step: Step) -> None:
        assert self._cell
        self._cells[self._cell.id].append(step)
        self._here = self._here.after(step)

    def add_replayed(self, step: Step) -> None:
        self._add_to_cell(step)
        if step.record.id not in self._told_ids:
            self.untold[step.record.id] = step

    def add_recorded(self, step: Step) -> None:
        self._add_to_cell(step)
        self._add_told(step)
        self.recorded_here.add(step.record.id)

    def take_out(self, step: Step, cell: Cell) -> None:
        """Notes that a turn was rewound, so that the notebook reads as if it had not run."""
        self.untold.pop(step.record.id, None)
        if cell.id in self._cells:
            self._cells[cell.id] = [each for each in self._cells[cell.id] if each is not step]
        self._find_the_position()

    def take_out_latest(self) -> None:
        assert self._cell
        self.take_out(self._cells[self._cell.id][-1], self._cell)

    def count_again(self, step: Step, cell: Cell) -> None:
        """Gives a cell its earlier answer again, unless a redo has done so."""
        if not self._cells.get(cell.id):
            self.put_back(step, cell)

    def put_back(self, step: Step, cell: Cell) -> None:
        """Notes that a rewound turn counts again."""
        self._cells.setdefault(cell.id, []).append(step)
        if step.record.id not in self._told_ids:
            self.untold[step.record.id] = step
        self._find_the_position()

    def _find_the_position(self) -> None:
        if self._cell:
            self._here = self._position_above(self._cell.id)
            for step in self._cells[self._cell.id]:
                self._here = self._here.after(step)

    def _add_told(self, step: Step) -> None:
        self._told.append(step)
        self._told_ids.add(step.record.id)
        self._told_end = self._told_end.after(step)

    def mark_all_told(self) -> Position:
        """Call once the agent has the untold turns. Returns the position after its last turn."""
        for step in self.untold.values():
            self._add_told(step)
        self.untold = {}
        return self._told_end

    def note_losses(self, times_lost: int) -> None:
        """If the agent has lost its session since the last call, it must be told all again."""
        if times_lost == self._times_lost:
            return
        self._times_lost = times_lost
        self.untold = {step.record.id: step for step in self._told} | self.untold
        self._told = []
        self._told_ids = set()
        self._told_end = Position()

    def for_a_fork(self, times_lost: int) -> RecordedConversation:
        """Returns a copy for a fork of the session, which lacks what the agent has lost."""
        self.note_losses(times_lost)
        return replace(
            self,
            untold=dict(self.untold),
            is_the_notebooks=False,
            _times_lost=0,
            recorded_here=set(self.recorded_here),
            _told=list(self._told),
            _told_ids=set(self._told_ids),
            _cells={id: list(steps) for id, steps in self._cells.items()},
        )


@dataclass(eq=False)
class Use:
    """One turn's use of a record. The runs of a cell that is run again can share a record."""

    conversation: RecordedConversation
    cell: Cell
    step: Step
    stands: bool = True

    @property
    def record(self) -> TurnRecord:
        return self.step.record

    def note_standing(self, *, stands: bool, is_shown: bool = False) -> None:
        """Follows a rewind or a redo. The conversation has only the answer that a cell shows."""
        self.stands = stands
        if is_shown:
            self.conversation.put_back(self.step, self.cell)
        else:
            self.conversation.take_out(self.step, self.cell)
