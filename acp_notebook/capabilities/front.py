"""The front end that sent a prompt, as the notebook's tools and the file methods see it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from acp_notebook.permissions.gate import Refused
from acp_notebook.shapes import Json

NO_EXTENSION = "the acp-notebook extension for JupyterLab is not running in the user's front end"


class Absent(Refused):
    """No window can be asked, and nothing was sent. The message is a clause that says why."""


class Front:
    """The bare one has no window, no file and no next input. Use it on the event loop."""

    cell_id = ""
    """The cell that holds the prompt."""
    prompt_kernel = False
    """A plain code cell is a prompt there."""

    async def ask(self, op: str, **args: Any) -> Json:
        """Has one window of the notebook carry out `op`. Raises Absent, or its refusal."""
        raise Absent(NO_EXTENSION)

    def server_root(self) -> Path | None:
        """The folder that the window's paths are relative to."""
        return None

    def saved_notebook(self) -> Path | None:
        return None

    def as_python(self, code: str) -> str:
        """The source of a cell that runs `code`."""
        return code

    def offer(self, source: str) -> bool:
        """Makes `source` the next input. False if nobody would get it."""
        return False
