"""The progress of a batch of rows, and its summary."""

from __future__ import annotations

from acp_notebook.shapes import counted
from acp_notebook.transcript.entries import RowProgress
from acp_notebook.views.fragments import escape, tag


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def progress_line(progress: RowProgress) -> str:
    parts = [f"{progress.done:,} of {counted(progress.total, 'row')} done"]
    if progress.replayed:
        parts.append(f"{progress.replayed:,} from the journal")
    if progress.failed:
        parts.append(f"{progress.failed:,} failed")
    if progress.cost is not None:
        parts.append(f"cost {progress.cost:.4f} {progress.currency}".strip())
    if progress.seconds_left is not None and not progress.has_ended:
        parts.append(f"about {_duration(progress.seconds_left)} left")
    return ", ".join(parts)


def progress_text(progress: RowProgress) -> tuple[str, str]:
    """Returns a heading and a detail. A console gets them only at the end."""
    if not progress.has_ended:
        return "", ""
    rows = (f"row {position}: {text}" for position, text in progress.samples)
    return progress_line(progress), "\n".join(rows)


def progress_html(progress: RowProgress) -> str:
    line = tag("b", escape(progress_line(progress)))
    if not progress.has_ended:
        ended = progress.done + progress.failed
        line = f'<progress value="{ended}" max="{progress.total}"></progress> {line}'
    rows = (f"<tr><th>Row {n}</th><td>{escape(text)}</td></tr>" for n, text in progress.samples)
    return tag("div", tag("div", line) + tag("table", "".join(rows)), "acp-card")
