"""Matches the pattern of an `execute` rule against a shell line.

An allowance covers only what it surely matches. A denial also asks about what it may match.
"""

from __future__ import annotations

import ntpath
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from acp_notebook import command_lines
from acp_notebook.command_lines import split_command
from acp_notebook.permissions.shell import Glob, ShellLine, Unknown
from acp_notebook.permissions.wildcards import matches_all, matches_one

HAS_SUBCOMMANDS = re.compile(r"git|npm|pnpm|yarn|pip3?|uv|conda|cargo|docker|make|poetry|go|gh")
SHELLS = re.compile(
    r"(ba|z|da|k|pw)?sh|fish|eval|source|\.|alias|trap|watch"
    r"|cmd|powershell|wsl|call|start|saps|forfiles|iex|icm|sal|(invoke|start)-\w+|\w+-alias"
)
"""These run text as a shell line, which may spell a program in any way."""
WRAPPERS = re.compile(
    r"env|sudo|doas|xargs|nice|nohup|time|timeout|command|builtin|exec|setsid|stdbuf|find"
)
"""These run some of their own words as a command."""
SETS_UP = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?")
"""The words between a wrapper and the program that it runs."""
_ONLY_NAMES = r"echo|printf|ls|dir|del|du|stat|test|\[|cd|pwd|touch|mkdir|rm|which|type|man|find"
"""These neither run their arguments nor show what a file holds."""
_RUNS_NO_ARGUMENT = re.compile(
    rf"{_ONLY_NAMES}|[ef]?grep|rg|cat|head|tail|wc|sort|diff|cp|mv|tee|git|pytest|pip3?"
)
_DOES_NOTHING = re.compile(r"true|false|:|pwd|exit( \d+)?|set( -[eux]+| -[eux]*o pipefail)+")
_NAME_IN_TEXT = re.compile(r"""[^\s'"`;&|()<>\[\],=:@]+""")
_WINDOWS_ALIASES = (
    {"rm", "del", "erase", "rd", "rmdir", "ri", "remove-item"},
    {"mv", "move", "mi", "move-item"},
    {"ren", "rename", "rni", "rename-item"},
    {"cp", "copy", "cpi", "copy-item"},
    {"cat", "type", "gc", "get-content"},
)
"""The names of one command in PowerShell."""
_MOST_WRAPPERS = 10
"""Behind more wrappers, the program counts as unknown."""
_MOST_MENTIONS = 50
"""If a command names the denied program more often, it asks without each being checked."""


def program_of(word: str) -> str:
    if command_lines.WINDOWS:
        return re.sub(r"\.(exe|cmd|bat|com)$", "", ntpath.basename(word).casefold())
    return os.path.basename(word).casefold()


def only_names(program: str) -> bool:
    """On Windows, `type` and `find` show what a file holds."""
    shows_files = command_lines.WINDOWS and program in ("type", "find")
    return bool(re.fullmatch(_ONLY_NAMES, program)) and not shows_files


def _does_nothing(words: list[str]) -> bool:
    """Says whether a command only joins or labels the others. A glob would list files."""
    if words[0] == "echo":
        return not any(isinstance(word, Glob) for word in words)
    return bool(_DOES_NOTHING.fullmatch(" ".join(words)))


def _without_timer(words: list[str]) -> list[str]:
    if words[0] == "time" and words[1:]:
        return words[1:]
    if words[0] == "timeout" and words[2:] and re.fullmatch(r"[\d.]+[smh]?", words[1]):
        return words[2:]
    return words


def to_be_allowed(line: ShellLine, *, stays_inside: bool) -> list[list[str]]:
    """Returns the commands that need a rule each. Empty if no pattern can allow the line."""
    if not line.is_plain:
        return []
    needed = [
        words
        for words in line.commands
        if not (_does_nothing(words) or (stays_inside and words[0] == "cd"))
    ]
    if line.stdin:  # As in `git commit -m "$(cat <<'EOF' ...)"`.
        needed = [words for words in needed if words != ["cat"]]
    return needed or line.commands


def allows(pattern: str, words: list[str]) -> bool:
    wanted = split_command(pattern)
    return any(matches_all(wanted, _known(each), "*") for each in (words, _without_timer(words)))


def _known(words: Sequence[str]) -> list[str | None]:
    return [None if isinstance(word, Unknown) else word for word in words]


def with_wrapped(words: list[str]) -> Iterator[list[str]]:
    """Yields a command, and then each command that it surely runs."""
    for _ in range(_MOST_WRAPPERS):
        if not words:
            return
        yield words
        program, rest = program_of(words[0]), words[1:]
        if not WRAPPERS.fullmatch(program) or (program, rest[:1]) == ("command", ["-v"]):
            return
        if program == "find":
            starts = (n + 1 for n, word in enumerate(rest) if re.match("-(exec|ok)", word))
        else:
            starts = (n for n, word in enumerate(rest) if not SETS_UP.fullmatch(word))
        words = rest[next(starts, len(rest)) :]
        if words and program in ("xargs", "find"):
            words = [*words, Unknown("")]
    yield [Unknown("")]


