"""Splits and joins command lines, as this system's shells do."""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence

WINDOWS = sys.platform == "win32"
"""Read it through this module, so that tests on another system can set it."""
LANGUAGE = "bat" if WINDOWS else "bash"
"""The name under which a command is highlighted."""


def split_command(line: str) -> list[str]:
    """Splits as a shell would. On Windows a backslash is part of a path, not an escape."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if WINDOWS:
        lexer.escape = ""
    return list(lexer)


def join_command(argv: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    """Returns the line that runs a program with these variables. On Windows it is for cmd.exe."""
    settings = [f"{name}={value}" for name, value in (env or {}).items()]
    if WINDOWS:
        line = " ".join(map(_quoted_for_windows, argv))
        return " && ".join([*(f'set "{each}"' for each in settings), line])
    return shlex.join(["env", *settings, *argv] if settings else argv)


def _quoted_for_windows(word: str) -> str:
    """Python quotes only a word with a space, since it does not expect a shell to read the line."""
    if re.search(r"""[&|<>^;,()'"]""", word):
        return '"' + subprocess.list2cmdline([f" {word}"])[2:]
    return subprocess.list2cmdline([word])
