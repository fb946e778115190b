"""Applies one session's policy to all that its agent asks for, with one question per action."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from acp_notebook.errors import RpcError
from acp_notebook.permissions.approvals import Approval, StandingApproval
from acp_notebook.permissions.deciding import Decision, Objection, only_way_to_allow
from acp_notebook.permissions.open_questions import OpenQuestions, new_question_id
from acp_notebook.permissions.policy import TOOL_KINDS, Policy, Ruling, Verdict
from acp_notebook.permissions.rules import CELLS, Rule
from acp_notebook.permissions.subjects import Subject, rules_for_its_like
from acp_notebook.shapes import one_line
from acp_notebook.transcript.conversation import ConversationState
from acp_notebook.transcript.entries import Action, Option, Question, ToolCall
from acp_notebook.transcript.states import Kind, OptionKind, Outcome, ToolStatus

Match = Callable[[ToolCall], bool]
_OUR_OPTION = "acp-notebook:session"


class Refused(RpcError):
    """The user or the policy said no. The message is for the agent."""

    def __init__(self, message: str) -> None:
        super().__init__(RpcError.INTERNAL, message)


async def _no_cautions(action: Action) -> tuple[str, ...]:
    return ()


def _refusal(question: Question) -> Refused:
    """Returns the error that tells the agent why an action was not allowed."""
    if question.users_choice is None:
        return Refused(f"Not permitted. {question.note}")
    said = question.reason or question.users_choice.name
    return Refused(f"Not permitted. Rejected by the user: {said}")


def _kinds_of(action: Action) -> list[str]:
    """Returns the kinds that a policy has to allow. An edit of no file is one of the cells."""
    kinds = [*action.also_needs, action.kind]
    return [CELLS if kind == Kind.EDIT and not action.path else kind for kind in kinds]


def _for_this_session(rules: list[Rule]) -> Option:
    name = f"Allow {' and '.join(map(str, rules))} for this session"
    return Option(_OUR_OPTION, name, OptionKind.ALLOW_ALWAYS)


def _question_about(action: Action, rules: list[Rule]) -> Question:
    options = [
        Option("once", "Allow once", OptionKind.ALLOW_ONCE),
        _for_this_session(rules),
        Option("reject", "Reject", OptionKind.REJECT_ONCE),
    ]
    *also_needs, kind = _kinds_of(action)
    question = Question(new_question_id(), kind, options, also_needs=tuple(also_needs))
    if action.must_ask:
        question.must_ask = True
        question.cautions = (action.must_ask,)
    return question


class Gate:
    """Decides each request and action of one session: by the policy, or else by asking the user.

    `agent_asks` is for what the agent will do itself, and `permit` is for what we do for it.
    """

    def __init__(self, conversation: ConversationState, policy: Callable[[], Policy]) -> None:
        """`policy` returns the connection's policy, which the user may change at any time."""
        self._conversation = conversation
        self._agent_policy = policy
        self.remembered: set[Rule] = set()
        """The rules that the user allowed for this session."""
        self.keeps_always = False
        """Whether to answer "once" for the user's "always", so that the agent goes on asking."""
        self.always_told: set[str] = set()
        """The kinds for which the agent was told "always", and so may no longer ask."""
        self.on_decision: Callable[[ToolCall, Question], None] = lambda call, question: None
        self.cautions_about: Callable[[Action], Awaitable[tuple[str, ...]]] = _no_cautions
        """Returns what the user should know before allowing an action of ours."""
        self.questions = OpenQuestions()
        self._turn_policy = Policy()
        self._approvals: list[Approval] = []
        self._standing_approvals: set[StandingApproval] = set()

    @property
    def policy(self) -> Policy:
        """The connection's policy, with the turn's flags and the user's choices added."""
        return self._agent_policy() | self._turn_policy | Policy(frozenset(self.remembered))

    @property
    def always_allowed(self) -> set[str]:
        """A phrase for each "always" of the user's that we keep in the agent's place."""
        return {approval.describe() for approval in self._standing_approvals}

    def reset(self) -> None:
        """Forgets what the user has allowed for this session."""
        self.remembered.clear()
        self._standing_approvals.clear()

    def begin(self, questions: OpenQuestions, policy: Policy) -> None:
        """Begins a turn. `policy` holds the flags of that turn alone."""
        self.questions = questions
        self._turn_policy = policy

    def end(self, *, cancelled: bool) -> None:
        """Ends a turn. Until the next nobody is asked, and after a cancel nothing goes ahead.

        The turn's denials outlast it, so that an action cannot pass by coming late.
        """
        self.questions.withdraw()
        self.questions = OpenQuestions()
        self.questions.withdrawn = cancelled
        self._turn_policy = Policy(deny=self._turn_policy.deny)
        self._approvals.clear()

    async def agent_asks(
        self,
        call: ToolCall,
        options: list[Option],
        subject: Subject,
        *,
        inside_roots: bool,
        objection: Objection,
        cautions: Callable[[], Awaitable[tuple[str, ...]]],
    ) -> Option | None:
        """Decides the agent's request for permission. Returns None if it is cancelled.

        `cautions` returns what the user should know, and is called only if they are asked.
        """
        kind = call.kind if call.kind in TOOL_KINDS else Kind.OTHER
        question = Question(new_question_id(), kind, list(options))
        is_always_allowed = StandingApproval.of(call) in self._standing_approvals
        decision = Decision(
            question, subject, self.policy, self.remembered, objection, is_always_allowed
        )
        once = only_way_to_allow(options)
        will_ask = self.questions.attended and decision.ruling() == Ruling(Verdict.ASK)
        rules = rules_for_its_like(kind, subject) if once and will_ask else []
        if rules:
            question.options.append(_for_this_session(rules))
        is_harmless = kind in (Kind.READ, Kind.SEARCH) and inside_roots
        if self.questions.attended and decision.ruling().verdict is Verdict.ASK and not is_harmless:
            question.cautions = await cautions()
        choice = await self._settle(call, decision, is_harmless=is_harmless)
        if question.outcome == Outcome.ALLOWED and not question.is_multiple_choice:
            only_for_kind = None if question.users_choice else kind
            self._approvals.append(Approval(call, replace(call), only_for_kind))
        if rules and choice is question.options[-1]:
            self.remembered.update(rules)
            return once
        if choice and choice.kind == OptionKind.ALLOW_ALWAYS:
            return self._answer_for_always(call, question, choice)
        return choice

    def _answer_for_always(self, call: ToolCall, question: Question, choice: Option) -> Option:
        once = only_way_to_allow(question.options)
        approval = StandingApproval.of(call)
        if not (self.keeps_always and once and approval):
            self.always_told.add(question.kind)
            return choice
        self._standing_approvals.add(approval)
        question.note += f" (for this session, {one_line(approval.describe(), 100)})"
        self._conversation.turn.changed(call)
        return once

    async def permit(
        self,
        action: Action,
        *,
        about: Match,
        approved: Match | None = None,
        subject: Subject | None = None,
        amend: Callable[[str], Action] | None = None,
    ) -> ToolCall:
        """Returns the tool call that shows an action of ours, or raises Refused.

        Args:
            about: Finds the call that the agent announced for it.
            approved: Says whether a request that was allowed was for exactly this action.
            subject: Its command or its file, for rules that have a pattern.
            amend: Lets the user correct its code, and returns the action with that code.
        """
        subject = subject or Subject()
        approval = self._find_approval(action, subject, approved) if approved else None
        if approval:
            approval.spend_on(action)
            return self._show(action, None if approval.call.action else approval.call)
        call = self._show(action, self._announced_call(about))
        rules = rules_for_its_like(action.kind, subject) if self.questions.attended else []
        rules = rules or [Rule(kind) for kind in _kinds_of(action)]
        question = _question_about(action, rules)
        if amend:
            question.editable = action.code if action.new is None else action.new
        decision = Decision(question, subject, self.policy, self.remembered)
        status = ToolStatus.CANCELLED
        try:
            if self.questions.attended and decision.ruling().verdict is Verdict.ASK:
                question.cautions += await self.cautions_about(action)
            choice = await self._settle(call, decision, is_harmless=action.kind == Kind.READ)
            if question.outcome != Outcome.CANCELLED:
                status = ToolStatus.FAILED
            if question.outcome != Outcome.ALLOWED:
                raise _refusal(question)
            if amend and question.edited is not None:
                self._show(amend(question.edited), call)
        except BaseException:
            self.finish(call, status)
            raise
        if choice and choice.id == _OUR_OPTION:
            self.remembered.update(rules)
        return call

    def finish(self, call: ToolCall, status: ToolStatus | str) -> None:
        """Ends an action. A call that the agent announced, and still updates, is its to end."""
        call.action_status = status
        if call.is_stand_in or call.is_left_behind:
            call.status = status
        self._conversation.turn.changed(call)

    def _find_approval(self, action: Action, subject: Subject, approved: Match) -> Approval | None:
        if self.questions.withdrawn or self.policy.denies(action.kind, subject):
            return None
        for approval in self._approvals:
            if approval.can_cover(action) and approved(approval.shown):
                return approval
        return None

    def _announced_call(self, about: Match) -> ToolCall | None:
        for call in self._conversation.active_calls():
            # A call that has shown one change cannot be made to show another in its place.
            if not (call.action or call.proposed) and about(call):
                return call
        return None

    def _show(self, action: Action, call: ToolCall | None) -> ToolCall:
        """Shows the action in `call`, or in a new stand-in if that is None."""
        if call is None:
            kind = action.kind if action.kind in TOOL_KINDS else Kind.EXECUTE
            stand_in = ToolCall(
                "", action.title, kind=kind, status=ToolStatus.IN_PROGRESS, action=action
            )
            return self._conversation.add(stand_in)
        call.action = action
        self._conversation.turn.changed(call)
        return call

    async def _settle(
        self, call: ToolCall, decision: Decision, *, is_harmless: bool
    ) -> Option | None:
        """Reaches the decision, shows it in the call, and returns the chosen option."""
        question = decision.question
        may_be_silent = is_harmless and not self.questions.withdrawn
        if may_be_silent and (choice := decision.allow_as_harmless()):
            self.on_decision(call, question)
            return choice
        turn = self._conversation.turn
        call.questions.append(question)
        try:
            return await decision.reach(self.questions, lambda: turn.changed(call))
        finally:
            if question.users_choice:  # The user's time does not count as the agent's silence.
                turn.heard = time.monotonic()
            self.on_decision(call, question)
            turn.changed(call)
