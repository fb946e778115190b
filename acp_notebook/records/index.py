"""Finds a journal's records by their id, their prompt or their query."""

from __future__ import annotations

from collections import defaultdict

from acp_notebook.records.record import Query, TurnRecord


def _keys(record: TurnRecord) -> set[tuple[str, ...]]:
    query = record.query
    if record.is_migrated:
        return {("migrated", query.agent)}
    return {
        ("prompt", query.agent, query.prompt),
        ("query", query.digest),
        ("exact", query.digest, record.before),
        ("exact", query.digest, record.above),
    }


class RecordIndex:
    """A later record replaces an earlier one with the same id.

    The `with_*` methods never return a migrated record, since its query is not known in full.
    """

    def __init__(self) -> None:
        self.by_id: dict[str, TurnRecord] = {}
        self.option_names: dict[str, tuple[str, ...]] = {}
        """For each agent, the options that it offered in its latest record."""
        self._groups: defaultdict[tuple[str, ...], dict[str, TurnRecord]] = defaultdict(dict)

    def add(self, record: TurnRecord) -> None:
        keys = _keys(record)
        if old := self.by_id.get(record.id):
            for key in _keys(old) - keys:
                del self._groups[key][old.id]
        self.by_id[record.id] = record
        for key in keys:
            self._groups[key][record.id] = record
        self.option_names[record.query.agent] = record.option_names

    def _group(self, *key: str) -> list[TurnRecord]:
        return list(self._groups.get(key, {}).values())

    def migrated(self, agent: str) -> list[TurnRecord]:
        return self._group("migrated", agent)

    def with_prompt(self, query: Query) -> list[TurnRecord]:
        return self._group("prompt", query.agent, query.prompt)

    def with_query(self, query: Query) -> list[TurnRecord]:
        return self._group("query", query.digest)

    def with_query_after(self, query: Query, conversation: str) -> list[TurnRecord]:
        return self._group("exact", query.digest, conversation)
