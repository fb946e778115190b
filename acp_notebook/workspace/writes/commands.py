"""Reads from a shell line which paths it names, leaving out those that it only reads."""

from __future__ import annotations

import glob
import ntpath
import os
import re
import shlex
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from acp_notebook import command_lines
from acp_notebook.errors import RpcError
from acp_notebook.permissions.command_files import LONGEST_PATH
from acp_notebook.permissions.commands import SETS_UP
from acp_notebook.permissions.shell import syntax_tree
from acp_notebook.textfiles import read_text
from acp_notebook.workspace.writes.targets import Effect, Targets
from acp_notebook.workspace.writes.windows_commands import as_posix

_ONLY_READS = re.compile(
    r"cat|zcat|head|tail|less|more|wc|[efz]?grep|rg|ls|du|df|stat|file|diff|cmp|comm|echo|printf"
    r"|test|\[|\w+sum|cut|tr|nl|od|paste|join|column|pwd|which|tree|sleep|true|false|date|jq|seq"
    r"|basename|dirname|realpath|readlink|pytest|mypy|pylint|flake8|pip3?|export|set|wait|read"
    r"|py_compile|compileall|pyright|pyflakes"
)
_WRITES_ONLY_WITH = {
    "sed": r"-[a-zA-Z]*i|--in-place",
    "awk": r"-i|--include",
    "sort": r"-[a-z]*o|--output",
    "find": r"-(delete|exec|ok|fprint)",
    "ruff": r"format|--fix",
}
_REMOVES_WITH = {
    "find": r"-(delete|exec|ok)",
    "rsync": r"--(del|remove-source)",
    "tar": r"--remove-files",
    "zip": r"-[a-z]*m",
}
_REMOVES = re.compile(r"rm|rmdir|unlink|shred|trash")
_COMPRESSORS = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_PACKS = re.compile(r"tar (-?[a-z]*c|--create)|zip |zipfile -c")
"""Matches the start of a command that writes its first operand, and reads the others."""
_WRAPPERS = re.compile(r"env|sudo|nice|nohup|time|timeout|command|exec|stdbuf|xargs")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_WRITING_SQL = re.compile(r"(?i)\b(?:to|into|attach|database)\s+['\"]([^'\"\n]+)['\"]")
_MOST_VALUES = 10_000

ReadPython = Callable[[str, Path], None]
"""Adds the targets of Python source that runs in a folder."""


def paths_in_sql(text: str) -> list[str]:
    """Returns the files that statements such as `COPY t TO 'out.csv'` write."""
    return _WRITING_SQL.findall(text)


