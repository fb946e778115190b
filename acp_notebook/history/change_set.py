"""Takes whole turns back, with their variables, files and cells."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace

from acp_notebook import limits
from acp_notebook.errors import UsageError
from acp_notebook.history.history import UndoHistory
from acp_notebook.history.steps import Step, take_back
from acp_notebook.shapes import counted
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.snapshots.variables.tracking import VariablesStep
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.front_end import FrontEnd


@dataclass(eq=False)
class TurnSteps:
    """All that takes one turn back, or that brings it back once it has been rewound."""

    prompt: str
    number: int
    """Counts the session's turns."""
    front_end: FrontEnd
    turn: Transcript | None
    """Set while it has a footer to keep up to date, or code that can be kept as cells."""
    variables: VariablesStep | None
    steps: list[Step]
    """For its cells, its files and its record in the journal."""
    out_of_reach: UndoReport = field(default_factory=UndoReport)
    """What a report has to say, though no step does it."""
    is_rewound: bool = False
    offers: list[FileStep] = field(default_factory=list)
    """The files that the last attempt left, and that the user can ask for one by one."""
    loss: str = ""
    """A file that the turn may have destroyed, and that the last attempt did not bring back."""
    on_kept: Callable[[dict[int, str]], Awaitable[None]] | None = None
    """Tells a journal which cells hold the turn's code, once the user has kept it as cells."""

    @property
    def cell_id(self) -> str:
        return self.front_end.cell_id

    @property
    def is_empty(self) -> bool:
        return not (self.steps or self.variables)

    @property
    def has_more(self) -> bool:
        """Whether a file can still be taken back, by its button or once HEAD is back."""
        return bool(self.offers) or any(isinstance(s, FileStep) and s.head for s in self.steps)

    async def take_back(self, attempt: Attempt) -> TurnSteps:
        """Returns the steps that reverse this. Those that were refused stay here."""
        report = attempt.report
        refused_before = len(report.refused)
        irreversible_before = len(report.irreversible)
        attempt.done = set()
        variables = await self.variables.take_back(attempt) if self.variables else None
        result = await take_back(self.steps, attempt)
        attempt.loss = result.loss or attempt.loss
        lines = report.refused[refused_before:] + report.irreversible[irreversible_before:]
        reverse = replace(self, variables=variables, steps=result.reverses, offers=[])
        reverse.is_rewound = not self.is_rewound
        if reverse.is_rewound:
            report.refused += self.out_of_reach.refused
            report.irreversible += self.out_of_reach.irreversible
        if attempt.dry_run:
            return reverse
        if self.variables and not self.variables.has_more:
            self.variables = None
        self.steps, self.offers, self.loss = result.left, result.offers, result.loss
        if self.turn:
            self._update_footer(self.turn, attempt, [*lines, *self.out_of_reach.refused])
        return reverse

    def _update_footer(self, turn: Transcript, attempt: Attempt, lines: list[str]) -> None:
        changes = turn.changes
        done = set(filter(None, attempt.done))
        changes.rewound |= not self.is_rewound  # Only `bring_back` clears it.
        changes.taken_back = (
            changes.taken_back - done if self.is_rewound else changes.taken_back | done
        )
        attempt.footers.append(turn)
        said = {f"{name}: {why}" for name, why in changes.not_kept.items()}
        said |= {f"{step.name}: {step.doubt}" for step in self.offers if not step.is_the_agents}
        changes.left = [line for line in lines if line not in said]
        turn.changed()

    def forget(self) -> None:
        """Frees the memory of its variables."""
        if self.variables:
            self.variables.forget()


@dataclass
class _Rewound:
    """One rewind. It has two parts for a turn if `--force` finished what was left."""

    rewinds: Rewinds
    parts: list[TurnSteps]
    was_redone: bool = False

    @property
    def is_spent(self) -> bool:
        return not self.parts

    async def redo(self, attempt: Attempt) -> bool:
        report = attempt.report
        refused_before = len(report.refused)
        had_no_steps = all(part.is_empty for part in self.parts)
        reverses = [await part.take_back(attempt) for part in reversed(self.parts)]
        is_refused = (
            all(reverse.is_empty for reverse in reverses) and report.refused[refused_before:]
        )
        self.parts = [part for part in self.parts if not part.is_empty]
        if is_refused and not had_no_steps:
            return not self.was_redone
        self.was_redone = True
        self.rewinds.bring_back(reverses)
        report.prompts += {part.number: part.prompt for part in reverses}.values()
        return True


