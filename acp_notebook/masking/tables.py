"""Finds the cells of a column of secrets in CSV text, a Markdown table or a printed DataFrame."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

from acp_notebook.masking.found import Found, could_be_code
from acp_notebook.masking.judging import Hint, hint_of, is_secret

_REMEMBERED_ROWS = 10
"""Remembering a whole column would push every other secret out of the vault's memory."""
_LONGEST_HEADER = 10_000


class _Format(NamedTuple):
    header: re.Pattern[str]
    row: re.Pattern[str]
    """How a row starts. Any other line ends the table."""
    cell: re.Pattern[str]
    label: re.Pattern[str]
    """A cell of the header."""
    could_be_a_command: bool = False
    """Whether a shell would run what follows the delimiter."""


def _delimited(sign: str, *, could_be_a_command: bool = False) -> _Format:
    # A space after the delimiter, or an indent, marks a list of names in code.
    label = rf"""(?:"[^"\n]*+"|\w[^{sign}"'=\n]*+)"""
    value = rf'(?P<quote>")?(?P<value>(?(quote)(?:[^"]|"")*+|[^{sign}]*+))'
    cell = re.compile(rf"(?:^\ufeff?|{sign}){value}")
    return _Format(
        re.compile(rf"\ufeff?{label}?(?:{sign}{label})++"),
        re.compile(rf"[^{sign}]*+{sign}"),
        cell,
        cell,
        could_be_a_command,
    )


_BETWEEN_BARS = re.compile(r"\| *+(?P<value>[^|\s]*+(?: ++[^|\s]++)*+)")
_FORMATS = (
    _delimited(","),
    _delimited(r"\t"),
    _delimited(";", could_be_a_command=True),
    # Markdown and MySQL's client. No command starts with a bar.
    _Format(
        re.compile(r"\|(?:[\w .-]*+\|){2,}+"),
        re.compile(r"\||\+-"),
        _BETWEEN_BARS,
        _BETWEEN_BARS,
    ),
    # A DataFrame, whose rows start with their number.
    _Format(
        re.compile(r" (?: ++[A-Za-z_][\w.]*+)++"),
        re.compile(r"\d++  |\.\."),
        re.compile(r"(?<! )  ++(?P<value>\S++(?: \S++)*+)"),
        re.compile(r"(?P<value>\S++)"),
    ),
)
_COLUMN_ENDING = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|key|token)s?\d?"
_SECRET_COLUMN = re.compile(rf"{_COLUMN_ENDING}$", re.IGNORECASE)
_CLUE = re.compile(rf"""{_COLUMN_ENDING}(?:"?(?:[,;\t]\S|\r?\n)| ++[|\w])""")
_ROW = re.compile(r'(?:[^"\n]++|(?<![^,;\t\n])"(?!"")(?:[^"]|""){0,2000}+"|")*+')
_TRIPLE_QUOTE = re.compile("\"\"\"(?![,;\t])|'''")
_STATEMENT = re.compile(r"\s|;|\w\(|^[^(]*\)$")
_COMMAND = re.compile(r"[a-z_./-]+")
_UNMASKED = re.compile(r"[^\0]+")


def _columns(form: _Format, header: str) -> list[str]:
    """Returns the name of each column that holds secrets, and "" for each other column."""
    names = [label["value"] for label in form.label.finditer(header)]
    vague = (Hint.NOTHING, Hint.MAYBE)
    return [
        name if _SECRET_COLUMN.search(name) and hint_of(name) not in vague else "" for name in names
    ]


def _holds_a_secret(form: _Format, name: str, cell: re.Match[str]) -> bool:
    value = cell["value"]
    if len(value) < 4 or not is_secret(name, value) or could_be_code(value):
        return False
    if cell.groupdict().get("quote"):
        return True
    return not _STATEMENT.search(value) and not (
        form.could_be_a_command and _COMMAND.fullmatch(value)
    )


def _rows(text: str, start: int, form: _Format, columns: list[str]) -> Generator[Found, None, int]:
    """Yields the secrets in the rows from `start` on, and returns where the table ends."""
    count = 0
    while start < len(text) and (line := _ROW.match(text, start)):
        row, *after_the_string = _TRIPLE_QUOTE.split(line[0].rstrip("\r"), maxsplit=1)
        cells = list(form.cell.finditer(row))
        fits = len(cells) == len(columns)
        if not form.row.match(row) or (not fits and _header(row)):
            break
        for name, cell in zip(columns, cells if fits else (), strict=False):
            if name and _holds_a_secret(form, name, cell):
                # Another row's password may be a part of this one, and be masked already.
                for part in _UNMASKED.finditer(row, *cell.span("value")):
                    remember = count < _REMEMBERED_ROWS and part[0] == cell["value"]
                    yield Found(start + part.start(), start + part.end(), name, remember)
        count += 1
        start = line.end() + 1
        if after_the_string:
            break
    return start


def _header(line: str) -> tuple[_Format, list[str]] | None:
    if len(line) <= _LONGEST_HEADER and not line.lower().startswith("select "):
        line = _TRIPLE_QUOTE.split(line.rstrip())[-1]
        for form in _FORMATS:
            if form.header.fullmatch(line) and any(columns := _columns(form, line)):
                return form, columns
    return None


def in_text(text: str, lowered: str) -> Iterator[Found]:
    position = 0
    while clue := _CLUE.search(lowered, position):
        start = text.rfind("\n", 0, clue.start()) + 1
        position = text.find("\n", clue.start()) + 1
        if not position:
            return
        if header := _header(text[start:position]):
            position = yield from _rows(text, position, *header)
