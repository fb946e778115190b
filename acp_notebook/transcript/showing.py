"""Collects what one run of code shows, in the small form that a later run is compared with."""

from __future__ import annotations

import base64
import contextlib
import os
import platform
import re
import sys
from dataclasses import dataclass

from acp_notebook import limits
from acp_notebook.shapes import Json, as_text, short_digest, split_at, well_formed
from acp_notebook.transcript.comparing import (
    TEXT_TYPES,
    first_difference,
    line_difference,
    steady_lines,
    text_of_bundle,
)
from acp_notebook.transcript.tool_calls import Shown, Stream

QUOTED_CHARACTERS = 2000
"""How much of the text is kept to say what has changed. All of it is in the digest."""
_WARNING = re.compile(r"[^\n]*:\d+: \w*Warning: ")
_LOG_TIME = re.compile(r"\b\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}\b")
_INTERACTIVE = "[An interactive output, shown to the user in the cell.]"


def for_the_cell_alone(data: Json) -> Json | None:
    """Returns a stand-in for an interactive plot or a widget, which only a cell can draw."""
    is_special = any(mime.startswith("application/vnd") for mime in data)
    if "<script" in str(data.get("text/html", "")) or (is_special and "text/html" not in data):
        return {"text/plain": _INTERACTIVE}
    return None


def _renderer() -> str:
    """Identifies what draws figures here, or returns "" if two drawings need not be the same.

    Fonts differ between machines, and seaborn jitters and bootstraps with no seed.
    """
    version = getattr(sys.modules.get("matplotlib"), "__version__", "")
    if not version or "seaborn" in sys.modules:
        return ""
    return short_digest(f"{platform.node()} {sys.prefix} {version}")


@dataclass
class _Display:
    texts: Json
    figure: str
    id: str
    is_result: bool


class Showing:
    """The output of code while it runs. Collecting is cheap, and `shown` does the work."""

    def __init__(self, code: str) -> None:
        self.code = code
        self._parts: list[Stream | _Display] = []
        self._error = ""
        self.size = 0
        """At most how many characters it holds."""

    def write(self, text: str, *, is_stderr: bool = False) -> None:
        if is_stderr:
            if _WARNING.match(text):  # Python gives a warning only once in a kernel.
                return
            text = _LOG_TIME.sub("…", text)
        last = self._parts[-1] if self._parts else None
        if isinstance(last, Stream):
            last.append(text)
        else:
            self._parts.append(Stream(text))
        self.size += len(text)

    def display(self, data: Json, id: str = "", *, is_result: bool = False) -> None:
        """A display with the id of an earlier one replaces it."""
        if for_the_cell_alone(data) or data.get("text/plain") == _INTERACTIVE:
            return
        picture = data.get("image/png")
        if isinstance(picture, bytes):
            picture = base64.b64encode(picture).decode()
        figure = short_digest(picture.strip()) if isinstance(picture, str) else ""
        texts = {} if figure else {mime: as_text(data.get(mime)) for mime in TEXT_TYPES}
        part = _Display(texts, figure, id, is_result)
        ids = [each.id if isinstance(each, _Display) else "" for each in self._parts]
        if id and id in ids:
            self._parts[ids.index(id)] = part
        elif len(ids) < limits.SHOWN_OUTPUTS:
            self._parts.append(part)
        self.size += sum(map(len, texts.values()))

    def clear(self) -> None:
        self._parts = []

    def fail(self, traceback: str) -> None:
        """Takes the last line, since the frames above it differ between a cell and a tool."""
        self._error = traceback.rstrip().rpartition("\n")[2]

    def _steady(self, text: str) -> str:
        with contextlib.suppress(OSError):  # The code may have removed the working folder.
            if len(folder := os.getcwd()) > 3:
                text = text.replace(folder, ".")
        return "\n".join(steady_lines(well_formed(text), self.code))

    def shown(self) -> Shown:
        text = self._steady("".join(map(_text_of, self._parts)))
        displays = [each for each in self._parts if isinstance(each, _Display)]
        result = self._steady("".join(_text_of(each) for each in displays if each.is_result))
        # A cell whose result is a figure shows it twice.
        figures = dict.fromkeys(each.figure for each in displays if each.figure)
        return Shown(
            digest=short_digest(text),
            start=split_at(text, QUOTED_CHARACTERS)[0],
            is_cut=len(text) > QUOTED_CHARACTERS,
            result_lines=len(_lines(result)),
            error=split_at(self._steady(self._error), QUOTED_CHARACTERS)[0],
            figures=short_digest(" ".join(figures)) if figures else "",
            renderer=_renderer() if figures else "",
        )


def _text_of(part: Stream | _Display) -> str:
    return part.text if isinstance(part, Stream) else f"\n{text_of_bundle(part.texts)}\n"


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def what_differs(then: Shown, now: Shown) -> str:
    """Returns a predicate such as `now shows "2" where it showed "1"`, or "" for no difference."""
    if then.error != now.error:
        return first_difference(_lines(then.error), _lines(now.error))
    if then.digest != now.digest:
        if then.is_cut and not then.start:
            return "now shows other text"
        found = first_difference(_lines(then.start), _lines(now.start))
        return found or f"now shows other text after its first {QUOTED_CHARACTERS:,} characters"
    is_comparable = then.renderer and then.renderer == now.renderer
    return "now draws a different figure" if is_comparable and then.figures != now.figures else ""


def what_is_missing(then: Shown, now: Shown, *, with_result: bool) -> str:
    """Does the same for a cell that holds further code, whose own output is no difference."""
    if now.is_cut or then.is_cut:  # A line that is not in the start may be in the rest.
        return ""
    lines = _lines(then.start)
    remaining = iter(_lines(now.start))
    wanted = lines if with_result else lines[: len(lines) - then.result_lines]
    missing = next((line for line in wanted if line not in remaining), None)
    return "" if missing is None else line_difference(missing, None)
