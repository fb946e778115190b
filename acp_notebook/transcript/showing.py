"""Collects what one run of code shows, in the small form that a later run is compared with."""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import re
import sys
from dataclasses import dataclass

from acp_notebook import limits
from acp_notebook.shapes import Json, split_at, well_formed
from acp_notebook.transcript.comparing import first_difference, steady_lines, text_of_bundle
from acp_notebook.transcript.tool_calls import Shown, Stream

QUOTED_CHARACTERS = 2000
"""How much of the text is kept to say what has changed. All of it is in the digest."""
_WARNING = re.compile(r"[^\n]*:\d+: \w*Warning: ")
_LOG_TIME = re.compile(r"\b\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}\b")
_INTERACTIVE = "[An interactive output, shown to the user in the cell.]"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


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
    return _digest(f"{platform.node()} {sys.prefix} {version}")


@dataclass
class _Part:
    text: Stream
    is_printed: bool = False
    display_id: str = ""
    figure: str = ""


class Showing:
    """The output of code while it runs. Collecting is cheap, and `shown` does the work."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._parts: list[_Part] = []
        self._error = ""
        self.size = 0
        """At most how many characters it holds."""

    def write(self, text: str, *, is_stderr: bool = False) -> None:
        if is_stderr:
            if _WARNING.match(text):  # Python gives a warning only once in a kernel.
                return
            text = _LOG_TIME.sub("…", text)
        parts = self._parts
        if not (parts and parts[-1].is_printed):
            parts.append(_Part(Stream(), is_printed=True))
        parts[-1].text.append(text)
        self.size += len(text)

    def display(self, data: Json, display_id: str = "") -> None:
        """A display with the id of an earlier one replaces it."""
        data = for_the_cell_alone(data) or data
        picture = data.get("image/png")
        text = "" if picture else text_of_bundle(data).removeprefix(_INTERACTIVE)
        figure = _digest(picture.strip()) if isinstance(picture, str) else ""
        part = _Part(Stream(f"\n{text}\n"), display_id=display_id, figure=figure)
        ids = [each.display_id for each in self._parts]
        if display_id and display_id in ids:
            self._parts[ids.index(display_id)] = part
        elif (text or figure) and len(ids) < limits.SHOWN_OUTPUTS:
            self._parts.append(part)
        self.size += len(text)

    def clear(self) -> None:
        self._parts = []

    def fail(self, traceback: str) -> None:
        """Takes the last line, since the frames above it differ between a cell and a tool."""
        self._error = traceback.rstrip().rpartition("\n")[2]

    def _steady(self, text: str) -> str:
        with contextlib.suppress(OSError):  # The code may have removed the working folder.
            if len(folder := os.getcwd()) > 3:
                text = text.replace(folder, ".")
        return "\n".join(steady_lines(well_formed(text), self._code))

    def shown(self) -> Shown:
        text = self._steady("".join(part.text.text for part in self._parts))
        # A cell whose result is a figure shows it twice.
        figures = dict.fromkeys(part.figure for part in self._parts if part.figure)
        return Shown(
            digest=_digest(text),
            start=split_at(text, QUOTED_CHARACTERS)[0],
            is_cut=len(text) > QUOTED_CHARACTERS,
            error=split_at(self._steady(self._error), QUOTED_CHARACTERS)[0],
            figures=_digest(" ".join(figures)) if figures else "",
            renderer=_renderer() if figures else "",
        )


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _only_adds(then: Shown, now: Shown) -> bool:
    remaining = iter(_lines(now.start))
    is_whole = not (then.is_cut or now.is_cut)
    return is_whole and all(line in remaining for line in _lines(then.start))


def what_differs(then: Shown, now: Shown, *, may_add: bool = False) -> str:
    """Returns a predicate such as `now shows "2" where it showed "1"`, or "" for no difference.

    `may_add` is for a cell that now holds more code, whose further output is no difference.
    """
    if then.error != now.error:
        return first_difference(_lines(then.error), _lines(now.error))
    if then.digest != now.digest and not (may_add and _only_adds(then, now)):
        if then.is_cut and not then.start:
            return "now shows other text"
        found = first_difference(_lines(then.start), _lines(now.start))
        return found or f"now shows other text after its first {QUOTED_CHARACTERS:,} characters"
    is_comparable = then.renderer and then.renderer == now.renderer and not may_add
    return "now draws a different figure" if is_comparable and then.figures != now.figures else ""
