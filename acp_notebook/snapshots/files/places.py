"""Facts about paths: which folders hold no work of the user's, and how a name is really spelled."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from acp_notebook.off_limits import is_off_limits

CACHES = {"__pycache__", ".ipynb_checkpoints", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
"""Folders that programs fill again by themselves, so that nothing is lost with them."""
_TRASHES = {".Trash", ".Trashes", "$RECYCLE.BIN", "$Recycle.Bin"}
_NEVER_ENTERED = {".git", ".hg", ".svn", "node_modules", *_TRASHES, *CACHES}


def is_opaque(folder: str) -> bool:
    """Says whether a folder belongs to a program, so that we never look at the files in it."""
    parent, name = os.path.split(folder)
    if name in _NEVER_ENTERED or name.startswith(".Trash-") or folder in ("/proc", "/sys"):
        return True
    if name.startswith(".") and parent == os.path.expanduser("~"):
        return True  # Caches and settings, which are large and change all the time.
    if is_off_limits(folder):
        return True
    return any(os.access(f"{folder}/{mark}", os.F_OK) for mark in ("pyvenv.cfg", "conda-meta"))


def walk(top: Path) -> Iterator[Path]:
    """Yields all that is under a folder. It follows no link, and enters no opaque folder."""
    if os.path.islink(top) or is_opaque(str(top)):
        return
    for folder, subfolders, files in os.walk(top):
        yield from (Path(folder, name) for name in (*subfolders, *files))
        subfolders[:] = [name for name in subfolders if not is_opaque(os.path.join(folder, name))]


def folded(name: str) -> str:
    """Returns one form for all spellings of a name. macOS also takes "é" for "e" with an accent."""
    return unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=32)
def _names_in(folder: str, changed_at: int) -> dict[str, str]:
    """Returns the names in a folder, each under its folded form."""
    return {folded(name): name for name in os.listdir(folder)}


def ignores_case(path: str) -> bool:
    """Says whether an existing path is also found with the case of its last letters swapped."""
    folder, name = os.path.split(path)
    if name.swapcase() == name:
        return bool(name) and ignores_case(folder)
    return os.access(os.path.join(folder, name.swapcase()), os.F_OK)


def _as_listed(path: str) -> str:
    folder, name = os.path.split(path)
    if not name:
        return path
    try:
        listed = _names_in(folder, os.stat(folder).st_mtime_ns).get(folded(name), name)
        if listed != name:  # A rename may have been too quick for the folder's time to show it.
            names = os.listdir(folder)
            others = (each for each in names if folded(each) == folded(name))
            name = name if name in names else next(others, name)
    except OSError:
        pass
    return os.path.join(_as_listed(folder), name)


def forget_spellings() -> None:
    """Call when files may have been renamed."""
    _names_in.cache_clear()


def spelled(path: Path) -> Path:
    """Returns a path with the capitals that its names have on a disk that ignores case."""
    existing = next(filter(os.path.lexists, (path, *path.parents)), path)
    if ignores_case(str(existing)):
        return Path(_as_listed(str(existing)), path.relative_to(existing))
    return path


def is_misspelled(path: str) -> bool:
    """Says whether an existing file was found under another name, as `sales.csv` by `Sales.csv`."""
    return ignores_case(path) and _as_listed(path) != path
