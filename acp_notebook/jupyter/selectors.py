"""The selectors of `%acp config`. They become a static table once they could be out of date."""

from __future__ import annotations

import asyncio

from acp_notebook.client import runtime
from acp_notebook.client.session import Session
from acp_notebook.errors import AcpError
from acp_notebook.jupyter.outputs import Slot, Widget
from acp_notebook.jupyter.reports import settings_card
from acp_notebook.jupyter.tap import Tap
from acp_notebook.shapes import Json, as_text
from acp_notebook.views.forms import selectors


class Selectors:
    def __init__(self, session: Session, slot: Slot, tap: Tap) -> None:
        self._session, self._slot = session, slot
        self._setting: asyncio.Task[None] | None = None
        self._widget: Widget | None = Widget(
            slot, tap, self._on_message, self._table()["text/plain"]
        )

    def _table(self) -> dict[str, str]:
        return settings_card(list(self._session.config.values())).bundle()

    def _draw(self, message: str, *, reset: bool = False) -> None:
        if self._widget:
            html = selectors(list(self._session.config.values()), message)
            self._widget.send({"ops": [["reset"]] * reset + [["set", 0, html]]})

    def _on_message(self, message: Json) -> None:
        if message.get("act") == "sync":
            self._draw("", reset=True)
        elif message.get("act") == "set":
            key, value = as_text(message.get("id")), str(message.get("value"))
            self._setting = asyncio.create_task(self._set(key, value))

    async def _set(self, key: str, value: str) -> None:
        try:
            await self._session._choose(key, value)
        except AcpError as error:
            self._draw(str(error))
        else:
            self._draw(f"Set. To do this in a cell: %acp config {key} {value}")

    def freeze(self) -> None:
        runtime.soon(self._freeze)

    def _freeze(self) -> None:
        widget, self._widget = self._widget, None
        if widget:
            self._slot.show(self._table(), late=True)
            widget.close()
