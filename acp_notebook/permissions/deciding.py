"""Decides one question: by the policy, or else by the user's answer."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from acp_notebook.permissions.offers import rules_for_its_like
from acp_notebook.permissions.open_questions import NobodyToAsk, OpenQuestions, Withdrawn
from acp_notebook.permissions.policy import Policy, Ruling, Verdict, listed
from acp_notebook.permissions.rules import ALL, Rule
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.questions import Option, Question
from acp_notebook.transcript.states import Kind, OptionKind, Outcome

_CANCELLED = "Cancelled before an answer."
Objection = Callable[[], str]
"""Returns the reason to reject a request whatever the answer, as a clause. Empty for none."""


@dataclass(frozen=True)
class Answer:
    """The option that the user chose, and what they typed with it."""

    option_id: str
    reason: str = ""
    edited: str | None = None


def only_way_to_allow(options: list[Option]) -> Option | None:
    """Returns the option that allows once. If there are several they are a choice, so None."""
    ways = [option for option in options if option.kind == OptionKind.ALLOW_ONCE]
    return ways[0] if len(ways) == 1 else None


def way_to_reject(options: list[Option]) -> Option | None:
    return next((option for option in options if option.kind == OptionKind.REJECT_ONCE), None)


def _allow(question: Question, note: str) -> Option | None:
    """Records the outcome, and returns the option that tells the agent so."""
    question.settle(Outcome.ALLOWED, note)
    return only_way_to_allow(question.options)


def _reject(question: Question, note: str, objection: str = "") -> Option | None:
    """Records the outcome, and returns the option that tells the agent so, if it offers one."""
    question.settle(Outcome.REJECTED, note, objection=objection)
    return way_to_reject(question.options)


def _reject_for(question: Question, objection: str) -> Option | None:
    return _reject(question, f"Rejected, since {objection}.", objection)


def _answer_for_nobody(question: Question, subject: Subject) -> Option | None:
    if question.is_multiple_choice:
        note = "Cancelled: nobody to ask, and a policy never chooses among answers."
        question.settle_for_nobody(Outcome.CANCELLED, note)
        return None
    if question.must_ask and question.cautions:
        advice = question.cautions[0]
    elif not only_way_to_allow(question.options):
        advice = "The agent offers no way to allow it just once."
    elif why := subject.why_it_asks(question.kind):
        rules = listed(rules_for_its_like(question.kind, subject)) or ALL
        advice = f"{why} To allow it, add --allow {shlex.quote(rules)}."
    else:
        advice = f"To allow it, add --allow {','.join(question.kinds)}."
    question.settle_for_nobody(Outcome.REJECTED, f"Rejected: nobody to ask. {advice}")
    return way_to_reject(question.options)


def _users_rejection(question: Question, choice: Option) -> str:
    if question.is_a_proposal:
        return f"You asked for a change: {question.reason}" if question.reason else "Rejected."
    said = question.reason or ("" if choice.name == "Reject" else choice.name)
    return f"Rejected by you: {said}" if said else "Rejected by you."


def _users_consent(question: Question, choice: Option) -> str:
    if question.is_a_proposal:
        return "Accepted." if question.edited is None else "Accepted, with your changes."
    if question.edited is not None:
        return "Allowed by you, with your changes."
    return "Allowed by you." if choice.name == "Allow once" else f"Allowed by you: {choice.name}"


def _no_objection() -> str:
    return ""


@dataclass
class Decision:
    """The deciding of one permission question."""

    question: Question
    subject: Subject
    policy: Policy
    remembered: set[Rule]
    """The rules that the user added to the policy for this session."""
    objection: Objection = _no_objection
    only_adds_text: bool = False

    @cached_property
    def ruling(self) -> Ruling:
        rulings = [self.policy.judge(kind, self.subject) for kind in self.question.kinds]
        for verdict in (Verdict.DENY, Verdict.ASK):
            if found := [ruling.rules for ruling in rulings if ruling.verdict is verdict]:
                return Ruling(verdict, frozenset().union(*found))
        if self.question.must_ask:
            return Ruling(Verdict.ASK)
        return Ruling(Verdict.ALLOW, frozenset().union(*(ruling.rules for ruling in rulings)))

    @property
    def is_harmless(self) -> bool:
        """Whether it is a read or a new cell of text, which no rule matches and needs none."""
        is_a_read = self.question.kind in (Kind.READ, Kind.SEARCH)
        return (
            (self.only_adds_text or (is_a_read and self.subject.may_be_read_unasked))
            and self.policy.reads_unasked
            and self.ruling == Ruling(Verdict.ASK)
            and not self.question.must_ask
            and only_way_to_allow(self.question.options) is not None
        )

    def allow_as_harmless(self) -> Option | None:
        what = "Adding a Markdown cell" if self.only_adds_text else "Reading"
        return _allow(self.question, f"{what} is allowed by default.")

    async def reach(self, questions: OpenQuestions, show: Callable[[], None]) -> Option | None:
        """Gives the question its outcome however this ends, and returns the chosen option."""
        question = self.question
        question.note = _CANCELLED  # A turn may be recorded before this task has ended.
        try:
            if questions.withdrawn or not question.options:
                return None
            choice = self._by_the_rules()
            return choice if question.outcome else await self._ask(questions, show)
        except NobodyToAsk:
            return _answer_for_nobody(question, self.subject)
        except Withdrawn:
            return None
        finally:
            if not question.outcome:
                question.settle(Outcome.CANCELLED, _CANCELLED)

    def _by_the_rules(self) -> Option | None:
        question = self.question
        ruling = self.ruling
        rules = listed(ruling.rules)
        if ruling.verdict is Verdict.DENY:
            return _reject(question, f"Rejected by --deny {rules}.")
        if reason := self.objection():
            return _reject_for(question, reason)
        if ruling.verdict is Verdict.ASK and rules:
            question.add_caution(f"It is not clear whether --deny {rules} applies.", must_ask=True)
        elif only_way_to_allow(question.options) is None:
            return None
        elif ruling.verdict is Verdict.ALLOW:
            scope = " for this session" if ruling.rules & self.remembered else ""
            return _allow(question, f"Allowed{scope} by the rule {rules}.")
        elif why := self.subject.why_it_asks(question.kind):
            question.add_caution(why)
        return None

    async def _ask(self, questions: OpenQuestions, show: Callable[[], None]) -> Option | None:
        question = self.question
        choice = None
        while choice is None:  # An answer that is none of the options is ignored.
            future = questions.open(question.id)
            show()
            answer: Answer = await future
            choice = next((each for each in question.options if each.id == answer.option_id), None)
        question.note_choice(choice, answer.reason)
        if not choice.allows:
            _reject(question, _users_rejection(question, choice))
            return choice
        if reason := self.objection():  # The files may have changed while the user was deciding.
            return _reject_for(question, reason)
        question.correct_code(answer.edited)
        _allow(question, _users_consent(question, choice))
        return choice
