"""The fields of an elicitation form, and how typed text becomes their values."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_text

_TRUE, _FALSE = ("y", "yes", "true", "on", "1"), ("n", "no", "false", "off", "0")


def parse_boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError("must be yes or no.")
    return text.lower() in _TRUE


@dataclass
class Field:
    name: str
    schema: Json
    required: bool

    @property
    def title(self) -> str:
        return as_text(self.schema.get("title")) or self.name

    @property
    def type(self) -> str:
        return as_text(self.schema.get("type"))

    @property
    def choices(self) -> dict[str, str]:
        """Each value that can be chosen, and its label."""
        source = as_dict(self.schema.get("items")) if self.type == "array" else self.schema
        titled = as_dicts(source.get("oneOf") or source.get("anyOf"))
        return {as_text(v): as_text(v) for v in as_list(source.get("enum"))} | {
            as_text(option.get("const")): as_text(option.get("title")) for option in titled
        }

    def parse(self, typed: Any) -> Any:
        """The value for what was typed, None if left empty, or a ValueError that says why not."""
        from jsonschema import Draft202012Validator, FormatChecker

        if typed is None or typed == "":
            if self.required:
                raise ValueError("is required.")
            return None
        value = self._convert(typed) if isinstance(typed, str) else typed
        rules = {key: rule for key, rule in self.schema.items() if rule is not None}
        rules = {key: rule for key, rule in rules.items() if key in _RULES}
        chosen = value if isinstance(value, list) else [value]
        if self.choices and not all(as_text(item) in self.choices for item in chosen):
            raise ValueError(f"must be among {', '.join(self.choices)}.")
        try:
            checker = Draft202012Validator(rules, format_checker=FormatChecker(["date", "email"]))
            problem = next(iter(checker.iter_errors(value)), None)
        except Exception:  # The agent's own rule is malformed, so it cannot be held against anyone.
            problem = None
        if problem:
            raise ValueError(f"{problem.message}.")
        return value

    def _convert(self, text: str) -> Any:
        if self.type == "boolean":
            return parse_boolean(text.strip())
        if self.type == "array":
            return [item.strip() for item in text.split(",") if item.strip()]
        if self.schema.get("format") == "uri" and not re.match(r"[a-zA-Z][\w+.-]*:\S+$", text):
            raise ValueError("must be a URL.")
        try:
            if self.schema.get("format") == "date-time":
                return datetime.fromisoformat(text).astimezone().isoformat()
            if self.type == "integer":
                return int(text)
            if self.type == "number" and not math.isfinite(float(text)):
                raise ValueError
            return float(text) if self.type == "number" else text
        except ValueError:
            wanted = {"integer": "a whole number", "number": "a number"}
            raise ValueError(f"must be {wanted.get(self.type, 'a date and time')}.") from None


_RULES = {"type", "format", "pattern", "minimum", "maximum"}
_RULES |= {"minLength", "maxLength", "minItems", "maxItems"}


def fields_of(schema: Json) -> list[Field]:
    required = as_list(schema.get("required"))
    properties = as_dict(schema.get("properties"))
    return [Field(name, as_dict(rules), name in required) for name, rules in properties.items()]
