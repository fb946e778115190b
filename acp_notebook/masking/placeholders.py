"""The text that stands for a secret.

`[secret:NAME]` stands for the first value that was masked under that name. Any further value of
the name gets a random tag, as in `[secret:NAME#3fa2c1]`, so it cannot be taken for another.
"""

from __future__ import annotations

import re

PLACEHOLDER = re.compile(r"\[secret:(?P<name>[^\]\[#\n]{1,200})(?:#(?P<tag>\w{1,12}))?\]")


class Unresolved(ValueError):
    """A placeholder cannot be turned back into its secret. The message is a clause on why."""


def placeholder(name: str, tag: str = "") -> str:
    name = re.sub(r"[^\w.-]", "_", name[:200]) or "value"
    return f"[secret:{name}#{tag}]" if tag else f"[secret:{name}]"


def withheld(name: str) -> str:
    """Returns an irreversible placeholder, as for a column of passwords."""
    return placeholder(name, "withheld")
