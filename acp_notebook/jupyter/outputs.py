"""One output of a cell that can be replaced later, and the widget that may fill it."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Callable, Mapping

from acp_notebook.client import runtime
from acp_notebook.jupyter.tap import Origin, Tap
from acp_notebook.shapes import Json


class Slot:
    """Make it on the thread that runs the cell; use it from any."""

    def __init__(self, origin: Origin) -> None:
        for stream in (sys.stdout, sys.stderr):  # What the cell printed so far comes first.
            stream.flush()
        self.origin, self.shown = origin, False
        self._id = uuid.uuid4().hex

    def show(self, data: Mapping[str, object], *, late: bool = False) -> None:
        content = {"data": data, "metadata": {}, "transient": {"display_id": self._id}}
        kind = "update_display_data" if self.shown else "display_data"
        self.origin.publish(kind, content, late=late and self.shown)
        self.shown = True

    def again(self, data: Mapping[str, object], *, alone: bool) -> None:
        """Shows `data` as a new output, for a front end that may ignore updates.

        `alone` says that nothing else is in the cell, so that it can be cleared.
        """
        if self.shown and alone:
            self.origin.publish("clear_output", {"wait": True})
        elif self.shown:
            self.show({"text/plain": ""})
        self.shown, self._id = False, uuid.uuid4().hex
        self.show(data)

    def write(self, text: str) -> None:
        self.origin.publish("stream", {"name": "stdout", "text": text})


class Widget:
    """A canvas in a slot. `on_message` is called on the event loop."""

    def __init__(
        self, slot: Slot, tap: Tap, on_message: Callable[[Json], None], fallback: str
    ) -> None:
        from acp_notebook.views.widget import Canvas

        self._id, self._tap = uuid.uuid4().hex, tap
        # First, since the front end may answer as soon as the widget exists.
        tap.listeners[self._id] = lambda message: runtime.soon(on_message, message)
        self._canvas = Canvas(model_id=self._id)
        self.send = self._canvas.send
        slot.show(self._canvas.bundle(fallback))

    def close(self) -> None:
        del self._tap.listeners[self._id]
        self._canvas.dispose()
