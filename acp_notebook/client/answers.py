"""Answers as values: asks for JSON of a type, and reads it out of the agent's text."""

from __future__ import annotations

import json
import re
from typing import Any

from acp_notebook.errors import UsageError

_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)


def _candidates(text: str) -> list[str]:
    """What in an answer may be the JSON, likeliest first."""
    found = [text.strip(), *reversed(_FENCED.findall(text))]
    decoder, inline, position = json.JSONDecoder(), [], 0
    for _ in range(200):
        if not (opening := re.compile(r"[\[{]").search(text, position)):
            break
        try:
            position = decoder.raw_decode(text, opening.start())[1]
            inline.append(text[opening.start() : position])
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
        except RecursionError:
            break
    # A fenced answer that is wrong must not be passed over for a `[1]` in the prose around it.
    return found if len(found) > 1 else found + inline[::-1]


class Answer:
    def __init__(self, schema: Any) -> None:
        from pydantic import TypeAdapter

        try:
            if isinstance(schema, str | dict):
                raise TypeError("it is not a type")
            self._adapter: TypeAdapter[Any] = TypeAdapter(schema)
            self.json_schema = json.dumps(self._adapter.json_schema())
        except Exception as error:  # pydantic has no one error for a type that it cannot use.
            raise UsageError(
                f"{schema!r} cannot be a schema: {str(error).partition('. ')[0]}. "
                "Use a pydantic model, a dataclass, or a type such as list[str]."
            ) from None

    @property
    def instruction(self) -> str:
        return (
            "\n\nEnd your answer with one ```json code block that holds a value matching this "
            f"JSON Schema:\n{self.json_schema}"
        )

    def repair(self, problem: str) -> str:
        return f"Your answer could not be used: {problem}{self.instruction}"

    def read(self, text: str) -> Any:
        """The value. Raises ValueError with what is wrong."""
        from pydantic import ValidationError

        for candidate in _candidates(text):
            try:
                return self._adapter.validate_json(candidate)
            except ValidationError as error:
                errors = error.errors()
                if errors[0]["type"] != "json_invalid":
                    told = (
                        f"{'.'.join(map(str, e['loc'])) or 'value'}: {e['msg']}" for e in errors
                    )
                    raise ValueError("; ".join(list(told)[:10]) + ".") from None
        raise ValueError("it holds no valid JSON.")
