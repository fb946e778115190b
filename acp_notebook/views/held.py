"""Caches the results and diffs that a saved output omits, so the extension can fetch them."""

from __future__ import annotations

import threading

from acp_notebook import limits
from acp_notebook.transcript.tool_calls import Unsaved
from acp_notebook.views.fragments import escape, tag

_lock = threading.Lock()
_held: dict[str, str] = {}
"""HTML by digest, oldest first."""
_size = 0


def place_for(unsaved: Unsaved, html: str, what: str) -> str:
    """Caches `html`, and returns its stub. labextension/src/details.ts looks for it."""
    global _size
    with _lock:
        if html:
            _size += len(html) - len(_held.pop(unsaved.digest, ""))
            _held[unsaved.digest] = html
        while _size > limits.HELD_DETAIL_CHARACTERS:
            _size -= len(_held.pop(next(iter(_held))))
    note = f"This {what} is not saved with the notebook."
    return tag(
        "div", tag("div", note, "acp-muted"), f"acp-unsaved acp-digest-{escape(unsaved.digest)}"
    )


def held(digest: str) -> str:
    return _held.get(digest, "")
