"""The output of the cell that shared the kernel. It follows what happens afterwards."""

from __future__ import annotations

from pathlib import Path

from acp_notebook.bridge.setting_up import command, set_up_lines
from acp_notebook.command_lines import join_command
from acp_notebook.jupyter.display.outputs import Slot
from acp_notebook.jupyter.lab.redrawing import Drawing
from acp_notebook.notebooks.reading import NOTE
from acp_notebook.permissions.policy import Policy
from acp_notebook.records.saved import VERSION
from acp_notebook.views.cards import Card, bundle_of

_LOOSE = "This notebook depends on code that agents ran in no cell"
_WHAT_TO_DO = "Run All will not run this code. Put what is needed into cells."


def policy_in_words(policy: Policy, *, is_attended: bool) -> str:
    otherwise = "asks here about the rest" if is_attended else "rejects the rest: nobody to ask"
    return policy.describe(otherwise, "reading variables and cells")


def shared_card(policy: str, server_root: Path) -> Card:
    return Card(
        "Shared this kernel with your agents outside the notebook",
        [["Policy", policy]],
        lines=set_up_lines(server_root) | {"A shell": join_command([*command(), "run", "1 + 1"])},
        notes=[
            "Run an agent's line once, in a terminal. It serves for every notebook that you share.",
            '"%acp share --stop", or the end of the kernel, ends the sharing.',
        ],
        fact="shared",
    )


class ShareCard:
    """Make it on the thread that runs the cell, and then use it on the event loop."""

    def __init__(self, slot: Slot, drawing: Drawing, card: Card) -> None:
        self._slot = slot
        self._drawing = drawing
        self._card = card
        self._loose_code = ""
        slot.show(card.bundle(), metadata=drawing.next_metadata({}))

    def replace(self, title: str) -> None:
        self._card = Card(title, fact="shared")
        self._redraw()

    def show_loose_code(self, code: str) -> None:
        """Shows the code that the notebook depends on, where no note in it can say so."""
        if code != self._loose_code:
            self._loose_code = code
            self._redraw()

    def _redraw(self) -> None:
        code = self._loose_code
        loose = [Card(_LOOSE, text=code, warnings=[_WHAT_TO_DO])] if code else []
        data = bundle_of([self._card, *loose])
        metadata = self._drawing.next_metadata({"version": VERSION, NOTE: True} if code else {})
        self._slot.show(data, late=True, metadata=metadata)
        self._drawing.redraw(data, metadata)
