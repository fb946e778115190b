"""The footer of a turn, which says what it changed. nbval_plugin.py looks for its start."""

from __future__ import annotations

import hashlib

from acp_notebook import limits
from acp_notebook.shapes import first_items
from acp_notebook.transcript.changes import Changed, Changes
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.fragments import details, escape, revealed, tag
from acp_notebook.views.toolcalls import diff_block

_NOT_KEPT = "A rewind cannot restore"
_LEFT = "Left as it is:"


def _groups(changes: Changes) -> list[tuple[str, list[Changed], str]]:
    """Returns each kind of thing, with those that are shown and a line about the rest."""
    groups = []
    for noun, items in (
        ("variable", changes.variables),
        ("file", changes.files),
        ("cell", changes.cells),
    ):
        shown = items[: limits.SHOWN_CHANGES]
        more = len(items) - len(shown)
        rest = f"and {more:,} more, which turn.changes.{noun}s lists" if more else ""
        groups.append((noun, shown, rest))
    return groups


def _title(changes: Changes) -> str:
    return "Changes (rewound)" if changes.rewound else "Changes"


def _notes(changes: Changes) -> list[str]:
    notes = [f"{_LEFT} {line}" for line in changes.left]
    notes += [f"{_NOT_KEPT} {name}: {why}." for name, why in changes.not_kept.items()]
    return first_items(notes, limits.SHOWN_CHANGES)


def _row(noun: str, item: Changed) -> str:
    name = tag("span", escape(revealed(item.name)), "acp-title")
    line = f"{tag('span', noun, 'acp-kind')} {name}: {escape(revealed(item.summary))}"
    if not item.detail:
        return tag("div", line, "acp-line")
    if noun == "variable":
        return details(line, tag("pre", escape(revealed(item.detail)), "acp-output"))
    return details(line, diff_block(item.detail.split("\n")))


def key_of(turn: Transcript) -> str:
    """Returns a short digest, by which the extension tells the turns of one cell apart."""
    listed = ascii([turn.prompt, turn.changes.variables, [run.action.code for run in turn.runs]])
    return hashlib.sha256(listed.encode()).hexdigest()[:8]


def footer_html(turn: Transcript) -> str:
    """Returns the footer, and after it an empty place for the extension's buttons."""
    if not (turn.changes or turn.runs):
        return ""
    state = " acp-rewound" if turn.changes.rewound else ""
    place = f'<div class="acp-buttons acp-key-{key_of(turn)}"></div>'
    return tag("div", _changes_html(turn.changes) + place, f"acp-footer{state}")


def _changes_html(changes: Changes) -> str:
    if not changes:
        return ""
    parts = [tag("div", _title(changes), "acp-changes-title")]
    for noun, shown, rest in _groups(changes):
        parts += [_row(noun, item) for item in shown]
        parts.append(tag("div", rest, "acp-muted"))
    parts += [tag("div", escape(note), "acp-notice acp-warning") for note in _notes(changes)]
    return tag("div", "".join(parts), "acp-changes")


def footer_text(changes: Changes) -> tuple[str, str]:
    """Returns the footer's heading and its lines, or nothing."""
    if not changes:
        return "", ""
    lines = []
    for noun, shown, rest in _groups(changes):
        lines += [f"{noun} {item}" for item in shown]
        if rest:
            lines.append(rest)
    return f"[{_title(changes)}]", "\n".join([*lines, *_notes(changes)])
