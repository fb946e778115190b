"""Stops a pipe in a formula or in code, or a surplus pipe, from splitting a table's cell."""

from __future__ import annotations

import re

from markdown_it import rules_block
from markdown_it.rules_block import StateBlock

from acp_notebook.views.markdown.formulas import formula_at

_HIDDEN_BAR = "\0"
"""NUL is free to use as a marker, since markdown-it has replaced every NUL in the source."""
_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`).{1,500}?(?<!`)\1(?!`)|\\[(\[]|\\.|\$")
_BAR = re.compile(r"(?<!\\)\|")
_RULER = re.compile(r"[\s>]*[|:-][\s|:-]*")


def _hidden_in_spans(line: str) -> str:
    parts = []
    done = 0
    while span := _SPAN.search(line, done):
        formula = None if span[1] else formula_at(line, span.start(), len(line))
        end = formula.end if formula else span.end()
        text = line[span.start() : end]
        # A lone `\|` was escaped for the table's sake, and a pair of them is a norm.
        is_norm = formula and text.count("\\|") % 2 == 0
        text = text.replace("|", _HIDDEN_BAR) if is_norm else _BAR.sub(_HIDDEN_BAR, text)
        parts += [line[done : span.start()], text]
        done = end
    return "".join(parts) + line[done:]


def _inner_bars(line: str) -> list[int]:
    first = len(line) - len(line.lstrip(" \t>"))
    last = len(line.rstrip()) - 1
    return [bar.start() for bar in _BAR.finditer(line) if first < bar.start() < last]


def _with_bars_hidden(source: str) -> str:
    """Returns a text of the same length, in which only the bars that end a cell are left."""
    lines = source.split("\n")
    room = None
    for number, line in enumerate(lines):
        if "|" not in line:
            room = None
        elif room is None and "-" in line and _RULER.fullmatch(line):
            room = len(_inner_bars(line))
            lines[number - 1] = _hidden_in_spans(lines[number - 1])
        elif room is not None:
            characters = list(hidden := _hidden_in_spans(line))
            for position in _inner_bars(hidden)[room:]:
                characters[position] = _HIDDEN_BAR
            lines[number] = "".join(characters)
    return "\n".join(lines)


def table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A markdown-it rule that wraps the built-in table rule."""
    source = state.src
    if "table_source" not in state.env:
        state.env["table_source"] = _with_bars_hidden(source) if "|" in source else source
    first = len(state.tokens)
    state.src = state.env["table_source"]
    try:
        return rules_block.table(state, start, end, silent)
    finally:
        state.src = source
        for token in state.tokens[first:]:
            token.content = token.content.replace(_HIDDEN_BAR, "|")
