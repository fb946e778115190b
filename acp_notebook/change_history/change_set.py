"""What one activity changed, with the steps that take it back."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol
from weakref import WeakSet

from acp_notebook.change_history.steps import Outcome, Part, RecordStep, Step
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.records.record import digest
from acp_notebook.shapes import clip
from acp_notebook.snapshots.files.step import FileStep
from acp_notebook.snapshots.report import Attempt, UndoReport
from acp_notebook.transcript.turn import Transcript

_PROMPT_CHARACTERS = 100_000


class Author(Protocol):
    """An actor that is told when its changes are taken back."""

    @property
    def notes_for_agent(self) -> list[str]: ...


@dataclass(frozen=True)
class Asked:
    """Where a turn's prompt came from. Only a turn under a journal has more than a key."""

    prompt: str
    key: str
    """Identifies its answer from one kernel to the next, or with no record its prompt."""
    cell: str = ""
    """A digest of the id of its prompt cell."""
    cells_run: int = 0
    """How many cells the kernel had run when it ended."""
    is_prompt_cell: bool = False
    stood_when_recorded: bool = False
    """It is the replay of a turn that the user did not take back."""
    was_rewound: bool = False
    """It is the replay of a turn that the user took back, so it counts as rewound at once."""


class ChangeSet:
    """One entry of the history. Use it on the event loop."""

    def __init__(
        self,
        number: int,
        agent: str,
        author: Author,
        turn: Transcript,
        front_end: FrontEnd,
        part: Part,
        out_of_reach: UndoReport,
        cell_id: str,
    ) -> None:
        """`out_of_reach` is what a report has to say, though no step can take it back."""
        self.number = number
        self.agent = agent
        self.agent_title = turn.agent or agent
        self.cell_id = cell_id
        """Its prompt's cell, or else the first that it changed or ran."""
        self.changed_at = part.changed_at
        """Turns that overlap are taken back in this order, since their numbers go by their ends."""
        self.prompt = clip(turn.prompt, _PROMPT_CHARACTERS, known_only=True)
        self.asked = Asked("", digest(turn.prompt))
        self.changes = turn.changes
        self.authors: WeakSet[Author] = WeakSet([author])
        """The session that made it, and that session's later forks."""
        self.turn: Transcript | None = turn
        """Kept while it has a footer to keep up to date, or code that can be kept as cells."""
        self.front_end = front_end
        self.last_outcome = Outcome()
        self._parts = [part]
        """What can still be taken back, oldest first. Late edits and a redo each add a part."""
        self._out_of_reach = out_of_reach
        self.is_only_talk = not (part or turn.changes)
        """It ran no code and changed nothing, so it holds no checkpoint."""
        if not (turn.changes or turn.runs):
            self.release_turn()

    @property
    def is_rewound(self) -> bool:
        return self.changes.rewound

    @property
    def can_be_rewound(self) -> bool:
        """Whether it stands, or its rewind has left a change of the agent's to try again."""
        is_back = self.changes.taken_back.issuperset(self.changes.by_the_agent)
        return not self.is_rewound or (self.has_steps and not is_back)

    @property
    def has_steps(self) -> bool:
        return any(self._parts)

    @property
    def has_every_checkpoint(self) -> bool:
        """Whether a rewind could restore all the variables and files that it may have changed."""
        were_off = any(part.variables and part.variables.was_off for part in self._parts)
        return not (were_off or self.changes.not_kept)

    @property
    def has_leftovers(self) -> bool:
        """Whether its rewind left something, so that --force means this turn and no earlier one."""
        return self.has_steps or bool(self.changes.left)

    @property
    def has_more(self) -> bool:
        """Whether a file can still be taken back, by its button or once HEAD is back."""
        files = (step for step in self.steps if isinstance(step, FileStep))
        return bool(self.last_outcome.offers) or any(step.head for step in files)

    @property
    def records(self) -> list[RecordStep]:
        return [step for step in self.steps if isinstance(step, RecordStep)]

    @property
    def steps(self) -> list[Step]:
        return [step for part in self._parts for step in part.steps]

    def note_asked(self, asked: Asked) -> None:
        self.asked = asked

    def add_last_step(self, step: Step) -> None:
        """Adds a step that a rewind takes after all others, such as marking a journal's record."""
        self._parts[0].steps.insert(0, step)

    def add_steps(self, steps: Iterable[Step]) -> None:
        """Adds changes that were made for the turn after it had ended."""
        self._parts.append(Part(list(steps)))
        self.is_only_talk = False

    def hold_turn(self, turn: Transcript, front_end: FrontEnd) -> None:
        """Keeps the transcript after all, since a late change has given it a footer."""
        self.turn = turn
        self.front_end = front_end

    def release_turn(self) -> None:
        """Frees the transcript. The changes can still be taken back, but no footer follows."""
        self.turn = None
        self.front_end = FrontEnd()

    def forget_steps(self) -> None:
        """Gives up what has not been taken back, and frees its memory."""
        for part in self._parts:
            part.forget()
        self._parts = []

    async def take_back(self, attempt: Attempt) -> Outcome:
        """Rewinds or undoes the changes. The steps that are refused stay here."""
        outcome = await self._attempt(self._parts[:], attempt, is_redo=False)
        if not attempt.dry_run:
            self.last_outcome = outcome
        return outcome

    async def redo(self, parts: list[Part], attempt: Attempt) -> bool:
        """Carries out the reverses of an earlier attempt, and says whether any could be."""
        outcome = await self._attempt(parts, attempt, is_redo=True)
        self._parts += outcome.reverses
        return bool(outcome.reverses)

    def stand_again(self) -> None:
        """Notes that a rewind of it has been redone."""
        self.last_outcome = Outcome()
        self.changes.rewound = False
        if self.turn:
            self.turn.changed()

    async def _attempt(self, parts: list[Part], attempt: Attempt, *, is_redo: bool) -> Outcome:
        report = attempt.report
        refused, irreversible = len(report.refused), len(report.irreversible)
        sharing = len(report.sharing)
        outcome = Outcome()
        attempt.done.clear()
        for part in reversed(parts):
            await part.take_back(attempt, outcome)
        if not is_redo:
            report.refused.extend(self._out_of_reach.refused)
        left = report.refused[refused:] + report.irreversible[irreversible:]
        if not is_redo:
            report.irreversible.extend(self._out_of_reach.irreversible)
        if not attempt.dry_run:
            self._update_footer(attempt, outcome, left, report.sharing[sharing:], is_redo=is_redo)
        if attempt.is_undo and outcome.reverses:
            for record in self.records:
                await record.note_undone(is_undone=not is_redo)
        return outcome

    def _update_footer(
        self,
        attempt: Attempt,
        outcome: Outcome,
        left: list[str],
        sharing: list[str],
        *,
        is_redo: bool,
    ) -> None:
        changes = self.changes
        said = {f"{name}: {why}" for name, why in changes.not_kept.items()}
        said |= {f"{step.name}: {step.doubt}" for step in outcome.offers if not step.is_the_agents}
        done = set(filter(None, attempt.done))
        changes.note_attempt(
            changes.taken_back - done if is_redo else changes.taken_back | done,
            [line for line in left if line not in said],
            sharing,
            is_rewind=not (is_redo or attempt.is_undo or attempt.only_variables),
        )
        if self.turn:
            attempt.footers.append(self.turn)
            self.turn.changed()
