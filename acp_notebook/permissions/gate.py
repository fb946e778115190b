"""Applies one session's policy to all that its agent asks for, with one question per action."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from acp_notebook.errors import RpcError
from acp_notebook.permissions.desk import Desk, Nobody, Withdrawn, new_question_id
from acp_notebook.permissions.policy import TOOL_KINDS, Policy
from acp_notebook.transcript.entries import Action, Option, Question, ToolCall
from acp_notebook.transcript.reducer import Conversation

Match = Callable[[ToolCall], bool]


class Refused(RpcError):
    """The user or the policy said no. The message is for the agent."""

    def __init__(self, message: str) -> None:
        super().__init__(RpcError.INTERNAL, message)


@dataclass
class _Approval:
    """A request of the agent's that the user allowed, as it stood at that moment."""

    call: ToolCall
    shown: ToolCall
    spent_on: set[str] = field(default_factory=set)


def _first(options: list[Option], kind: str) -> Option | None:
    return next((option for option in options if option.kind == kind), None)


class Gate:
    def __init__(self, conversation: Conversation, policy: Callable[[], Policy]) -> None:
        self._conversation, self._agent_policy = conversation, policy
        self.remembered: set[str] = set()
        """Kinds that the user allowed for this session."""
        self.on_decision: Callable[[ToolCall, Question], None] = lambda call, question: None
        self.desk = Desk()
        self._turn_policy = Policy()
        self._approvals: list[_Approval] = []

    @property
    def policy(self) -> Policy:
        return self._agent_policy() | self._turn_policy | Policy(frozenset(self.remembered))

    def begin(self, desk: Desk, policy: Policy) -> None:
        self.desk, self._turn_policy = desk, policy

    def end(self, *, cancelled: bool) -> None:
        """Between turns nobody is asked, and after a cancel nothing goes ahead at all.

        The turn's denials outlast it, so that an action cannot pass by coming late.
        """
        self.desk.withdraw()
        self.desk, self._turn_policy = Desk(), Policy(deny=self._turn_policy.deny)
        self.desk.withdrawn = cancelled
        self._approvals.clear()

    async def agent_asks(
        self, call: ToolCall, options: list[Option], *, inside_roots: bool
    ) -> Option | None:
        """Answers `session/request_permission`. None stands for the outcome `cancelled`."""
        kind = call.kind if call.kind in TOOL_KINDS else "other"
        question = Question(new_question_id(), kind, options)
        harmless = kind in ("read", "search") and inside_roots
        choice, by_user = await self._settle(call, question, harmless=harmless)
        if by_user and question.outcome == "allowed":
            self._approvals.append(_Approval(call, replace(call)))
        return choice

    async def permit(
        self, action: Action, *, about: Match, approved: Match | None = None
    ) -> ToolCall:
        """Returns the tool call that shows an action of ours, or raises Refused.

        `about` finds the call that the agent announced for it; `approved` says whether a
        request that the user has already allowed was for exactly this action.
        """
        if approved and self.policy.decide(action.kind) != "deny" and not self.desk.withdrawn:
            for approval in self._approvals:
                spent = approval.spent_on
                # One edit may span several files. Any other approval is good for one action.
                unspent = not spent or (action.path and "" not in spent)
                if unspent and action.path not in spent and approved(approval.shown):
                    spent.add(action.path)
                    return self._show(action, None if approval.call.action else approval.call)
        free = (call for call in self._conversation.active_calls() if not call.action)
        call = self._show(action, next(filter(about, free), None))
        options = [
            Option("once", "Allow once", "allow_once"),
            Option("session", f"Allow {action.kind} for this session", "allow_always"),
            Option("reject", "Reject", "reject_once"),
        ]
        question = Question(new_question_id(), action.kind, options)
        try:
            choice, _ = await self._settle(call, question, harmless=action.kind == "read")
        finally:
            if question.outcome != "allowed":
                self.finish(call, "cancelled" if question.outcome == "cancelled" else "failed")
        if question.outcome != "allowed":
            raise Refused(f"Not permitted. {question.note.replace('by you', 'by the user')}")
        if choice is options[1]:
            self.remembered.add(action.kind)
        return call

    def _show(self, action: Action, call: ToolCall | None) -> ToolCall:
        if call is None:
            kind = action.kind if action.kind in TOOL_KINDS else "execute"
            call = ToolCall("", action.title, kind=kind, status="in_progress", action=action)
            return self._conversation.add(call)
        call.action = action
        self._conversation.turn.changed(call)
        return call

    def finish(self, call: ToolCall, status: str) -> None:
        """Ends a stand-in. A call that the agent announced is the agent's to end."""
        if not call.id:
            call.status = status
        self._conversation.turn.changed(call)

    async def _settle(
        self, call: ToolCall, question: Question, *, harmless: bool
    ) -> tuple[Option | None, bool]:
        """The chosen option, and whether the user chose it."""
        turn, kind, options = self._conversation.turn, question.kind, question.options
        verdict = self.policy.decide(kind)
        allow, reject = _first(options, "allow_once"), _first(options, "reject_once")
        if verdict == "ask" and harmless and allow and not self.desk.withdrawn:
            question.outcome, question.note = "allowed", "Reading is allowed by default."
            self.on_decision(call, question)
            return allow, False
        call.questions.append(question)
        question.outcome, question.note = "cancelled", "Cancelled before an answer."
        try:
            if self.desk.withdrawn or not options:
                return None, False
            if verdict == "deny":
                question.outcome, question.note = "rejected", f"Rejected by --deny {kind}."
                return reject, False
            if verdict == "allow" and allow:
                why = "for this session" if kind in self.remembered else "by the policy"
                question.outcome, question.note = "allowed", f"Allowed {why}."
                return allow, False
            return await self._ask(call, question), True
        except Nobody:
            question.outcome = "rejected"
            question.note = "Rejected: nobody to ask. " + (
                f"To allow it, add --allow {kind}."
                if allow
                else "The agent offers no way to allow it just once."
            )
            return reject, False
        except Withdrawn:
            return None, False
        finally:
            question.outcome = question.outcome or "cancelled"
            self.on_decision(call, question)
            turn.changed(call)

    async def _ask(self, call: ToolCall, question: Question) -> Option:
        choice = None
        while choice is None:
            answer: asyncio.Future[object] = self.desk.open(question.id)
            question.outcome = ""
            self._conversation.turn.changed(call)
            chosen = await answer
            choice = next((option for option in question.options if option.id == chosen), None)
        question.outcome = "allowed" if choice.kind.startswith("allow") else "rejected"
        question.note = f"{question.outcome.title()} by you: {choice.name}"
        self._conversation.turn.heard = asyncio.get_running_loop().time()
        return choice
