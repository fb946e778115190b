"""The warnings of one turn, by the variable that each is about."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

Fault = Literal["missing", "infinite"]


@dataclass(eq=False)
class Finding:
    """One fact, which has counts and the names of columns, but no value of the data."""

    sentence: str
    fault: Fault | None = None
    column: Hashable = None
    variable: str = ""
    is_mended: bool = False
    """The column no longer has any value with that fault."""
    was_used: bool = False
    """Another variable has been made from the table."""

    def __str__(self) -> str:
        return f"{self.sentence} None is {self.fault} now." if self.is_mended else self.sentence

    def named(self) -> str:
        return f"{self.variable}: {self}" if self.variable else str(self)

    def set_mended(self, *, is_mended: bool) -> None:
        self.is_mended = is_mended

    def note_use(self) -> None:
        self.was_used = True


class Findings:
    """Only the main thread may change it."""

    def __init__(self) -> None:
        self._by_variable: dict[str, list[Finding]] = {}

    def __iter__(self) -> Iterator[Finding]:
        return (each for findings in list(self._by_variable.values()) for each in findings)

    def about(self, name: str) -> list[Finding]:
        return self._by_variable.get(name, [])

    def add(self, finding: Finding) -> None:
        self._by_variable.setdefault(finding.variable, []).append(finding)

    def note_assignment(self, read: Iterable[str], bound: Iterable[str]) -> None:
        """Forgets the damage to a table that is made anew, unless it has spread by then."""
        read, bound = set(read), set(bound)
        for name in bound - read:
            spread = [each for each in self._by_variable.pop(name, []) if each.was_used]
            self._by_variable.setdefault("", []).extend(spread)
        for name in read - bound if bound else ():
            for each in self.about(name):
                each.note_use()

    def by_variable(self) -> dict[str, list[str]]:
        items = list(self._by_variable.items())
        return {name: list(map(str, findings)) for name, findings in items}

    def apart_from(self, names: Container[str]) -> list[str]:
        """Returns the warnings about all else, each with the name that its table had."""
        others = (each for name, each in list(self._by_variable.items()) if name not in names)
        return [each.named() for findings in others for each in findings]
