"""Compares the text of two outputs, apart from memory addresses and timings.

A number is ignored only where we know what wrote it: a tool with a fixed format, such as `%time`,
or a `print` of a clock's reading. "12 ms" anywhere else may be data, so it counts.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from html.parser import HTMLParser
from itertools import zip_longest
from typing import Any

from acp_notebook.masking import PLACEHOLDER, secrets
from acp_notebook.shapes import as_list, one_line, split_at
from acp_notebook.transcript.printed_timings import timing_patterns

TEXT_TYPES = ("text/plain", "text/html", "text/markdown", "text/latex")
"""The parts of a display that `text_of_bundle` reads."""
_IGNORED = "…"
_QUOTED_CHARACTERS = 60
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TIME = r"(?:[\d.e+]+ ?(?:[nµμum]?s|min|h|d) ?){1,4}"
_ADDRESS = r"0x[0-9a-fA-F]{6,16}"
_CLOCK = r"[\d:]{5,}"

# In each pattern, the groups are the parts that differ from run to run.
_VARYING = [
    re.compile(pattern)
    for pattern in (
        rf"<[^<>]{{1,200}}? at ({_ADDRESS})(?=[>;,: ])",  # Python's default repr.
        rf"> at ({_ADDRESS})>",  # The same, of a lambda or a generator expression.
        rf"\.<locals>\.[\w.]+(?: object)? at ({_ADDRESS})>",
        rf"\b(?:Generator|RandomState)\(\w+\) at ({_ADDRESS})",
        r"\bipykernel_(\d+[/\\]\d+)\.py",  # A cell's file, which is named after the process.
        r"<ipython-input-(\d+-[0-9a-f]+)>",
        rf"^CPU times: (user {_TIME}, sys: {_TIME}, )?total: ({_TIME})$",
        rf"^(?:Wall time|Compiler ?|Parser   ): ({_TIME})$",
        rf"^({_TIME}(?:±|\+-) {_TIME})per loop \(mean (?:±|\+-) std\. dev\. of (.*)\)$",
        rf"\[({_CLOCK}(?:<(?:{_CLOCK}|\?))?, +[\d.?]+\w* ?\w*/\w+)[\],]",  # tqdm
        r"[━=\]] (?:- )?(\d+s \d+[mu]?s)/step\b",  # Keras
        r"^\[Parallel\(n_jobs=-?\d+\)\]: Done .*\| elapsed: (.*)$",  # joblib
        r"^\[CV[ \d/]*\] END .* total time=( *[\d.]+(?:s|min))$",  # scikit-learn
        r"^Ran \d+ tests? in ([\d.]+)s$",  # unittest
        r"^(?:=+ )?\d+ (?:passed|failed)(?:, \d+ \w+)* in ([\d.]+s(?: \([\d:]+\))?)(?: =+)?$",
        r"^(?:real|user|sys)\t(\d+m[\d.,]+s)$",  # The shell's `time`.
    )
]
_SUMMARY_DATE = re.compile(r"^Date:\s+(\w{3}, \d\d \w{3} \d{4})")
_SUMMARY_TIME = re.compile(r"^Time:\s+(\d\d:\d\d:\d\d)")
_SLOWEST_RUN = re.compile(r"The slowest run took [\d.]+ times longer than the fastest\.")


def _without_groups(match: re.Match[str]) -> str:
    kept = []
    position = match.start()
    for start, end in map(match.span, range(1, match.re.groups + 1)):
        if start >= 0:
            kept += [match.string[position:start], _IGNORED]
            position = end
    return "".join(kept) + match.string[position : match.end()]


def steady_lines(text: str, code: str = "") -> list[str]:
    """Returns the masked lines that a screen would show, with `…` for each address and timing.

    `code` is what printed the text. Blank lines, colours and trailing spaces are dropped.
    """
    patterns: Sequence[re.Pattern[str]] = [*_VARYING, *timing_patterns(code)]
    if "Dep. Variable:" in text:  # A summary of statsmodels says when it was made.
        patterns = [*patterns, _SUMMARY_DATE, _SUMMARY_TIME]
    lines = []
    masked = secrets.mask_source(_COLOUR.sub("", text))
    # The tag of a placeholder differs from one process to the next.
    for written in PLACEHOLDER.sub(r"[secret:\g<name>]", masked).split("\n"):
        line = written.rstrip().rpartition("\r")[2]
        for pattern in patterns:
            line = pattern.sub(_without_groups, line)
        if line and not _SLOWEST_RUN.match(line):
            lines.append(line)
    return lines


def _quoted(line: str, start: int) -> str:
    shown = _IGNORED + split_at(line, start)[1] if start else line
    return f'"{one_line(shown, _QUOTED_CHARACTERS)}"'


def line_difference(then: str | None, now: str | None) -> str:
    """Words the difference of two lines, of which one may be missing."""
    if then is None:
        return f"now also shows {_quoted(now or '', 0)}"
    if now is None:
        return f"no longer shows {_quoted(then, 0)}"
    then, now = " ".join(then.split()), " ".join(now.split())
    unlike = (place for place, (old, new) in enumerate(zip_longest(then, now)) if old != new)
    alike = next(unlike, 0)
    start = alike - _QUOTED_CHARACTERS // 3 if alike > _QUOTED_CHARACTERS * 2 // 3 else 0
    return f"now shows {_quoted(now, start)} where it showed {_quoted(then, start)}"


def first_difference(then: Sequence[str], now: Sequence[str]) -> str:
    """Says how two lists of steady lines first differ, or returns "" if they are the same."""
    pairs = [pair for pair in zip_longest(then, now) if pair[0] != pair[1]]
    # One wider value shifts every line of a table, so look for a change in more than spacing.
    for old, new in pairs:
        if old is None or new is None or old.split() != new.split():
            return line_difference(old, new)
    return "now shows the same text with other spacing" if pairs else ""


def difference(then: str, now: str, code: str = "") -> str:
    """Returns a predicate such as `now shows "175.19" where it showed "154.8"`, or ""."""
    return first_difference(steady_lines(then, code), steady_lines(now, code))


class _VisibleText(HTMLParser):
    """Collects the words of HTML, with a line for each row or block."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("tr", "p", "div", "br", "li", "table"):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self.cdata_elem:  # A script or a style holds ids that are new each time.
            self.parts.append(re.sub(r"\s+", " ", data))


def text_of_bundle(bundle: Mapping[str, Any]) -> str:
    """Returns the text of a result or a display, from a kernel or from a notebook file."""

    def text(mime: str) -> str:
        value = bundle.get(mime)
        return value if isinstance(value, str) else "".join(map(str, as_list(value)))

    plain = text("text/plain")
    if plain and not re.fullmatch(r"<[\w.]+(?: object)?(?: at 0x\w+)?>", plain):
        return plain
    # The plain text names only the type, as it does for `Markdown`, `HTML` and a styled table.
    parser = _VisibleText()
    parser.feed(text("text/html"))
    parser.close()
    rows = (" ".join(row.split()) for row in "".join(parser.parts).split("\n"))
    return text("text/markdown") or text("text/latex") or "\n".join(filter(None, rows)) or plain
