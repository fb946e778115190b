"""The board that shows the work of agents outside the notebook, around the latest one's calls."""

from __future__ import annotations

from dataclasses import dataclass

from acp_notebook.shapes import counted
from acp_notebook.transcript.turn import Transcript
from acp_notebook.views.changes import changes_html
from acp_notebook.views.fragments import details, escape, tag
from acp_notebook.views.toolcalls import button

LOOSE_CODE = "The notebook depends on code that is in no cell."
_LABELS = {"rewind": "Rewind", "redo": "Redo", "keep": "Keep as cells"}


@dataclass(frozen=True)
class Shown:
    """An entry of the history, or the calls that are about to be one."""

    id: str
    turn: Transcript
    time: str
    actions: list[str]
    has_loose_code: bool


def head_html(agent: str, state: str) -> str:
    """`state` is "" unless a call is under way."""
    facts = "".join(f" · {escape(fact)}" for fact in ("outside the notebook", state) if fact)
    stop = button("Stop", "stop") if state else ""
    return tag("div", f"<span><b>{escape(agent)}</b>{facts}</span>{stop}", "acp-head")


def _entry(shown: Shown, *, is_named: bool) -> str:
    turn = shown.turn
    name = f"{shown.time} · {turn.agent}: {turn.prompt}" if is_named else ""
    loose = LOOSE_CODE if shown.has_loose_code else ""
    buttons = "".join(button(_LABELS[act], "entry", shown.id, act) for act in shown.actions)
    return tag(
        "div",
        tag("div", escape(name), "acp-muted")
        + changes_html(turn)
        + tag("div", buttons + tag("span", loose, "acp-muted"), "acp-buttons"),
        "acp-footer",
    )


def foot_html(entries: list[Shown], latest: Transcript, problem: str) -> str:
    """The first entry is the newest, and the others are folded. `problem` is that of a click."""
    first, *earlier = [_entry(each, is_named=each.turn is not latest) for each in entries] or [""]
    standing = (each.turn.changes for each in entries[1:] if not each.turn.changes.rewound)
    warnings = sum(len(changes.warnings) for changes in standing)
    label = f"Before that: {counted(len(earlier), 'set')} of changes"
    label += f", with <b>{counted(warnings, 'warning')}</b>" if warnings else ""
    return (
        tag("div", escape(problem), "acp-notice acp-warning")
        + first
        + (details(label, "".join(earlier), "acp-fold") if earlier else "")
    )
