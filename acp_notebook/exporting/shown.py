"""Reads what an agent's code showed from the saved HTML of its turn, which alone holds it."""

from __future__ import annotations

import base64
import contextlib
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from html.parser import HTMLParser
from typing import Any

from acp_notebook.exporting.pieces import is_picture
from acp_notebook.shapes import Json, as_dicts, as_text, dig
from acp_notebook.views.fragments import revealed

_DATA_ADDRESS = re.compile(r"data:(image/[\w.+-]+);base64,(.*)", re.DOTALL)
_PARTS = ("acp-tool", "acp-code", "acp-output", "acp-traceback", "acp-table")
"""The classes of a tool call's parts. An element with several counts as the last of them."""


@dataclass
class _Call:
    is_python: bool = False
    code: str = ""
    outputs: list[Json] = field(default_factory=list)


def _displayed(data: Json) -> Json:
    return {"output_type": "display_data", "data": data, "metadata": {}}


def _picture(mime: str, data: str) -> Json:
    if mime == "image/svg+xml":  # A notebook holds this type as text.
        with contextlib.suppress(ValueError):
            data = base64.b64decode(data).decode(errors="replace")
    return _displayed({mime: data})


def _aligned(table: str) -> str:
    """Takes rows whose cells each start with a tab."""
    rows = [[" ".join(cell.split()) for cell in row.split("\t")] for row in table.split("\n")]
    widths: dict[int, int] = defaultdict(int)
    for row in rows:
        for column, cell in enumerate(row[1:], 1):
            widths[column] = max(widths[column], len(cell))
    lines = (
        "  ".join(cell.rjust(widths[n]) for n, cell in enumerate(row) if n or cell) for row in rows
    )
    return "\n".join(line.rstrip() for line in lines if line.strip())


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self.in_answers: list[Json] = []
        """The pictures that the agent sent itself."""
        self._open: list[tuple[str, str]] = []
        """The elements around this place, each with the part that it is."""
        self._text: list[str] = []

    @property
    def _part(self) -> str:
        return next((part for _, part in reversed(self._open) if part), "")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        classes = (attributes.get("class") or "").split()
        if tag == "img" and "acp-image" in classes:
            if found := _DATA_ADDRESS.fullmatch(attributes.get("src") or ""):
                outputs = self.calls[-1].outputs if self._part else self.in_answers
                outputs.append(_picture(found[1], found[2]))
        elif self._part == "acp-code" and "language-python" in classes and not self.calls[-1].code:
            self.calls[-1] = replace(self.calls[-1], is_python=True)
        elif self._part == "acp-table":
            self._text.append({"tr": "\n", "p": "\n", "td": "\t", "th": "\t"}.get(tag, ""))
        if tag in ("div", "pre", "span"):
            part = next((each for each in reversed(_PARTS) if each in classes), "")
            if self._part != ("" if part == "acp-tool" else "acp-tool"):
                part = ""
            if part == "acp-tool":
                self.calls.append(_Call())
            if part:
                self._text = []
            self._open.append((tag, part))

    def handle_data(self, data: str) -> None:
        self._text.append(re.sub(r"\s", " ", data) if self._part == "acp-table" else data)

    def handle_endtag(self, tag: str) -> None:
        if not (self._open and self._open[-1][0] == tag and (part := self._open.pop()[1])):
            return
        call, text = self.calls[-1], "".join(self._text)
        if part == "acp-code":
            self.calls[-1] = replace(call, code=call.code or text)
        elif part == "acp-output":
            call.outputs.append({"output_type": "stream", "name": "stdout", "text": f"{text}\n"})
        elif part == "acp-table":
            call.outputs.append(_displayed({"text/plain": _aligned(text)}))


class TurnOutputs:
    """What the turns of one cell showed, as a notebook's outputs."""

    def __init__(self, cell: Any) -> None:
        reader = _Reader()
        for output in as_dicts(cell.get("outputs")):
            reader.feed(as_text(dig(output, "data", "text/html")))
        self._in_answers = reader.in_answers
        self._by_code: dict[str, deque[list[Json]]] = defaultdict(deque)
        for call in reader.calls:
            if call.is_python and call.code:
                self._by_code[call.code.strip()].append(call.outputs)

    def take(self, code: str) -> list[Json]:
        """Returns the outputs of the next run of that code."""
        runs = self._by_code[revealed(code).strip()]
        return runs.popleft() if runs else []

    def take_other_pictures(self) -> list[Json]:
        """Returns the pictures that no code has taken."""
        rest = [each for runs in self._by_code.values() for outputs in runs for each in outputs]
        found = [each for each in self._in_answers + rest if is_picture(each)]
        self._in_answers, self._by_code = [], defaultdict(deque)
        return found
