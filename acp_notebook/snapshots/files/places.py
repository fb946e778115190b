"""Knows which folders hold no work of the user's."""

from __future__ import annotations

import os
from collections.abc import Iterator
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
