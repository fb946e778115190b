"""Identifies a prompt as format 1 did, so that its records are still found.

A record of that format holds a digest of each attachment's summary as it was then worded and
masked. So this module must go on giving those very words, whatever summaries look like now.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp_notebook import open_files, textfiles
from acp_notebook.engine.prompt_request import Request
from acp_notebook.journal.codec import PortablePaths
from acp_notebook.journal.format1_summaries import OldSummaries, is_secret_name, placeholder
from acp_notebook.journal.records import Query, RecordIndex
from acp_notebook.masking import secrets
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.shapes import well_formed

_SAMPLE = 2**20
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_ASSIGNMENT = re.compile(r"""\b(\w{1,80})(["']?\]?\s*[=:]\s*[bru]?)(["'])([^"'\n]+)\3""")


def _digest(data: str | bytes) -> str:
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:12]


def _digest_of_both_ends(path: Path) -> str:
    with open_files.reading(path) as file:
        start = file.read(_SAMPLE)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE))
        return _digest(b"%d" % size + start + file.read())


def _masked_then(named: Mapping[Any, Any]) -> dict[str, str]:
    """Returns the name of each value that counted as a secret."""
    found = {}
    for name, value in list(named.items()):
        if type(name) is not str or type(value) is not str or not 6 <= len(value) < 10_000:
            continue
        if is_secret_name(name):
            if not (name == "token" and value.isalpha() and len(value) < 20):
                found[value.strip()] = name
        elif match := _URL_PASSWORD.search(value):
            found[match[1]] = f"{name}.password"
    return {value: name for value, name in found.items() if len(value) >= 6}


class Format1:
    def __init__(
        self, variables: Mapping[str, Any], env: Mapping[str, str], paths: PortablePaths
    ) -> None:
        self._paths = paths
        dicts = [value for value in variables.values() if type(value) is dict and len(value) < 200]
        self._names: dict[str, str] = {}
        for named in (env, variables, *dicts, os.environ):
            self._names |= _masked_then(named)

    def _mask(self, text: str) -> str:
        for value in sorted(self._names, key=len, reverse=True):
            text = text.replace(value, placeholder(self._names[value]))
        return text

    def unmask(self, code: str) -> str:
        """Puts back each value that has its name to itself, though it may be no secret now."""
        names = list(self._names.values())
        for value, name in self._names.items():
            if names.count(name) == 1:
                code = code.replace(placeholder(name), value)
        return secrets.unmask_by_name(code, "python")

    def _text_of_file(self, path: Path) -> str:
        def hide(match: re.Match[str]) -> str:
            name = match[1]
            between = match[2]
            quote = match[3]
            hidden = f"{name}{between}{quote}{placeholder(name)}{quote}"
            return hidden if is_secret_name(name) else match[0]

        return _ASSIGNMENT.sub(hide, self._mask(textfiles.read_text(path)))

    def _digest_of(self, attachment: Attachment) -> str:
        path = attachment.path
        if path and attachment.text is not None:
            return _digest(self._text_of_file(path))
        if path:
            return _digest_of_both_ends(path) if path.is_file() else _digest("")
        if attachment.uri.startswith("notebook://arguments/"):
            return _digest(self._mask(attachment.value))
        if attachment.media:
            return _digest(f"{attachment.text}{attachment.media}")
        summary = OldSummaries(self._mask).of(attachment.name, attachment.value)
        return _digest(well_formed(summary))

    def _stored(self, text: str) -> str:
        return self._paths.without_root(well_formed(self._mask(text)))

    def query(self, agent: str, prompt: str, request: Request, index: RecordIndex) -> Query | None:
        """Returns the query in format 1, or None if no record of that format has this text."""
        prompt = self._stored(prompt)
        if not index.has_format_1_prompt(agent, prompt):
            return None
        attached = {self._stored(item.name): self._digest_of(item) for item in request.attachments}
        return Query.of_format_1(agent, prompt, attached, has_schema=request.answer is not None)
