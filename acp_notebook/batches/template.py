"""Fills a template with one row's values. What is filled in is never expanded again."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from acp_notebook.batches.rows import VALUE, Rows
from acp_notebook.batches.values import as_text, secret_in
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.prompts.attachments import Attachment, of_file, of_value
from acp_notebook.prompts.files import IsDenied
from acp_notebook.prompts.values.kinds import is_from
from acp_notebook.shapes import well_formed

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_IMAGE_STARTS = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


@dataclass
class Row:
    """One row, ready to be sent. It is plain data, so that it can go to a worker."""

    position: int
    prompt: str
    fields: dict[str, str]
    attachments: list[Attachment] = field(default_factory=list)


def fixed_start(template: str) -> str:
    """Returns the whole lines with which the prompt of every row begins."""
    first = next(match for match in _FIELD.finditer(template) if match[1] is not None)
    start = _FIELD.sub(lambda match: match[0][0], template[: first.start()])
    return start[: start.rfind("\n") + 1]


def _of_image(name: str, data: bytes, mime: str) -> Attachment:
    media = base64.b64encode(data).decode()
    return Attachment(name, f"notebook://rows/{name}", media=media, mime=mime)


class Template:
    """Making it checks that every row has each column that it names."""

    def __init__(self, text: str, rows: Rows, is_denied: IsDenied) -> None:
        self._is_denied = is_denied
        self.text = text
        names = [match[1] or VALUE for match in _FIELD.finditer(text) if match[1] is not None]
        if not names:
            raise UsageError(
                "The prompt names no column, so all rows would ask the same. "
                "Put one in braces, as in {text}, or use {value} for plain values."
            )
        self.columns = {name: rows.column(name) for name in dict.fromkeys(names)}

    def _attacher(self, name: str, value: Any) -> Callable[[], Attachment] | None:
        """Returns what makes the value an attachment, if it goes as one."""
        if isinstance(value, str | int | float):
            return None
        if isinstance(value, os.PathLike):
            return partial(of_file, Path(value), os.fspath(value), self._is_denied)
        if isinstance(value, bytes):
            for start, mime in _IMAGE_STARTS.items():
                if value.startswith(start):
                    return partial(_of_image, name, value, mime)
        if is_from(value, "PIL", "Image") or is_from(value, "matplotlib", "Figure"):
            return lambda: replace(of_value(name, value), value=None)
        return None

    def likeness(self, position: int) -> tuple[object, ...]:
        """Is quick, and equal for rows with the same values. It may be for others too."""
        values = (column[position] for column in self.columns.values())
        return tuple(each if isinstance(each, str | int | PurePath) else None for each in values)

    def _fields(self, position: int) -> dict[str, str]:
        """Returns the text for each name in braces. Raises UsageError."""
        fields = {}
        for name, column in self.columns.items():
            value = column[position]
            if self._attacher(name, value):
                shown = os.fspath(value) if isinstance(value, os.PathLike) else name
                fields[name] = f"[attached: {shown}]"
                continue
            try:
                text = well_formed(as_text(value))
            except UsageError as error:
                raise UsageError(f"{{{name}}} cannot be sent. {error}") from None
            fields[name] = secret_in(name, value) or secrets.mask_source(text)
        return fields

    def fill(self, position: int) -> Row:
        fields = self._fields(position)
        attachers = (self._attacher(name, each[position]) for name, each in self.columns.items())

        def filled(match: re.Match[str]) -> str:
            return match[0][0] if match[1] is None else fields[match[1] or VALUE]

        prompt = _FIELD.sub(filled, self.text)
        if prompt.lstrip().startswith(("/", "!")):  # An agent would run it as a command.
            prompt = f"Text:\n{prompt}"
        return Row(position, prompt, fields, [attach() for attach in attachers if attach])