def _operands(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def _values(words: list[str]) -> list[str]:
    """Returns what follows the `=` in words such as `--out=a.csv`."""
    return [word.partition("=")[2] for word in words if not word.startswith("if=")]


def _has(option: str | None, words: list[str]) -> bool:
    return any(re.match(option, word) for word in words) if option else False


class CommandReader:
    """Adds to `targets` what one shell line names, with the scripts that it runs."""

    def __init__(self, targets: Targets, cwd: Path, read_python: ReadPython) -> None:
        self._targets = targets
        self._cwd = cwd
        self._read_python = read_python
        self._variables: dict[str, list[str]] = {}
        self._scripts: set[Path] = set()
        self._does_more_than_move = False

    def read(self, line: str) -> None:
        if command_lines.WINDOWS:  # The parser would take each backslash for an escape.
            line = re.sub(r'\\(?!")', "/", ntpath.expandvars(line))
        waiting = [syntax_tree(line)]
        while waiting:
            node = waiting.pop()
            self._visit(node)
            waiting += reversed(node.named_children)
        if self._does_more_than_move:
            self._targets.copy_what_is_moved()

    def _visit(self, node: Any) -> None:
        field = node.children_by_field_name
        if node.type == "command":
            self.run(self._words([*field("name"), *field("argument")]), _input_of(node))
        elif node.type == "file_redirect" and b">" in node.text.split()[0]:
            if not re.match(rb"\d*>&", node.text):
                self._write(self._words(field("destination")[:1]))
        elif node.type in ("for_statement", "variable_assignment"):
            for name in (*field("variable"), *field("name")):
                self._variables[name.text.decode()] = self._words(field("value"))

    def _words(self, nodes: list[Any]) -> list[str]:
        return [word for node in nodes for word in self._expanded(node)]

    def _expanded(self, node: Any) -> Iterator[str]:
        """Yields the words that the shell makes of a node. A loop's variable has each value."""
        try:
            words = [" ".join(shlex.split(node.text.decode()))]
        except ValueError:
            return
        for match in () if node.type == "raw_string" else _VARIABLE.finditer(words[0]):
            inherited = [os.environ[match[1]]] if match[1] in os.environ else [match[0]]
            values = self._variables.get(match[1]) or inherited
            words = [word.replace(match[0], v) for word in words for v in values][:_MOST_VALUES]
        for word in words:
            is_pattern = node.type not in ("string", "raw_string") and re.search(r"[*?\[]", word)
            matches = []
            if is_pattern and len(word) <= LONGEST_PATH:
                matches = glob.glob(os.path.expanduser(word), root_dir=self._cwd)
            yield from matches or [word]

    def run(self, words: list[str], stdin: str = "") -> None:
        """Adds what one program is given."""
        while words and (_WRAPPERS.fullmatch(words[0]) or words[1:2] == ["run"]):
            words = words[2:] if words[1:2] == ["run"] else words[1:]  # As in `uv run`.
            while words and SETS_UP.fullmatch(words[0]):
                words = words[1:]
        if not words:
            return
        if command_lines.WINDOWS:
            words = as_posix(words)
        program, arguments = os.path.basename(words[0]), words[1:]
        condition = _WRITES_ONLY_WITH.get(program)
        only_checks = "--check" in arguments or (condition and not _has(condition, arguments))
        if _ONLY_READS.fullmatch(program) or only_checks:
            return
        if program == "cd":
            self._cwd /= os.path.expanduser(next(iter(_operands(arguments)), "~"))
        elif program == "mkdir":
            self._add(_operands(arguments), Effect.MAKE)
        elif program in ("mv", "cp", "ln"):
            self._transfer(program, arguments)
        elif program == "git":
            self._git(arguments)
        elif _REMOVES.fullmatch(program) or _has(_REMOVES_WITH.get(program), arguments):
            self._add(_operands(arguments), Effect.REMOVE)
            self._does_more_than_move = True
        elif ending := _COMPRESSORS.get(program.replace("un", "")):
            self._compress(arguments, ending)
        elif _PACKS.match(" ".join([program, *arguments])):
            self._write(_operands(arguments[program == "tar" :])[:1] + _values(arguments))
        elif re.fullmatch(r"i?python[\d.]*|(ba|z|da)?sh", program):
            self._interpret(arguments, stdin, is_python="python" in program)
        elif program.endswith((".py", ".sh")):
            self._interpret(words, "", is_python=program.endswith(".py"))
        else:
            self._write([*arguments, *paths_in_sql("\n".join([*arguments, stdin]))])

    def _add(self, names: list[str], effect: Effect) -> None:
        for name in names:
            self._targets.add(name, self._cwd, effect)

    def _write(self, words: list[str]) -> None:
        self._does_more_than_move = True
        self._add([*_operands(words), *_values(words)], Effect.WRITE)

    def _compress(self, arguments: list[str], ending: str) -> None:
        """It replaces each file by one with the ending, or without it if it has it."""
        if not _has(r"-[a-z0-9]*[ctl]|--stdout", arguments):
            names = _operands(arguments)
            self._add([] if _has(r"-[a-z0-9]*k|--keep", arguments) else names, Effect.REMOVE)
            self._write(
                [n.removesuffix(ending) if n.endswith(ending) else n + ending for n in names]
            )

    def _transfer(self, program: str, arguments: list[str]) -> None:
        names = _operands(arguments)
        if len(names) < 2:
            return
        destination = names.pop(0 if "-t" in arguments else -1)
        is_into = os.path.isdir(self._cwd / os.path.expanduser(destination)) or len(names) > 1
        is_unknown = bool(re.search("[$`]", destination))
        self._does_more_than_move |= program == "cp" or is_unknown
        for source in names:
            name = os.path.basename(source.rstrip("/"))
            inside = os.path.join(destination, name)
            # An earlier command of the line may make the folder.
            for new in [inside] if is_into and "-T" not in arguments else [destination, inside]:
                if program == "mv":
                    self._targets.add_move(source, new, self._cwd)
                else:
                    self._targets.add_copy(source, new, self._cwd)

    def _git(self, arguments: list[str]) -> None:
        cwd = self._cwd
        while arguments[:1] in (["-C"], ["-c"]) and len(arguments) > 1:
            self._cwd /= arguments[1] if arguments[0] == "-C" else ""
            arguments = arguments[2:]
        verb, *rest = _operands(arguments) or [""]
        if verb in ("rm", "mv"):
            self.run([verb, *rest])
        elif verb == "clean" and not _has(r"-[a-z]*n|--dry-run", arguments):
            spared = [word for option, word in pairwise(arguments) if option == "-e"]
            self._add([name for name in rest if name not in spared] or ["."], Effect.REMOVE)
        elif verb in ("restore", "checkout", "clone", "init"):
            self._write(rest)
        self._cwd = cwd

    def _interpret(self, arguments: list[str], stdin: str, *, is_python: bool) -> None:
        """Reads the program that an interpreter is given. That program's own file is only read."""
        first, *rest = _operands(arguments) or [""]
        options = arguments[: arguments.index(first)] if first else arguments
        if "-m" in options:
            self.run(arguments[len(options) :])
            source, rest = self._script(f"{first.replace('.', '/')}.py"), []
        elif _has(r"-[a-z]*c$", options):
            source = first
        elif first and "-" not in options:
            source = self._script(first)
        else:
            source, rest = stdin, arguments
        self._write(rest)
        if is_python:
            self._read_python(source, self._cwd)
        else:
            cwd = self._cwd
            self.read(source)
            self._cwd = cwd

    def _script(self, name: str) -> str:
        path = self._cwd / os.path.expanduser(name)
        if path in self._scripts:  # It runs itself.
            return ""
        self._scripts.add(path)
        try:
            return read_text(path)
        except (RpcError, ValueError):
            return ""


def _input_of(command: Any) -> str:
    """Returns the text of a command's here-document."""
    redirects = command.parent.children_by_field_name("redirect") if command.parent else []
    parts = (part for redirect in redirects for part in redirect.children)
    return "".join(part.text.decode() for part in parts if part.type == "heredoc_body")
