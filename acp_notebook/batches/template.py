"""Fills a template with one row's values. What is filled in is never expanded again."""

from __future__ import annotations

import base64
import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from acp_notebook.batches.rows import VALUE, Rows
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.prompts.attachments import Attachment, of_file, of_value
from acp_notebook.prompts.files import IsDenied
from acp_notebook.prompts.values.kinds import frame_library, is_from

MISSING = "(missing)"
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_IMAGE_STARTS = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


@dataclass
class Row:
    """One row, ready to be sent. It is plain data, so that it can go to a worker."""

    position: int
    prompt: str
    fields: dict[str, str]
    attachments: list[Attachment] = field(default_factory=list)


def _plain(value: Any) -> Any:
    """Arrays and frames print only their ends, so they are turned into lists."""
    if frame_library(value) == "pandas" and len(value.shape) == 2:
        return value.to_dict("records")
    for method in ("to_dicts", "tolist", "to_list", "to_pylist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    is_nan = isinstance(value, float) and value != value
    if value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"):
        return MISSING
    if not isinstance(value, dict | list | tuple):
        value = _plain(value)
    try:
        return (
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False, default=_plain)
        )
    except (TypeError, ValueError):  # JSON lacks such keys.
        return str(value)


def _attachment(label: str, value: Any, is_denied: IsDenied) -> Attachment | None:
    if isinstance(value, os.PathLike):
        return of_file(Path(value), os.fspath(value), is_denied)
    if isinstance(value, bytes):
        for start, mime in _IMAGE_STARTS.items():
            if value.startswith(start):
                data = base64.b64encode(value).decode()
                return Attachment(label, f"notebook://rows/{label}", media=data, mime=mime)
    if is_from(value, "PIL", "Image") or is_from(value, "matplotlib", "Figure"):
        return replace(of_value(label, value), value=None)
    return None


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
        self._columns = {name: rows.column(name) for name in dict.fromkeys(names)}

    def fill(self, position: int) -> Row:
        fields = {}
        attachments = []
        for name, column in self._columns.items():
            value = column[position]
            if not isinstance(value, str) and (
                attached := _attachment(name, value, self._is_denied)
            ):
                attachments.append(attached)
                fields[name] = f"[attached: {attached.name}]"
            else:
                fields[name] = secrets.mask(_as_text(value))

        def filled(match: re.Match[str]) -> str:
            return match[0][0] if match[1] is None else fields[match[1] or VALUE]

        prompt = _FIELD.sub(filled, self.text)
        if prompt.lstrip().startswith(("/", "!")):  # An agent would run it as a command.
            prompt = f"Text:\n{prompt}"
        return Row(position, prompt, fields, attachments)
