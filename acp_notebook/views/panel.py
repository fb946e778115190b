"""An entry of the side panel's history as HTML."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.shapes import counted
from acp_notebook.snapshots.report import UndoReport
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.board import LOOSE_CODE
from acp_notebook.views.changes import Work, changes_html, report_rows, state_of_changes
from acp_notebook.views.fragments import details, escape, excerpt, tag
from acp_notebook.views.toolcalls import button
from acp_notebook.views.turns import turn_html

_LABELS = {
    "preview": "Rewind to here",
    "redo": "Redo",
    "keep": "Keep as cells",
    "add": "Add to the notebook",
}
_SHORT_PROMPT = 300


@dataclass(frozen=True)
class Shown:
    id: str
    number: int | None
    """As in `%acp history`."""
    agent: str
    place: str
    """Where it was asked, unless that was a prompt cell."""
    cell: str
    actions: tuple[str, ...]
    has_loose_code: bool
    warnings: tuple[str, ...]
    """Those that the turn gave apart from its changes."""


def left_out_html(count: int) -> str:
    return tag("div", f"Not listed: {counted(count, 'earlier turn')}." * bool(count), "acp-muted")


def _prompt(text: str) -> str:
    whole = tag("div", escape(excerpt(text, 20_000)), "acp-prompt")
    if len(text) <= _SHORT_PROMPT and text.count("\n") < 4:
        return whole
    return details(escape(excerpt(text.partition("\n")[0], 100)), whole, "acp-long-prompt")


def _summary(shown: Shown, work: Work) -> str:
    lines = (f"<b>Warning:</b> {escape(excerpt(each, 1000))}" for each in shown.warnings)
    return "".join(tag("div", x, "acp-notice acp-warning") for x in lines) + changes_html(work)


def _preview(id: str, report: UndoReport) -> str:
    by_label: dict[str, str] = {}
    for label, text in report_rows(report, is_dry_run=True):
        by_label[label] = by_label.get(label, "") + tag("li", escape(text))
    later = len(report.prompts) - 1
    which = f"this turn and {counted(later, 'later turn')}" if later else "this turn"
    rows = "".join(tag("div", label, "acp-muted") + tag("ul", x) for label, x in by_label.items())
    buttons = button("Rewind", "entry", id, "rewind", "acp-primary")
    buttons += button("Cancel", "entry", id, "cancel")
    title = tag("div", tag("b", f"Take back {which}?"))
    return tag("div", title + rows + tag("div", buttons, "acp-buttons"), "acp-tool acp-preview")


def entry_html(
    shown: Shown, work: Work, answer: Transcript | None, preview: UndoReport | None
) -> str:
    """An `answer` is shown whole, since no cell shows it. `preview` is that of its rewind."""
    facts = [f"turn {shown.number}" if shown.number else "", shown.place]
    facts.append("" if work.changes else state_of_changes(work.changes))
    line = tag("b", escape(shown.agent)) + "".join(f" · {escape(x)}" for x in facts if x)
    go = (
        f'<button type="button" class="acp-go" data-cell="{escape(shown.cell)}">Go to cell</button>'
    )
    buttons = "".join(button(_LABELS[act], "entry", shown.id, act) for act in shown.actions)
    parts = [
        tag("div", tag("span", line) + go * bool(shown.cell), "acp-head"),
        _prompt(work.prompt),
        tag("div", turn_html(answer), "acp-answer") if answer else _summary(shown, work),
        tag("div", LOOSE_CODE * shown.has_loose_code, "acp-notice acp-warning"),
        _preview(shown.id, preview) if preview else tag("div", buttons, "acp-buttons"),
    ]
    return f'<section class="acp-entry" data-entry="{escape(shown.id)}">{"".join(parts)}</section>'
