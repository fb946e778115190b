"""Fetches the whole notebook, to verify or export it."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp_notebook import limits
from acp_notebook.errors import UsageError
from acp_notebook.messages.cells import ReadNotebook
from acp_notebook.messages.front_end import FrontEnd, NoWindow
from acp_notebook.notebooks.reading import parse_notebook, read_notebook


@dataclass
class WholeNotebook:
    notebook: Any
    path: Path | None
    note: str = ""
    """Says so if it is the saved file, which may lack recent changes."""

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path.cwd()


async def whole_notebook(front_end: FrontEnd) -> WholeNotebook:
    """Returns the open notebook with its unsaved changes, or else its saved file."""
    path = front_end.saved_notebook()
    pieces: list[str] = []
    offset = 0
    try:
        while True:
            reply = await front_end.ask(ReadNotebook(offset))
            if reply["size"] > limits.NOTEBOOK_BYTES:
                raise UsageError(f"The notebook is over {limits.NOTEBOOK_BYTES >> 20} MB.")
            pieces.append(reply["text"])
            offset = reply["next"]
            if offset >= reply["size"]:
                break
    except NoWindow as why:
        if path is None:
            raise UsageError(
                f"The notebook cannot be found: {why}, and no file is known. Save it, and give "
                "its path to acp_notebook.verify() or acp_notebook.export()."
            ) from None
        note = f"This is the saved file {path.name}, which may lack recent changes: {why}."
        return WholeNotebook(await asyncio.to_thread(read_notebook, path), path, note)
    if root := front_end.server_root():
        path = root / reply["path"] if (root / reply["path"]).exists() else path
    text = "".join(pieces)
    return WholeNotebook(await asyncio.to_thread(parse_notebook, text, "The notebook"), path)
