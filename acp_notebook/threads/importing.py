"""Makes slow imports safe to do on another thread while the user works."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator

from acp_notebook.threads.collecting import collection_paused

_lock = threading.Lock()

if hasattr(os, "register_at_fork"):
    # A child that was forked in the middle of an import would wait for ever for its end.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Wraps an import on a background thread, so that a fork waits for its end.

    An import parses Python source, as IPython does for each cell. On early releases of Python
    3.11 and 3.12, a parse fails with SystemError if another thread parses in the middle of it.
    Only a garbage collection lets another thread in there, so collection is paused.
    """
    with _lock, collection_paused():
        yield
