"""A recorded turn, what identifies it, and the index by which it is found."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_number, as_text, dig

ANY_SCHEMA = "any"
"""Format 1 says only whether there was a schema."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Attached:
    name: str
    digest: str
    is_table: bool = False
    """It is a table or an array."""


@dataclass(frozen=True)
class Query:
    """All that the agent is given for one prompt, apart from the conversation before it."""

    agent: str
    prompt: str
    attached: tuple[Attached, ...] = ()
    schema: str = ""
    options: tuple[tuple[str, str], ...] = ()
    unmasked: str = ""
    """Tells apart two prompts that differ only in a secret."""
    format: int = 2

    @cached_property
    def digest(self) -> str:
        attached = [each.digest for each in self.attached]
        given = (self.prompt, attached, self.schema, self.options, self.unmasked)
        return digest(self.format, self.agent, *given)

    def to_json(self) -> Json:
        attached = [
            {"name": each.name, "digest": each.digest, "table": each.is_table}
            for each in self.attached
        ]
        return {
            "prompt": self.prompt,
            "agent": self.agent,
            "format": self.format,
            "attached": attached,
            "schema": self.schema,
            "options": [list(pair) for pair in self.options],
            "unmasked": self.unmasked,
        }

    @classmethod
    def of_format_1(cls, agent: str, prompt: str, attached: Json, *, has_schema: bool) -> Query:
        items = tuple(Attached(name, as_text(attached[name])) for name in sorted(attached))
        return cls(agent, prompt, items, ANY_SCHEMA if has_schema else "", format=1)

    @classmethod
    def from_json(cls, head: Json) -> Query:
        if "format" not in head:
            attached = as_dict(head.get("attached"))
            has_schema = bool(head.get("value"))
            return cls.of_format_1(head["agent"], head["prompt"], attached, has_schema=has_schema)
        items = tuple(
            Attached(
                as_text(each.get("name")), as_text(each.get("digest")), bool(each.get("table"))
            )
            for each in as_dicts(head.get("attached"))
        )
        pairs = (as_list(pair) for pair in as_list(head.get("options")))
        options = tuple((str(pair[0]), str(pair[1])) for pair in pairs if len(pair) == 2)
        schema = as_text(head.get("schema"))
        unmasked = as_text(head.get("unmasked"))
        return cls(head["agent"], head["prompt"], items, schema, options, unmasked)


class Record:
    """One turn: its `turn` line, a line for each entry, and its `end` line."""

    def __init__(self, lines: list[Json], start: int = 0, stop: int = 0) -> None:
        self.lines = lines
        self.start = start
        self.stop = stop
        """Its offsets in the file."""
        head = lines[0]
        self.head = head
        self.id = str(head["turn"])
        self.query = Query.from_json(head)
        self.before = as_text(head.get("before"))
        """A digest of the conversation that the agent had had."""
        self.above = as_text(head.get("above", self.before))
        """The same, less the earlier attempts at cells that were run again."""
        self.after = as_text(head.get("after"))
        """The id of the turn before it."""
        self.cell = as_text(head.get("cell"))
        self.repeat = int(as_number(head.get("repeat")) or 0)
        self.session = as_text(head.get("session"))

    @property
    def is_format_1(self) -> bool:
        return self.query.format == 1

    @cached_property
    def answer_digest(self) -> str:
        """A digest of what the agent said and did."""
        said = [line["text"] for line in self.lines if line.get("message") == "agent"]
        did = [
            (line["tool"], dig(line, "action", "code"), line.get("status"))
            for line in self.lines
            if "tool" in line
        ]
        return digest(said, did)


class RecordIndex:
    """A later record takes the place of an earlier one with the same id."""

    def __init__(self) -> None:
        self.by_id: dict[str, Record] = {}
        self.replaced_bytes = 0
        self._format_1_prompts: set[tuple[str, str]] = set()
        self.option_names: dict[str, list[str]] = {}
        """For each agent, the options that it offered in its latest record."""
        self._groups: defaultdict[tuple[str, ...], dict[str, Record]] = defaultdict(dict)

    @staticmethod
    def _keys(record: Record) -> set[tuple[str, ...]]:
        query = record.query
        return {
            ("prompt", query.agent, query.prompt),
            ("query", query.digest),
            ("exact", query.digest, record.before),
            ("exact", query.digest, record.above),
        }

    def add(self, record: Record) -> None:
        keys = self._keys(record)
        if old := self.by_id.get(record.id):
            self.replaced_bytes += old.stop - old.start
            for key in self._keys(old) - keys:
                del self._groups[key][old.id]
        self.by_id[record.id] = record
        for key in keys:
            self._groups[key][record.id] = record
        if record.is_format_1:
            self._format_1_prompts.add((record.query.agent, record.query.prompt))
            self.option_names.setdefault(record.query.agent, [])
        else:
            names = as_list(record.head.get("settable"))
            self.option_names[record.query.agent] = list(map(str, names))

    @property
    def has_format_1(self) -> bool:
        return bool(self._format_1_prompts)

    def has_format_1_prompt(self, agent: str, prompt: str) -> bool:
        return (agent, prompt) in self._format_1_prompts

    def _group(self, *key: str) -> list[Record]:
        return list(self._groups.get(key, {}).values())

    def with_prompt(self, query: Query) -> list[Record]:
        return self._group("prompt", query.agent, query.prompt)

    def with_query(self, query: Query) -> list[Record]:
        return self._group("query", query.digest)

    def with_query_after(self, query: Query, conversation: str) -> list[Record]:
        return self._group("exact", query.digest, conversation)
