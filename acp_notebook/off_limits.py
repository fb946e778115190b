"""Knows what no walk of ours enters on Windows and macOS, unless it starts there.

Other programs keep hundreds of thousands of files in one folder of the home folder, and macOS asks
the user about each program whose files are touched. To list or read a cloud drive's placeholder is
to download it.
"""

from __future__ import annotations

import os
import re
import sys

SYSTEM = sys.platform
_PROGRAMS_STATE = {"darwin": "Library", "win32": "AppData"}
_USERS_OWN = re.compile(r"(CloudStorage|Mobile Documents|Local.Temp)\b")
"""The folders in there that hold the user's work."""
_PLACEHOLDER_FLAGS = {
    "darwin": ("st_flags", 0x40000000),  # SF_DATALESS
    # OFFLINE, RECALL_ON_OPEN and RECALL_ON_DATA_ACCESS
    "win32": ("st_file_attributes", 0x1000 | 0x40000 | 0x400000),
}


def is_placeholder(path: str | os.PathLike[str]) -> bool:
    """Says whether a file's bytes, or a folder's entries, are only in the cloud."""
    if SYSTEM not in _PLACEHOLDER_FLAGS:
        return False
    field, flags = _PLACEHOLDER_FLAGS[SYSTEM]
    try:
        return bool(getattr(os.lstat(path), field) & flags)
    except OSError:
        return False


def _programs_state() -> str | None:
    name = _PROGRAMS_STATE.get(SYSTEM)
    return name and os.path.join(os.path.expanduser("~"), name)


def is_off_limits(folder: str) -> bool:
    return folder == _programs_state() or is_placeholder(folder)


def is_in_programs_state(folder: str) -> bool:
    """Says that of a link's target. A home folder on Windows has several links into AppData."""
    top = _programs_state()
    if not (top and folder.startswith(top + os.sep)):
        return False
    return not _USERS_OWN.match(folder[len(top) + 1 :])
