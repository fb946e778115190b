"""The fields of an elicitation form, and how typed text becomes their values."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from acp_notebook.shapes import Json, as_dict, as_dicts, as_list, as_number, as_text

_TRUE, _FALSE = ("y", "yes", "true", "on", "1"), ("n", "no", "false", "off", "0")
_TYPES: dict[str, Any] = {
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": int | float,
    "array": list,
}
_FORMS = {"uri": r"[a-zA-Z][\w+.-]*:\S+", "email": r"[^@\s]+@[^@\s]+"}
_WANTED = {
    "integer": "a whole number",
    "number": "a number",
    "uri": "a URL",
    "email": "an e-mail address",
    "date": "a date, such as 2030-01-31",
    "date-time": "a date and time, such as 2030-01-31 09:00",
}


def _matches(pattern: str, text: str) -> bool:
    """With pydantic's engine, since an agent's pattern could keep `re` busy for ever."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(text)
    except SchemaError:  # The agent checks what we cannot.
        return True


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
        size, what, low, high = value, str(value), "minimum", "maximum"
        if isinstance(value, str):
            size, what, low, high = len(value), "its length", "minLength", "maxLength"
        elif isinstance(value, list):
            size, what, low, high = len(value), "the number chosen", "minItems", "maxItems"
        if (least := as_number(self.schema.get(low))) is not None and size < least:
            raise ValueError(f"{what} is less than the minimum of {least}.")
        if (most := as_number(self.schema.get(high))) is not None and size > most:
            raise ValueError(f"{what} is more than the maximum of {most}.")

    def _convert(self, text: str) -> Any:
        if self.type == "boolean":
            return parse_boolean(text.strip())
        if self.type == "array":
            return [item.strip() for item in text.split(",") if item.strip()]
        form = as_text(self.schema.get("format"))
        if form in _FORMS and not re.fullmatch(_FORMS[form], text):
            raise ValueError(f"must be {_WANTED[form]}.")
        try:
            if form == "date":
                return date.fromisoformat(text).isoformat()
            if form == "date-time":
                return datetime.fromisoformat(text).astimezone().isoformat()
            if self.type == "integer":
                return int(text)
            if self.type == "number" and not math.isfinite(float(text)):
                raise ValueError
            return float(text) if self.type == "number" else text
        except ValueError:
            raise ValueError(f"must be {_WANTED.get(form) or _WANTED.get(self.type)}.") from None


def fields_of(schema: Json) -> list[Field]:
    required = as_list(schema.get("required"))
    properties = as_dict(schema.get("properties"))
    return [Field(name, as_dict(rules), name in required) for name, rules in properties.items()]
