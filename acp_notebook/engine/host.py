"""What the client needs from the place where it runs: a script, a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from acp_notebook.engine.control import Control
from acp_notebook.notebooks.saved_answers import SavedAnswers
from acp_notebook.transcript.turn import Transcript
from acp_notebook.workspace.kernel import Kernel


class Host:
    """The bare host: it has no kernel, shows nothing, and has nobody to ask."""

    kernel: Kernel | None = None
    saved_answers: SavedAnswers | None = None
    """Set while this process verifies a notebook. They answer its prompts, and no agent starts."""

    def watch(self, turn: Transcript, control: Control) -> Callable[[], None]:
        """Prepares to show a turn, on the thread that prompts.

        The function that it returns starts the view. `RunningTurn.start_view` calls it, on the
        event loop.
        """
        return lambda: None

    def running_cell(self) -> tuple[str, object]:
        """Returns the cell's id if it has one, and something unique to this run of it."""
        return "", None

    def saved_cells(self) -> list[str] | None:
        """Returns the ids of the cells in the notebook's file, if that can be found."""
        return None

    def notebook_path(self) -> Path | None:
        return None

    def has_terminal(self) -> bool:
        return False

    def ask(self, prompt: str, *, secret: bool = False) -> str | None:
        """Returns a line from the user, or None if there is nobody."""
        return None
