"""Finds how a name is really spelled, on a disk that ignores case as that of macOS does."""

from __future__ import annotations

import os
import unicodedata
from functools import lru_cache
from pathlib import Path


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


def real_path(path: Path | str) -> Path:
    """Returns the one path that a file has, whatever links and capitals lead to it."""
    return spelled(Path(os.path.realpath(path)))
