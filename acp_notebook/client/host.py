"""What the client needs from the place where it runs: a script, a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Callable

from acp_notebook.capabilities.kernel import Kernel
from acp_notebook.client.turn import Control
from acp_notebook.transcript.turn import Transcript


class Host:
    """The bare host: it has no kernel, shows nothing, and has nobody to ask."""

    kernel: Kernel | None = None

    def watch(self, turn: Transcript, control: Control) -> Callable[[], None]:
        """Called by the thread that prompts. What it returns is then called on the event loop."""
        return lambda: None

    def running_cell(self) -> tuple[str, object]:
        """The cell's id if the front end gives one, and something unique to this run of it."""
        return "", None

    def saved_cells(self) -> list[str] | None:
        """The ids of the cells in the notebook's file, if that can be found."""
        return None

    def has_terminal(self) -> bool:
        return False

    def ask(self, prompt: str, *, secret: bool = False) -> str | None:
        """A line from the user, or None if there is nobody."""
        return None
