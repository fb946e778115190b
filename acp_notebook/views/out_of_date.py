"""How a turn says that its answer no longer holds, or that the variables have moved on."""

from __future__ import annotations

from acp_notebook.shapes import first_items
from acp_notebook.transcript.entries import Entry, Media, Message
from acp_notebook.transcript.states import Role
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.fragments import details, escape, revealed, tag

_REASONS = 5
# Inline, so that it survives in an untrusted notebook.
_BAR = "border-left:3px solid #f57c00;padding-left:0.7em;margin:0.4em 0"


def _joined(clauses: list[str]) -> str:
    return revealed("; ".join(first_items(clauses, _REASONS)))


def reasons(turn: Transcript) -> str:
    """Returns why the answer is out of date, or "" if it is not."""
    return _joined(turn.reasons_out_of_date)


def later_note(turn: Transcript) -> str:
    """Returns the sentence for an answer that held at its place in the notebook, or ""."""
    clauses = [each.clause for each in turn.later_changes if not each.outdates]
    return f"Since this answer, {_joined(clauses)}." if clauses else ""


def is_old_words(turn: Transcript, entry: Entry) -> bool:
    """Says whether the entry belongs in the fold."""
    is_said = isinstance(entry, Message) and entry.role == Role.AGENT
    return bool(turn.reasons_out_of_date) and (is_said or isinstance(entry, Media))


def marks_html(turn: Transcript, old_words: str) -> str:
    """Returns the fold around the HTML of the old words, and the note of later changes."""
    html = tag("div", escape(later_note(turn)), "acp-muted acp-since")
    if why := reasons(turn):
        line = f"<b>Out of date:</b> {escape(why)}."
        fold = details(line, old_words) if old_words else line
        html = f'<div class="acp-out-of-date" style="{_BAR}">{fold}</div>{html}'
    return html