class Rewinds:
    """The turns of one session that can be rewound. Use it on the event loop."""

    def __init__(self, history: UndoHistory) -> None:
        self._history = history
        self._turns: list[list[TurnSteps]] = []
        """The latest is last. Each has one part, unless it was rewound in two and then redone."""
        self.left: list[TurnSteps] = []
        """What the last rewind has left, until anything else happens."""
        self._losses: dict[int, str] = {}
        """By the number of a rewound turn, a file that it destroyed."""
        self.count = 0
        """How many turns the session has had."""

    @property
    def last(self) -> TurnSteps | None:
        """The turn that a rewind would take back."""
        return self._turns[-1][0] if self._turns else None

    def __iter__(self) -> Iterator[TurnSteps]:
        return (parts[0] for parts in self._turns)

    @property
    def last_rewound(self) -> TurnSteps | None:
        """The turn that a redo would bring back first."""
        latest = next(reversed(self._history.to_redo), None)
        return latest.parts[-1] if isinstance(latest, _Rewound) else None

    @property
    def has_latest_turn(self) -> bool:
        """False while the session's latest turn is rewound."""
        return not self.count or any(parts[0].number == self.count for parts in self._turns)

    def add(self, turn: TurnSteps) -> None:
        """Adds a turn that has just ended."""
        self.count = turn.number
        self._forget_what_was_left()
        self._turns.append([turn])
        self._keep_to_the_limits()

    def bring_back(self, parts: list[TurnSteps]) -> None:
        """Adds turns that a redo has brought back."""
        left = {part.number: part for part in self.left}
        self.left = []
        for part in sorted(parts, key=lambda part: part.number):
            self._losses.pop(part.number, None)
            if part.turn:
                part.turn.changes.rewound = False
                part.turn.changed()
            if not (self.last and self.last.number == part.number):
                self._turns.append([left.pop(part.number)] if part.number in left else [])
            self._turns[-1].append(part)
        for part in left.values():
            part.forget()

    def _forget_what_was_left(self) -> None:
        for part in self.left:
            part.forget()
        self.left = []

    def _keep_to_the_limits(self) -> None:
        if len(self._turns) > limits.REWIND_TURNS:
            for part in self._turns.pop(0):
                part.forget()
        turn_bytes = 0
        for parts in reversed(self._turns[:-1]):
            for part in parts:
                turn_bytes += part.turn.weight if part.turn else 0
                if turn_bytes > limits.RECENT_TURNS_BYTES:
                    part.turn = None
                    part.front_end = FrontEnd()

    def close(self) -> None:
        """Frees all that is kept for the session."""
        rewound = (each.parts for each in self._history.to_redo if isinstance(each, _Rewound))
        for parts in (*self._turns, self.left, *rewound):
            for part in parts:
                part.forget()
        self._turns = []
        self.left = []
        self._history.to_redo = []

    def _require(self, count: int) -> None:
        if count <= len(self._turns):
            return
        if not self._turns:
            raise UsageError("This session has no turn to rewind.")
        raise UsageError(
            f"Only {counted(len(self._turns), 'turn')} of this session can be rewound, so nothing "
            f'was changed. For all of them, run "%acp rewind {len(self._turns)}".'
        )

    async def rewind(self, count: int, attempt: Attempt) -> None:
        """With `force` or `chosen` right after a rewind that left something, it is finished."""
        is_insistent = attempt.force or attempt.chosen is not None
        is_finishing = is_insistent and any(not part.is_empty for part in self.left)
        if is_finishing:
            count = max(0, count - len({part.number for part in self.left}))
        self._require(count)
        turns = self._turns[len(self._turns) - count :]
        parts = [*(self.left if is_finishing else ()), *(p for t in turns[::-1] for p in t[::-1])]
        later = (name for number, name in self._losses.items() if number > parts[0].number)
        attempt.loss = next(later, "")
        if not attempt.dry_run:
            if not is_finishing:
                self._forget_what_was_left()
            del self._turns[len(self._turns) - count :]
            self.left = parts
        reverses = [await part.take_back(attempt) for part in parts]
        report = attempt.report
        report.prompts += {part.number: part.prompt for part in reversed(parts)}.values()
        report.irreversible = list(dict.fromkeys(report.irreversible))
        if not attempt.dry_run:
            self._note_rewind(reverses, is_finishing=is_finishing)
        if attempt.force and not attempt.dry_run and not any(part.has_more for part in parts):
            self._forget_what_was_left()

    def _note_rewind(self, reverses: list[TurnSteps], *, is_finishing: bool) -> None:
        for part in self.left:
            self._losses.pop(part.number, None)
        self._losses |= {part.number: part.loss for part in self.left if part.loss}
        latest = next(reversed(self._history.to_redo), None)
        if is_finishing and isinstance(latest, _Rewound):
            latest.parts += reverses
        else:
            self._history.to_redo.append(_Rewound(self, reverses))
