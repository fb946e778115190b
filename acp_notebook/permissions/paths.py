"""Matches the pattern of a rule against paths.

An allowance is narrow: it starts at the working folder, and letter case counts. A denial is wide:
it is read as a line of `.gitignore`, in any letter case, and through any link.
"""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path, PurePath

from acp_notebook.permissions.wildcards import matches_all
from acp_notebook.spelling import real_path

_NOT_UNDERSTOOD = {
    r"\{.*\}": "Braces are not expanded. Write one rule for each, as in read(*.pem),read(*.key).",
    r"[,|]": "A rule has one pattern. Write one rule for each, or quote a name that has this sign.",
    r"^!": "A pattern cannot be negated. Name the paths that the rule is for.",
    r"\$[\w{]|%\w+%": "Variables are not expanded. Write the path, with ~ for your home folder.",
    r"^\^|\$$": "A pattern is not a regular expression. Write it as in *.pem or data/**.",
    r"[^/]\*\*|\*\*[^/]": "** stands for whole folders. Write it as in data/**/*.csv.",
    r"\[(?!.+\])": "This [ is not closed. For the sign itself, put the name in quotes.",
    r"\*.*(^|/)\.\.(/|$)": "A .. cannot follow a wildcard.",
    r"^~[^/]*[*?]": "A wildcard cannot stand for a user. Write the path of the home folders.",
    r"\\": "Folders are separated by /, and there are no escapes. For an odd sign, write a ?.",
}


def _unquoted(pattern: str) -> str:
    is_quoted = pattern[0] == pattern[-1] and pattern[0] in "'\""
    return (pattern[1:-1] if is_quoted else pattern).replace(os.sep, "/")


def problem_with(pattern: str) -> str:
    """Returns why a pattern would not mean what it seems to. One in quotes is taken as it is."""
    text = _unquoted(pattern)
    if not text.strip():
        return "The pattern is empty."
    if pattern[0] in "'\"" and "\\" not in text:
        return "A rule has one pattern. Write one rule for each." if pattern[0] in text else ""
    return next((why for sign, why in _NOT_UNDERSTOOD.items() if re.search(sign, text)), "")


def _split(text: str, root: Path, wildcards: str) -> tuple[Path, list[str]]:
    """Returns the path up to the pattern's first wildcard, and the names from there on."""
    parts = list(Path(os.path.expanduser(text)).parts)
    fixed = next((n for n, part in enumerate(parts) if set(part) & set(wildcards)), len(parts))
    return root.joinpath(*parts[:fixed]), parts[fixed:]


def allows(pattern: str, path: Path, root: Path) -> bool:
    """A pattern with no `*` stands for that file, or for all that is in that folder."""
    start, rest = _split(_unquoted(pattern), root, "*")
    folder = real_path(start)
    return path.is_relative_to(folder) and matches_all(
        rest or ["**"], path.relative_to(folder).parts, "**"
    )


def _folded(text: str) -> str:
    """Returns one spelling for all that a disk of macOS or Windows takes for the same name."""
    return unicodedata.normalize("NFC", text).lower()


def _as_folder(path: str | PurePath) -> str:
    return _folded(os.fspath(path).replace(os.sep, "/")).rstrip("/") + "/"


def _without_the_contents(pattern: str) -> str:
    """Drops the `**` at the end, since a folder whose contents are denied is denied too."""
    return re.sub(r"(^|/)\*\*(/\*\*)*$", "", pattern)


class DeniedPaths:
    """The paths that one pattern denies. Links are resolved once, so make it anew for an action."""

    def __init__(self, pattern: str, root: Path, *added_roots: Path) -> None:
        """A relative pattern starts at each root, and at the top of the repository."""
        from pathspec import GitIgnoreSpec

        tops = (folder for folder in (root, *root.parents) if os.path.exists(folder / ".git"))
        starts = (
            {root} if pattern.startswith(("./", "../")) else {root, *added_roots, next(tops, root)}
        )
        text = _unquoted(pattern)
        self._root = _as_folder(root)
        # `/data` may be an absolute path, or `data` in the working folder as git has it.
        # `a[1].csv` may be that very name.
        readings = [
            _split(each, start, wildcards)
            for start in starts
            for each in {text, text.lstrip("/") or text}
            for wildcards in ("*?[", "*")
        ]
        self._anchored = {
            (_as_folder(resolve(start)), _without_the_contents("/".join(rest)))
            for start, rest in readings
            for resolve in (os.path.realpath, os.path.abspath)
        }
        name = text.rstrip("/")
        self._floating: set[str] = set()
        """The patterns that match at any depth."""
        if name.startswith("**/") or not ("/" in name or name in (".", "..", "~", "")):
            spellings = (name, name.replace("[", "\\["))
            self._floating = {_without_the_contents(f"**/{each}") or "*" for each in spellings}
        self._specs = {
            rest: GitIgnoreSpec.from_lines([_folded(f"/{rest}")])
            for rest in (*self._floating, *(rest for _, rest in self._anchored))
            if rest
        }

    def _matches(self, rest: str, relative: str) -> bool:
        """Says whether the pattern matches a path, or a folder on the way to it."""
        if not rest:
            return True
        ends = (slash.start() for slash in re.finditer("/", relative))
        return any(self._specs[rest].match_file(relative[:end]) for end in ends)

    def __contains__(self, path: str | PurePath) -> bool:
        name = _as_folder(path)
        if self._floating:
            # The folders that the working folder itself is in do not count.
            shared = os.path.commonprefix([name, self._root]).rfind("/") + 1  # noqa: RUF071
            if any(self._matches(each, name[shared:]) for each in self._floating):
                return True
        return any(
            name.startswith(start) and self._matches(rest, name[len(start) :])
            for start, rest in self._anchored
        )

    def may_be_in(self, folder: Path) -> bool:
        """Says whether the pattern can match anything in a folder, without looking into it."""
        name = _as_folder(folder)
        return bool(self._floating) or any(
            start.startswith(name) or name.startswith(start) for start, _ in self._anchored
        )
