"""Reads a shell line with a real parser, to learn which commands it runs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from acp_notebook import command_lines
from acp_notebook.permissions.matching import is_harmless_environment

LONGEST = 20_000
MOST_COMMANDS = 100
"""A line with more characters or commands is not read to its end, and so asks."""
_GROUPING = (
    "program list pipeline redirected_statement subshell compound_statement negated_command "
    "if_statement elif_clause else_clause command command_substitution"
)
_GROUPS = frozenset(_GROUPING.split())
_JOINING = "&& || ; | |& ( ) $( { } ! if then elif else fi"
_JOINS = frozenset(_JOINING.split())
_PARTS_OF_WORDS = {"command_name", "concatenation", "string"}
_HARMLESS_EXPANSION = re.compile(rb"\$(\?|PWD|HOME|\{(PWD|HOME)\}|'([^'\\]|\\[^'])*')")
"""Any other variable may hold a secret."""
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|(?:[12&]?>>?|<)\s*/dev/null|<\s*[\w.][\w./-]*")
_QUOTED_HEREDOC = re.compile(
    r"""<<[ ]?(['"])(?P<end>\w+)\1\n(?P<body>(?:(?!(?P=end)).*\n)*+)(?P=end)"""
)
# Characters that this parser and a shell may take differently.
_DOUBTFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|[^\S \t\n]|[\ud800-\udfff]")
_SPACE = re.compile(rb"(?:[ \t]\\\n|[ \t])*")
_SPACE_OR_LINES = re.compile(rb"(?:[ \t]\\\n|[ \t\n])*")
_PIECE_OF_A_WORD = re.compile(
    r"""
      '(?P<single>[^']*)'
    | "(?P<double>(?:\\[^\n]|[^"\\$`]|\$(?=["\s|)/\\.,:;'\]]))*+)"
    | \\(?P<escaped>[^\n])
    | (?P<bare>[^\s'"\\$`;&|<>()]+|\$(?=\Z|[/.]))
    """,
    re.VERBOSE,
)
_WINDOWS_WORD = r"""(?:[\w./\\:=+*?~-][\w./\\:=+*?~@-]*+(?:(?<==)"{0}")?|"{0}")""".format(
    r"""[^"$`%!^&|<>\u2018-\u201e\n]*+(?<!\\)"""
)
_WINDOWS_COMMAND = rf"{_WINDOWS_WORD}(?: ++(?:2>&1|{_WINDOWS_WORD}))*+"
_SAME_IN_ALL_SHELLS = re.compile(
    rf" *{_WINDOWS_COMMAND}(?: ++(?:&&|\|\|?) *{_WINDOWS_COMMAND})*+\s*"
)
"""On Windows an agent may give its line to cmd.exe, PowerShell or Git's bash, and does not say
which. Such a line starts the same programs in all three."""


class Unknown(str):
    """A word that the shell replaces with any number of words, such as `$X`."""


class Glob(str):
    """A word that the shell replaces with the names of the files that it matches."""


@dataclass
class ShellLine:
    commands: list[list[str]] = field(default_factory=list)
    """The words of every command that was found, at any depth, in the order of the text."""
    is_known: bool = True
    """It runs those commands and no others."""
    is_too_long: bool = False
    is_plain: bool = True
    """It also writes no file, has no loop, and neither sets nor reads a variable that matters."""
    is_a_chain: bool = True
    """Each command runs only after all those before it have succeeded, and in the same shell."""
    stdin: str = ""
    """The text of its here-documents."""
    sources: list[str] = field(default_factory=list)
    """The files that it redirects from."""
    with_escapes: ShellLine | None = None
    """On Windows, the same line as bash reads it, to which a backslash separates no folders."""

    def give_up(self, *, is_too_long: bool = False) -> None:
        self.is_known = False
        self.is_plain = False
        self.is_too_long |= is_too_long

    def mark_not_plain(self) -> None:
        self.is_plain = False


@cache
def _language() -> Any:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def syntax_tree(text: str) -> Any:
    """Returns the root node of a shell line."""
    from tree_sitter import Parser

    return Parser(_language()).parse(text.encode(errors="replace")).root_node


def _gaps(node: Any) -> list[bytes]:
    """Returns the bytes before, between and after a node's children."""
    edges = [edge for child in node.children for edge in (child.start_byte, child.end_byte)]
    offsets = [edge - node.start_byte for edge in (node.start_byte, *edges, node.end_byte)]
    text = node.text
    return [text[start:end] for start, end in zip(offsets[::2], offsets[1::2], strict=True)]


def _without_expansions(node: Any) -> bytes:
    """Returns a word's text, with a NUL for each substitution and each harmless variable."""
    is_substitution = node.type == "command_substitution" and node.text.lstrip()[:2] == b"$("
    if is_substitution or _HARMLESS_EXPANSION.fullmatch(node.text.lstrip()):
        return b"\0"
    if node.type not in _PARTS_OF_WORDS:
        return bytes(node.text)
    parts = [*map(_without_expansions, node.children), b""]
    return b"".join(gap + part for gap, part in zip(_gaps(node), parts, strict=True))


def _word(node: Any, line: ShellLine) -> str:
    """Returns the word that the shell makes of a node. It does not rely on the parser's quoting."""
    text = _without_expansions(node).decode()
    pieces = list(_PIECE_OF_A_WORD.finditer(text))
    if sum(len(piece[0]) for piece in pieces) != len(text):
        line.mark_not_plain()
        return Unknown(node.text.decode())
    unquoted = "".join(piece["bare"] or "_" for piece in pieces)
    if "\0" in text or re.search(r"\{[^{]*(,|\.\.)", unquoted):
        return Unknown(node.text.decode())
    word = "".join(
        re.sub(r'\\([\\"$`])', r"\1", piece["double"] or "")
        + (piece["single"] or piece["escaped"] or piece["bare"] or "")
        for piece in pieces
    )
    return Glob(word) if re.search(r"[*?]|\[.*\]", unquoted) else word


def _read_command(node: Any, line: ShellLine) -> None:
    words = []
    for child in node.children:
        if child.type == "variable_assignment":
            simple = re.fullmatch(r"(\w+)=([\w.-]*)", child.text.decode())
            if not (simple and is_harmless_environment({simple[1]: simple[2]})):
                line.mark_not_plain()
        elif not child.type.endswith("_redirect"):
            words.append(_word(child, line))
    between = _gaps(node)[1:-1]
    is_misread = not all(gap and _SPACE.fullmatch(gap) for gap in between)
    if is_misread or not words or isinstance(words[0], Unknown | Glob) or "=" in words[0]:
        line.give_up()
    if words:
        line.commands.append(words)


def _read_redirect(node: Any, line: ShellLine) -> None:
    text = node.text.decode()
    if node.type == "file_redirect":
        if not _HARMLESS_REDIRECT.fullmatch(text):
            line.mark_not_plain()
        destinations = node.children_by_field_name("destination")
        if len(destinations) > 1:  # They are arguments.
            line.give_up()
        if text.startswith("<"):
            line.sources.extend(_word(each, line) for each in destinations)
        return
    line.stdin += f"{text}\n"
    quoted = _QUOTED_HEREDOC.fullmatch(text)
    # Inside `$(...)`, the bash of macOS takes a `)` in the text for the end of the substitution.
    if not quoted or re.search(r'[$`"]', quoted["body"].partition(")")[2]):
        line.mark_not_plain()


def _read_node(node: Any, line: ShellLine, source: bytes) -> None:
    """Reads one node that is no part of a word or of a redirection."""
    if node.type == "command":
        _read_command(node, line)
    elif node.type.endswith("_redirect"):
        _read_redirect(node, line)
    elif node.type == "comment":
        if source[: node.start_byte][-1:].strip():
            line.give_up()
    elif node.type not in _GROUPS | _JOINS:
        line.mark_not_plain()
    if node.type in _GROUPS and not all(map(_SPACE_OR_LINES.fullmatch, _gaps(node))):
        line.give_up()
    is_link = node.type in ("command", "list", "&&", "redirected_statement", "file_redirect")
    if not (is_link or (node.type == "program" and node.child_count == 1)):
        line.is_a_chain = False


def read_line(text: str) -> ShellLine:
    if not command_lines.WINDOWS:
        return _read_as_bash(text)
    line = _read_as_bash(text.replace("\\", "\\\\"))
    if not _SAME_IN_ALL_SHELLS.fullmatch(text[:LONGEST]):
        line.give_up()
    if "\\" in text:
        line.with_escapes = _read_as_bash(text)
    return line


def _read_as_bash(text: str) -> ShellLine:
    line = ShellLine()
    text = text.replace(" - <<", " '-' <<")  # The parser drops that word unless it is quoted.
    root = syntax_tree(text[:LONGEST])
    source = text.encode(errors="replace")
    is_unread = (source[: root.start_byte] + source[root.end_byte :]).strip()
    if is_unread or root.has_error or _DOUBTFUL.search(text):
        line.give_up()
    waiting = [(root, False)]
    while waiting and len(line.commands) < MOST_COMMANDS:
        node, is_in_a_word = waiting.pop()
        is_in_a_word &= node.type not in _GROUPS and not node.type.endswith("_redirect")
        if not is_in_a_word:
            _read_node(node, line, source)
        holds_words = is_in_a_word or node.type == "command" or node.type.endswith("_redirect")
        waiting += [(child, holds_words) for child in reversed(node.children)]
    is_too_long = len(text) > LONGEST or len(line.commands) == MOST_COMMANDS
    if is_too_long or not line.commands:
        line.give_up(is_too_long=is_too_long)
    return line
