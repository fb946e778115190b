"""Pauses Python's garbage collection, for any number of threads at once."""

from __future__ import annotations

import contextlib
import gc
import os
import threading
from collections.abc import Iterator

_lock = threading.Lock()
_pauses = 0
_was_collecting = True


def _resume_in_child() -> None:
    """The threads that paused it do not exist in a forked child."""
    global _lock, _pauses
    if _pauses and _was_collecting:
        gc.enable()
    _lock = threading.Lock()
    _pauses = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    global _pauses, _was_collecting
    with _lock:
        if not _pauses:
            _was_collecting = gc.isenabled()
            gc.disable()
        _pauses += 1
    try:
        yield
    finally:
        with _lock:
            _pauses -= 1
            if not _pauses and _was_collecting:
                gc.enable()
