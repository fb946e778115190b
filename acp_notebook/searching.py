"""Lists the files under a folder, and finds lines in them. It says all that it passes over.

The client does this for the built-in agent, under its policy. In any other client the agent does
it by itself.
"""

from __future__ import annotations

import os
import stat
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp_notebook import open_files
from acp_notebook.credentials import holds_credentials
from acp_notebook.off_limits import is_off_limits, is_placeholder

METHOD = "_acp_notebook/search"
"""The extension method. A client offers it with this key in its capabilities' `_meta`."""
MOST_RESULTS = 300
SECONDS = 20.0
FILE_BYTES = 16 * 2**20
LINE_CHARACTERS = 300
MADE_BY_TOOLS = ("__pycache__", "node_modules", "site-packages")


def walk(top: Path, skips: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    """Yields the entries under a folder, the nearest first. It follows no link."""
    waiting = deque([str(top)])
    while waiting:
        with os.scandir(waiting.popleft()) as entries:
            ordered = sorted(entries, key=lambda entry: entry.name)
        for entry in ordered:
            if not skips(entry):
                yield entry
                if _can_be_entered(entry):
                    waiting.append(entry.path)


def _is_link(entry: os.DirEntry[str]) -> bool:
    """A junction of Windows counts too."""
    if sys.platform == "win32" and entry.is_dir(follow_symlinks=False):
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return entry.is_symlink()


def _can_be_entered(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir(follow_symlinks=False) or _is_link(entry) or is_off_limits(entry.path):
        return False
    return os.access(entry, os.R_OK | os.X_OK)


def _excerpt(line: str, start: int) -> str:
    start = max(0, min(start - LINE_CHARACTERS // 2, len(line) - LINE_CHARACTERS))
    end = start + LINE_CHARACTERS
    return f"{'[...]' * (start > 0)}{line[start:end]}{'[...]' * (end < len(line))}"


@dataclass
class Search:
    """One search or listing. Its methods block."""

    roots: tuple[Path, ...]
    """The real paths of the folders that it may see, the working folder first."""
    is_denied: Callable[[str], bool] = lambda path: False
    mask: Callable[[str], str] = lambda text: text
    """Hides the secrets in a file's text, and keeps its lines."""
    _left_out: Counter[str] = field(default_factory=Counter)
    _deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS)

    def run(self, top: Path, pattern: str | None, names: str) -> str:
        """Returns the lines that match `pattern`, or with None the names. Raises ValueError.

        `names` is a glob for the files, or empty for all.
        """
        import regex  # Unlike `re`, it can be given a time limit, and lets other threads run.

        found: list[str] = []
        ending = ""
        try:
            paths = self._paths(top, names)
            if pattern is None:
                results = (self._name(path) + "/" * path.is_dir() for path in paths)
            else:
                compiled = regex.compile(pattern, regex.MULTILINE)
                results = (line for path in paths for line in self._lines(path, compiled, top))
            for result in results:
                if len(found) == MOST_RESULTS:
                    ending = f"[There is more. These are the {MOST_RESULTS} nearest the top.]"
                    break
                found.append(result)
        except regex.error as error:
            raise ValueError(f"The pattern is not a regular expression: {error}.") from None
        except TimeoutError:
            ending = f"[It was stopped after {SECONDS:g} s. Narrow the path or the pattern.]"
        except OSError as error:
            raise ValueError(f"{error.filename}: {error.strerror}.") from None
        notes = [f"[Left out: {count:,} {why}.]" for why, count in self._left_out.items()]
        lines = sorted(found) if pattern is None else found
        return "\n".join(filter(None, [*(lines or ["Nothing was found."]), ending, *notes]))

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _name(self, path: Path) -> str:
        cwd = self.roots[0]
        return (path.relative_to(cwd) if path.is_relative_to(cwd) else path).as_posix()

    def _paths(self, top: Path, names: str) -> Iterator[Path]:
        if top.is_file():
            yield top
            return
        from pathspec import GitIgnoreSpec

        if "{" in names:
            raise ValueError("A glob has no braces. Use one ending at a time, or none.")
        wanted = GitIgnoreSpec.from_lines([names.removeprefix("./") or "*"])
        for entry in walk(top, self._skips):
            if wanted.match_file(os.path.relpath(entry, top)):
                yield Path(entry.path)

    def _skips(self, entry: os.DirEntry[str]) -> bool:
        self._seconds_left()
        real = os.path.realpath(entry) if _is_link(entry) else entry.path
        if any(map(self.is_denied, {entry.path, real})):
            why = "that the user's rules deny"
        elif real != entry.path and not any(map(Path(real).is_relative_to, self.roots)):
            why = "behind links that lead outside the roots"
        elif entry.is_dir() and (entry.name.startswith(".") or entry.name in MADE_BY_TOOLS):
            why = "hidden or generated folders, which you can name as the path"
        elif entry.is_dir() and is_off_limits(entry.path):
            why = "folders of other programs or in the cloud, which you can name as the path"
        elif entry.is_dir() and not os.access(entry, os.R_OK | os.X_OK):
            why = "that cannot be read"
        else:
            return False
        self._left_out[why] += 1
        return True

    def _text(self, path: Path, top: Path) -> str:
        """Returns nothing for what is passed over. A file that is named has been allowed."""
        try:
            if path.is_dir() and path.resolve() != path.parent.resolve() / path.name:
                why = "links to folders, which you can name as the path"
            elif not path.is_file():
                return ""
            elif path != top and any(map(holds_credentials, (path, path.resolve()))):
                why = "made for credentials"
            elif path != top and is_placeholder(path):
                why = "that are only in the cloud, which you can name as the path"
            elif path.stat().st_size > FILE_BYTES:
                why = f"over {FILE_BYTES >> 20} MB"
            else:
                with open_files.reading_text(path) as file:
                    text = file.read()
                if "\0" not in text:
                    return text
                why = "not UTF-8 text"
        except UnicodeError:
            why = "not UTF-8 text"
        except OSError:
            why = "that cannot be read"
        self._left_out[why] += 1
        return ""

    def _lines(self, path: Path, pattern: Any, top: Path) -> Iterator[str]:
        text = self._text(path, top)
        if not (text and pattern.search(text, timeout=self._seconds_left())):
            return
        # Only the masked text counts, or a pattern could find a secret out letter by letter.
        for number, line in enumerate(self.mask(text).removesuffix("\n").split("\n"), 1):
            if match := pattern.search(line, timeout=self._seconds_left()):
                yield f"{self._name(path)}:{number}:{_excerpt(line, match.start())}"
