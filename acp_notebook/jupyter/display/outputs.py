"""One output of a cell that can be replaced later, and the widget that may fill it."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Callable, Mapping

from acp_notebook.jupyter.kernel.tap import Origin, Tap
from acp_notebook.messages.canvas import CanvasMessage, Patch
from acp_notebook.shapes import Json
from acp_notebook.threads import event_loop


class Slot:
    """Make it on the thread that runs the cell; use it from any."""

    def __init__(self, origin: Origin) -> None:
        if not event_loop.is_running_here():
            for stream in (sys.stdout, sys.stderr):  # What the cell printed so far comes first.
                stream.flush()
        self.origin = origin
        self.shown = False
        self.metadata: Json = {}
        self._id = uuid.uuid4().hex

    def show(
        self, data: Mapping[str, object], *, late: bool = False, metadata: Json | None = None
    ) -> None:
        metadata = metadata or self.metadata
        content = {"data": data, "metadata": metadata, "transient": {"display_id": self._id}}
        kind = "update_display_data" if self.shown else "display_data"
        self.origin.publish(kind, content, late=late and self.shown)
        self.shown = True

    def show_anew(self, data: Mapping[str, object], *, alone: bool) -> None:
        """Shows `data` as a new output, for a front end that may ignore updates.

        `alone` says that nothing else is in the cell, so that it can be cleared.
        """
        if self.shown and alone:
            self.origin.publish("clear_output", {"wait": True})
        elif self.shown:
            metadata = self.metadata
            self.metadata = {}
            self.show({"text/plain": ""})
            self.metadata = metadata
        self.shown = False
        self._id = uuid.uuid4().hex
        self.show(data)

    def write(self, text: str) -> None:
        self.origin.publish("stream", {"name": "stdout", "text": text})


class Widget:
    """A canvas in a slot. `on_message` is called on the event loop."""

    def __init__(
        self, slot: Slot, tap: Tap, on_message: Callable[[CanvasMessage], None], fallback: str
    ) -> None:
        from acp_notebook.views.widget import Canvas

        self.id = uuid.uuid4().hex
        self._tap = tap
        # First, since the front end may answer as soon as the widget exists.
        tap.listeners[self.id] = lambda message: event_loop.soon(on_message, message)
        self._canvas = Canvas(model_id=self.id)
        slot.show(self._canvas.bundle(fallback), metadata=self._canvas.output_metadata())

    def send(self, patch: Patch) -> None:
        self._canvas.send(patch)

    def close(self) -> None:
        del self._tap.listeners[self.id]
        self._canvas.dispose()
