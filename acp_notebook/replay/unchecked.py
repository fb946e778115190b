"""Finds the migrated record that was made at a prompt's place, for `--replay-only`.

Such a record cannot be compared with the query, so its replay says what could not be checked.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.records.codec import with_text
from acp_notebook.records.index import RecordIndex
from acp_notebook.records.portable import PortablePaths
from acp_notebook.records.record import Query, TurnRecord
from acp_notebook.replay.matching import Asking, Match, Matcher


def _names(query: Query) -> set[str]:
    return {each.name for each in query.attached}


def _match(record: TurnRecord, asking: Asking) -> Match:
    now = asking.query
    changed = []
    unchecked = [each.name for each in now.attached]
    if len(_names(record.query)) != len(_names(now)):
        changed.append("the list of attachments")
    if bool(record.query.schema) != bool(now.schema):
        changed.append("the schema")
    if now.unmasked:
        unchecked.append("a secret in the prompt")
    unchecked += [f"the option {key}" for key, _ in now.options]
    follows = record.after == asking.position.previous
    if follows and record.after:
        unchecked.append("the earlier turns")
    return Match(record, tuple(changed), follows=follows, unchecked=tuple(unchecked))


class UncheckedRecords:
    """The migrated records with one query's prompt. Make it on the thread that prompts."""

    def __init__(
        self,
        index: RecordIndex,
        query: Query,
        paths: PortablePaths,
        namespaces: list[Mapping[str, Any]],
    ) -> None:
        self._index = index
        self._paths = paths
        migrated = index.migrated(query.agent)
        self._strings = _strings_by_name([*namespaces, os.environ]) if migrated else {}
        prompts = {record.query.prompt for record in migrated}
        same = {prompt for prompt in prompts if self._is_same(prompt, query.prompt)}
        self.records = [record for record in migrated if record.query.prompt in same]

    def _is_same(self, then: str, now: str) -> bool:
        """Compares two stored prompts, which may have been masked by different rules."""
        if then == now or not PLACEHOLDER.search(then + now):
            return then == now
        return self._paths.stored(self._restored(then)) == now

    def _restored(self, text: str) -> str:
        """Also puts back values that were masked when it was recorded, and are no secrets now."""

        def plain_value(match: re.Match[str]) -> str:
            values = self._strings.get(match["name"], set())
            is_plain = len(values) == 1 and not any(map(secrets.occur_in, values))
            return next(iter(values)) if is_plain and not match["tag"] else match[0]

        return PLACEHOLDER.sub(plain_value, self._paths.restored(text))

    def restore(self, record: TurnRecord) -> TurnRecord:
        return with_text(record, self._restored)

    def find(self, matcher: Matcher, asking: Asking) -> Match | None:
        """Prefers a record that followed the same turn, then one with the same attachments."""
        if not self.records:
            return None
        free = matcher.free([*self.records, *self._index.with_prompt(asking.query)], asking.cell)
        free = [record for record in free if record.after == asking.position.previous] or free
        migrated = [record for record in free if record.is_migrated]
        if not migrated or (asking.is_prompt_cell and len(migrated) < len(free)):
            return None  # The cell has been recorded again since.
        alike = [record for record in migrated if _names(record.query) == _names(asking.query)]
        return _match((alike or migrated)[0], asking)


def _strings_by_name(namespaces: list[Mapping[str, Any]]) -> dict[str, set[str]]:
    """Returns the strings that a placeholder's name could mean, in small dicts too."""
    items = [item for namespace in namespaces for item in list(namespace.items())]
    dicts = [value for _, value in items if type(value) is dict and len(value) < 200]
    strings: dict[str, set[str]] = {}
    for name, value in [*items, *(item for each in dicts for item in list(each.items()))]:
        if type(name) is str and type(value) is str and 6 <= len(value) < 10_000:
            strings.setdefault(name, set()).add(value.strip())
    return strings
