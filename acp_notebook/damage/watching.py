"""Looks at the tables that each statement of a run uses, before it and after it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from acp_notebook import limits
from acp_notebook.damage import reading
from acp_notebook.damage.allowance import Allowance, CannotCheck
from acp_notebook.damage.comparing import findings_in
from acp_notebook.damage.findings import Finding, Findings
from acp_notebook.damage.gaps import count_of
from acp_notebook.damage.joins import base as joins
from acp_notebook.damage.joins.base import Joined, Joins
from acp_notebook.damage.joins.hearing import hearing_of_joins
from acp_notebook.damage.matching import Match
from acp_notebook.damage.tables import Table, library_of
from acp_notebook.log import log_failure
from acp_notebook.snapshots.statement import Statement
from acp_notebook.snapshots.variables.bindings import users_names

_SMALL_BYTES = 2**26
"""A join that cannot come to more than this is not weighed."""
_SHORT_LIST = 100


class Memory(Protocol):
    def room(self) -> int:
        """Returns the bytes that the code can still take."""

    def refuse(self, what: str, size: int) -> None:
        """Stops the code if something of that size cannot fit."""


class DamageWatch:
    """There is one for each run of code. Use it on the main thread."""

    def __init__(self, namespace: dict[str, Any], findings: Findings, memory: Memory) -> None:
        self._namespace = namespace
        self._findings = findings
        self._memory = memory
        self._allowance = Allowance()
        self._own: list[Finding] = []
        self._to_look_at_again: set[Finding] = set()
        """The earlier findings about the variables that a statement has used."""
        self._pending: dict[str, Finding] = {}
        """By sentence, what has been found in this statement before its result is known."""
        self._joins = Joins()

    @contextlib.contextmanager
    def _checking(self, what: str, report: Callable[[Finding], None]) -> Iterator[None]:
        """Spans our own work, which never makes the code fail."""
        try:
            with self._allowance.spending():
                yield
        except CannotCheck as why:
            report(Finding(f"{what} was not fully checked for damage: {why}."))
        except Exception as error:
            log_failure("Checking a table", error)
            report(Finding(f"{what} was not fully checked for damage: {type(error).__name__}."))

    def _add(self, name: str, finding: Finding) -> None:
        if len(self._own) < limits.DAMAGE_WARNINGS:
            self._own.append(replace(finding, variable=name))
        elif len(self._own) == limits.DAMAGE_WARNINGS:
            self._own.append(Finding("The further warnings of this code are left out."))
        else:
            return
        self._findings.add(self._own[-1])

    def _note(self, finding: Finding) -> None:
        if len(self._pending) <= limits.DAMAGE_WARNINGS:
            self._pending[finding.sentence] = finding

    @contextlib.contextmanager
    def around(self, statement: Statement) -> Iterator[None]:
        """Spans one statement. If it fails halfway, what it has done by then is checked."""
        names = [*statement.bound, *statement.read]
        self._to_look_at_again.update(*map(self._findings.about, names))
        identities = {name: id(self._namespace.get(name)) for name in names}
        self._pending, self._joins = {}, Joins()
        tables = {} if reading.is_harmless(statement) else self._tables_before(statement)
        try:
            with hearing_of_joins(partial(self._on_join, statement)):
                yield
        finally:
            rebound = [n for n in identities if id(self._namespace.get(n)) != identities[n]]
            made = [name for name in rebound if name in self._namespace]
            self._findings.note_assignment(statement.read, made)
            results = [name for name in made if library_of(self._namespace[name])]
            for finding in self._pending.values():
                self._add(next(iter(results), ""), finding)
            in_place = [name for name in tables if reading.may_change(name, statement)]
            for name in dict.fromkeys([*results, *in_place] if tables else []):
                source = reading.source_of(name, statement, tables) if name in rebound else name
                if source and library_of(self._namespace.get(name)) == tables[source].library:
                    with self._checking("It", partial(self._add, name)):
                        self._compare(name, tables[source], statement)

    def _tables_before(self, statement: Statement) -> dict[str, Table]:
        tables = {}
        for name in dict.fromkeys([*statement.read, *statement.bound, *self._in_lists(statement)]):
            if library_of(value := self._namespace.get(name)):
                with self._checking("It", partial(self._add, name)):
                    table = tables[name] = Table(value)
                    columns = reading.written_into(name, table, statement, self._namespace)
                    table.copy(columns, self._allowance)
        return tables

    def _in_lists(self, statement: Statement) -> list[str]:
        """Returns the variables whose tables are also in a short list that the statement reads."""
        values = [self._namespace[name] for name in statement.read if name in self._namespace]
        lists = (v for v in values if type(v) in (list, tuple, dict) and len(v) <= _SHORT_LIST)
        items = (item for each in lists for item in (each.values() if type(each) is dict else each))
        held = {id(item) for item in items if library_of(item)}
        names = users_names(self._namespace) if held else []
        return [name for name in names if id(self._namespace[name]) in held]

    def _compare(self, name: str, old: Table, statement: Statement) -> None:
        new = Table(self._namespace[name])
        for finding in findings_in(Match(old, new, statement, self._allowance, self._joins)):
            self._add(name, finding)

    def _on_join(
        self, statement: Statement, describe: Callable[[], joins.Join], make: Callable[[], Any]
    ) -> Any:
        join = None
        with self._checking("A join", self._note):
            join = describe()
            self._weigh(join)
        result = make()
        joined = Joined.MOVED
        if join and joins.is_checked(join):
            with self._checking(f"The join on {join.key}", self._note):
                joined = self._count(join, result, statement)
        self._joins = self._joins.with_one(join, joined)
        return result

    def _count(self, join: joins.Join, result: Any, statement: Statement) -> Joined:
        sides = join.sides(result, self._allowance)
        if reading.means_to_multiply(statement):
            sides = joins.Side(sides[0].unmatched), joins.Side(sides[1].unmatched)
        names = {id(self._namespace.get(name)): name for name in statement.read}
        unnamed = zip(join.tables, ("the left table", "the right table"), strict=True)
        for sentence in joins.sentences(join, sides, [names.get(id(t), n) for t, n in unnamed]):
            self._note(Finding(sentence))
        if sides[join.how == "right"].multiplied:
            return Joined.MULTIPLIED
        keeps_rows = join.how == "left" and not reading.means_to_multiply(statement)
        return Joined.KEPT if keeps_rows else Joined.MOVED

    def _weigh(self, join: joins.Join) -> None:
        """A join takes its memory in a few large pieces, which is too fast to be stopped."""
        left, right = map(len, join.tables)
        if not (join.how == "cross" or joins.is_checked(join)) or not left * right:
            return
        row_bytes = join.row_bytes()
        if left * right * row_bytes < _SMALL_BYTES:
            return
        if join.how == "cross":
            rows = left * right
        elif joins.estimated_pairs(join) * row_bytes > self._memory.room() / 2:
            rows = join.pairs()
        else:
            return
        what = f"A join of {left:,} and {right:,} rows gives {rows:,}, which"
        self._memory.refuse(what, int(rows * row_bytes))

    def sentences(self) -> list[str]:
        """Returns this run's warnings. Call it once the run has ended."""
        for finding in self._to_look_at_again:
            name = finding.variable
            is_about_it = finding in self._findings.about(name)
            if is_about_it and library_of(value := self._namespace.get(name)):
                finding.set_mended(is_mended=False)
                with self._checking("", lambda _: None):
                    if finding.fault and finding.column in (table := Table(value)):
                        count = count_of(table[finding.column], finding.fault, self._allowance)
                        finding.set_mended(is_mended=not count)
        standing = set(self._findings)
        return [each.named() for each in self._own if each in standing]
