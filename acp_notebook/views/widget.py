"""The widget that applies patches in the browser, and reports what is clicked there."""

from __future__ import annotations

import anywidget

from acp_notebook.shapes import Json
from acp_notebook.views.turns import STATIC, stylesheet


class Canvas(anywidget.AnyWidget):
    _esm = (STATIC / "canvas.js").read_text(encoding="utf-8")
    _css = stylesheet("turn.css") + stylesheet("live.css")

    def bundle(self, fallback: str) -> dict[str, object]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {"application/vnd.jupyter.widget-view+json": view, "text/plain": fallback}

    def output_metadata(self) -> Json:
        """Returns what the front end needs beside the bundle. Colab shows nothing without it."""
        shown = self._repr_mimebundle_()
        return dict(shown[1]) if shown else {}

    def dispose(self) -> None:
        layout = self.layout
        self.close()
        layout.close()
