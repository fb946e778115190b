"""What the secret detectors share: their result type, and the check for code."""

from __future__ import annotations

import re
from typing import NamedTuple

MASKED = "\0"
"""Stands for each character of a placeholder while a text is searched."""

_CODE = re.compile(
    r"""
      \$[({] | ` | [;|]\s | &&      # shell
    | ^[\w.]+[(\[](?!\w*[)\]]\w+$)  # a call or a subscript, which no word can follow
    | \s\S*[^\w\s\#$@!%^+?]         # several words, with the punctuation of code
    | ^[)\]] | ^[+,%].*[+,]$        # what stands between two strings, as in 'PWD='+pw+';'
    | ^(?=.*["'])(?=.*[;(|&])       # the end of one string, and a statement after it
    """,
    re.VERBOSE,
)


class Found(NamedTuple):
    """A secret, and where it stands in a text."""

    start: int
    end: int
    name: str
    remember: bool = True
    """Whether to mask the value elsewhere too. False for most rows of a long column."""


def could_be_code(value: str) -> bool:
    """Says whether a value may be code. Code is never masked, since the user may approve it."""
    return bool(_CODE.search(value))
