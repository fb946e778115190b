"""The progress of a batch of rows, and its summary."""

from __future__ import annotations

from acp_notebook.shapes import counted
from acp_notebook.transcript.entries import RowProgress
from acp_notebook.views.fragments import escape, tag
from acp_notebook.views.tables import table_html, table_text


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _money(amount: float, currency: str) -> str:
    return f"{amount:,.{2 if amount >= 1 else 4}f} {currency}".strip()


def progress_line(progress: RowProgress) -> str:
    parts = [f"{progress.done:,} of {counted(progress.total, 'row')} done"]
    if progress.sampled_from:
        parts[0] += f" in a sample of the {progress.sampled_from:,}"
    if progress.replayed:
        parts.append(f"{progress.replayed:,} from earlier runs")
    if progress.failed:
        parts.append(f"{progress.failed:,} failed")
    if progress.cost is not None:
        parts.append(f"cost {_money(progress.cost, progress.currency)}")
    if progress.seconds_left and not progress.has_ended:
        parts.append(f"about {_duration(progress.seconds_left)} left")
    return ", ".join(parts)


def summary_lines(progress: RowProgress) -> list[str]:
    """Returns the counts of each class, and what the rest of a sample's rows would take."""
    lines = [
        f"{name}: " + ", ".join(f"{label} {count:,}" for label, count in counts)
        for name, counts in progress.counts.items()
    ]
    if rest := progress.estimate:
        cost = ". The agent reports no cost"
        if rest.cost is not None:
            cost = f", and cost about {_money(rest.cost, rest.currency)}"
        took = _duration(rest.seconds)
        lines.append(f"The other {counted(rest.rows, 'row')} would take about {took}{cost}.")
    return lines


def progress_text(progress: RowProgress) -> tuple[str, str]:
    """Returns a heading and a detail. A console gets them only at the end."""
    if not progress.has_ended:
        return "", ""
    lines = [*summary_lines(progress), table_text(progress.table)]
    return progress_line(progress), "\n".join(filter(None, lines))


def progress_html(progress: RowProgress) -> str:
    line = tag("b", escape(progress_line(progress)))
    if not progress.has_ended:
        ended = progress.done + progress.failed
        line = f'<progress value="{ended}" max="{progress.total}"></progress> {line}'
    lines = "".join(tag("div", each) for each in [line, *map(escape, summary_lines(progress))])
    return tag("div", lines + table_html(progress.table), "acp-card")
