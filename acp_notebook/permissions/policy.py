"""Which actions are allowed, denied, or asked about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from acp_notebook.permissions.rules import ALL, CELLS, Rule, parse_rules
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.states import Kind, Word

TOOL_KINDS = tuple(kind for kind in Kind if kind is not Kind.KERNEL)
"""The kinds that ACP has for a tool call."""
_ALSO_DENIED_BY: dict[str, str] = {
    Kind.DELETE: Kind.EDIT,
    Kind.MOVE: Kind.EDIT,
    Kind.SEARCH: Kind.READ,
}
"""Whoever denies edits to some files does not want them deleted either."""

Kinds = str | Iterable[str]


class Verdict(Word):
    """What a policy says of an action."""

    ALLOW = "allow"
    DENY = "deny"
    ASK = "ask"


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    rules: frozenset[Rule] = frozenset()
    """Those that decided. If it asks, the denials that could not be ruled out."""


def listed(rules: Iterable[Rule]) -> str:
    return ", ".join(sorted(map(str, rules)))


def _covering(rules: frozenset[Rule], kind: str) -> frozenset[Rule]:
    """Returns the narrowest rule that covers the whole kind, if there is one."""
    names = (kind, Kind.EDIT if kind == CELLS else kind, ALL)
    return frozenset([Rule(name) for name in names if Rule(name) in rules][:1])


def _denial(rules: frozenset[Rule], kind: str, subject: Subject) -> Ruling | None:
    kinds = (kind, _ALSO_DENIED_BY.get(kind))
    patterned = frozenset(rule for rule in rules if rule.pattern and rule.kind in kinds)
    if not patterned:
        return None
    if kind == Kind.EXECUTE:
        line = subject.line
        matching = {rule for rule in patterned if any(map(rule.may_match_command, line.commands))}
        is_certain = line.is_known
    else:
        pairs = [(rule, path) for rule in patterned for path in subject.paths]
        matching = {rule for rule, path in pairs if rule.matches_path(path, subject.root)}
        may_hold_one = any(rule.may_match_inside(path, subject.root) for rule, path in pairs)
        is_certain = bool(subject.paths) and not may_hold_one
    if matching:
        return Ruling(Verdict.DENY, frozenset(matching))
    return None if is_certain else Ruling(Verdict.ASK, patterned)


def _allowing(rules: frozenset[Rule], kind: str, subject: Subject) -> frozenset[Rule]:
    """Returns patterns that between them cover all of the subject, or else none."""
    patterned = [rule for rule in rules if rule.pattern and rule.kind == kind]
    if patterned and kind == Kind.EXECUTE:
        line = subject.line
        commands = line.commands if line.is_plain else []
        covers = [{rule for rule in patterned if rule.matches_command(each)} for each in commands]
    else:
        covers = [
            {rule for rule in patterned if rule.matches_path(path, subject.root)}
            for path in subject.paths
        ]
    return frozenset().union(*covers) if all(covers) else frozenset()


@dataclass(frozen=True)
class Policy:
    """The rules that allow and those that deny. Deny beats allow."""

    allow: frozenset[Rule] = frozenset()
    deny: frozenset[Rule] = frozenset()

    @classmethod
    def of(cls, allow: Kinds = (), deny: Kinds = ()) -> Policy:
        """Returns the policy for the rules as the user typed them."""
        return cls(parse_rules(allow), parse_rules(deny))

    def __or__(self, other: Policy) -> Policy:
        return Policy(self.allow | other.allow, self.deny | other.deny)

    def amended(self, change: Policy) -> Policy:
        """Joins the policies as `|` does, except that allowing the same rule lifts its denial."""
        return Policy(self.allow - change.deny, self.deny - change.allow) | change

    def judge(self, kind: str, subject: Subject | None = None) -> Ruling:
        subject = subject or Subject()
        if rules := _covering(self.deny, kind):
            return Ruling(Verdict.DENY, rules)
        if denial := _denial(self.deny, kind, subject):
            return denial
        if rules := _covering(self.allow, kind) or _allowing(self.allow, kind, subject):
            return Ruling(Verdict.ALLOW, rules)
        return Ruling(Verdict.ASK)

    def denies(self, kind: str, subject: Subject | None = None) -> bool:
        return self.judge(kind, subject).verdict is Verdict.DENY

    def describe(self, otherwise: str) -> str:
        """Returns the policy in words. `otherwise` says what happens to all other actions."""
        if Rule(ALL) in self.deny:
            return "denies everything"
        parts = []
        if self.deny:
            parts.append(f"denies {listed(self.deny)}")
        if Rule(ALL) in self.allow:
            parts.append("allows all else" if self.deny else "allows everything")
            return "; ".join(parts)
        allowed = sorted(map(str, self.allow - self.deny))
        if self.judge(Kind.READ).verdict is Verdict.ASK:
            allowed.append("reading inside the roots")
        if allowed:
            parts.append(f"allows {', '.join(allowed)}")
        parts.append(otherwise)
        return "; ".join(parts)
