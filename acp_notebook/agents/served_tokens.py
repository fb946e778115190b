"""Hands the token of `%acp serve` to the same user's other kernels, so that no cell holds it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from acp_notebook.proxies import is_loopback


def _file_for(url: str) -> Path:
    from jupyter_core.paths import jupyter_runtime_dir

    parts = urlsplit(url)
    address = hashlib.sha256(f"{parts.netloc}{parts.path}".encode()).hexdigest()[:16]
    return Path(jupyter_runtime_dir(), f"acp-serve-{address}.json")


def publish(url: str, token: str) -> None:
    """Writes the token to a file that only this user can read."""
    from jupyter_core.paths import secure_write

    path = _file_for(url)
    path.parent.mkdir(parents=True, exist_ok=True)
    owner = {"pid": os.getpid(), "started": psutil.Process().create_time()}
    with secure_write(str(path)) as file:
        json.dump({"version": 1, "token": token, **owner}, file)


def withdraw(url: str) -> None:
    _file_for(url).unlink(missing_ok=True)


def token_for(url: str) -> str:
    """Returns the token of a server of ours on loopback, if its process still runs."""
    with contextlib.suppress(OSError, ValueError, KeyError, psutil.Error):
        if is_loopback(url):
            found = json.loads(_file_for(url).read_bytes())
            if psutil.Process(found["pid"]).create_time() == found["started"]:
                return str(found["token"])
    return ""
