"""Words a command of cmd.exe or PowerShell as the POSIX command that changes the same paths."""

from __future__ import annotations

import os
import re

from acp_notebook.permissions.commands import program_of

_EQUIVALENTS = {
    "rm": r"del|erase|rd|rmdir|ri|remove-item",
    "mv": r"move|mi|move-item|ren|rename|rni|rename-item",
    "cp": r"copy|xcopy|cpi|copy-item",
    "mkdir": r"md|mkdir",
    "cd": r"cd|chdir|pushd|set-location",
    "cat": r"type|dir|findstr|where|fc|get-\w+|select-\w+",
    "python": r"py|pythonw",
}
_SWITCH = re.compile(r"(/-?[a-zA-Z](:[^/]*)?)+")


def as_posix(words: list[str]) -> list[str]:
    if joined := re.fullmatch(r"(\w+)((?:/[a-zA-Z])+)", words[0]):  # As in `del/q`.
        words = [joined[1], joined[2], *words[1:]]
    program = program_of(words[0])
    switches = {word.lower() for word in words[1:] if _SWITCH.fullmatch(word)}
    rest = [word for word in words[1:] if word.lower() not in switches]
    if program == "robocopy":  # It may empty its source, and delete files in its destination.
        return ["rm", *rest[:2]]
    if program in ("cmd", "powershell", "pwsh"):
        return ["sh", "-c", " ".join(_after_options(rest))]
    name = next((name for name, each in _EQUIVALENTS.items() if re.fullmatch(each, program)), None)
    if name is None:
        return [words[0] if program.endswith((".py", ".sh")) else program, *words[1:]]
    if program in ("del", "erase") and "/s" in "".join(switches):  # In every folder below, too.
        rest += [os.path.dirname(word) or "." for word in rest if not os.path.isdir(word)]
    operands = [word for word in rest if not word.startswith("-")]
    if program.startswith(("ren", "rni")) and len(operands) == 2:  # The new name has no folder.
        rest = [operands[0], os.path.join(os.path.dirname(operands[0]), operands[1])]
    return [name, *rest]


def _after_options(words: list[str]) -> list[str]:
    return words[next((n for n, word in enumerate(words) if not word.startswith("-")), 0) :]
