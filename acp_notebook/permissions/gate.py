"""Applies the policy to all that an agent asks for, with one question per action."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from acp_notebook.errors import Refused
from acp_notebook.permissions import matching
from acp_notebook.permissions.approvals import Approval
from acp_notebook.permissions.deciding import Decision, Objection, only_way_to_allow
from acp_notebook.permissions.offers import rules_for_its_like
from acp_notebook.permissions.open_questions import OpenQuestions, new_question_id
from acp_notebook.permissions.policy import Policy, Verdict
from acp_notebook.permissions.rules import Rule
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.questions import Option, Question
from acp_notebook.transcript.states import Kind, OptionKind, Outcome, ToolStatus
from acp_notebook.transcript.tool_calls import Action, ToolCall
from acp_notebook.transcript.turn import Transcript

Match = Callable[[ToolCall], bool]
Cautions = Callable[[], Awaitable[tuple[str, ...]]]
"""Returns what the user should know before answering. It is called only if they are asked."""
_OUR_OPTION = "acp-notebook:session"
_ORDER: tuple[str, ...] = (
    OptionKind.ALLOW_ONCE,
    OptionKind.REJECT_ONCE,
    OptionKind.ALLOW_FOR_SESSION,
    OptionKind.ALLOW_ALWAYS,
)
_ACP_KINDS: dict[str, Kind] = {Kind.KERNEL: Kind.EXECUTE, Kind.CELLS: Kind.EDIT}
"""The kind of the tool call that shows an action of a kind that ACP lacks."""
_IN_WORDS: dict[str, str] = {
    Kind.KERNEL: "all code",
    Kind.CELLS: "cell changes",
    Kind.EXECUTE: "all commands",
    Kind.EDIT: "file edits",
}
"""How a button names the rule for a whole kind."""
_LONGEST_OFFER = 100
"""The characters of the patterns that still fit on a button."""


def _refusal(question: Question) -> Refused:
    """Returns the error that tells the agent why an action was not allowed."""
    if question.users_choice is None:
        return Refused(f"Not permitted. {question.note}")
    if question.is_a_proposal and question.reason:
        wish = f"The user asks for this change to your proposal: {question.reason}"
        return Refused(f"The notebook is as it was. {wish}\nPropose it again, whole.")
    if question.is_a_proposal:
        return Refused("The user rejected it, so the notebook is as it was. Do not try again.")
    said = f": {question.reason}" if question.reason else "."
    return Refused(f"Not permitted. Rejected by the user{said}")


def _in_our_order(options: Iterable[Option]) -> list[Option]:
    """Puts the answers that every question has first, so that each is always in one place."""

    def place(option: Option) -> int:
        return _ORDER.index(option.kind) if option.kind in _ORDER else len(_ORDER)

    return sorted(options, key=place)


def _question_about(action: Action, proposal: Sequence[Option], *, must_ask: bool) -> Question:
    options = list(proposal) or [
        Option("once", "Allow once", OptionKind.ALLOW_ONCE),
        Option("reject", "Reject", OptionKind.REJECT_ONCE),
    ]
    return Question(
        new_question_id(),
        action.kind,
        options,
        cautions=(action.must_ask,) if action.must_ask else (),
        also_needs=action.also_needs,
        must_ask=must_ask or bool(action.must_ask),
        is_a_proposal=bool(proposal),
    )


class Consent:
    """What the user has agreed to for one actor. It lasts from one activity to the next."""

    def __init__(
        self,
        policy: Callable[[], Policy],
        on_decision: Callable[[ToolCall, Question], None] = lambda call, question: None,
    ) -> None:
        """`policy` returns the agent's policy, which the user may change at any time."""
        self._policy = policy
        self.on_decision = on_decision
        self.remembered: set[Rule] = set()
        """The rules that the user allowed for this session."""
        self.always_told: set[str] = set()
        """The kinds for which the agent was told "always", and so may no longer ask."""

    @property
    def policy(self) -> Policy:
        return self._policy() | Policy(frozenset(self.remembered))


