"""The front end that sent a prompt, as the notebook's tools and the file methods see it."""

from __future__ import annotations

from pathlib import Path

from acp_notebook.errors import Refused
from acp_notebook.messages.base import Command, Output, Reply, Request
from acp_notebook.shapes import Json

NO_EXTENSION = "the acp-notebook extension for JupyterLab is not running in the user's front end"


class NoWindow(Refused):
    """No window can be asked, and nothing was sent. The message is a clause that says why."""


class FrontEnd:
    """The port to the notebook. This base class has no window or file. Use it on the loop."""

    id = ""
    """The id of the output that shows the turn."""
    cell_id = ""
    """The id of the cell that holds the prompt."""
    request_id = ""
    """Tells one run of that cell from another."""
    has_prompt = True
    """Whether a prompt cell holds the turn. None holds an aside, or an outside agent's calls."""
    edited_cell = ""
    """The id of the cell that the user has asked to have edited. They review all that follows."""
    prompt_kernel = False
    """Whether it runs the prompt kernel, in which a plain code cell is a prompt."""

    has_made_cells = False
    """Whether an earlier run of the prompt's cell has put cells in the notebook."""

    async def ask(self, request: Request[Reply]) -> Reply:
        """Has one window of the notebook carry out the request. Raises NoWindow or Refused."""
        raise NoWindow(NO_EXTENSION)

    def tell(self, command: Command) -> None:
        """Sends the command to the window that last answered, and waits for nothing."""

    def note_cell(self, id: str) -> None:
        """Notes the cell that shows the turn now, which after a reload can have another id."""
        self.cell_id = id

    def show_beside(self, id: str, output: Output) -> None:
        """Gives an interactive output to the windows that Jupyter itself will not give it to."""

    def holds_up_the_queue(self) -> bool:
        """Says whether queued cells wait for this turn, as they do not for a background turn."""
        return False

    def amend_queued(self, queued: list[str], source: str, count: int | None = None) -> None:
        """Has the execute requests with these ids, which Run All queued, run `source` instead."""

    def fail_queued(self, queued: list[str]) -> None:
        """Has these amended requests end with an error, so that Run All stops at them."""

    def turn_so_far(self) -> Json:
        """Returns the running turn as it would be saved with its output."""
        return {}

    def server_root(self) -> Path | None:
        """Returns the folder that the window's paths are relative to."""
        return None

    def saved_notebook(self) -> Path | None:
        """Returns the notebook's file, if it can be found."""
        return None

    def as_python(self, code: str) -> str:
        """Returns the source of a cell that runs `code`."""
        return code

    def offer(self, source: str) -> bool:
        """Makes `source` the next input. False if nobody would get it."""
        return False
