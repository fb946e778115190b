"""The Markdown parser: CommonMark, plus the extensions that models use."""

from __future__ import annotations

import re
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from acp_notebook.log import quiet_libraries
from acp_notebook.threads.collecting import collection_paused
from acp_notebook.views.markdown import formulas, tables

quiet_libraries("markdown_it")

_DEEPEST = 80
"""A list takes two levels. Deeper lines are shown as they are, where markdown-it drops them."""
_LONGEST_REFERENCE = 4000
"""Each use of a reference repeats its address, so a longer one is left as text."""
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_CJK = re.compile(f"[{formulas.CJK}]")


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if state.level < _DEEPEST:
        return False
    formulas.add_paragraph(state, state.src[state.bMarks[start] : state.eMarks[start]])
    state.line = start + 1
    return True


def _reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    with_the_next_line = state.eMarks[start + 1] - state.bMarks[start]
    is_short = with_the_next_line < _LONGEST_REFERENCE
    return is_short and rules_block.reference(state, start, end, silent)


def _line_break(state: StateInline, silent: bool) -> bool:
    match = _LINE_BREAK.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.push("hardbreak", "br", 0).markup = "<br>"
    state.pos = match.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Relaxes CommonMark's flanking rule for asterisks beside CJK text, which has no spaces."""
    start = state.pos
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1 : start] or " "
    after = state.src[state.pos : state.pos + 1] or " "
    if state.src[start] == "*" and _CJK.search(before + after):
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.open = not after.isspace()
            delimiter.close = not before.isspace()
    return True


def while_parsing(text: str) -> AbstractContextManager[None]:
    """Pauses garbage collection for a long text, where it would take longer than the parsing."""
    return collection_paused() if len(text) > 20_000 else nullcontext()


@cache
def parser() -> MarkdownIt:
    made = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST + 5})
    made.enable(["table", "strikethrough"])
    blocks = made.block.ruler
    blocks.at("table", tables.table, {"alt": ["paragraph", "reference"]})
    blocks.at("reference", _reference)
    blocks.before("table", "too_deep", _too_deep)
    blocks.before("lheading", "math", formulas.block_formula, {"alt": ["paragraph", "reference"]})
    made.inline.ruler.before("escape", "math", formulas.inline_formula)
    made.inline.ruler.before("autolink", "line_break", _line_break)
    made.inline.ruler.at("emphasis", _emphasis)
    return made