class Gate:
    """Decides each request and action of one activity: by the policy, or else by asking the user.

    `agent_asks` is for what the agent will do itself, and `permit` is for what we do for it.
    """

    def __init__(
        self,
        turn: Transcript,
        consent: Consent,
        policy: Policy,
        questions: OpenQuestions,
        cautions_about: Callable[[Action], Awaitable[tuple[str, ...]]],
        is_reviewed: Callable[[Action], bool],
    ) -> None:
        """`cautions_about` returns what the user should know before allowing an action of ours.

        No rule allows an action that `is_reviewed`.
        """
        self._is_reviewed = is_reviewed
        self._turn = turn
        self._consent = consent
        self._turn_policy = policy
        self.questions = questions
        self._cautions_about = cautions_about
        self._approvals: list[Approval] = []

    @property
    def policy(self) -> Policy:
        """The actor's policy, with the turn's flags added."""
        return self._consent.policy | self._turn_policy

    def end(self) -> None:
        """From now on nobody is asked, and if the turn was stopped nothing goes ahead.

        The turn's denials outlast it, so that an action cannot pass by coming late.
        """
        was_stopped = self.questions.withdrawn
        self.questions.withdraw()
        if not was_stopped:
            self.questions = OpenQuestions()
        self._turn_policy = Policy(deny=self._turn_policy.deny)
        self._approvals.clear()

    async def agent_asks(
        self,
        call: ToolCall,
        options: list[Option],
        subject: Subject,
        *,
        objection: Objection,
        cautions: Cautions,
    ) -> Option | None:
        """Decides the agent's request for permission. Returns None if it is cancelled."""
        kind = matching.kind_of(call)
        if kind in (Kind.READ, Kind.SEARCH):
            allowed = self._paths_allowed_for(call)
            subject = replace(subject, added_roots=(*subject.added_roots, *allowed))
        question = Question(new_question_id(), kind, _in_our_order(options))
        decision = Decision(question, subject, self.policy, self._consent.remembered, objection)
        choice = await self._settle(call, decision, cautions, otherwise_offer=[])
        if question.outcome == Outcome.ALLOWED and not question.is_multiple_choice:
            only_for_kind = None if question.users_choice else kind
            self._approvals.append(Approval(call, replace(call), only_for_kind))
        if choice and choice.kind == OptionKind.ALLOW_ALWAYS:
            self._consent.always_told.add(kind)
        return choice

    def _paths_allowed_for(self, call: ToolCall) -> list[Path]:
        """Returns the paths that an earlier request of the same call was allowed.

        OpenCode asks to leave its folder, and then asks again to read there.
        """
        earlier = (each.shown for each in self._approvals if each.shown.kind == Kind.OTHER)
        named = (path for shown in earlier if shown.id == call.id for path in shown.paths)
        return [Path(os.path.realpath(path)) for path in named if os.path.isabs(path)]

    async def permit(
        self,
        action: Action,
        *,
        about: Match,
        approved: Match | None = None,
        subject: Subject | None = None,
        amend: Callable[[str], Action] | None = None,
        parts: Sequence[Action] = (),
        proposal: Sequence[Option] = (),
    ) -> ToolCall:
        """Returns the tool call that shows an action of ours, or raises Refused.

        Args:
            about: Finds the call that the agent announced for it.
            approved: Says whether a request that was allowed was for exactly this action.
            subject: Its command or its file, for rules that have a pattern.
            amend: Lets the user correct its code, and returns the action with that code.
            parts: The actions that it sums up, if one question is asked for several.
            proposal: The answers to offer, if it is a change that the user has asked for.
        """
        subject = subject or Subject()
        approval = self._find_approval(action, subject, approved) if approved else None
        if approval:
            approval.spent_on.append(action.path)
            return self.show(action, None if approval.call.action else approval.call)
        call = self.show(action, self._announced_call(about))
        is_reviewed = self._is_reviewed(action)
        question = _question_about(action, proposal, must_ask=is_reviewed)
        if amend:
            question.editable = action.code if action.new is None else action.new
        remembered = self._consent.remembered
        decision = Decision(
            question, subject, self.policy, remembered, only_adds_text=action.only_adds_text
        )
        status = ToolStatus.CANCELLED
        try:
            whole_kinds = [] if is_reviewed else [Rule(kind) for kind in question.kinds]
            cautions = partial(self._cautions_about_all, parts or [action])
            await self._settle(call, decision, cautions, otherwise_offer=whole_kinds)
            if question.outcome != Outcome.CANCELLED:
                status = ToolStatus.FAILED
            if question.outcome != Outcome.ALLOWED:
                raise _refusal(question)
            if amend and question.edited is not None:
                self.show(amend(question.edited), call)
        except BaseException:
            self.finish(call, status)
            raise
        return call

    async def _cautions_about_all(self, actions: Sequence[Action]) -> tuple[str, ...]:
        cautions = [line for action in actions for line in await self._cautions_about(action)]
        return tuple(dict.fromkeys(cautions))

    def finish(self, call: ToolCall, status: ToolStatus | str) -> None:
        """Ends an action. A call that the agent announced, and still updates, is its to end."""
        call.action_status = status
        if call.is_stand_in or call.is_left_behind:
            call.status = status
        self._turn.changed(call)

    def _find_approval(self, action: Action, subject: Subject, approved: Match) -> Approval | None:
        if self.questions.withdrawn or self.policy.denies(action.kind, subject):
            return None
        for approval in self._approvals:
            if approval.can_cover(action) and approved(approval.shown):
                return approval
        return None

    def _announced_call(self, about: Match) -> ToolCall | None:
        for call in self._turn.active_calls():
            # A call that has shown one change cannot be made to show another in its place.
            if not (call.action or call.proposed) and about(call):
                return call
        return None

    def show(self, action: Action, call: ToolCall | None) -> ToolCall:
        """Shows the action in `call`, or in a new stand-in if that is None."""
        if call is None:
            kind = _ACP_KINDS.get(action.kind, action.kind)
            stand_in = ToolCall(
                "", action.title, kind=kind, status=ToolStatus.IN_PROGRESS, action=action
            )
            return self._turn.add_after_message(stand_in)
        call.action = action
        self._turn.changed(call)
        return call

    def _offer(self, decision: Decision, otherwise: list[Rule]) -> list[Rule]:
        """Adds to the question the option to allow its like, and returns the rules for that."""
        question = decision.question
        if decision.ruling.rules or not only_way_to_allow(question.options):
            return []  # No allowance outweighs a denial that may apply.
        narrow = rules_for_its_like(question.kind, decision.subject)
        rules = [rule for rule in narrow if rule not in decision.policy.allow]
        if not 0 < sum(len(rule.pattern) for rule in rules) <= _LONGEST_OFFER:
            rules = otherwise
        if rules:
            words = (_IN_WORDS.get(str(rule), str(rule)) for rule in rules)
            name = f"Allow {' and '.join(words)} for this session"
            ours = Option(_OUR_OPTION, name, OptionKind.ALLOW_FOR_SESSION)
            question.options = _in_our_order([*question.options, ours])
        return rules

    async def _settle(
        self, call: ToolCall, decision: Decision, cautions: Cautions, *, otherwise_offer: list[Rule]
    ) -> Option | None:
        """Reaches the decision, shows it in the call, and returns the option for the agent.

        `otherwise_offer` is offered for the session if no pattern covers the like of the action.
        """
        question = decision.question
        if decision.is_harmless and not self.questions.withdrawn:
            choice = decision.allow_as_harmless()
            call.note_as_asked(is_decided=True)
            self._consent.on_decision(call, question)
            return choice
        rules = []
        if self.questions.attended and decision.ruling.verdict is Verdict.ASK:
            rules = self._offer(decision, otherwise_offer)
            question.cautions += await cautions()
        turn = self._turn
        call.questions.append(question)
        try:
            choice = await decision.reach(self.questions, lambda: turn.changed(call))
        finally:
            if question.users_choice:  # The user's time does not count as the agent's silence.
                turn.hear()
            call.note_as_asked(is_decided=True)
            self._consent.on_decision(call, question)
            turn.changed(call)
        if choice and choice.kind == OptionKind.ALLOW_FOR_SESSION:
            self._consent.remembered.update(rules)
            return only_way_to_allow(question.options)
        return choice
