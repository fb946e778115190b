"""The selectors of `%acp config`. They become a static table once they could be out of date."""

from __future__ import annotations

import asyncio

from acp_notebook.client.agent import Session
from acp_notebook.errors import AcpError
from acp_notebook.jupyter.display.outputs import Slot, Widget
from acp_notebook.jupyter.kernel.tap import Tap
from acp_notebook.jupyter.magics.reports import settings_card
from acp_notebook.messages.canvas import CanvasMessage, Op
from acp_notebook.threads import event_loop
from acp_notebook.views.forms import selectors


class Selectors:
    def __init__(self, session: Session, slot: Slot, tap: Tap) -> None:
        self._session = session
        self._slot = slot
        self._setting: asyncio.Task[None] | None = None
        self._widget: Widget | None = Widget(
            slot, tap, self._on_message, self._table()["text/plain"]
        )

    def _table(self) -> dict[str, str]:
        return settings_card(list(self._session.config.values())).bundle()

    def _draw(self, message: str, *, reset: bool = False) -> None:
        if self._widget:
            html = selectors(list(self._session.config.values()), message)
            steps: list[Op] = [("set", 0, html)]
            if reset:
                steps.insert(0, ("reset",))
            self._widget.send({"ops": steps})

    def _on_message(self, message: CanvasMessage) -> None:
        if message["act"] == "sync":
            self._draw("", reset=True)
        elif message["act"] == "set":
            self._setting = asyncio.create_task(self._set(message["id"], str(message["value"])))

    async def _set(self, key: str, value: str) -> None:
        try:
            await self._session.engine.choose(key, value)
        except AcpError as error:
            self._draw(str(error))
        else:
            self._draw(f"Set. To do this in a cell: %acp config {key} {value}")

    def freeze(self) -> None:
        """Replaces the selectors with a table. Any thread may call it."""
        event_loop.soon(self._freeze)

    def _freeze(self) -> None:
        widget = self._widget
        self._widget = None
        if widget:
            self._slot.show(self._table(), late=True)
            widget.close()
