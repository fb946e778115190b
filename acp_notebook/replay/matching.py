"""Decides which record, if any, answers a prompt. docs/reference.md states the rules."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from acp_notebook.agents.launch import CODE
from acp_notebook.records.index import RecordIndex
from acp_notebook.records.portable import ROOT
from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.replay.conversation import Cell, Position


@dataclass(frozen=True)
class Asking:
    """A prompt, at its place in a conversation."""

    query: Query
    cell: Cell
    position: Position
    is_prompt_cell: bool
    recorded_here: Container[str]
    """The ids of the records that this very session made."""
    has_lasting_cell: bool = False
    """Its cell's id is reliable, so no other cell's record can be meant unless it is exact."""
    is_attended: bool = False
    """A user is there, who can ask again. Otherwise other parameters are another question."""


@dataclass(frozen=True)
class Match:
    record: TurnRecord
    changed: tuple[str, ...] = ()
    """The parts of the query that differ from the record's."""
    is_another_question: bool = False
    """More than attachments differ, so a prompt cell is asked and not shown as out of date."""
    has_other_parameters: bool = False
    """An attachment differs that is no table. The user may go back to it, so its record stays."""
    follows: bool = True
    """The record was made after the very same conversation."""
    earlier: tuple[str, ...] = ()
    """What differs in the earlier turns, as clauses."""
    unchecked: tuple[str, ...] = ()
    """What the record does not say enough about to compare."""
    is_saved: bool = False
    """The record is from the notebook's saved output, and not from a journal."""

    @property
    def reasons(self) -> list[str]:
        """Why the answer is out of date before any of its code has run, as clauses."""
        names = ", ".join(self.changed).replace(f"{ROOT}/", "")
        return [f"{names} changed since it was recorded"] * bool(names) + list(self.earlier)


class Ambiguous(Exception):
    """Several records could be meant. The argument is their number."""


def compare(record: TurnRecord, asking: Asking) -> Match:
    then = record.query
    now = asking.query
    tables = {each.name for each in now.attached if each.is_table}
    changed = []
    if len(then.attached) != len(now.attached):
        changed.append("the list of attachments")
    else:
        for old, new in zip(then.attached, now.attached, strict=True):
            if old.digest != new.digest:
                changed.append(new.name if old.name == new.name else f"{old.name} to {new.name}")
    attachments = len(changed)
    has_other_parameters = not tables.issuperset(changed)
    if then.agent != now.agent:
        changed.append("the agent")
    if then.schema != now.schema:
        changed.append("the schema")
    if then.unmasked != now.unmasked:
        changed.append("a secret in the prompt")
    keys = {key for key, _ in set(then.options) ^ set(now.options)}
    changed += ["the agent's code" if key == CODE else f"the option {key}" for key in sorted(keys)]
    is_another_question = len(changed) > attachments
    follows = _follows(record, asking)
    return Match(record, tuple(changed), is_another_question, has_other_parameters, follows)


def _follows(record: TurnRecord, asking: Asking) -> bool:
    """Says whether the record was made after the same conversation."""
    position = asking.position
    if record.before == position.digest:
        return True
    # The agent had also seen earlier attempts at these cells, which the notebook no longer shows.
    is_its_own = asking.is_prompt_cell or record.id in asking.recorded_here
    return is_its_own and record.above == position.digest


@dataclass
class _Run:
    """The queries of one execution of a cell."""

    cell: Cell
    repeats: Counter[tuple[str, str]] = field(default_factory=Counter)
    queues: dict[tuple[str, str], deque[str]] = field(default_factory=dict)
    """For a question that has several records, the ids that are still to be handed out."""


