"""Notices the packages that are installed into the kernel's environment, or removed from it."""

from __future__ import annotations

import contextlib
import os
import re
import site
from functools import cache, lru_cache

from acp_notebook.transcript.changes import Changed, How

Packages = dict[str, str]
"""By name, the version."""
_RECORD = re.compile(r"([\w.]+)-(.+)\.dist-info")


@cache
def _folders() -> list[str]:
    return [*site.getsitepackages(), *([site.getusersitepackages()] * bool(site.ENABLE_USER_SITE))]


@lru_cache(maxsize=8)
def _packages_in(folder: str, modified_at: int) -> Packages:
    matches = filter(None, map(_RECORD.fullmatch, os.listdir(folder)))
    return {match[1].lower().replace("_", "-"): match[2] for match in matches}


def installed() -> Packages:
    found: Packages = {}
    for folder in _folders():
        with contextlib.suppress(OSError):
            found |= _packages_in(folder, os.stat(folder).st_mtime_ns)
    return found


def changed_since(before: Packages) -> list[Changed]:
    after = installed()
    rows = []
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        if name not in before:
            rows.append(Changed(name, How.MADE, f"{after[name]} installed"))
        elif name not in after:
            rows.append(Changed(name, How.DELETED, f"{before[name]} removed"))
        else:
            rows.append(Changed(name, How.CHANGED, f"{before[name]} → {after[name]}"))
    return rows