def denies(pattern: str, line: ShellLine) -> bool:
    """Says whether a command of the line begins with the pattern's words."""
    wanted = [*split_command(pattern), "*"]
    return any(
        matches_all(wanted, _known([name, *words[1:]]), "*")
        for command in line.commands
        for words in with_wrapped(command)
        for name in (words[0], program_of(words[0]))
    )


def _may_be_option(wanted: str, word: str) -> bool:
    """We know no program's options, so any long option may stand for any short one."""
    if not re.match(r"--?\w", word):
        return False
    if wanted.startswith("--") != word.startswith("--"):
        return True
    if not wanted.startswith("--"):
        return wanted[1:].casefold() in word.casefold()
    one, other = wanted.partition("=")[0].rstrip("*"), word.partition("=")[0]
    return one.startswith(other) or other.startswith(one)


def _may_be(wanted: str, word: str) -> bool:
    if isinstance(word, Unknown):
        return True
    if re.match(r"--?\w", wanted):
        return _may_be_option(wanted, word)
    if isinstance(word, Glob) and ("*" in wanted or fnmatchcase(wanted, word)):
        return True
    name = _with_slashes(os.path.normpath(wanted))
    # Another spelling of a path, a path under it, or the value of an option.
    spelled = re.sub("[=:]", "/", _with_slashes(os.path.normpath(word)))
    return matches_one(name, _with_slashes(word)) or matches_one(f"*/{name}/*", f"/{spelled}/")


def _with_slashes(word: str) -> str:
    return word.replace(os.sep, "/").casefold()


def _options_apart(word: str) -> list[str]:
    """Returns `-rf` as `-r` and `-f`."""
    return [f"-{letter}" for letter in word[1:]] if re.fullmatch("-[a-zA-Z]+", word) else [word]


def _may_be_program(wanted: str, word: str) -> bool:
    program = program_of(word).removesuffix(".exe")
    unnumbered = program.rstrip("0123456789.")
    names = {program, unnumbered}
    if command_lines.WINDOWS:
        names.add(word.partition("/")[0].casefold())  # To cmd.exe, `del/q` is `del /q`.
        names = names.union(*(aliases for aliases in _WINDOWS_ALIASES if aliases & names))
    return any(matches_one(program_of(wanted), name) for name in names)


def _may_match(wanted: list[str], words: list[str]) -> bool:
    """Says whether the command may be the denied one, with its words in another order or form."""
    if not _may_be_program(wanted[0], words[0]):
        return False
    program = program_of(words[0])
    parts = [part for part in wanted[1:] if part != "*"]
    first = words[1] if words[1:] and type(words[1]) is str else "-"
    if HAS_SUBCOMMANDS.fullmatch(program) and program != "make" and first[:1].isalpha():
        subcommand = "".join(wanted[1:2])
        if subcommand[:1].isalpha() and not _may_be(subcommand, first):
            if not subcommand.startswith(first):  # As in `npm i`.
                return False
            parts = parts[1:]
    singles = [single for part in parts for single in _options_apart(part)]
    return all(any(_may_be(part, word) for word in words[1:]) for part in singles)


def _may_run_an_argument(words: list[str]) -> bool:
    if any(re.match(r"(--?exec|-ok|foreach$|bisect$|alias\.)", word) for word in words):
        return True
    return not _RUNS_NO_ARGUMENT.fullmatch(program_of(words[0])) and words[:2] != ["command", "-v"]


def names_given(words: list[str], line: ShellLine) -> list[str]:
    """Returns the names in a command's arguments and input, also those inside quoted code."""
    echoed = [word for each in line.commands if each[0] in ("echo", "printf") for word in each[1:]]
    fed = [line.stdin, *echoed] if len(words) < 2 or "-" in words or line.stdin else []
    names = _NAME_IN_TEXT.findall(" ".join([*words[1:], *fed]))
    return [Unknown(name) if "$" in name else name for name in names]


def _runs_shell_text(words: list[str]) -> bool:
    activates = words[0] in ("source", ".") and words[-1].endswith("/bin/activate")
    return bool(SHELLS.fullmatch(program_of(words[0]))) and not (activates and len(words) == 2)


def may_deny(pattern: str, line: ShellLine) -> bool:
    """Says whether it cannot be ruled out that the line runs the denied command."""
    if not line.is_known or (line.with_escapes and may_deny(pattern, line.with_escapes)):
        return True
    wanted = split_command(pattern)
    for words in (each for command in line.commands for each in with_wrapped(command)):
        if isinstance(words[0], Unknown | Glob) or _runs_shell_text(words):
            return True
        if _may_match(wanted, words):
            return True
        names = names_given(words, line) if _may_run_an_argument(words) else []
        if WRAPPERS.fullmatch(program_of(words[0])) and any(
            map(SHELLS.fullmatch, set(names) - {"."})
        ):
            return True
        starts = [n for n, name in enumerate(names) if _may_be_program(wanted[0], name)]
        if len(starts) > _MOST_MENTIONS or any(_may_match(wanted, names[n:]) for n in starts):
            return True
    return False
