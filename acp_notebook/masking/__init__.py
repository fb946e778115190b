"""Keeps secrets out of text, and puts them back into what the agent runs or writes.

Text is masked where it leaves: to an agent, to the screen and to disk. Code that only builds a text
need not mask it, provided that it shortens it with the functions in `shapes` and never with a
slice. scripts/check_structure.py lists the modules that may call the masking functions.
"""

from acp_notebook.masking.finding import password_of_pair, withhold_spelled_out
from acp_notebook.masking.judging import is_secret, names_a_secret
from acp_notebook.masking.placeholders import PLACEHOLDER, Unresolved, placeholder, withheld
from acp_notebook.masking.stream import MaskedStream
from acp_notebook.masking.vault import secrets

__all__ = [
    "PLACEHOLDER",
    "MaskedStream",
    "Unresolved",
    "is_secret",
    "names_a_secret",
    "password_of_pair",
    "placeholder",
    "secrets",
    "withheld",
    "withhold_spelled_out",
]
