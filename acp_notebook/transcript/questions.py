"""A request for permission, with the answers that it offers and the one that it got."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.transcript.states import Kind, OptionKind, Outcome


@dataclass(frozen=True)
class Option:
    """One of the answers that a permission question offers."""

    id: str
    name: str
    kind: OptionKind | str

    @property
    def allows(self) -> bool:
        """Whether choosing it lets the action go ahead. A kind that we lack counts by its verb."""
        return self.kind.startswith("allow")


@dataclass(eq=False)
class Question:
    """A request for permission, and its answer."""

    id: str
    kind: Kind | str
    options: list[Option]
    outcome: Outcome | str = ""
    """Empty while it is open."""
    note: str = ""
    """Who decided and how, as a sentence for the user."""
    objection: str = ""
    """Why we rejected it whatever the answer, as a clause."""
    had_nobody_to_ask: bool = False
    cautions: tuple[str, ...] = ()
    """What the user should know before answering, as sentences."""
    also_needs: tuple[str, ...] = ()
    must_ask: bool = False
    is_a_proposal: bool = False
    """It is about a change to a cell that the user has asked for, and now reviews."""
    reason: str = ""
    """Why the user rejected it, in their words."""
    editable: str | None = None
    """The code that the user may correct before allowing it."""
    narrowed: str | None = None
    """That code without the hunks that the user has rejected, while the question is open."""
    edited: str | None = None
    """That code as the user corrected it."""
    users_choice: Option | None = None
    """The option that the user chose, if it was put to the user and answered."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """All the kinds of action that it is about."""
        return (*self.also_needs, self.kind)

    @property
    def is_multiple_choice(self) -> bool:
        """Whether several options each allow once, which is how some agents offer a choice."""
        return sum(option.kind == OptionKind.ALLOW_ONCE for option in self.options) > 1

    def settle(self, outcome: Outcome, note: str, *, objection: str = "") -> None:
        self.outcome = outcome
        self.note = note
        self.objection = objection

    def settle_for_nobody(self, outcome: Outcome, note: str) -> None:
        """Settles a question that needed the user, in a run that has none."""
        self.settle(outcome, note)
        self.had_nobody_to_ask = True

    def add_caution(self, caution: str, *, must_ask: bool = False) -> None:
        """Puts a sentence before the other cautions."""
        self.cautions = (caution, *self.cautions)
        self.must_ask |= must_ask

    def note_choice(self, choice: Option, reason: str) -> None:
        self.users_choice = choice
        self.reason = "" if choice.allows else reason.strip()

    def narrow(self, source: str) -> None:
        self.narrowed = source

    def correct_code(self, edited: str | None) -> None:
        edited = self.narrowed if edited is None else edited
        if self.editable is not None and edited not in (None, self.editable):
            self.edited = edited
