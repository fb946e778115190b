"""Draws how far a batch's answers agree with the truth."""

from __future__ import annotations

import math

from acp_notebook.shapes import counted
from acp_notebook.transcript.agreement import Agreement
from acp_notebook.views.fragments import escape, plain, tag
from acp_notebook.views.tables import table_html, table_text
from acp_notebook.views.turns import document

_CORNER = "truth ↓  answer →"
_COLUMN = "text-align: right; padding: .1em .6em"
_AGREES, _DIFFERS = "0, 162, 80", "231, 92, 88"


def _percent(share: float) -> str:
    """Only a whole agreement shows as 100%."""
    return f"{min(share, 0.999) if share < 1 - 1e-12 else 1:.1%}"


def _headline(found: Agreement) -> str:
    same = found.compared - found.differing
    low, high = map(_percent, found.interval)
    kappa = "" if math.isnan(found.kappa) else f", kappa {found.kappa:.2f}"
    return (
        f"{same:,} of {counted(found.compared, 'row')} agree: {_percent(same / found.compared)} "
        f"(95% interval {low} to {high}){kappa}"
    )


def _notes(found: Agreement) -> list[str]:
    shown = len(found.table) - 1
    notes = {
        f"Left out: {counted(found.unanswered, 'row')} with no answer.": found.unanswered,
        f"Left out: {counted(found.unlabelled, 'row')} with no truth.": found.unlabelled,
        f"In {counted(found.near_misses, 'row')}, only case or spaces differ.": found.near_misses,
        "There are too many classes to draw their table.": not found.classes,
        f"These are {shown} of the {found.differing:,} in .differing.": 0 < shown < found.differing,
    }
    return [note for note, applies in notes.items() if applies]


def _confusion_html(found: Agreement) -> str:
    """Each count is shaded by its share of the truth's class. Inline styles need no trust."""
    names = "".join(f'<th style="{_COLUMN}">{escape(name)}</th>' for name in found.classes)
    rows = [f"<th>{_CORNER}</th>{names}"]
    for own, (name, counts) in enumerate(zip(found.classes, found.counts, strict=True)):
        cells = f"<th>{escape(name)}</th>"
        for other, count in enumerate(counts):
            shade = 0.1 + 0.5 * count / sum(counts) if count else 0
            colour = f"rgba({_AGREES if own == other else _DIFFERS}, {shade:.2f})"
            cells += f'<td style="{_COLUMN}; background-color: {colour}">{count:,}</td>'
        rows.append(cells)
    return tag("table", "".join(tag("tr", row) for row in rows)) if found.classes else ""


def comparison_bundle(found: Agreement) -> dict[str, str]:
    headline, notes = _headline(found), _notes(found)
    title = "The rows that differ:" if found.table else ""
    parts = [
        tag("div", tag("b", escape(headline))),
        _confusion_html(found),
        tag("div", title),
        table_html(found.table),
        *(tag("div", escape(note), "acp-muted") for note in notes),
    ]
    counts = zip(found.classes, found.counts, strict=True)
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in counts]
    confusion = table_text([[_CORNER, *found.classes], *rows]) if rows else ""
    lines = [headline, confusion, title, table_text(found.table), *notes]
    return {
        "text/html": document(tag("div", "".join(parts), "acp-card")),
        "text/plain": plain("\n".join(filter(None, lines))),
    }
