"""Which actions are allowed, denied, or asked about."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from acp_notebook.permissions import commands, paths
from acp_notebook.permissions.paths import DeniedPaths
from acp_notebook.permissions.rules import ALL, CHANGING_KINDS, Rule, parse_rules
from acp_notebook.permissions.subjects import Subject
from acp_notebook.transcript.states import Kind, Word

_ALSO_DENIED_BY: dict[str, str] = {
    Kind.DELETE: Kind.EDIT,
    Kind.MOVE: Kind.EDIT,
    Kind.CELLS: Kind.EDIT,
    Kind.SEARCH: Kind.READ,
}
"""Whoever denies edits to some files does not want them deleted either."""
_MAY_AMOUNT_TO: dict[str, tuple[str, ...]] = {
    Kind.EXECUTE: (Kind.READ, *CHANGING_KINDS),
    Kind.MOVE: (Kind.MOVE, Kind.READ),
}
"""A command acts on the files that it names, and a file that was moved can then be read."""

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
    """Returns the narrowest allowance that covers the whole kind, if there is one."""
    names = (kind, Kind.EDIT if kind == Kind.CELLS else kind, ALL)
    return frozenset([Rule(name) for name in names if Rule(name) in rules][:1])


def _denials_of(rules: frozenset[Rule], kind: str) -> list[Rule]:
    """Returns the denials that bear on a kind, the narrowest kind first."""
    kinds = (kind, _ALSO_DENIED_BY.get(kind), ALL)
    return [rule for each in kinds for rule in rules if rule.kind == each]


def _denying(rules: frozenset[Rule], kind: str, subject: Subject) -> list[Rule]:
    """Returns the denials that surely apply."""
    bearing = _denials_of(rules, kind)
    if whole := [rule for rule in bearing if not rule.pattern]:
        return whole[:1]
    if kind == Kind.EXECUTE:
        return [rule for rule in bearing if commands.denies(rule.pattern, subject.line)]
    return [rule for rule in bearing if subject.is_in(DeniedPaths(rule.pattern, *subject.roots))]


def _doubtful(rules: frozenset[Rule], kind: str, subject: Subject) -> list[Rule]:
    """Returns the denials that cannot be ruled out."""
    found = []
    if kind == Kind.EXECUTE:
        bearing = _denials_of(rules, kind)
        found = [rule for rule in bearing if commands.may_deny(rule.pattern, subject.line)]
    for each in _MAY_AMOUNT_TO.get(kind, (kind,)):
        for rule in _denials_of(rules, each):
            files = subject.files_for(each)
            if files.may_touch(DeniedPaths(rule.pattern or "**", *subject.roots)):
                found.append(rule)
    return found


def _allowing(rules: frozenset[Rule], kind: str, subject: Subject) -> frozenset[Rule]:
    """Returns rules that between them cover all of the subject, or else none."""
    whole = _covering(rules, kind)
    outside = subject.outside if kind in CHANGING_KINDS else ()
    if whole and not outside:
        return whole
    if outside and Rule(ALL) in rules:
        return frozenset([Rule(ALL)])
    patterned = [rule for rule in rules if rule.pattern and rule.kind == kind]
    if patterned and kind == Kind.EXECUTE:
        covers = [
            {rule for rule in patterned if commands.allows(rule.pattern, words)}
            for words in subject.commands_to_allow
        ]
        # A wildcard is no consent to read credentials.
        if any(all("*" in rule.pattern for rule in each) for each in covers):
            files = subject.credentials_read
            covers += [set(_allowing(rules, Kind.READ, files))] if files.paths else []
    else:
        covers = [
            {rule for rule in patterned if paths.allows(rule.pattern, path, subject.root)}
            for path in (outside if whole else subject.paths)
        ]
    return frozenset().union(*covers) if all(covers) else frozenset()


@dataclass(frozen=True)
class Policy:
    """The rules that allow and those that deny. Deny beats allow."""

    allow: frozenset[Rule] = frozenset()
    deny: frozenset[Rule] = frozenset()
    reads_unasked: bool = True
    """An ordinary read in the roots needs no rule."""

    @classmethod
    def of(cls, allow: Kinds = (), deny: Kinds = ()) -> Policy:
        """Returns the policy for the rules as the user typed them."""
        return cls(parse_rules(allow), parse_rules(deny))

    def __or__(self, other: Policy) -> Policy:
        reads_unasked = self.reads_unasked and other.reads_unasked
        return Policy(self.allow | other.allow, self.deny | other.deny, reads_unasked)

    def amended(self, change: Policy) -> Policy:
        """Joins the policies as `|` does, except that allowing the same rule lifts its denial."""
        return Policy(self.allow - change.deny, self.deny - change.allow) | change

    def judge(self, kind: str, subject: Subject | None = None) -> Ruling:
        subject = subject or Subject()
        if denials := _denying(self.deny, kind, subject):
            return Ruling(Verdict.DENY, frozenset(denials))
        if doubts := _doubtful(self.deny, kind, subject):
            return Ruling(Verdict.ASK, frozenset(doubts))
        if rules := _allowing(self.allow, kind, subject):
            return Ruling(Verdict.ALLOW, rules)
        return Ruling(Verdict.ASK)

    def denies(self, kind: str, subject: Subject | None = None) -> bool:
        return bool(_denying(self.deny, kind, subject or Subject()))

    def denied_to_search(self, *roots: Path) -> Callable[[str], bool]:
        """Returns a quick test of whether a search or a listing must leave a path out."""
        rules = _denials_of(self.deny, Kind.SEARCH)
        denied = [DeniedPaths(rule.pattern or "**", *roots) for rule in rules]
        return lambda path: any(path in each for each in denied)

    def describe(
        self, otherwise: str, reading: str = "reading in its folders", *, has_cells: bool = True
    ) -> str:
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
            allowed.append(reading)
        if has_cells and self.judge(Kind.CELLS).verdict is Verdict.ASK:
            allowed.append("adding Markdown cells")
        if allowed:
            parts.append(f"allows {', '.join(allowed)}")
        parts.append(otherwise)
        return "; ".join(parts)
