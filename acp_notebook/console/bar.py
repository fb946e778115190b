"""Shows a batch of rows as a progress bar on stderr."""

from __future__ import annotations

from acp_notebook.transcript.entries import Entry, Notice, RowProgress
from acp_notebook.views.batches import progress_line, summary_lines
from acp_notebook.views.fragments import plain


class Bar:
    """Where stderr is no terminal, only its last state is printed."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, force_jupyter=False),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("")

    def changed(self, entry: Entry | None) -> None:
        if isinstance(entry, Notice):
            self._bar.console.out(plain(f"acp-notebook: {entry.title}"), highlight=False)
        elif isinstance(entry, RowProgress):
            self._bar.start()
            self._bar.update(
                self._task,
                total=entry.total,
                completed=entry.done + entry.failed,
                description=progress_line(entry),
                refresh=True,
            )
            if entry.has_ended:
                self._bar.stop()
                for line in summary_lines(entry):
                    self._bar.console.out(plain(line), highlight=False)
