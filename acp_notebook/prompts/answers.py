"""Structured answers: asks for JSON that fits a schema, and parses it from the agent's text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from acp_notebook.errors import UsageError

INSTRUCTION_START = "\n\nEnd your answer with one ```json code block that"
_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
_JSON_FENCE = re.compile(r"^[ \t]*```json\b", re.IGNORECASE | re.MULTILINE)
_OPENING = re.compile(r"[\[{]\s*")


def _inline_values(text: str) -> list[str]:
    """Returns the lists and objects in a text, and the starts of those that are broken."""
    decoder = json.JSONDecoder()
    found = []
    position = 0
    for _ in range(200):
        if not (opening := _OPENING.search(text, position)):
            break
        try:
            position = decoder.raw_decode(text, opening.start())[1]
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
            if position == opening.end():
                continue  # It is a bracket of the prose.
        except RecursionError:
            break
        found.append(text[opening.start() : position])
    return found


def _candidates(text: str, *, is_recorded: bool) -> Iterator[str]:
    """Yields the parts of an answer that may be its JSON. Raises ValueError if it is ambiguous."""
    yield text.strip()
    # Nothing before the last block counts, so a broken answer is never passed over for a draft.
    starts = [fence.start() for fence in _JSON_FENCE.finditer(text)]
    text = text[max(starts, default=0) :]
    blocks = _FENCED.findall(text)
    inline = [] if starts and blocks else _inline_values(text)
    if len(set(inline)) > 1 and not is_recorded:
        raise ValueError("it holds several JSON values, and none is marked as the answer.")
    yield from reversed(blocks or inline)


class Answer:
    def __init__(self, schema: Any) -> None:
        from pydantic import TypeAdapter

        try:
            if isinstance(schema, str | dict):
                raise TypeError("it is not a type")
            self._adapter: TypeAdapter[Any] = TypeAdapter(schema)
            described = self._adapter.json_schema()
            self.json_schema = json.dumps(described)
            self._keys = set(described.get("properties", ()))
        except Exception as error:  # pydantic has no one error for a type that it cannot use.
            raise UsageError(
                f"{schema!r} cannot be a schema: {str(error).partition('. ')[0]}. "
                "Use a pydantic model, a dataclass, or a type such as list[str]."
            ) from None

    @property
    def instruction(self) -> str:
        return f"{INSTRUCTION_START} holds a value matching this JSON Schema:\n{self.json_schema}"

    def repair(self, problem: str) -> str:
        return f"Your answer could not be used: {problem} Give only the value.{self.instruction}"

    def read(self, text: str, *, is_recorded: bool = False) -> Any:
        """Returns the value. Raises ValueError with what is wrong.

        A journal of format 1 may hold an answer with several values, which gave the last of them.
        With `is_recorded` it still does.
        """
        return self._find(text, is_recorded=is_recorded)[1]

    def json_in(self, text: str) -> str:
        """Returns the JSON of an answer that nobody will read, so any doubt raises ValueError."""
        found = self._find(text)[0].strip()
        if found != text.strip() and found not in map(str.strip, _FENCED.findall(text)):
            raise ValueError("its JSON is among other words, and not in a code block of its own.")
        if self._keys and found.startswith("{"):
            given = json.loads(found)
            if given and not self._keys & given.keys():  # Its defaults would pass for an answer.
                raise ValueError("it has none of the schema's keys.")
        return found

    def _find(self, text: str, *, is_recorded: bool = False) -> tuple[str, Any]:
        from pydantic import ValidationError

        for candidate in _candidates(text, is_recorded=is_recorded):
            try:
                return candidate, self._adapter.validate_json(candidate)
            except ValidationError as error:
                errors = error.errors()
                if errors[0]["type"] != "json_invalid":
                    told = (
                        f"{'.'.join(map(str, e['loc'])) or 'value'}: {e['msg']}" for e in errors
                    )
                    raise ValueError("; ".join(list(told)[:10]) + ".") from None
        raise ValueError("it holds no valid JSON.")
