"""Shows a turn in its cell: as a widget while it runs, and as static output once it has ended.

A saved widget cannot be reopened. An unattended run gets only the static output, since nbval
ignores updates.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial

from acp_notebook.console.console import Console
from acp_notebook.jupyter.display.clicks import act_on
from acp_notebook.jupyter.display.folding import FoldedTurns
from acp_notebook.jupyter.display.outputs import Slot, Widget
from acp_notebook.jupyter.kernel.tap import Tap
from acp_notebook.jupyter.lab.front_ends import NotebookTurn
from acp_notebook.messages.canvas import CanvasMessage, Patch
from acp_notebook.records.saved import to_save
from acp_notebook.transcript.entries import Entry
from acp_notebook.views.describe import needs_attention
from acp_notebook.views.live import LiveTurn
from acp_notebook.views.text import bundle

WIDGET_DELAY = 0.05
"""A turn that is over sooner never gets a widget."""
NOTEBOOK_PATIENCE = 12.0
"""How long a notebook has to show its first widget before text is used instead."""
CONSOLE_PATIENCE = 2.0
"""How long a front end with no cells has to show a widget."""
LATE_SECONDS = 0.2
"""How long changes to a finished turn's entries are collected before it is drawn again."""

_has_widgets: dict[str, bool] = {}
"""Whether a front end can show widgets, by its session id."""


class CellView:
    """One turn's output. Make it on the thread that runs the cell, and start it on the loop."""

    def __init__(
        self,
        front_end: NotebookTurn,
        slot: Slot,
        tap: Tap,
        folding: FoldedTurns | None,
        *,
        ask: bool,
    ) -> None:
        """`ask` says that `input()` can be used."""
        self._front_end = front_end
        self._turn = front_end.turn
        self._control = front_end.control
        self._options = front_end.control.options
        self._slot = slot
        self._tap = tap
        self._alone = self._options.alone and not self._options.background
        self._can_ask = ask
        self._widget: Widget | None = None
        self._live: LiveTurn | None = None
        self._console: Console | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._printed = False
        self._ended = False
        self._folding = folding
        """The summary that takes the turn when it ends, if it is one of many in its cell."""
        if self._options.background:  # Its place in the cell must be taken before the cell ends.
            slot.show({"text/plain": f"{self._turn.agent} is working in the background."})

    def start(self) -> None:
        """Begins to follow the turn."""
        self._turn.listeners.append(self._changed)
        if self._slot.origin.attended:
            self._control.questions.attend()
            if not self._options.quiet:
                self._later(WIDGET_DELAY, self._go_live)

    def _later(self, seconds: float, work: Callable[[], None]) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self._attempt, work)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._give_up_on_the_widget(error)

    def _give_up_on_the_widget(self, error: Exception) -> None:
        """Goes on as text, so that no question waits for a button that was never drawn."""
        self._close_widget()
        self._turn.report_view_failure(error)
        if not (self._turn.done or self._console):
            self._use_text()
            if self._slot.shown:
                self._slot.show({"text/plain": f"{self._turn.agent} is working."})

    def _go_live(self) -> None:
        origin = self._slot.origin
        has_widgets = _has_widgets.get(origin.client) if self._tap.installed else False
        if self._tap.installed and (has_widgets is not False or origin.cell_id):
            fallback = f"{self._turn.agent} is working."
            self._widget = Widget(self._slot, self._tap, self._on_message, fallback)
            self._live = LiveTurn(self._turn, self._send, self._give_up_on_the_widget)
            self._live.can_be_steered = self._options.takes_text
            self._front_end.go_live(self._widget.id, self._on_message)
            self._turn.changed()
        if has_widgets is False:
            self._do_without_widgets()
        elif has_widgets is None:
            patience = NOTEBOOK_PATIENCE if origin.cell_id else CONSOLE_PATIENCE
            self._later(patience, self._do_without_widgets)

    def _send(self, patch: Patch) -> None:
        if self._widget:
            self._widget.send(patch)
        self._front_end.patch(patch)

    def _do_without_widgets(self) -> None:
        _has_widgets.setdefault(self._slot.origin.client, False)
        self._use_text()

    def _use_text(self) -> None:
        if not self._can_ask:
            self._control.questions.leave()
        if not self._options.background:
            write = None if self._options.quiet else self._slot.write
            self._console = Console(self._turn, self._control, write, local=False)
            self._printed = write is not None
            self._console.flush()

    def _on_message(self, message: CanvasMessage) -> None:
        _has_widgets[self._slot.origin.client] = True
        if self._live is None:
            return
        if self._timer:
            self._timer.cancel()
        if self._console:
            self._console.close()
            self._console = None
        self._control.questions.attend()
        # The extension moves a draft to the side panel, so the turn need not show it as unsent.
        if not (message["act"] == "draft" and self._front_end.has_extension):
            self._attempt(partial(act_on, message, self._turn, self._control, self._live))

    def _changed(self, entry: Entry | None) -> None:
        if self._console:
            self._console.changed(entry)
        if not self._turn.done:
            if self._live:
                self._live.changed(entry)
            elif self._options.quiet and self._control.questions.any_open and not self._timer:
                self._later(0, self._go_live)
        elif not self._ended:
            self._end()
        elif entry is None:  # At once, since a save or an export may be the next thing.
            self._redraw()
        elif self._timer is None:
            self._later(LATE_SECONDS, self._redraw)

    def _end(self) -> None:
        self._ended = True
        try:
            if self._fold():
                return
            data = self._final_output()
            self._front_end.finish(data, self._slot.metadata)
            if self._printed:
                self._slot.show_anew(data | {"text/plain": ""}, alone=self._alone)
                self._slot.show(data)
            elif _has_widgets.get(self._slot.origin.client) or self._options.background:
                self._slot.show(data, late=self._options.background)
            else:
                self._slot.show_anew(data, alone=self._alone)
        finally:
            self._close_widget()

    def _fold(self) -> bool:
        if not (
            self._folding and self._folding.fold(self._turn, self._slot, quiet=self._options.quiet)
        ):
            return False
        self._front_end.finish({"text/plain": ""}, {})
        self._turn.listeners = [each for each in self._turn.listeners if each != self._changed]
        return True

    def _close_widget(self) -> None:
        widget = self._widget
        if self._timer:
            self._timer.cancel()
        if self._live:
            self._live.close()
        self._timer = None
        self._live = None
        self._widget = None
        if widget:
            widget.close()

    def _redraw(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        data = self._final_output()
        self._slot.show(data, late=True)
        self._front_end.drawing.redraw(data, self._slot.metadata)

    def _final_output(self) -> dict[str, str]:
        turn = self._turn
        is_displayed = not self._options.quiet or needs_attention(turn) or bool(turn.out_of_date)
        saved = to_save(turn, is_displayed=is_displayed)
        self._slot.metadata = self._front_end.drawing.next_metadata(saved)
        if not is_displayed:
            return {"text/plain": ""}
        return bundle(turn, takes_fresh=self._options.takes_fresh)
