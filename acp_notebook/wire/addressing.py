"""Reads which session a message is about. Transports and the trace need that in any version."""

from __future__ import annotations

from acp_notebook.shapes import Json, as_dict, as_text, dig

REOPENING_METHODS = ("session/load", "session/resume")
"""The requests that name a session which is not open yet."""


def session_of(message: Json) -> str:
    """Returns the session that a request or a notification names, or ""."""
    return as_text(dig(message, "params", "sessionId"))


def session_opened_by(response: Json) -> str:
    """Returns the new session that a response names, or ""."""
    return as_text(dig(response, "result", "sessionId"))


def update_kind(message: Json) -> str:
    """Returns the type of a session update, or "" for any other message."""
    return as_text(dig(message, "params", "update", "sessionUpdate"))


def content_of(message: Json) -> Json:
    """Returns the content block of an update that streams one."""
    return as_dict(dig(message, "params", "update", "content"))


def subagent_announced_by(message: Json) -> str:
    """Returns the session of the subagent that an update announces, or ""."""
    if update_kind(message) != "subagent_update":
        return ""
    return as_text(dig(message, "params", "update", "sessionId"))
