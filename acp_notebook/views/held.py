"""Holds the detail that a saved output leaves out, so that the page can show it on request."""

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
    """Returns what is saved in place of `html`. labextension/src/details.ts looks for it."""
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
