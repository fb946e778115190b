"""Shows a turn in its cell: as a widget while it runs, and as static output once it has ended."""

from __future__ import annotations

import asyncio

from acp_notebook.jupyter.console import Console
from acp_notebook.jupyter.fronts import Seat
from acp_notebook.jupyter.outputs import Slot, Widget
from acp_notebook.jupyter.tap import Tap
from acp_notebook.shapes import Json, as_text
from acp_notebook.transcript.entries import Entry
from acp_notebook.views.live import LiveTurn
from acp_notebook.views.text import bundle

WIDGET_DELAY = 0.05
"""A turn that is over sooner never gets a widget."""
NOTEBOOK_PATIENCE, CONSOLE_PATIENCE = 12.0, 2.0
"""How long a front end has to show its first widget before text is used instead."""
LATE_SECONDS = 0.2

_has_widgets: dict[str, bool] = {}
"""By the front end's session id."""


class CellView:
    def __init__(self, seat: Seat, slot: Slot, tap: Tap, *, alone: bool, ask: bool) -> None:
        """`alone`: the turn is all that the cell shows. `ask`: `input()` can be used."""
        self._seat, turn, control = seat, seat.turn, seat.control
        self._turn, self._control, self._slot, self._tap = turn, control, slot, tap
        self._alone, self._can_ask = alone and not control.background, ask
        self._widget: Widget | None = None
        self._live: LiveTurn | None = None
        self._console: Console | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._printed = self._ended = False
        if control.background:  # Its place in the cell must be taken before the cell ends.
            slot.show({"text/plain": f"{turn.agent} is working in the background."})

    def start(self) -> None:
        self._turn.listeners.append(self._changed)
        if self._slot.origin.attended:
            self._control.desk.attended = True
            self._timer = asyncio.get_running_loop().call_later(WIDGET_DELAY, self._go_live)

    def _go_live(self) -> None:
        origin = self._slot.origin
        known = _has_widgets.get(origin.client) if self._tap.installed else False
        if self._tap.installed and (known is not False or origin.cell_id):
            fallback = f"{self._turn.agent} is working."
            self._widget = Widget(self._slot, self._tap, self._on_message, fallback)
            self._live = LiveTurn(self._turn, self._send)
            self._seat.on_message = self._on_message
            self._seat.check()
        if known is False:
            self._use_text()
        elif known is None:
            patience = NOTEBOOK_PATIENCE if origin.cell_id else CONSOLE_PATIENCE
            self._timer = asyncio.get_running_loop().call_later(patience, self._use_text)

    def _send(self, patch: Json) -> None:
        if self._widget:
            self._widget.send(patch)
        self._seat.patch(patch)

    def _use_text(self) -> None:
        _has_widgets.setdefault(self._slot.origin.client, False)
        if not self._can_ask:
            self._control.desk.leave()
        if not self._control.background:
            self._console = Console(self._turn, self._control, self._slot.write, local=False)
            self._printed = True
            self._console.flush()

    def _on_message(self, message: Json) -> None:
        _has_widgets[self._slot.origin.client] = True
        self._seat.heard_widget()
        if self._live is None:
            return
        if self._timer:
            self._timer.cancel()
        if self._console:
            self._console.close()
            self._console = None
        desk, id = self._control.desk, as_text(message.get("id"))
        desk.attended = True
        match message.get("act"):
            case "sync":
                self._live.sync()
            case "stop":
                self._control.stop_now("button")
            case "form":
                desk.answer(id, {"action": message.get("value"), "values": message.get("values")})
            case "answer":
                questions = (q for call in self._turn.tool_calls for q in call.open_questions)
                for question in (q for q in questions if q.id == id):
                    for index, option in enumerate(question.options):
                        if str(index) == message.get("value"):
                            desk.answer(id, option.id)

    def _changed(self, entry: Entry | None) -> None:
        if self._console:
            self._console.changed(entry)
        if not self._turn.done:
            if self._live:
                self._live.changed(entry)
        elif not self._ended:
            self._end()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(LATE_SECONDS, self._redraw)

    def _end(self) -> None:
        self._ended = True
        if self._timer:
            self._timer.cancel()
        if self._live:
            self._live.close()
        try:
            data = bundle(self._turn)
            self._seat.finish(data)
            if self._printed:
                self._slot.again(data | {"text/plain": ""}, alone=self._alone)
                self._slot.show(data)
            elif _has_widgets.get(self._slot.origin.client) or self._control.background:
                self._slot.show(data, late=self._control.background)
            else:
                self._slot.again(data, alone=self._alone)
        finally:
            if self._widget:
                self._widget.close()
            self._widget = self._live = self._timer = None

    def _redraw(self) -> None:
        self._timer = None
        self._slot.show(bundle(self._turn), late=True)
