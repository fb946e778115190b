"""The operations on the disk by which a path gets an earlier version back."""

from __future__ import annotations

import os
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

from acp_notebook import textfiles, windows
from acp_notebook.errors import Refused, cause_of
from acp_notebook.snapshots.files.versions import Version
from acp_notebook.spelling import forget_spellings


def trash(path: Path) -> None:
    """Moves a file to the system's trash, or raises Refused."""
    from send2trash import send2trash

    if sys.platform == "win32" and not windows.has_a_recycle_bin(path.anchor):
        raise Refused("its drive has no Recycle Bin, so Windows would delete it for good")
    try:
        send2trash(path)
    except Exception as error:  # On Windows it may be an error of COM.
        raise Refused(f"it could not be moved to the trash ({cause_of(error)})") from error


def has_a_link_above(path: Path) -> bool:
    return Path(os.path.realpath(path.parent)) != path.parent


def put_back(
    path: Path, version: Version, moved_to: Path | None, clear: Callable[[bool], None]
) -> None:
    """Gives a path that version, by a rename from `moved_to` or else from its copy.

    `clear` takes away what is there, at the last moment. It is told whether a rename follows,
    which can replace a file by itself.
    """
    if not version.has_contents:
        clear(False)
        if version.exists:
            path.mkdir(parents=True, exist_ok=True)
        return
    if has_a_link_above(path):
        raise Refused("its folder is now a link")
    path.parent.mkdir(parents=True, exist_ok=True)
    if moved_to:
        clear(True)
        os.replace(moved_to, path)
    elif version.blob is None or version.why_not_saved:
        raise Refused(version.why_not_saved)
    elif version.is_link:
        clear(False)
        path.symlink_to(os.fsdecode(version.blob.read()))
    else:
        with textfiles.replacing(path, version.mode) as draft:
            version.blob.write_to(draft)
            draft.flush()
            os.fsync(draft.fileno())  # A full disk must show before anything is taken away.
            clear(True)


def rename_capitals(source: Path, path: Path) -> None:
    """Gives a file and its folders the capitals of `path`, which differs in nothing else."""
    for old, new in zip((source, *source.parents), (path, *path.parents), strict=True):
        if old.name != new.name and old.name in os.listdir(old.parent):
            # Some file systems take a direct rename for one of a file to itself, and do nothing.
            between = old.rename(old.with_name(f"{old.name}.{uuid.uuid4().hex[:8]}"))
            between.rename(old.with_name(new.name))
    forget_spellings()
