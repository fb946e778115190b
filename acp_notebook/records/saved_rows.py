"""The answers of a batch, as its output's metadata holds them. See docs/reference.md."""

from __future__ import annotations

import json
from dataclasses import dataclass

from acp_notebook.errors import AcpError
from acp_notebook.shapes import Json, as_list, as_number, as_text, clip, well_formed
from acp_notebook.transcript.states import Word

_FAILURE_CHARACTERS = 2000


class Form(Word):
    """How an answer's text becomes its value."""

    TEXT = "text"
    JSON = "json"
    TYPED = "typed"
    """It is JSON that the schema turns into other types, such as dates or models."""


@dataclass(frozen=True)
class SavedRows:
    asked: str
    """A digest of all the rows' keys. Empty if the answers must not stand in for a run."""
    count: int
    answers: dict[int, str]
    errors: dict[int, str]
    form: Form | str
    fields: list[str]
    """Those of the schema."""
    columns: list[str]
    """Those that the template names."""
    checksum: str
    """Of those columns, for an export to tell that its rows are the same."""

    def to_json(self) -> Json:
        """The rows are one text, since a notebook's file has a line for each item of an object."""
        both = {"answers": self.answers, "errors": self.errors}
        texts = {
            name: json.dumps(each, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
            for name, each in both.items()
        }
        return vars(self) | texts | {"form": str(self.form)}

    @classmethod
    def from_json(cls, saved: Json) -> SavedRows | None:
        """Returns None if there are none, or they are damaged."""
        count = int(as_number(saved.get("count")) or 0)
        try:
            answers, errors = (
                {int(position): as_text(text) for position, text in json.loads(saved[name]).items()}
                for name in ("answers", "errors")
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            return None
        if not all(0 <= position < count for position in (*answers, *errors)):
            return None
        asked, form, checksum = (as_text(saved.get(k)) for k in ("asked", "form", "checksum"))
        fields, columns = (list(map(as_text, as_list(saved.get(k)))) for k in ("fields", "columns"))
        return cls(asked, count, answers, errors, Form.read(form), fields, columns, checksum)


def failure_as_text(error: Exception) -> str:
    """Returns a row's error as it is stored: on one line, and under that what the model said."""
    message = " ".join(clip(str(error), _FAILURE_CHARACTERS).splitlines())
    return well_formed(f"{message}\n{clip(getattr(error, 'text', ''), _FAILURE_CHARACTERS)}")


def failure_from(text: str) -> AcpError:
    message, _, said = text.partition("\n")
    error = AcpError(message)
    error.keep_text(said)
    return error
