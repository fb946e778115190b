"""The fields of an elicitation form, and how typed text becomes their values."""

from __future__ import annotations

import contextlib
import json
import math
import re
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_number, as_text

_TRUE = ("y", "yes", "true", "on", "1")
_FALSE = ("n", "no", "false", "off", "0")
_TYPES: dict[str, Any] = {
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": int | float,
    "array": list,
}
_FORMAT_PATTERNS = {"uri": r"[a-zA-Z][\w+.-]*:\S+", "email": r"[^@\s]+@[^@\s]+"}
_WANTED = {
    "integer": "a whole number",
    "number": "a number",
    "uri": "a URL",
    "email": "an e-mail address",
    "date": "a date, such as 2030-01-31",
    "date-time": "a date and time, such as 2030-01-31 09:00",
}


def _matches(pattern: str, text: str) -> bool:
    """Uses pydantic's regex engine, since an agent's pattern could make `re` backtrack for ever."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(text)
    except SchemaError:  # That engine lacks look-around, so the agent must check the value.
        return True


def _between_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def parse_boolean(text: str) -> bool:
    """Reads yes or no in any usual spelling, or raises ValueError."""
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError("must be yes or no.")
    return text.lower() in _TRUE


@dataclass
class Field:
    """One field of a form, with the JSON schema of its value."""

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
        choices = {as_text(value): as_text(value) for value in as_list(source.get("enum"))}
        for option in as_dicts(source.get("oneOf") or source.get("anyOf")):
            choices[as_text(option.get("const"))] = as_text(option.get("title"))
        return choices

    def parse(self, typed: Any) -> Any:
        """Returns the typed value, or None for none. Raises ValueError if it is invalid."""
        if typed is None or typed == "":
            if self.required:
                raise ValueError("is required.")
            return None
        value = self._convert(typed) if isinstance(typed, str) else typed
        chosen = value if isinstance(value, list) else [value]
        if self.choices and not all(as_text(item) in self.choices for item in chosen):
            raise ValueError(f"must be among {', '.join(self.choices)}.")
        if not isinstance(value, _TYPES.get(self.type, object)):
            raise ValueError(f"must be of type {self.type}.")
        self._check_bounds(value)
        if isinstance(value, str) and not _matches(as_text(self.schema.get("pattern")), value):
            raise ValueError(f"must match {self.schema['pattern']}.")
        return value

    def _check_bounds(self, value: Any) -> None:
        if isinstance(value, str):
            self._check_size(len(value), "its length", "minLength", "maxLength")
        elif isinstance(value, list):
            self._check_size(len(value), "the number chosen", "minItems", "maxItems")
        else:
            self._check_size(value, str(value), "minimum", "maximum")

    def _check_size(self, size: float, what: str, minimum_key: str, maximum_key: str) -> None:
        minimum = as_number(self.schema.get(minimum_key))
        if minimum is not None and size < minimum:
            raise ValueError(f"{what} is less than the minimum of {minimum}.")
        maximum = as_number(self.schema.get(maximum_key))
        if maximum is not None and size > maximum:
            raise ValueError(f"{what} is more than the maximum of {maximum}.")

    def _chosen_in(self, text: str) -> list[Any]:
        """Reads a JSON list, or choices between commas, which may hold commas themselves."""
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(listed := json.loads(text), list):
                return listed
        parts = _between_commas(text)
        readings: list[list[list[str]]] = [[[]]]
        """For each number of parts from the start, up to two ways to read them as choices."""
        split_choices = {choice: _between_commas(choice) for choice in self.choices}
        for end in range(1, len(parts) + 1):
            found = [
                [*reading, choice]
                for choice, own in split_choices.items()
                if own and parts[max(0, end - len(own)) : end] == own
                for reading in readings[end - len(own)]
            ]
            readings.append(found[:2])
        if len(readings[-1]) > 1:
            example = json.dumps(readings[-1][0], ensure_ascii=False)
            raise ValueError(f"can be read in two ways. Type a list, such as {example}.")
        return readings[-1][0] if readings[-1] else parts

    def _convert(self, text: str) -> Any:
        if self.type == "boolean":
            return parse_boolean(text.strip())
        if self.type == "array":
            return self._chosen_in(text)
        text_format = as_text(self.schema.get("format"))
        if text_format in _FORMAT_PATTERNS and not re.fullmatch(
            _FORMAT_PATTERNS[text_format], text
        ):
            raise ValueError(f"must be {_WANTED[text_format]}.")
        try:
            if text_format == "date":
                return date.fromisoformat(text).isoformat()
            if text_format == "date-time":
                return datetime.fromisoformat(text).astimezone().isoformat()
            if self.type == "integer":
                return int(text)
            if self.type == "number" and not math.isfinite(float(text)):
                raise ValueError
            return float(text) if self.type == "number" else text
        except ValueError:
            raise ValueError(
                f"must be {_WANTED.get(text_format) or _WANTED.get(self.type)}."
            ) from None


def fields_of(schema: Json) -> list[Field]:
    """Returns the fields of a form, in the order that the agent gave them."""
    required = as_list(schema.get("required"))
    properties = as_dict(schema.get("properties"))
    return [Field(name, as_dict(rules), name in required) for name, rules in properties.items()]