class Matcher:
    """Use it on the event loop. A record answers one prompt at a time, so two samples stay two."""

    def __init__(self, saved_cells: Callable[[], set[str]]) -> None:
        self._saved_cells = saved_cells
        self._claims: dict[str, Cell] = {}
        """By a record's id, the run of the cell that it last answered."""
        self._runs: dict[str, _Run] = {}

    def has_run(self, cell: Cell) -> bool:
        return cell.id in self._runs

    @property
    def answered_cells(self) -> set[str]:
        """The cells that have had an answer since the cell that connects last ran."""
        return {cell.id for cell in self._claims.values()}

    def start_over(self) -> None:
        self._claims.clear()
        self._runs.pop("", None)

    def _run_of(self, cell: Cell) -> _Run:
        if cell.id not in self._runs or self._runs[cell.id].cell != cell:
            self._runs[cell.id] = _Run(cell)
        return self._runs[cell.id]

    def count(self, asking: Asking) -> int:
        """Counts this query, and returns how often this run of the cell asked it before."""
        repeats = self._run_of(asking.cell).repeats
        key = (asking.query.digest, asking.position.digest)
        repeats[key] += 1
        return repeats[key] - 1

    def claim(self, record: TurnRecord, cell: Cell) -> None:
        self._claims[record.id] = cell

    def _is_own(self, record: TurnRecord, cell: Cell) -> bool:
        claim = self._claims.get(record.id)
        return bool(cell.id) and cell.id in (record.cell, claim and claim.id)

    def free(self, records: list[TurnRecord], cell: Cell) -> list[TurnRecord]:
        """Returns the records that are no other cell's, and have not answered in this run."""
        records = [record for record in records if self._claims.get(record.id) != cell]
        own = [record for record in records if self._is_own(record, cell)]
        others = [r for r in records if r.id not in self._claims and not self._is_own(r, cell)]
        if cell.id and any(record.cell for record in others):
            saved = self._saved_cells()
            others = [record for record in others if record.cell not in saved]
        first_of_cell: dict[str, int] = {}
        for number, record in enumerate([*own, *others]):
            first_of_cell.setdefault(record.cell, number)
        # Turns that run side by side are recorded as they end, and `repeat` says how they began.
        return sorted([*own, *others], key=lambda each: (first_of_cell[each.cell], each.repeat))

    def exact(self, index: RecordIndex, asking: Asking) -> Match | None:
        """Returns the record of the very same question."""
        queues = self._run_of(asking.cell).queues
        key = (asking.query.digest, asking.position.digest)
        queue = queues.get(key)
        if queue is None:
            records = index.with_query_after(asking.query, asking.position.digest)
            same = [record for record in records if _follows(record, asking)]
            queue = deque(record.id for record in self.free(same, asking.cell))
            if len(records) > 1:
                queues[key] = queue
        while queue:
            record = index.by_id.get(queue.popleft())
            if record and self._claims.get(record.id) != asking.cell:
                return Match(record)
        return None

    def near(self, index: RecordIndex, asking: Asking, *, replay_only: bool) -> Match | None:
        """Returns the one record that can be meant, though something has changed.

        Raises Ambiguous.
        """
        if not (asking.is_prompt_cell or replay_only):
            return None
        same = index.with_query(asking.query)
        if free := self._candidates(same, asking):
            return self._only_one([compare(record, asking) for record in free], asking)
        records = index.with_prompt(asking.query)
        matches = [compare(record, asking) for record in self._candidates(records, asking)]
        if asking.is_prompt_cell:
            in_a_cell = [match for match in matches if not match.is_another_question]
            if not asking.is_attended:
                in_a_cell = [match for match in in_a_cell if not match.has_other_parameters]
            if in_a_cell or not replay_only:
                return self._only_one(in_a_cell, asking)
            return self._only_one(matches, asking)
        return self._only_one_for_a_program(matches, records, asking)

    def _candidates(self, records: list[TurnRecord], asking: Asking) -> list[TurnRecord]:
        """A new cell that says "go on" must not get the answer of a deleted one that did."""
        free = self.free(records, asking.cell)
        if not asking.has_lasting_cell:
            return free
        own = [record for record in free if self._is_own(record, asking.cell)]
        return sorted(own, key=lambda record: record.date)[-1:]

    def _only_one(self, matches: list[Match], asking: Asking) -> Match | None:
        own = [match for match in matches if self._is_own(match.record, asking.cell)]
        matches = own or matches
        in_place = [match for match in matches if match.record.after == asking.position.previous]
        matches = in_place or matches
        if len(matches) > 1:
            raise Ambiguous(len(matches))
        return matches[0] if matches else None

    @staticmethod
    def _only_one_for_a_program(
        matches: list[Match], records: list[TurnRecord], asking: Asking
    ) -> Match | None:
        """Picks no record by its order, since a loop makes many records of one text."""
        names = [each.name for each in asking.query.attached]
        alike = [r for r in records if [each.name for each in r.query.attached] == names] or records
        if len(alike) > 1:
            raise Ambiguous(len(alike))
        return next((match for match in matches if match.record in alike), None)
