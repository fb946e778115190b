"""Which kinds of action are allowed, denied, or asked about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from acp_notebook.errors import UsageError, did_you_mean

TOOL_KINDS = (
    "read",
    "search",
    "edit",
    "delete",
    "move",
    "execute",
    "fetch",
    "think",
    "switch_mode",
    "other",
)
KINDS = (*TOOL_KINDS, "kernel", "all")

Kinds = str | Iterable[str]


def parse_kinds(kinds: Kinds) -> frozenset[str]:
    """Kinds from a comma-separated string, or from several."""
    parts = [kinds] if isinstance(kinds, str) else kinds
    words = {word for part in parts for word in part.lower().replace(",", " ").split()}
    for word in sorted(words - set(KINDS)):
        raise UsageError(
            f'"{word}" is not a kind of action.{did_you_mean(word, list(KINDS))} '
            f"The kinds are {', '.join(KINDS)}."
        )
    return frozenset(words)


@dataclass(frozen=True)
class Policy:
    allow: frozenset[str] = frozenset()
    deny: frozenset[str] = frozenset()

    @classmethod
    def of(cls, allow: Kinds = (), deny: Kinds = ()) -> Policy:
        return cls(parse_kinds(allow), parse_kinds(deny))

    def __or__(self, other: Policy) -> Policy:
        return Policy(self.allow | other.allow, self.deny | other.deny)

    def amended(self, change: Policy) -> Policy:
        """Like `|`, except that allowing a kind by name lifts its denial."""
        return Policy(self.allow - change.deny, self.deny - change.allow) | change

    def decide(self, kind: str) -> Literal["allow", "deny", "ask"]:
        if self.deny & {kind, "all"}:
            return "deny"
        return "allow" if self.allow & {kind, "all"} else "ask"

    def __str__(self) -> str:
        if "all" in self.deny:
            return "denies everything"
        allowed = sorted(self.allow - self.deny)
        if not (self.allow | self.deny) & {"read"}:
            allowed.append("reading inside the roots")
        parts = [f"denies {', '.join(sorted(self.deny))}"] if self.deny else []
        if "all" in self.allow:
            return "; ".join([*parts, "allows all else" if parts else "allows everything"])
        if allowed:
            parts.append(f"allows {', '.join(allowed)}")
        return "; ".join([*parts, "asks for all else"])
