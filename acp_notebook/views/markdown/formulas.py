"""Finds the formulas in Markdown, and tells them from prices and shell variables."""

from __future__ import annotations

import re
from typing import NamedTuple

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

LONGEST = 5000
"""A closing delimiter is looked for only this far, which keeps the time linear."""
MOST_LINES = 100
CJK = "\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"

_CLOSERS = {"$$": "$$", "$": "$", "\\(": "\\)", "\\[": "\\]"}
OPENER = re.compile(r"\$\$?|\\[(\[]")
_ENVIRONMENT = re.compile(r"\\begin\{((?:align(?:ed)?|equation|gather|cases|[bp]?matrix)\*?)\}")
_OPENS_AT_THE_END = re.compile(r"(\$\$|\\\[)$")
_NEXT_DOLLAR = re.compile(r"(?<!\\)\$")
_SIGN_OF_TEX = re.compile(r"[\\^_=<>+]|^\s*[A-Za-z]\s*$")
_WORDS_IN_TEX = re.compile(r"\\(?:text|math|operatorname)\w*\{[^{}]*\}|\\[A-Za-z]+|[_^]\{[^{}]*\}")
_SHELL_VARIABLE = re.compile(r"^[{(]|^[A-Za-z_]{3}|[/:.,;=_-]$")


class Formula(NamedTuple):
    tex: str
    end: int
    """The position after its closing delimiter."""
    is_display: bool


def _is_mathematics(before: str, tex: str, after: str) -> bool:
    """Says whether the text between two single dollar signs is TeX, and not two prices."""
    if before.isdigit() or after.isdigit() or "`" in tex:
        return False
    words = _WORDS_IN_TEX.sub("", tex)
    has_sign = bool(_SIGN_OF_TEX.search(tex))
    if tex != tex.strip():
        is_padded = tex[0].isspace() and tex[-1].isspace()
        return is_padded and has_sign and not re.search(r"[A-Za-z]{3} ", words)
    if re.search(f"[{CJK}]", words) and (tex[0].isdigit() or not has_sign or after.isalpha()):
        return False
    if tex[0].isdigit() and re.search(r" (or|to|[A-Za-z]{3})", words):
        return False
    if re.match(r"[A-Za-z_{(]", after):
        return not (_SHELL_VARIABLE.search(tex) or re.match("[A-Za-z]", before))
    return True


def formula_at(text: str, start: int, limit: int) -> Formula | None:
    """Returns the formula that opens at `start`, if one does and closes before `limit`."""
    opener = OPENER.match(text, start, limit)
    if not opener:
        return None
    limit = min(limit, start + LONGEST)
    closer = _CLOSERS[opener[0]]
    if closer == "$":
        dollar = _NEXT_DOLLAR.search(text, opener.end(), limit)
        close = dollar.start() if dollar else -1
    else:
        close = text.find(closer, opener.end(), limit)
    if close < 0 or not (tex := text[opener.end() : close]).strip():
        return None
    end = close + len(closer)
    if closer == "$" and not _is_mathematics(text[start - 1 : start], tex, text[end : end + 1]):
        return None
    could_be_prose = closer == "\\]" or (closer == "$$" and tex != tex.strip())
    if could_be_prose and not _SIGN_OF_TEX.search(tex):
        return None
    return Formula(tex, end, closer in ("$$", "\\]"))


def inline_formula(state: StateInline, silent: bool) -> bool:
    """A rule for markdown-it."""
    formula = formula_at(state.src, state.pos, state.posMax)
    if formula is None:
        return False
    if not silent:
        token = state.push("math_inline", "math", 0)
        token.content = formula.tex
        token.block = formula.is_display
    state.pos = formula.end
    return True


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _opening(line: str) -> tuple[str, str, str] | None:
    """Returns the words before a formula that this line opens, its first TeX, and its closer."""
    if line.startswith(("$$", "\\[")):
        return "", line[2:], _CLOSERS[line[:2]]
    if environment := _ENVIRONMENT.match(line):
        return "", line, f"\\end{{{environment[1]}}}"
    if _OPENS_AT_THE_END.search(line[-2:]) and line.count(line[-2:]) == 1:
        return line[:-2], "", _CLOSERS[line[-2:]]
    return None


def block_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A rule for markdown-it. No line between the delimiters is read as a list or a heading."""
    opening = _opening(_line(state, start))
    if opening is None or state.is_code_block(start):
        return False
    lead, first, closer = opening
    if state.src.find(closer, state.bMarks[start], state.bMarks[start] + LONGEST) < 0:
        return False
    lines = [first]
    last = start
    while closer not in lines[-1]:
        last += 1
        if last >= min(end, start + MOST_LINES) or state.isEmpty(last):
            return False
        lines.append(_line(state, last))
    tex, _, rest = "\n".join(lines).rpartition(closer)
    if closer.startswith("\\end"):
        tex += closer
    elif closer in tex or not tex.strip() or (rest and last == start):
        return False
    if silent:
        return True
    add_paragraph(state, lead)
    span = None if lead else [start, last + 1]
    state.tokens.append(
        Token("math_block", "math", 0, map=span, content=tex, level=state.level, block=True)
    )
    add_paragraph(state, rest)
    state.line = last + 1
    return True


def add_paragraph(state: StateBlock, text: str) -> None:
    if not text.strip():
        return
    state.push("paragraph_open", "p", 1)
    inline = Token("inline", "", 0, level=state.level, children=[], content=text.strip())
    state.tokens.append(inline)
    state.push("paragraph_close", "p", -1)
