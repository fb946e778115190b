"""Reads a shell line with a real parser, to learn which commands it runs."""

from __future__ import annotations

import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from functools import cache
from typing import Any

LONGEST = 20_000
"""A longer line is not read, and so asks."""
_WRAPPERS = (
    "sh bash zsh dash fish eval exec source . env sudo doas xargs nice nohup time timeout command "
    "builtin watch setsid stdbuf find alias trap"
)
RUNS_OTHER_COMMANDS = frozenset(_WRAPPERS.split())
_PLAIN = {"program", "list", "pipeline", "redirected_statement", "comment"}
_PLAIN |= {"&&", "||", ";", "|", "|&"}
_LITERAL = {"command_name", "word", "number", "raw_string", "string", "string_content", '"'}
_LITERAL |= {"concatenation"}
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|(?:[12&]?>>?)\s*/dev/null|<\s*[\w.][\w./-]*")
# Characters that this parser and a shell may take differently.
_DOUBTFUL = re.compile(r"\\\s|[\x00-\x08\x0b-\x1f\x7f]|[^\S \t\n]|[\ud800-\udfff]")


@dataclass
class ShellLine:
    commands: list[list[str]] = field(default_factory=list)
    """The words of every command that was found, at any depth."""
    is_known: bool = True
    """It runs those commands with those words, and no others."""
    is_plain: bool = True
    """It also sets no variable, writes no file and has no control flow."""

    def give_up(self) -> None:
        self.is_known = False
        self.is_plain = False


@cache
def _language() -> Any:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _is_literal(node: Any) -> bool:
    has_braces = node.type == "word" and re.search(rb"[{}]", node.text)
    return node.type in _LITERAL and not has_braces and all(map(_is_literal, node.children))


def _word(node: Any) -> str | None:
    """Returns the one word that the shell makes of a node, or None if that is not certain."""
    text = node.text.decode()
    if not _is_literal(node) or (node.type != "raw_string" and re.search("[$`]", text)):
        return None
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    return words[0] if len(words) == 1 else None


def _read_command(node: Any, line: ShellLine) -> None:
    words = []
    end = -1
    for child in node.children:
        if child.type == "variable_assignment":
            line.is_plain = False
        elif not child.type.endswith("_redirect"):
            word = _word(child)
            if word is None or child.start_byte == end:
                line.give_up()
            words.append(child.text.decode() if word is None else word)
        end = child.end_byte
    if not words or re.search(r"[*?\[=]", words[0]) or b"\n" in _gaps(node):
        line.give_up()
    if words:
        line.commands.append(words)
        line.is_known &= os.path.basename(words[0]) not in RUNS_OTHER_COMMANDS


def _gaps(node: Any) -> bytes:
    """Returns what stands between a node's children."""
    start = node.start_byte
    pairs = zip(node.children, node.children[1:], strict=False)
    return b"".join(node.text[a.end_byte - start : b.start_byte - start] for a, b in pairs)


def syntax_tree(text: str) -> Any:
    """Returns the root node of a shell line."""
    from tree_sitter import Parser

    return Parser(_language()).parse(text.encode(errors="replace")).root_node


def read_line(text: str) -> ShellLine:
    line = ShellLine()
    if len(text) > LONGEST or _DOUBTFUL.search(text) or sys.platform == "win32":
        line.give_up()
    root = syntax_tree(text[:LONGEST])
    if root.has_error:
        line.give_up()
    waiting = [(root, False)]
    while waiting:
        node, is_in_a_command = waiting.pop()
        if node.type == "command":
            _read_command(node, line)
        elif node.type == "file_redirect":
            line.is_plain &= bool(_HARMLESS_REDIRECT.fullmatch(node.text.decode()))
            if len(node.children_by_field_name("destination")) > 1:  # They are arguments.
                line.give_up()
        elif node.type == "comment" and root.text[: node.start_byte][-1:].strip():
            line.give_up()
        elif node.type not in _PLAIN and not is_in_a_command:
            line.is_plain = False
        is_inside = is_in_a_command or node.type in ("command", "file_redirect")
        waiting += [(child, is_inside) for child in reversed(node.children)]
    if not line.commands:
        line.give_up()
    return line
